//! What the instances held together, in each step of time or over a whole range.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::Snapshots;
use crate::clock::{TimeRange, union};
use crate::offload::offload;
use crate::query::Engine;
use crate::query::chart::{Axis, Chart, ChartOptions, POINT_BYTES, Sorter};
use crate::store::{Grain, Piece, Result, Selected, SeriesId};

/// The largest factor that a series' weights are multiplied by. The others keep nine digits beside it.
const FACTOR_SCALE: f64 = (1u64 << 32) as f64;

/// Stacks are summed as equals if that moves no more than this share of the total between them.
const UNEVEN_SHARE: f64 = 0.001;

/// The snapshots of one instance, or of all where they are summed as equals.
#[derive(Default)]
struct Sums {
    /// By step, as are the figures.
    counts: BTreeMap<i64, f64>,
    by_line: BTreeMap<usize, BTreeMap<i64, f64>>,
}

pub(in crate::query) struct Levels {
    pub chart: Chart,
    /// For each instance, its sum in the first step and what that is multiplied by for its part of the level.
    parts: HashMap<usize, (f64, f64)>,
}

impl Engine {
    /// The level over all of `range`, and `selected` such that its sums are in proportion to that.
    pub(in crate::query) async fn level(
        &self,
        snapshots: &Snapshots,
        selected: Selected,
        range: TimeRange,
    ) -> Result<(f64, Selected)> {
        let axis = Axis::one_step(range);
        let Levels { parts, .. } = self.levels(snapshots, range, axis, &ChartOptions::default()).await?;
        let level = parts.values().fold(0.0, |level, (sum, factor)| level + sum * factor);
        let usual = level / parts.values().map(|(sum, _)| sum).sum::<f64>();
        let moved: f64 = parts.values().map(|(sum, factor)| sum * (factor - usual).abs()).sum();
        if level == 0.0 || moved <= UNEVEN_SHARE * level {
            return Ok((level, selected));
        }
        let largest = parts.values().fold(0.0, |largest, &(_, factor)| factor.max(largest));
        let factors = snapshots.instance_of.iter().filter_map(|(&series, instance)| {
            Some((series, (parts.get(instance)?.1 / largest * FACTOR_SCALE).round() as u128))
        });
        Ok((level, selected.multiplied(factors.collect())))
    }

    pub(in crate::query) async fn levels(
        &self,
        snapshots: &Snapshots,
        range: TimeRange,
        axis: Axis,
        options: &ChartOptions,
    ) -> Result<Levels> {
        let (known, mut memory) = (snapshots.clone(), self.memory.reservation());
        let fold = move |(sorter, all): &mut (Sorter, BTreeMap<usize, Sums>), piece: Piece<'_>| {
            let Some(instance) = known.summed_with(piece.series.map(|series| series.id)) else {
                return Ok(());
            };
            let step = axis.step_at(piece.totals.seen.map_or(piece.bucket, |seen| seen.from));
            let (sums, quality) = (all.entry(instance).or_default(), &piece.totals.quality);
            let count = if known.counts_profiles[instance] { quality.profiles } else { quality.snapshots };
            let mut is_new = count > 0 && !sums.counts.contains_key(&step);
            if count > 0 {
                *sums.counts.entry(step).or_default() += count as f64;
            }
            if known.selected_cohorts.contains(&piece.cohort_id) {
                let (line, amount, figure) = sorter.sort(&piece)?;
                sorter.chart.totals.add(piece.totals);
                sorter.point(line, step)?.started += amount;
                let figures = sums.by_line.entry(line).or_default();
                is_new |= !figures.contains_key(&step);
                *figures.entry(step).or_default() += figure;
            }
            Ok(memory.grow(if is_new { POINT_BYTES } else { 0 })?)
        };
        let grain = Grain {
            slice_seconds: axis.slice_seconds,
            per_series: snapshots.by_instance,
            with_stacks: options.filter.is_some(),
        };
        let state = (Sorter::new(options, self.memory.reservation()), BTreeMap::new());
        let ((sorter, sums), _) = snapshots.series.scan(range, grain, state, fold).await?;
        let snapshots = snapshots.clone();
        offload(move || snapshots.add_up(sorter, sums, axis)).await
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

    fn runs_of(&self, instance: usize) -> impl Iterator<Item = TimeRange> {
        let instances = if self.by_instance { &self.lives.0[instance..=instance] } else { &self.lives.0[..] };
        instances.iter().flatten().copied()
    }

    fn add_up(&self, mut sorter: Sorter, mut all: BTreeMap<usize, Sums>, axis: Axis) -> Result<Levels> {
        all.retain(|_, sums| !sums.counts.is_empty());
        let mut memory = sorter.chart.memory.sibling();
        let mut seconds_by_step = |runs: &mut dyn Iterator<Item = TimeRange>| -> Result<BTreeMap<i64, f64>> {
            let mut seconds = BTreeMap::new();
            for (step, from, to) in runs.flat_map(|run| axis.steps_in(run)) {
                *seconds.entry(step).or_default() += to - from;
                memory.grow_to(2 * seconds.len() * POINT_BYTES)?;
            }
            Ok(seconds)
        };
        let any_ran = union(all.keys().flat_map(|&instance| self.runs_of(instance)), 0);
        let any_ran = seconds_by_step(&mut any_ran.into_iter())?;

        let mut parts = HashMap::new();
        for (&instance, Sums { counts, by_line }) in &all {
            for (step, seconds) in seconds_by_step(&mut self.runs_of(instance))? {
                // A step with no snapshot of its own has the last one before it.
                let nearest = counts.range(..=step).next_back().or_else(|| counts.first_key_value());
                let Some((taken, count)) = nearest else { continue };
                let share = seconds / any_ran[&step];
                for (&line, figures) in by_line {
                    let Some(figure) = figures.get(taken) else { continue };
                    sorter.point(line, step)?.value += figure / count * share;
                    if step == 0 {
                        parts.entry(instance).or_insert((0.0, share / count)).0 += figure;
                    }
                }
            }
        }
        Ok(Levels { chart: sorter.chart, parts })
    }
}
