//! What the instances held together, in each step of a chart.

use std::collections::BTreeMap;

use super::Snapshots;
use super::sums::Sums;
use crate::clock::TimeRange;
use crate::offload::offload;
use crate::query::Engine;
use crate::query::chart::{Axis, Chart, ChartOptions, POINT_BYTES, Sorter};
use crate::store::{Result, ScanPart};

impl Engine {
    pub(in crate::query) async fn level_chart(
        &self,
        snapshots: &Snapshots,
        range: TimeRange,
        axis: Axis,
        options: &ChartOptions,
    ) -> Result<Chart> {
        let parts = [ScanPart { range, slice_seconds: axis.slice_seconds }];
        let (sorter, all) = self.sum_snapshots(snapshots, &parts, axis, options).await?;
        let snapshots = snapshots.clone();
        offload(move || snapshots.add_up(sorter, &all, axis)).await
    }
}

impl Snapshots {
    fn add_up(&self, mut sorter: Sorter, all: &BTreeMap<usize, Sums>, axis: Axis) -> Result<Chart> {
        let mut memory = sorter.chart.memory.sibling();
        let mut seconds_by_step = |runs: &mut dyn Iterator<Item = TimeRange>| -> Result<BTreeMap<i64, f64>> {
            let mut seconds = BTreeMap::new();
            for (step, from, to) in runs.flat_map(|run| axis.steps_in(run)) {
                *seconds.entry(step).or_default() += to - from;
                memory.grow_to(2 * seconds.len() * POINT_BYTES)?;
            }
            Ok(seconds)
        };
        let any_ran = seconds_by_step(&mut self.any_ran(all).into_iter())?;
        for (&instance, Sums { counts, by_line }) in all {
            for (step, seconds) in seconds_by_step(&mut self.runs_of(instance))? {
                // A step with no snapshot of its own has the last one before it.
                let nearest = counts.range(..=step).next_back().or_else(|| counts.first_key_value());
                let Some((taken, count)) = nearest else { continue };
                let share = seconds / any_ran[&step];
                for (&line, figures) in by_line {
                    if let Some(figure) = figures.get(taken) {
                        sorter.point(line, step)?.value += figure / count.snapshots * share;
                    }
                }
            }
        }
        Ok(sorter.chart)
    }
}
