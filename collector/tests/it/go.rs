//! Go's function table is found and read however the program was linked. To try another release of Go,
//! put it first on the `PATH`.

use std::fs;

use crate::binaries::drop_section_headers;
use crate::stacks::assert_whole;
use crate::support::{Scratch, run, source, succeeds};

fn build_mixed(options: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.shell(&format!("CGO_ENABLED=1 go build {options} -o mixed '{}'", source("mixed.go")));
    scratch
}

#[track_caller]
fn check_mixed(scratch: &Scratch) {
    let recording = scratch.record(&["./mixed"]);
    recording.assert_share(";runtime.goexit;runtime.main;main.main;main.inGo;", 0.35);
    // On aarch64, Go drops the frame pointer as it moves to C's stack, so nothing leads back to the goroutine's.
    let in_c = if cfg!(target_arch = "aarch64") {
        ";[truncated];runtime.asmcgocall;"
    } else {
        ";main.main;main.callC;"
    };
    recording.assert_share(in_c, 0.35);
}

/// lld puts C code before Go's, and leaves pointers for the loader to fill in.
#[test]
fn a_position_independent_program_is_named_whichever_linker_made_it() {
    require!(perf events);
    require!(succeeds(&["go", "version"]) && succeeds(&["ld.lld", "--version"]), "Go and lld");
    for linker in ["bfd", "lld"] {
        let link = format!("-s -w -linkmode=external -extldflags=-fuse-ld={linker}");
        let scratch = build_mixed(&format!("-buildmode=pie -ldflags='{link}'"));
        check_mixed(&scratch);
        drop_section_headers(&scratch, "mixed");
        check_mixed(&scratch);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_stripped_32_bit_program_is_named_and_unwound() {
    require!(perf events);
    require!(succeeds(&["go", "version"]), "Go");
    let scratch = Scratch::new();
    scratch.shell(&format!("GOARCH=386 go build -ldflags='-s -w' -o orders '{}'", source("orders.go")));
    scratch.record(&["./orders", "1000"]).assert_share(";main.main.func1;main.sortOrders;", 0.3);
}

#[test]
fn a_program_without_section_headers_is_named_and_unwound() {
    require!(perf events);
    require!(succeeds(&["go", "version"]), "Go");
    let scratch = Scratch::new();
    scratch.shell(&format!("go build -ldflags='-s -w' -o orders '{}'", source("orders.go")));
    drop_section_headers(&scratch, "orders");
    let recording = scratch.record(&["./orders", "1000"]);
    assert_whole(&recording);
    recording.assert_share(";main.main.func1;main.sortOrders;", 0.5);
}

#[test]
fn a_table_of_an_unknown_form_gives_no_names_and_is_reported() {
    require!(perf events);
    require!(succeeds(&["go", "version"]), "Go");
    let scratch = Scratch::new();
    scratch.shell(&format!("go build -ldflags='-s -w' -o orders '{}'", source("orders.go")));
    // The section is made to start elsewhere. The runtime never reads its header, so it runs as before.
    let mut bytes = fs::read(scratch.path("orders")).unwrap();
    let listed = scratch.shell(r"readelf -SW orders | sed -n 's/^ *\[ *\([0-9]*\)\] \.gopclntab .*/\1/p'");
    let headers = u64::from_le_bytes(*bytes[0x28..].first_chunk().unwrap()) as usize;
    bytes[headers + 64 * listed.trim().parse::<usize>().unwrap() + 24] ^= 8;
    fs::write(scratch.path("orders"), bytes).unwrap();

    let log = run(&mut scratch.collector("--output out -- ./orders 300")).stderr;
    assert_eq!(scratch.recording().share(";main."), 0.0);
    let log = String::from_utf8_lossy(&log);
    assert!(log.contains("Frames in orders lack names or callers: its table of Go functions"), "{log}");
}
