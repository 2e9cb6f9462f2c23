//! What is watched, over which spans of time, and how large a rise has to be.

use std::ops::Range;

use super::{DAY, HOUR};
use crate::{ProfileType, Unit};

const MEBIBYTE: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Cpu,
    Memory,
    Waiting,
}

/// A type of profile that is watched.
#[derive(Clone, Copy, Debug)]
pub struct Watched {
    pub resource: Resource,
    /// A smaller rise is not worth anybody's time. It is in the type's cost unit, for all instances together.
    pub(super) least_cost: f64,
    pub(super) least_share: f64,
    /// What one sampled object of a heap stands for. It is in every snapshot for as long as it lives, so time
    /// does not average it out.
    pub(super) grain: f64,
}

impl Watched {
    /// `None` for counts of objects, locks and cycles, which would repeat the finding on their bytes or time.
    pub fn of(profile_type: &ProfileType) -> Option<Self> {
        let (resource, least_cost, least_share, grain) = match (profile_type.unit, &*profile_type.name) {
            (Unit::Nanoseconds, ProfileType::CPU_NAME) => (Resource::Cpu, 0.002, 0.0, 0.0),
            (Unit::Nanoseconds, _) => (Resource::Waiting, 0.01, 0.001, 0.0),
            (Unit::Bytes, _) if profile_type.is_snapshot() => {
                (Resource::Memory, 4.0 * MEBIBYTE, 0.005, MEBIBYTE / 2.0)
            }
            (Unit::Bytes, _) => (Resource::Memory, MEBIBYTE / 10.0, 0.005, 0.0),
            (Unit::Count, "goroutine" | "goroutines") => (Resource::Memory, 50.0, 0.005, 1.0),
            _ => return None,
        };
        Some(Self { resource, least_cost, least_share, grain })
    }
}

/// Short steps find a large rise soon, and long ones find a small or a slow one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub name: &'static str,
    pub step_seconds: i64,
    /// How many of the newest steps a rise is looked for in.
    steps: i64,
    /// How often to look, if nothing suggests looking sooner.
    pub interval_seconds: i64,
    /// The fewest steps before a jump, after it, and of a growth.
    pub(super) least_before: usize,
    pub(super) least_after: usize,
    pub(super) least_growth: usize,
    /// The steps in a day or a week, where those that are looked at hold several.
    pub(super) period: Option<usize>,
    /// Of the service.
    pub(super) least_share: f64,
}

impl Scale {
    pub const MINUTES: Self = Self {
        name: "minutes",
        step_seconds: 300,
        steps: 36,
        interval_seconds: 2 * HOUR,
        least_before: 6,
        least_after: 4,
        least_growth: 18,
        period: None,
        least_share: 0.005,
    };
    pub const HOURS: Self = Self {
        name: "hours",
        step_seconds: HOUR,
        steps: 96,
        interval_seconds: 6 * HOUR,
        least_before: 12,
        least_after: 6,
        least_growth: 18,
        period: Some(24),
        least_share: 0.00003,
    };
    pub const DAYS: Self = Self {
        name: "days",
        step_seconds: DAY,
        steps: 56,
        interval_seconds: DAY,
        least_before: 7,
        least_after: 4,
        least_growth: 14,
        period: Some(7),
        least_share: 0.00003,
    };

    pub const fn window_seconds(self) -> i64 {
        self.steps * self.step_seconds
    }

    /// A service that is younger has nothing to find.
    pub const fn least_seconds(self) -> i64 {
        (self.least_before + self.least_after - 1) as i64 * self.step_seconds
    }

    /// The time in which a look that ends at `end` finds rises.
    pub const fn window(self, end: i64) -> Range<i64> {
        end - self.window_seconds()..end
    }

    /// The times that tell whether a rise is a habit, each with its length of step, oldest first.
    pub fn earlier(self, end: i64) -> Vec<(Range<i64>, i64)> {
        let start = self.window(end).start;
        let hour = |time: i64| time.div_euclid(HOUR) * HOUR;
        // A job does not start on the same minute each time.
        let around = |ago: i64| hour(end - ago) - 2 * HOUR..hour(end - ago) + 2 * HOUR;
        match self.step_seconds {
            DAY => Vec::new(),
            HOUR => vec![(start - 7 * DAY..start, HOUR)],
            step => {
                let (last_week, yesterday) = (around(7 * DAY), around(DAY));
                vec![
                    (last_week.start - 12 * HOUR..last_week.start, HOUR),
                    (last_week, step),
                    (yesterday.start - DAY..yesterday.start, HOUR),
                    (yesterday.clone(), step),
                    (yesterday.end..hour(start), HOUR),
                ]
            }
        }
    }
}
