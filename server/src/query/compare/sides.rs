//! Reads one side of a comparison: its functions by time slice, and a sample of its instances.

use std::collections::BTreeSet;

use flamekeep_profile::ProfileType;
use flamekeep_profile::compare::{Replicate, Side};
use flamekeep_profile::view::{FunctionCost, FunctionSums};

use super::SideFacts;
use super::replicates::{Group, SideReader};
use crate::budget::Reservation;
use crate::clock::{DAY, HOUR, TimeRange, ceil_to, floor_to, seconds_in};
use crate::offload::offload;
use crate::query::instances::{count_time_once, instance_key, instance_keys};
use crate::query::rate::Meter;
use crate::query::{CounterReport, Engine, Measured, Selection, StackSet};
use crate::store::{Coverage, Depth, FINEST_STEP, Granularity, Need, Piece, Result, STEPS, Totals};

/// Fewer slices would say too little about drift, and more would not repay their reading.
const MIN_SLICES: i64 = 6;
const MAX_SLICES: i64 = 24;

/// All functions pool what the instances show, so a few are enough for a fleet of any size.
const INSTANCES_READ: usize = 12;

/// Bounds the ten-second profiles that are unpacked to read those instances.
const MAX_FINE_PROFILES: usize = 4000;

/// What totals alone say of a side.
pub(super) struct Survey {
    measured: Measured,
    pub totals: Totals,
}

pub(super) struct ReadSide {
    pub side: Side,
    pub facts: SideFacts,
    pub stacks: StackSet,
    pub memory: Reservation,
}

impl Survey {
    pub fn profile_type(&self) -> ProfileType {
        self.measured.profile_type.clone()
    }

    /// Whether the two share at least half of the shorter one's time.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (Some(one), Some(other)) = (self.totals.seen, other.totals.seen) else { return false };
        let shared = one.to.min(other.to) - one.from.max(other.from);
        shared > 0 && 2 * shared >= one.seconds().min(other.seconds())
    }

    /// A multiple of the coarsest buckets that give enough slices of the time in which there is data.
    pub fn slice_seconds(&self) -> i64 {
        let seconds = self.active().seconds().max(1);
        let coarsest = STEPS.into_iter().rfind(|step| seconds >= MIN_SLICES * step).unwrap_or(FINEST_STEP);
        let bucket = coarsest.max(self.measured.coverage.resolution_seconds);
        ceil_to(ceil_to(seconds, MAX_SLICES) / MAX_SLICES, bucket)
    }

    /// The buckets from the first data to the last.
    fn active(&self) -> TimeRange {
        let Coverage { from, to, resolution_seconds } = self.measured.coverage;
        let seen = self.totals.seen.unwrap_or(self.measured.coverage.range());
        TimeRange {
            from: floor_to(seen.from, resolution_seconds).max(from),
            to: seen.to.max(seen.from + 1).min(to),
        }
    }

    /// The middle of the side, cut so that it takes few blocks to read by instance.
    fn instance_range(&self, instances: usize) -> TimeRange {
        let active = self.active();
        let middle = |step: i64, most: i64| {
            let (from, to) = (ceil_to(active.from, step), floor_to(active.to, step));
            let spare = floor_to((to - from - most * step).max(0) / 2, step);
            Some(TimeRange { from: from + spare, to: to.min(from + spare + most * step) })
                .filter(|it| !it.is_empty())
        };
        // A row holds a whole group of series, so a large fleet costs more for each instance that is read.
        let unpacked = instances.clamp(1, INSTANCES_READ * crate::store::SERIES_GROUP_SIZE as usize);
        let buckets = (MAX_FINE_PROFILES / unpacked) as i64;
        let fine =
            || (active.seconds() > buckets * FINEST_STEP).then(|| middle(FINEST_STEP, buckets)).flatten();
        middle(DAY, 1).or_else(|| middle(HOUR, 2)).or_else(fine).unwrap_or(active)
    }
}

impl Engine {
    pub(super) async fn survey(&self, selection: &Selection) -> Result<Survey> {
        let measured = self.measure(selection, &[]).await?;
        let totals = self.started_totals(&measured).await?;
        Ok(Survey { measured, totals })
    }

    pub(super) async fn read_side(
        &self,
        survey: Survey,
        step: i64,
        meter: &Meter,
        memory: Reservation,
    ) -> Result<ReadSide> {
        let granularity =
            Granularity { slice_seconds: step, ..Granularity::whole(Need::Both(Depth::Sample)) };
        let counts = counts_towards(meter);
        let fold = move |reader: &mut SideReader, piece: Piece<'_>| {
            if counts(&piece) {
                reader.add_to_slice(floor_to(piece.bucket, step) as u64, &piece)
            } else {
                Ok(())
            }
        };
        let (selected, range) = (&survey.measured.selected, survey.measured.coverage.range());
        let mut reader = SideReader::new(survey.totals.timed_weight(), memory);
        loop {
            (reader, _) = selected.scan(range, granularity, reader, fold).await?;
            let Some(sparser) = reader.sparser() else { break };
            reader = sparser;
        }
        let mut slices = std::mem::take(&mut reader.slices);
        let mut totals = Totals::default();
        slices.values().for_each(|slice| totals.add(&slice.totals));
        let all_keys = instance_keys(selected, &totals.series);
        let instance_count = all_keys.len();
        let mut reader = self.read_instances(&survey, all_keys, reader, meter).await?;
        let mut instances = std::mem::take(&mut reader.instances);

        let summary = self.summary(&survey.measured, &totals).await?;
        let groups = slices.values_mut().chain(instances.values_mut());
        count_time_once(selected, groups.map(|group| &mut group.totals));
        let mut watched = totals.clone();
        watched.quality.duration_ms = slices.values().map(|slice| slice.totals.quality.duration_ms).sum();
        let seconds = seconds_in(slices.values().filter_map(|slice| slice.totals.seen));
        let running = match survey.measured.held() {
            Some(held) => held,
            None => self.running_cost((selected, range), &watched, seconds, meter).await?,
        };
        let weight = totals.amount.weight as f64;
        let mut exposure = meter.exposure(&watched.quality);
        if survey.measured.level.is_some() && running.instance_cost > 0.0 {
            // Snapshots may be counted on series that the matchers leave out.
            exposure = weight * meter.per(running.instance_cost);
        }
        let cost_per_weight = meter.per(exposure) * running.instances_at_once;
        let facts = SideFacts {
            weight_scale: if weight > 0.0 { summary.total.weight as f64 / weight } else { 1.0 },
            summary,
            counters: CounterReport::new(&totals, seconds),
            running,
            instances: instance_count,
            slices: slices.len(),
        };
        let (stacks, meter) = (StackSet::of_side(&survey.measured, meter.is_per_second()), meter.clone());
        offload(move || {
            let mut all = FunctionSums::default();
            let slices = slices
                .into_iter()
                .map(|slice| replicate(slice, &meter, |cost| _ = all.add_cost(cost)))
                .collect();
            let instances = instances.into_iter().map(|instance| replicate(instance, &meter, drop)).collect();
            let (tree, sampled, memory) = reader.into_tree(all)?;
            let side =
                Side { stacks: tree, sampled, exposure, cost_per_weight, slices, instances, instance_count };
            Ok(ReadSide { side, facts, stacks, memory })
        })
        .await
    }

    async fn read_instances(
        &self,
        survey: &Survey,
        all: BTreeSet<u64>,
        reader: SideReader,
        meter: &Meter,
    ) -> Result<SideReader> {
        if all.len() < 2 {
            return Ok(reader);
        }
        let mut range = survey.instance_range(all.len());
        let selected = &survey.measured.selected;
        let mut keys = instance_keys(selected, &self.totals(selected, range).await?.0.series);
        if 2 * keys.len() <= all.len().min(INSTANCES_READ) {
            (range, keys) = (survey.active(), all);
        }
        let keys: BTreeSet<u64> = keys.into_iter().take(INSTANCES_READ).collect();
        let chosen = selected.narrowed(|_, series| keys.contains(&instance_key(series)));
        // Series keep coarser buckets than cohorts do, and a bucket counts only if it starts in the range.
        range.from = floor_to(range.from, chosen.coverage(range, true).resolution_seconds);
        let granularity = Granularity { per_series: true, ..Granularity::of_cohorts(Need::Functions) };
        let counts = counts_towards(meter);
        let fold = move |reader: &mut SideReader, piece: Piece<'_>| {
            piece
                .series
                .filter(|_| counts(&piece))
                .map_or(Ok(()), |series| reader.add_to_instance(instance_key(series), &piece))
        };
        Ok(chosen.scan(range, granularity, reader, fold).await?.0)
    }
}

/// What a process gathered before its first upload has no time to be set against.
fn counts_towards(meter: &Meter) -> impl Fn(&Piece<'_>) -> bool + Copy + use<> {
    let is_per_second = meter.is_per_second();
    move |piece| !is_per_second || piece.totals.quality.earlier_weight == 0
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
