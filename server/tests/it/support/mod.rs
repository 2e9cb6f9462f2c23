pub mod database;
pub mod server;
pub mod store;

/// Says aloud that a test cannot run here. The test harness would hide `eprintln!`.
pub fn skip(why: &str) {
    use std::io::Write;
    let _ =
        writeln!(std::io::stderr(), "SKIPPED {}: {why}", std::thread::current().name().unwrap_or_default());
}
