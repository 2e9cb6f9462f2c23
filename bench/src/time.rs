//! Times are Unix seconds.

use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// `from` is inside it and `to` is not.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub from: i64,
    pub to: i64,
}

impl Span {
    pub fn starting(from: i64, seconds: i64) -> Self {
        Self { from, to: from + seconds }
    }

    pub fn ending(to: i64, seconds: i64) -> Self {
        Self { from: to - seconds, to }
    }

    pub fn seconds(self) -> i64 {
        self.to - self.from
    }
}

pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs() as i64)
}

/// Gives the time that it waited for.
pub fn wait_for_multiple_of(step: i64) -> i64 {
    let next = round_down(now(), step) + step;
    let at = UNIX_EPOCH + Duration::from_secs(next as u64);
    sleep(at.duration_since(SystemTime::now()).unwrap_or_default());
    next
}

pub fn round_down(time: i64, step: i64) -> i64 {
    time - time.rem_euclid(step)
}

/// Late enough for the finest tier to keep it, and early enough for every rollup to be due.
pub fn yesterday_evening() -> i64 {
    round_down(now() - HOUR, DAY) - 3 * HOUR
}
