//! Real binaries for unit tests.

use std::process::Command;

use tempfile::TempDir;

#[path = "../../../scripts/skip.rs"]
pub mod skip;

/// `tests/programs/frames.go`, stripped, for a processor by Go's name. `None` skips the test.
pub fn go_program(processor: &str) -> Option<Vec<u8>> {
    build("go", &format!("GOARCH={processor} go build -ldflags='-s -w' -o built \"$PROGRAMS/frames.go\""))
        .map(|folder| std::fs::read(folder.path().join("built")).unwrap())
}

/// The folder that a script has run in. `None` skips the test, where a tool that it `needs` is missing.
pub fn build(needs: &str, script: &str) -> Option<TempDir> {
    let folder = tempfile::tempdir().unwrap();
    let run = |script: &str| {
        let programs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).env("PROGRAMS", programs).current_dir(folder.path()).output().unwrap()
    };
    if let Some(tool) = needs.split(' ').find(|tool| !run(&format!("command -v {tool}")).status.success()) {
        skip::skip(tool);
        return None;
    }
    let output = run(script);
    assert!(output.status.success(), "{output:?}");
    Some(folder)
}
