//! What a file's first line and settings say about the numbers of its records.

use std::sync::LazyLock;

use regex::Regex;

use crate::formats::FormatError;
use crate::formats::detect::CONVERT_PPROF;
use crate::formats::error::quoted;
use crate::formats::pprof::measured_type;
use crate::{ProfileType, Unit};

static HEAP: LazyLock<Regex> = LazyLock::new(|| {
    let totals = r"\s*([0-9]+):\s*([0-9]+)\s*";
    Regex::new(&format!(r"^heap profile:{totals}\[{totals}\]\s*@\s*([a-z0-9_]+)/?([0-9]*)"))
        .expect("it is valid")
});

pub(super) struct Header {
    pub kind: Kind,
    /// What the first numbers of all records add up to.
    pub total: Option<u64>,
}

pub(super) enum Kind {
    /// A record has a count, such as of goroutines.
    Count(ProfileType),
    /// A record has the objects and bytes that are in use, and then those that were ever allocated.
    Heap {
        /// The mean distance between samples. 0 where every allocation is counted.
        period_bytes: u64,
        has_allocations: bool,
        is_jemalloc: bool,
    },
    /// As a heap's, but of the times that the allocator asked the system for more.
    Growth,
    /// A record has the cycles that were waited, and the number of waits.
    Contention { family: &'static str, cycles_per_second: u64, period: u64 },
}

impl Header {
    /// `None` for a line that is no header.
    pub fn parse(line: &str) -> Option<Result<Self, FormatError>> {
        let contention = |family| Kind::Contention { family, cycles_per_second: 0, period: 1 };
        let (kind, total) = match line {
            "--- mutex:" | "--- contentionz 1 ---" => (contention("mutex"), None),
            "--- contention:" => (contention("block"), None),
            _ if line.starts_with("heap profile:") => return Some(Self::of_heap(line)),
            _ if line.starts_with("heap_v2/") => {
                let period_bytes = line["heap_v2/".len()..].parse().ok()?;
                (Kind::Heap { period_bytes, has_allocations: true, is_jemalloc: true }, None)
            }
            _ => {
                let (name, total) =
                    line.split_once(" profile: total ").filter(|it| !it.0.contains([' ', ';']))?;
                (Kind::Count(measured_type(name, "count").0), Some(total.parse().ok()?))
            }
        };
        Some(Ok(Self { kind, total }))
    }

    fn of_heap(line: &str) -> Result<Self, FormatError> {
        let unknown = || {
            FormatError::new(format!("{} is not the header of a heap profile that is known", quoted(line)))
        };
        let (_, [objects, bytes, all_objects, all_bytes, form, period]) =
            HEAP.captures(line).ok_or_else(unknown)?.extract();
        let period: u64 = period.parse().unwrap_or(0);
        let heap =
            |period_bytes, has_allocations| Kind::Heap { period_bytes, has_allocations, is_jemalloc: false };
        // tcmalloc's samples repeat what is in use in the place of what was allocated.
        let differ = (objects, bytes) != (all_objects, all_bytes);
        let kind = match form {
            "heapprofile" => heap(0, true),
            "heap_v2" | "heapz_v2" => heap(period, differ),
            // Go states twice its period.
            "heap" => heap(period / 2, differ),
            "growth" | "growthz" => Kind::Growth,
            _ => return Err(unknown()),
        };
        Ok(Self { kind, total: objects.parse().ok() })
    }

    /// Whether the line is a setting, such as `cycles/second=2596111552`.
    pub fn takes_setting(&mut self, line: &str) -> Result<bool, FormatError> {
        let Kind::Contention { cycles_per_second, period, .. } = &mut self.kind else { return Ok(false) };
        let Some((name, value)) = line.split_once('=') else { return Ok(false) };
        let number = || {
            value.trim().parse().map_err(|_| FormatError::new(format!("{} is not a number", quoted(value))))
        };
        match name.trim() {
            "cycles/second" => *cycles_per_second = number()?,
            "sampling period" => *period = number()?,
            "ms since reset" | "discarded samples" => {}
            "format" | "resolution" => return Err(FormatError::new(CONVERT_PPROF)),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl Kind {
    pub fn is_jemalloc(&self) -> bool {
        matches!(self, Self::Heap { is_jemalloc: true, .. })
    }

    pub fn numbers_in_record(&self) -> usize {
        match self {
            Self::Count(_) => 1,
            Self::Contention { .. } => 2,
            Self::Heap { .. } | Self::Growth => 4,
        }
    }

    /// In the order of [`Self::weights`].
    pub fn types(&self) -> Vec<ProfileType> {
        let sizes = |family| {
            [("space", Unit::Bytes), ("objects", Unit::Count)]
                .map(|(what, unit)| ProfileType::new(format!("{family}_{what}"), unit))
        };
        match self {
            Self::Count(profile_type) => vec![profile_type.clone()],
            Self::Heap { has_allocations: true, .. } => [sizes("inuse"), sizes("alloc")].concat(),
            Self::Heap { .. } => sizes("inuse").into(),
            Self::Growth => sizes("growth").into(),
            Self::Contention { family, .. } => vec![
                ProfileType::new(format!("{family}_duration"), Unit::Nanoseconds),
                ProfileType::new(format!("{family}_count"), Unit::Count),
            ],
        }
    }

    /// What a record's samples stand for.
    pub fn weights(&self, numbers: [u64; 4]) -> Result<[u128; 4], FormatError> {
        let [first, second, third, fourth] = numbers.map(u128::from);
        Ok(match *self {
            Self::Count(_) => [first, 0, 0, 0],
            Self::Growth | Self::Heap { period_bytes: ..=1, .. } => [second, first, fourth, third],
            Self::Heap { period_bytes, is_jemalloc, .. } => {
                // Go's binary files drop the fraction, and jeprof keeps it.
                let whole = if is_jemalloc { f64::round } else { f64::trunc };
                let estimate = |value: u128, objects: u128, bytes: u128| {
                    // An object is sampled if any of its bytes is, so a large one is more likely to be.
                    let chance = 1.0 - (-(bytes as f64 / objects as f64) / period_bytes as f64).exp();
                    if objects == 0 || bytes == 0 { 0 } else { whole(value as f64 * (1.0 / chance)) as u128 }
                };
                let (in_use, ever) =
                    (|value| estimate(value, first, second), |value| estimate(value, third, fourth));
                [in_use(second), in_use(first), ever(fourth), ever(third)]
            }
            Self::Contention { cycles_per_second: 0, .. } => {
                return Err(FormatError::new(
                    "the file does not say how long a cycle is: it lacks `cycles/second=`",
                ));
            }
            Self::Contention { cycles_per_second, period, .. } => {
                let period = u128::from(period.max(1));
                [((first * period) as f64 / (cycles_per_second as f64 / 1e9)) as u128, second * period, 0, 0]
            }
        })
    }
}
