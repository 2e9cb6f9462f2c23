//! Reads one side of a comparison: its functions by time slice or by run, and a sample of its instances.

use std::collections::BTreeMap;

use flamekeep_profile::compare::{Replicate, Side};
use flamekeep_profile::view::{FunctionCost, FunctionSums};
use xxhash_rust::xxh3::xxh3_64;

use super::SideFacts;
use super::instances::InstanceKeys;
use super::replicates::{Group, SideReader, counts_towards};
use super::survey::{RUN_LABEL, Survey};
use crate::budget::Reservation;
use crate::clock::{TimeRange, floor_to, seconds_in};
use crate::offload::offload;
use crate::query::instances::{count_time_once, instance_keys};
use crate::query::rate::Meter;
use crate::query::{CounterReport, Engine, RunningCost, StackSet};
use crate::store::{Depth, Granularity, Need, Piece, Result, Selected, Totals};

/// How a side is cut into the slices that show its noise.
#[derive(Clone, Copy)]
pub(super) enum Slicing {
    Seconds(i64),
    /// They are numbered in the order in which they ran. Runs of both sides that get the same number are a pair.
    Runs {
        first: u64,
    },
}

pub(super) struct ReadSide {
    pub side: Side,
    pub facts: SideFacts,
    pub stacks: StackSet,
    pub memory: Reservation,
}

impl Engine {
    pub(super) async fn read_side(
        &self,
        survey: Survey,
        slicing: Slicing,
        meter: &Meter,
        memory: Reservation,
    ) -> Result<ReadSide> {
        let (selected, range) = (&survey.measured.selected, survey.measured.coverage.range());
        let by_run = matches!(slicing, Slicing::Runs { .. });
        let mut reader = read_slices(&survey, slicing, meter, memory).await?;
        let mut slices = std::mem::take(&mut reader.slices);
        let mut totals = Totals::default();
        slices.values().for_each(|slice| totals.add(&slice.totals));
        let summary = self.summary(&survey.measured, &totals).await?;

        let keys = InstanceKeys::new(selected, &totals.series, by_run);
        let instance_count = keys.all().len();
        if instance_count > 1 && !by_run {
            reader = self.read_instances(&survey, &keys, reader, meter).await?;
        }
        let instances = std::mem::take(&mut reader.instances);

        count_time_once(selected, slices.values_mut().map(|slice| &mut slice.totals));
        if let (Some(all_states), Slicing::Seconds(step)) = (&survey.all_states, slicing) {
            let granularity = Granularity { slice_seconds: step, ..Granularity::TOTALS };
            let key = move |piece: &Piece<'_>| Some(floor_to(piece.bucket, step) as u64);
            self.set_watched_time(&mut slices, (all_states, range), granularity, key).await?;
        }
        let mut watched = totals.clone();
        watched.quality.duration_ms = slices.values().map(|slice| slice.totals.quality.duration_ms).sum();
        let seconds = seconds_in(slices.values().filter_map(|slice| slice.totals.seen));
        let weight = totals.amount.weight as f64;
        let mut exposure = if by_run { slices.len() as f64 } else { meter.exposure(&watched.quality) };
        let running = match survey.measured.held() {
            Some(held) => held,
            None if by_run => {
                let cost = weight * meter.per(exposure);
                RunningCost { cost, instance_cost: cost, instances_at_once: 1.0 }
            }
            None => self.running_cost((selected, range), &watched, seconds, meter).await?,
        };
        if survey.measured.level.is_some() && running.instance_cost > 0.0 {
            // Snapshots may be counted on series that the matchers leave out.
            exposure = weight * meter.per(running.instance_cost);
        }
        let cost_per_weight = meter.per(exposure) * running.instances_at_once;
        let facts = SideFacts {
            matchers: survey.measured.selection.matchers.to_string(),
            weight_scale: if weight > 0.0 { summary.total.weight as f64 / weight } else { 1.0 },
            summary,
            counters: CounterReport::new(&totals, seconds).for_each_of(running.instances_at_once),
            running,
            instances: instance_keys(selected, &totals.series).len(),
            slices: slices.len(),
        };
        let (stacks, meter) = (StackSet::of_side(&survey.measured, meter.is_per_second()), meter.clone());
        offload(move || {
            let mut all = FunctionSums::default();
            let mut slices = Vec::from_iter(slices);
            slices.sort_by_key(|(_, slice)| {
                slice.totals.seen.map(|seen| (seen.from, slice.totals.series.first()))
            });
            let mut slices = Vec::from_iter(
                slices.into_iter().map(|slice| replicate(slice, &meter, |cost| _ = all.add_cost(cost))),
            );
            if let Slicing::Runs { first } = slicing {
                slices.iter_mut().zip(first..).for_each(|(run, key)| (run.key, run.exposure) = (key, 1.0));
            }
            let instances = if instances.is_empty() {
                keys.unread()
            } else {
                instances.into_iter().map(|instance| replicate(instance, &meter, drop)).collect()
            };
            let (tree, sampled, memory) = reader.into_tree(all)?;
            let side =
                Side { stacks: tree, sampled, exposure, cost_per_weight, slices, instances, instance_count };
            Ok(ReadSide { side, facts, stacks, memory })
        })
        .await
    }

    /// A window in which all threads were idle has no profile of another state, but it was watched.
    pub(super) async fn set_watched_time(
        &self,
        groups: &mut BTreeMap<u64, Group>,
        (all_states, range): (&Selected, TimeRange),
        granularity: Granularity,
        key: impl FnMut(&Piece<'_>) -> Option<u64> + Send + 'static,
    ) -> Result<()> {
        let (mut watched, _) = self.grouped_totals(all_states, range, granularity, key).await?;
        count_time_once(all_states, watched.values_mut());
        for (key, Totals { seen, quality, .. }) in watched {
            let totals = &mut groups.entry(key).or_default().totals;
            (totals.seen, totals.quality.duration_ms) = (seen, quality.duration_ms);
        }
        Ok(())
    }
}

async fn read_slices(
    survey: &Survey,
    slicing: Slicing,
    meter: &Meter,
    memory: Reservation,
) -> Result<SideReader> {
    let (selected, range) = (&survey.measured.selected, survey.measured.coverage.range());
    let need = Need::Both(Depth::Sample);
    let granularity = match slicing {
        Slicing::Seconds(step) => Granularity { slice_seconds: step, ..Granularity::whole(need) },
        Slicing::Runs { .. } => {
            Granularity { per_series: selected.is_instance_label(RUN_LABEL), ..Granularity::of_cohorts(need) }
        }
    };
    let counts = counts_towards(meter);
    let fold = move |reader: &mut SideReader, piece: Piece<'_>| {
        let key = match slicing {
            Slicing::Seconds(step) => floor_to(piece.bucket, step) as u64,
            Slicing::Runs { .. } => xxh3_64(piece.label(RUN_LABEL).unwrap_or_default().as_bytes()),
        };
        if counts(&piece) { reader.add_to_slice(key, &piece) } else { Ok(()) }
    };
    let mut reader = SideReader::new(survey.totals.timed_weight(), memory);
    loop {
        (reader, _) = selected.scan(range, granularity, reader, fold).await?;
        let Some(sparser) = reader.sparser() else { return Ok(reader) };
        reader = sparser;
    }
}

fn replicate((key, mut group): (u64, Group), meter: &Meter, mut note: impl FnMut(FunctionCost)) -> Replicate {
    let costs = group.functions.take().into_iter().inspect(|&cost| note(cost));
    Replicate {
        key,
        exposure: meter.exposure(&group.totals.quality),
        weight: group.totals.amount.weight as f64,
        functions: costs
            .map(|cost| (cost.frame, [cost.own.rough_weight(), cost.total.rough_weight()]))
            .collect(),
    }
}
