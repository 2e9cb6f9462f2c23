//! Makes the messages of `proto/`, and their descriptors for JSON. It needs no `protoc`.

#[cfg(not(feature = "formats"))]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}

#[cfg(feature = "formats")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use protox::prost_reflect::prost_types::field_descriptor_proto::Type;

    /// Strings that we read as bytes, since a name that is not UTF-8 is no reason to lose a profile, and an id is no text.
    const UNCHECKED_STRINGS: [&str; 4] = ["string_table", "string_value", "trace_id", "span_id"];

    println!("cargo::rerun-if-changed=proto");
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_source_info(true).open_files([
        "otlp.proto",
        "pprof.proto",
        "push.proto",
        "querier.proto",
    ])?;
    let mut files = compiler.file_descriptor_set();
    let descriptors = compiler.include_source_info(false).encode_file_descriptor_set();
    std::fs::write(format!("{}/descriptors.bin", std::env::var("OUT_DIR")?), descriptors)?;

    let messages = files.file.iter_mut().flat_map(|file| &mut file.message_type);
    for field in messages.flat_map(|message| &mut message.field) {
        if UNCHECKED_STRINGS.contains(&field.name()) {
            field.set_type(Type::Bytes);
        }
    }
    let mut config = prost_build::Config::new();
    Ok(config.bytes([".push"]).enable_type_names().include_file("messages.rs").compile_fds(files)?)
}
