//! Adds up each instance's snapshots by step.

use std::collections::BTreeMap;

use super::Snapshots;
use crate::clock::{TimeRange, union};
use crate::query::chart::{Axis, ChartOptions, POINT_BYTES, Sorter};
use crate::query::{Engine, StackFilter};
use crate::store::{Granularity, Piece, Result, ScanPart, SeriesId};

/// The snapshots of one instance, or of all where they are summed as equals. Each map is by step.
#[derive(Default)]
pub(super) struct Sums {
    pub counts: BTreeMap<i64, Count>,
    pub by_line: BTreeMap<usize, BTreeMap<i64, f64>>,
}

pub(super) struct Count {
    pub snapshots: f64,
    pub first_start: i64,
}

impl Engine {
    /// By instance; those with no snapshot in `parts` are left out.
    pub(super) async fn sum_snapshots(
        &self,
        snapshots: &Snapshots,
        parts: &[ScanPart],
        axis: Axis,
        options: &ChartOptions,
    ) -> Result<(Sorter, BTreeMap<usize, Sums>)> {
        let known = snapshots.clone();
        let fold = move |(sorter, all): &mut (Sorter, BTreeMap<usize, Sums>), piece: Piece<'_>| {
            let instance = known.summed_with(piece.series.map(|series| series.id));
            let Some((instance, seen)) = instance.zip(piece.totals.seen) else { return Ok(()) };
            // All pieces of a bucket go to one step, whichever of its snapshots they are parts of.
            let step = axis.step_at(piece.bucket);
            let (sums, quality) = (all.entry(instance).or_default(), &piece.totals.quality);
            let snapshots =
                if known.counts_profiles[instance] { quality.profiles } else { quality.snapshots };
            let mut is_new = snapshots > 0 && !sums.counts.contains_key(&step);
            if snapshots > 0 {
                let count =
                    sums.counts.entry(step).or_insert(Count { snapshots: 0.0, first_start: seen.from });
                count.snapshots += snapshots as f64;
                count.first_start = count.first_start.min(seen.from);
            }
            if known.selected_cohorts.contains(&piece.cohort_id) {
                let (line, amount, figure) = sorter.sort(&piece)?;
                sorter.chart.totals.add(piece.totals);
                sorter.point(line, step)?.started += amount;
                let figures = sums.by_line.entry(line).or_default();
                is_new |= !figures.contains_key(&step);
                *figures.entry(step).or_default() += figure;
            }
            Ok(sorter.chart.memory.grow(if is_new { POINT_BYTES } else { 0 })?)
        };
        let granularity = Granularity {
            per_series: snapshots.by_instance,
            need: options.filter.as_ref().map(StackFilter::need),
            ..Granularity::TOTALS
        };
        let state = (Sorter::new(options, self.memory.reservation()), BTreeMap::new());
        let (sorter, mut all) = snapshots.series.scan_parts(parts, granularity, state, fold).await?;
        all.retain(|_, sums| !sums.counts.is_empty());
        Ok((sorter, all))
    }
}

impl Snapshots {
    /// `None` for a series that has appeared since the instances were found.
    fn summed_with(&self, series: Option<SeriesId>) -> Option<usize> {
        if self.by_instance {
            self.instance_of.get(&series?).copied()
        } else {
            (!self.counts_profiles.is_empty()).then_some(0)
        }
    }

    pub(super) fn runs_of(&self, instance: usize) -> impl Iterator<Item = TimeRange> {
        let instances = if self.by_instance { &self.lives.0[instance..=instance] } else { &self.lives.0[..] };
        instances.iter().flatten().copied()
    }

    /// The time in which any of those that have sums ran.
    pub(super) fn any_ran(&self, all: &BTreeMap<usize, Sums>) -> Vec<TimeRange> {
        union(all.keys().flat_map(|&instance| self.runs_of(instance)), 0)
    }
}
