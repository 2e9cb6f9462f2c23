//! Processes that have moved their code, or whose first thread has ended, keep their frames.

use std::process::Command;

use crate::stacks::assert_whole;
use crate::support::{Recording, Running, Scratch, has_namespaces, source, succeeds};

/// Attaches to a program once it has printed a line.
fn attach(scratch: &Scratch, program: &mut Command) -> Recording {
    let _ = std::fs::remove_file(scratch.path("out"));
    let mut program = Running::ready(program);
    let mut collector = scratch.watch(&mut scratch.collector(&format!("--pid {}", program.0.id())));
    program.finish();
    collector.finish();
    scratch.recording()
}

#[test]
fn code_that_was_moved_to_other_memory_is_still_its_binary_s() {
    require!(perf events);
    require!(succeeds(&["ld.lld", "--version"]), "lld");
    let layouts = ["-Wl,-z,separate-code", "-Wl,-z,noseparate-code -no-pie", "-fuse-ld=lld"];
    for (layout, kind) in layouts.into_iter().zip(["private", "shared", "private"]) {
        println!("{layout}");
        let scratch = Scratch::new();
        let flags = format!("-O2 -fomit-frame-pointer -Wl,--build-id=0xabcdef0123456789 {layout}");
        scratch.shell(&format!("cc {flags} -o huge_text '{}'", source("huge_text.c")));
        let as_command = scratch.record(&["./huge_text", kind]);
        for recording in [as_command, attach(&scratch, scratch.command(scratch.path("huge_text")).arg(kind))]
        {
            assert_whole(&recording);
            recording.assert_share(";main;work;", 0.9);
            assert_eq!(recording.sections[0].labels["version"], "abcdef012345");
        }
    }
}

#[test]
fn a_process_whose_first_thread_has_ended_keeps_its_files_and_its_service() {
    require!(has_namespaces(), "the right to make namespaces");
    let scratch = Scratch::with("leaderless");
    // Only the process itself can reach its binary.
    let script = "mkdir private; mount -t tmpfs none private; mv leaderless private; exec private/leaderless";
    let mut program = scratch.command("unshare");
    program.args(["--mount", "sh", "-ec", script]).env("FLAMEKEEP_SERVICE", "shop");
    let recording = attach(&scratch, &mut program);
    recording.assert_share(";survivor;work;", 0.9);
    assert!(recording.share("[truncated]") < 0.05, "{recording:?}");
    assert!(recording.stacks.iter().all(|stack| stack.service == "shop"), "{recording:?}");
}
