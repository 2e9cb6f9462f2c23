//! Finds the start of a version's life in which its cost has not settled, as while a JIT compiles or traffic
//! is shifted to it.

use flamekeep_profile::VERSION_LABEL;

use super::Version;
use crate::clock::{MINUTE, TimeRange, floor_to};
use crate::query::instances::count_time_once;
use crate::query::{Engine, round_step};
use crate::store::{Result, Selected};

/// Of one instance.
pub(super) const LONGEST_WARM_UP: i64 = 15 * MINUTE;

const STEPS: i64 = 60;
/// Fewer do not show where the cost settles.
const MIN_STEPS: usize = 6;

/// A step belongs to a warm-up if it is this far from the settled cost, and a warm-up is twice that on average.
const STEP_EXCESS: f64 = 0.03;

impl Engine {
    /// How many seconds at the start of `range` are a warm-up. It is 0 if there is none.
    pub(super) async fn warm_up(
        &self,
        selected: &Selected,
        version: &Version,
        range: TimeRange,
        longest: i64,
    ) -> Result<i64> {
        let start = TimeRange { to: range.to.min(range.from + 3 * longest), ..range };
        let coverage = selected.coverage(start, selected.is_instance_label(VERSION_LABEL));
        let start = TimeRange { from: floor_to(start.from, coverage.resolution_seconds), ..start };
        let mut steps = self.version_steps(selected, start, round_step(coverage, STEPS)).await?;
        steps.retain(|(name, _), totals| *name == version.name && totals.quality.duration_ms > 0);
        count_time_once(selected, steps.values_mut());
        let (times, costs): (Vec<i64>, Vec<f64>) = (steps.iter())
            .map(|((_, time), totals)| {
                (*time, totals.timed_weight() as f64 / totals.quality.duration_ms as f64)
            })
            .unzip();
        Ok(match unsettled_steps(&costs, times.partition_point(|&time| time < range.from + longest)) {
            0 => 0,
            count => times[count] - range.from,
        })
    }
}

/// How many of the first costs, up to `most`, are plainly above or below the last third.
fn unsettled_steps(costs: &[f64], most: usize) -> usize {
    if costs.len() < MIN_STEPS {
        return 0;
    }
    let (early, settled) = costs.split_at(costs.len() - (costs.len() / 3).max(3));
    let mean = settled.iter().sum::<f64>() / settled.len() as f64;
    let variance = settled.iter().map(|cost| (cost - mean).powi(2)).sum::<f64>() / (settled.len() - 1) as f64;
    let margin = (2.0 * variance.sqrt()).max(STEP_EXCESS * mean);
    // The summed excess peaks where the warm-up ends, even if a step before that happens to be usual.
    let (mut count, mut excess, mut peak) = (0, 0.0, 0.0);
    for (index, cost) in early.iter().take(most).enumerate() {
        excess += (cost - mean).abs() - margin;
        if excess > peak {
            (count, peak) = (index + 1, excess);
        }
    }
    if peak > count as f64 * margin { count } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unusual_start_is_a_warm_up() {
        let then_steady = |start: &[f64]| [start, &[1.0, 1.02, 0.98, 1.0, 1.01, 0.99]].concat();
        for (start, most, count) in [
            (&[2.0, 1.5, 1.2][..], 9, 3),
            (&[0.5, 3.0, 1.2], 9, 3),
            (&[2.0, 1.5, 1.2], 2, 2),
            (&[1.04, 1.0, 1.0], 9, 0),
            (&[0.5, 0.7, 0.9], 9, 3),
        ] {
            assert_eq!(unsettled_steps(&then_steady(start), most), count, "{start:?}");
        }
        assert_eq!(unsettled_steps(&[2.0, 1.0, 1.0], 9), 0);
    }
}
