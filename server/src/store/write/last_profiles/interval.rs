//! The window of a profile that says only when it ends, as those of Alloy's `pyroscope.ebpf` do.

use flamekeep_profile::{UnixMillis, Window};

use crate::store::Result;
use crate::store::codec::{Cursor, open, put_signed, seal};

/// Alloy's default, for a series' first profile.
const USUAL_MS: i64 = 15_000;
/// Alloy sends a profile for each process, and those of one interval may have the same labels.
const SAME_INTERVAL_MS: i64 = 1000;
/// After a longer silence, the sender was not running.
const LONGEST_MS: i64 = 300_000;

/// When the profile began, and the window to remember for the next one.
pub fn start_of(end: UnixMillis, last: Option<Window>) -> (UnixMillis, Window) {
    let length = last.map_or(USUAL_MS, |last| last.end.0 - last.start.0);
    let as_long_as_last = UnixMillis(end.0 - length);
    match last.map(|last| (last, end.0 - last.end.0)) {
        Some((last, ..SAME_INTERVAL_MS)) => (as_long_as_last, last),
        Some((last, SAME_INTERVAL_MS..=LONGEST_MS)) => (last.end, Window { start: last.end, end }),
        _ => (as_long_as_last, Window { start: as_long_as_last, end }),
    }
}

pub fn encode(window: Window) -> Vec<u8> {
    let mut out = Vec::new();
    put_signed(&mut out, window.start.0);
    put_signed(&mut out, window.end.0);
    seal(&out)
}

pub fn decode(sealed: &[u8]) -> Result<Window> {
    let content = open(sealed)?;
    let mut cursor = Cursor(&content);
    Ok(Window { start: UnixMillis(cursor.signed()?), end: UnixMillis(cursor.signed()?) })
}
