//! The figure that `perf stat` prints beside each count.

use serde::{Deserialize, Serialize};

use super::{Counter, Counters};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum RateUnit {
    /// CPU time over elapsed time.
    CpusUtilized,
    /// Per second of CPU time.
    PerCpuSecond,
    Ghz,
    PerCycle,
    PercentOfBranches,
    PercentOfCacheReferences,
    PercentOfCycles,
}

impl RateUnit {
    pub fn of(counter: Counter) -> Self {
        match counter {
            Counter::TASK_CLOCK => Self::CpusUtilized,
            Counter::CYCLES => Self::Ghz,
            Counter::INSTRUCTIONS => Self::PerCycle,
            Counter::BRANCH_MISSES => Self::PercentOfBranches,
            Counter::CACHE_MISSES => Self::PercentOfCacheReferences,
            _ if counter.to_string().starts_with("stalled-cycles") => Self::PercentOfCycles,
            _ => Self::PerCpuSecond,
        }
    }

    /// What follows the figure.
    pub fn words(self) -> &'static str {
        match self {
            Self::CpusUtilized => " CPUs utilized",
            Self::PerCpuSecond => " per CPU second",
            Self::Ghz => " GHz",
            Self::PerCycle => " per cycle",
            Self::PercentOfBranches => "% of branches",
            Self::PercentOfCacheReferences => "% of cache references",
            Self::PercentOfCycles => "% of cycles",
        }
    }
}

impl Counters {
    /// In [`RateUnit::of`] the counter. Each count is first taken per CPU time in which it was counted,
    /// so hosts that lack a counter do not dilute its rate.
    pub fn rate(&self, counter: Counter, elapsed_seconds: f64) -> Option<f64> {
        let per_ns = |counter| self.get(counter).map(|count| count.value as f64 / count.covered_ns as f64);
        let per = |other| Some(per_ns(counter)? / per_ns(other)?);
        let rate = match RateUnit::of(counter) {
            RateUnit::CpusUtilized => self.get(counter)?.value as f64 / 1e9 / elapsed_seconds,
            RateUnit::PerCpuSecond => per_ns(counter)? * 1e9,
            RateUnit::Ghz => per_ns(counter)?,
            RateUnit::PerCycle => per(Counter::CYCLES)?,
            RateUnit::PercentOfBranches => 100.0 * per(Counter::BRANCHES)?,
            RateUnit::PercentOfCacheReferences => 100.0 * per(Counter::CACHE_REFERENCES)?,
            RateUnit::PercentOfCycles => 100.0 * per(Counter::CYCLES)?,
        };
        rate.is_finite().then_some(rate)
    }

    /// The part of the CPU time, from 0 to 1, during which it was counted.
    pub fn share(&self, counter: Counter) -> f64 {
        match (self.get(counter), self.task_clock_ns()) {
            (None, _) => 0.0,
            (Some(_), 0) => 1.0,
            (Some(count), all) => count.covered_ns as f64 / all as f64,
        }
    }
}
