//! Unwind tables and symbols are found wherever ELF allows them, and a binary that cannot be read is named.

use std::fs;

use crate::stacks::assert_whole;
use crate::support::{Recording, Scratch, Server, run, source, wait_until};

const ONLY_DEBUG_FRAME: &str =
    "-g -O2 -fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables";

/// Leaves what the kernel and the loader need, as `sstrip` does.
pub fn drop_section_headers(scratch: &Scratch, name: &str) {
    let mut bytes = fs::read(scratch.path(name)).unwrap();
    bytes[0x28..0x30].fill(0);
    bytes[0x3c..0x40].fill(0);
    fs::write(scratch.path(name), bytes).unwrap();
}

#[track_caller]
fn check_realigned(scratch: &Scratch) -> Recording {
    let recording = scratch.record(&["./awkward", "realigned", "300"]);
    assert_whole(&recording);
    recording.assert_share(";main;realigned;bottom;", 0.9);
    recording
}

#[test]
fn debug_frame_is_read_plain_compressed_and_from_a_debug_file() {
    require!(perf events);
    let scratch = Scratch::new();
    scratch.shell(&format!("cc {ONLY_DEBUG_FRAME} -Wl,--build-id -o built '{}'", source("awkward.c")));
    for packing in [
        "cp built awkward",
        "objcopy --compress-debug-sections=zlib-gabi built awkward",
        "objcopy --compress-debug-sections=zlib-gnu built awkward",
        "objcopy --only-keep-debug --compress-debug-sections built it.debug
         objcopy --strip-all --add-gnu-debuglink=it.debug built awkward",
        "objcopy --only-keep-debug built mini; xz mini
         objcopy --strip-all --add-section .gnu_debugdata=mini.xz built awkward",
    ] {
        println!("{packing}");
        scratch.shell(packing);
        check_realigned(&scratch);
    }
}

#[test]
fn a_binary_without_section_headers_has_its_callers_exported_names_and_build_id() {
    require!(perf events);
    for hash in ["gnu", "sysv"] {
        let scratch = Scratch::new();
        let flags = format!(
            "-O2 -fomit-frame-pointer -rdynamic -Wl,--build-id=0xabcdef0123456789,--hash-style={hash}"
        );
        scratch.shell(&format!("cc {flags} -o awkward '{}'", source("awkward.c")));
        drop_section_headers(&scratch, "awkward");
        assert_eq!(check_realigned(&scratch).sections[0].labels["version"], "abcdef012345");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_32_bit_program_is_named_and_unwound_through_its_vdso_and_signals() {
    require!(perf events);
    for frames in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        let scratch = Scratch::new();
        let flags = "-m32 -O2 -fno-pie -fno-stack-protector -static -nostdlib";
        scratch.shell(&format!("cc {flags} {frames} -o bare '{}'", source("bare_i386.c")));
        let recording = scratch.record(&["./bare"]);
        assert_whole(&recording);
        recording.assert_share(";bare;_start;realigned;work;", 0.25);
        recording.assert_share(
            ";bare;_start;interrupted;system_call;__kernel_vsyscall;[signal];handler;work;",
            0.55,
        );
    }
}

#[test]
#[cfg(target_arch = "aarch64")]
fn a_32_bit_arm_program_keeps_its_time_and_is_named_in_the_log() {
    require!(perf events);
    require!(crate::support::succeeds(&["go", "version"]), "Go");
    let scratch = Scratch::new();
    scratch.shell(&format!("GOARCH=arm go build -o orders '{}'", source("orders.go")));
    require!(scratch.command("./orders").arg("0").status().is_ok_and(|it| it.success()), "32-bit Arm");
    let log = run(&mut scratch.collector("--output out -- ./orders 1000")).stderr;
    let (log, recording) = (String::from_utf8_lossy(&log), scratch.recording());
    assert!(log.contains("Frames in orders lack names or callers: it is not built for"), "{log}");
    recording.assert_share(";orders;[truncated];", 0.9);
    crate::support::assert_near("the sampled time", recording.coverage(), 1.0, 0.1);
}

#[test]
fn a_binary_that_cannot_be_read_is_named_in_the_log_and_to_the_server() {
    require!(perf events);
    let (scratch, server) = (Scratch::with("raw_code"), Server::start());
    let output = run(&mut scratch.collector(&format!("--server {} -- ./raw_code blob.bin", server.url)));
    let trouble = "Frames in blob.bin lack names or callers: it is no ELF file, or a damaged one.";
    assert_eq!(String::from_utf8_lossy(&output.stderr).matches(trouble).count(), 1, "{output:?}");
    wait_until("the server has the trouble", || server.get("collectors").to_string().contains(trouble));
}
