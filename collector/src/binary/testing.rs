//! Real binaries for unit tests.

use std::process::Command;

#[path = "../../../scripts/skip.rs"]
pub mod skip;

/// `tests/programs/frames.go`, stripped, for a processor by Go's name. `None` skips the test.
pub fn go_program(processor: &str) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/frames.go");
    let mut build = Command::new("go");
    build.args(["build", "-ldflags=-s -w", "-o", "frames", source]).env("GOARCH", processor);
    let Ok(output) = build.current_dir(folder.path()).output() else {
        skip::skip("Go");
        return None;
    };
    assert!(output.status.success(), "{output:?}");
    Some(std::fs::read(folder.path().join("frames")).unwrap())
}
