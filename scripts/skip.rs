//! `scripts/skip`, for the Rust tests of every package.

/// Says that this test, or the rest of it, lacks `need`. Panics if the run does not allow that.
#[track_caller]
pub fn skip(need: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    // A child's output goes past the harness, which would hide `eprintln!`.
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/skip");
    let status = std::process::Command::new(script).args([&test, need]).status().unwrap();
    assert!(status.success(), "it needs {need}, and may not be skipped");
}
