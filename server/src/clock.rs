use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use flamekeep_profile::UnixMillis;

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The wall clock. Tests move it forward to reach rollups and retention.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    ahead_seconds: Arc<AtomicI64>,
}

impl Clock {
    pub fn now_millis(&self) -> UnixMillis {
        UnixMillis(
            jiff::Timestamp::now().as_millisecond() + 1000 * self.ahead_seconds.load(Ordering::Relaxed),
        )
    }

    /// In Unix seconds, as are all times below the HTTP layer.
    pub fn now(&self) -> i64 {
        self.now_millis().seconds()
    }

    pub fn advance(&self, seconds: i64) {
        self.ahead_seconds.fetch_add(seconds, Ordering::Relaxed);
    }
}

/// `[from, to)` in Unix seconds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, utoipa::ToSchema,
)]
pub struct TimeRange {
    pub from: i64,
    pub to: i64,
}

impl TimeRange {
    /// Up to the year 9999, the last that RFC 3339 can spell.
    pub const EVER: Self = Self { from: 0, to: 253_402_128_000 };

    pub const fn is_empty(self) -> bool {
        self.from >= self.to
    }

    pub const fn seconds(self) -> i64 {
        self.to - self.from
    }

    pub const fn overlaps(self, other: Self) -> bool {
        self.from < other.to && other.from < self.to
    }

    /// The part that lies in `other`. It is empty if there is none.
    pub fn within(self, other: Self) -> Self {
        let from = self.from.max(other.from);
        Self { from, to: self.to.min(other.to).max(from) }
    }

    /// The smallest range that holds both.
    pub fn spanning(self, other: Self) -> Self {
        Self { from: self.from.min(other.from), to: self.to.max(other.to) }
    }
}

/// The time that lies in any of `ranges`, as ascending ranges that are more than `gap_seconds` apart.
pub fn union(ranges: impl IntoIterator<Item = TimeRange>, gap_seconds: i64) -> Vec<TimeRange> {
    let mut ranges: Vec<TimeRange> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
    ranges.sort_unstable_by_key(|range| range.from);
    ranges.dedup_by(|next, last| {
        let joins = next.from <= last.to + gap_seconds;
        if joins {
            *last = last.spanning(*next);
        }
        joins
    });
    ranges
}

/// How much time lies in any of `ranges`.
pub fn seconds_in(ranges: impl IntoIterator<Item = TimeRange>) -> i64 {
    union(ranges, 0).into_iter().map(TimeRange::seconds).sum()
}

pub const fn floor_to(time: i64, step: i64) -> i64 {
    time.div_euclid(step) * step
}

pub const fn ceil_to(time: i64, step: i64) -> i64 {
    floor_to(time + step - 1, step)
}

pub fn rfc3339(time: i64) -> String {
    jiff::Timestamp::from_second(time).map_or_else(|_| format!("Unix second {time}"), |time| time.to_string())
}
