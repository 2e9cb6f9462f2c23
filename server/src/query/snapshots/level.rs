//! What the instances held together, as a mean over a whole range.

use hashbrown::HashMap;

use super::Snapshots;
use super::sums::Sums;
use crate::clock::TimeRange;
use crate::offload::offload;
use crate::query::Engine;
use crate::query::chart::{Axis, ChartOptions};
use crate::query::lives::finest_step;
use crate::store::{Result, Selected};

/// The largest factor that a series' weights are multiplied by. The others keep nine digits beside it.
const FACTOR_SCALE: f64 = (1u64 << 32) as f64;

/// Stacks are summed as equals if that moves no more than this share of the total between instances.
const UNEVEN_SHARE: f64 = 0.001;

/// One instance's.
struct Weights {
    /// Of all its snapshots.
    sum: f64,
    part_of_level: f64,
}

impl Engine {
    /// The level over all of `range`, and `selected` such that its sums are in proportion to that.
    pub(in crate::query) async fn level(
        &self,
        snapshots: &Snapshots,
        selected: Selected,
        range: TimeRange,
    ) -> Result<(f64, Selected)> {
        let axis = if snapshots.by_instance {
            Axis::aligned(0, finest_step(&snapshots.series, range))
        } else {
            Axis::one_step(range)
        };
        let parts = snapshots.series.finest_parts(range, axis.slice_seconds);
        let (_memory, all) = self.sum_snapshots(snapshots, &parts, axis, &ChartOptions::default()).await?;
        let snapshots = snapshots.clone();
        Ok(offload(move || {
            let seconds: i64 = snapshots.any_ran(&all).into_iter().map(TimeRange::seconds).sum();
            let weights: HashMap<usize, Weights> = all
                .iter()
                .map(|(&instance, sums)| (instance, snapshots.weights(instance, sums, seconds)))
                .collect();
            snapshots.in_proportion(selected, &weights)
        })
        .await)
    }
}

impl Snapshots {
    /// The snapshots of each step stand until the next step that has any.
    fn weights(&self, instance: usize, sums: &Sums, any_ran_seconds: i64) -> Weights {
        let ends = sums.counts.values().skip(1).map(|count| count.first_start).chain([TimeRange::EVER.to]);
        let (mut weights, mut from) = (Weights { sum: 0.0, part_of_level: 0.0 }, 0);
        for ((step, count), to) in sums.counts.iter().zip(ends) {
            let stands = TimeRange { from: std::mem::replace(&mut from, to), to };
            let seconds: i64 = self.runs_of(instance).map(|run| run.within(stands).seconds()).sum();
            let sum: f64 = sums.by_line.values().filter_map(|figures| figures.get(step)).sum();
            weights.sum += sum;
            weights.part_of_level += sum / count.snapshots * seconds as f64;
        }
        Weights { part_of_level: weights.part_of_level / any_ran_seconds.max(1) as f64, ..weights }
    }

    fn in_proportion(&self, selected: Selected, weights: &HashMap<usize, Weights>) -> (f64, Selected) {
        let level = weights.values().fold(0.0, |level, it| level + it.part_of_level);
        let usual = level / weights.values().map(|it| it.sum).sum::<f64>();
        let moved: f64 = weights.values().map(|it| (it.part_of_level - usual * it.sum).abs()).sum();
        if level == 0.0 || moved <= UNEVEN_SHARE * level {
            return (level, selected);
        }
        let factor = |it: &Weights| if it.sum > 0.0 { it.part_of_level / it.sum } else { 0.0 };
        let largest = weights.values().map(factor).fold(0.0, f64::max);
        let factors = self.instance_of.iter().filter_map(|(&series, instance)| {
            Some((series, (factor(weights.get(instance)?) / largest * FACTOR_SCALE).round() as u128))
        });
        (level, selected.multiplied(factors.collect()))
    }
}
