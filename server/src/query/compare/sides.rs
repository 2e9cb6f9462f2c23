//! Reads one side of a comparison: all of its stacks by time slice, and a sample of its instances.

use std::collections::BTreeSet;

use flamekeep_profile::compare::{Replicate, Side};
use flamekeep_profile::{ProfileType, Quality};
use hashbrown::{HashMap, HashSet};
use xxhash_rust::xxh3::Xxh3;

use super::SideFacts;
use super::meter::{Meter, seconds_in};
use crate::budget::Reservation;
use crate::clock::{DAY, HOUR, TimeRange, ceil_to, floor_to};
use crate::offload::offload;
use crate::query::{Aggregation, CounterReport, Detail, Engine, Group, Selection, SharedTree};
use crate::store::{
    Coverage, FINEST_STEP, Grain, Piece, Result, STEPS, Selected, Series, SeriesId, SeriesSet, Totals,
};

/// Fewer slices would say too little about drift, and more would not repay their reading.
const MIN_SLICES: i64 = 6;
const MAX_SLICES: i64 = 24;

/// All functions pool what the instances show, so a few are enough for a fleet of any size.
const INSTANCES_READ: usize = 12;

/// Bounds the ten-second profiles that are unpacked to read those instances.
const MAX_FINE_PROFILES: usize = 4000;

/// What totals alone say of a side.
pub(super) struct Survey {
    selected: Selected,
    type_name: String,
    pub totals: Totals,
    coverage: Coverage,
}

pub(super) struct ReadSide {
    pub side: Side,
    pub facts: SideFacts,
    pub memory: Reservation,
}

impl Survey {
    pub fn profile_type(&self) -> ProfileType {
        self.selected.profile_type(&self.type_name)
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
        let bucket = coarsest.max(self.coverage.resolution_seconds);
        ceil_to(ceil_to(seconds, MAX_SLICES) / MAX_SLICES, bucket)
    }

    /// The buckets from the first data to the last.
    fn active(&self) -> TimeRange {
        let Coverage { from, to, resolution_seconds } = self.coverage;
        let seen = self.totals.seen.unwrap_or(self.coverage.range());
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
        // A row holds a whole shelf of series, so a large fleet costs more for each instance that is read.
        let unpacked = instances.clamp(1, INSTANCES_READ * crate::store::SHELF_SIZE as usize);
        let buckets = (MAX_FINE_PROFILES / unpacked) as i64;
        let fine =
            || (active.seconds() > buckets * FINEST_STEP).then(|| middle(FINEST_STEP, buckets)).flatten();
        middle(DAY, 1).or_else(|| middle(HOUR, 2)).or_else(fine).unwrap_or(active)
    }
}

/// The same on every side and server, so that a host that is read on one side is read on the other.
fn instance_key(series: &Series) -> u64 {
    let mut hash = Xxh3::new();
    for value in series.instance.iter() {
        hash.update(value.as_bytes());
        hash.update(&[0]);
    }
    hash.digest()
}

pub(super) fn instance_keys(selected: &Selected, present: &SeriesSet) -> BTreeSet<u64> {
    selected
        .series()
        .filter(|(_, series)| present.contains(series.id))
        .map(|(_, series)| instance_key(series))
        .collect()
}

/// Labels such as an endpoint split one instance's window into several profiles, each as long as the
/// window. This cuts their summed duration back to the time that the instances can have run.
pub(super) fn count_time_once<'a>(selected: &Selected, parts: impl IntoIterator<Item = &'a mut Totals>) {
    let mut keys: Option<HashMap<SeriesId, u64>> = None;
    for totals in parts {
        let Some(seen) = totals.seen else { continue };
        let span_ms = 1000 * seen.seconds() as u128;
        if totals.quality.duration_ms <= span_ms {
            continue;
        }
        let keys =
            keys.get_or_insert_with(|| selected.series().map(|(_, it)| (it.id, instance_key(it))).collect());
        let of_series: Vec<u64> = totals.series.iter().filter_map(|id| keys.get(&id).copied()).collect();
        let instances = of_series.iter().collect::<HashSet<_>>().len();
        if instances < of_series.len() {
            totals.quality.duration_ms = totals.quality.duration_ms.min(instances as u128 * span_ms);
        }
    }
}

impl Engine {
    pub(super) async fn survey(&self, selection: &Selection) -> Result<Survey> {
        let selected = self.select(selection).await?;
        let (totals, coverage) = self.totals(&selected, selection.range).await?;
        Ok(Survey { selected, type_name: selection.type_name.clone(), totals, coverage })
    }

    pub(super) async fn read_side(
        &self,
        selection: &Selection,
        survey: Survey,
        step: i64,
        meter: &Meter,
        memory: Reservation,
    ) -> Result<ReadSide> {
        let grain = Grain { slice_seconds: step, ..Grain::STACKS };
        let slice = move |piece: &Piece<'_>| Some(floor_to(piece.bucket, step) as u64);
        let tree = SharedTree::new(memory, Detail::Functions);
        let (tree, mut slices, coverage) =
            self.grouped_stacks(&survey.selected, selection.range, grain, tree, slice).await?;
        let mut totals = Totals::default();
        slices.values().for_each(|slice| totals.add(&slice.totals));
        let all_keys = instance_keys(&survey.selected, &totals.series);
        let instance_count = all_keys.len();
        let (SharedTree { mut tree, memory, .. }, mut instances) =
            self.read_instances(&survey, all_keys, tree).await?;

        let summary = self.summary(selection, &survey.selected, &totals, coverage).await?;
        let weight = totals.amount.weight as f64;
        let groups = slices.values_mut().chain(instances.iter_mut().map(|(_, group)| group));
        count_time_once(&survey.selected, groups.map(|group| &mut group.totals));
        let duration_ms = slices.values().map(|slice| slice.totals.quality.duration_ms).sum();
        let mut quality = Quality { duration_ms, ..totals.quality };
        if summary.aggregation == Aggregation::Mean && summary.total.weight > 0 {
            // Snapshots may be counted on series that the matchers leave out; the summary found those.
            quality.snapshots = (weight / summary.total.weight as f64).round() as u128;
        }
        let seconds = seconds_in(slices.values().filter_map(|slice| slice.totals.seen));
        let (exposure, cost_per_weight) =
            (meter.exposure(&quality), meter.per_weight_while_running(&quality, seconds));
        let facts = SideFacts {
            summary,
            counters: CounterReport::new(&totals, seconds),
            cost: weight * cost_per_weight,
            instance_cost: weight * meter.per(exposure),
            instances: instance_count,
            slices: slices.len(),
        };
        let meter = meter.clone();
        let side = offload(move || {
            slices
                .values()
                .flat_map(|slice| &slice.stacks)
                .for_each(|&(node, amount)| tree.add(node, amount));
            let slices = slices.into_iter().map(|slice| replicate(slice, &meter)).collect();
            let instances = instances.into_iter().map(|instance| replicate(instance, &meter)).collect();
            Side { stacks: tree, exposure, cost_per_weight, slices, instances, instance_count }
        });
        Ok(ReadSide { side: side.await, facts, memory })
    }

    async fn read_instances(
        &self,
        survey: &Survey,
        all: BTreeSet<u64>,
        tree: SharedTree,
    ) -> Result<(SharedTree, Vec<(u64, Group)>)> {
        if all.len() < 2 {
            return Ok((tree, Vec::new()));
        }
        let mut range = survey.instance_range(all.len());
        let mut keys = instance_keys(&survey.selected, &self.totals(&survey.selected, range).await?.0.series);
        if 2 * keys.len() <= all.len().min(INSTANCES_READ) {
            (range, keys) = (survey.active(), all);
        }
        let keys: BTreeSet<u64> = keys.into_iter().take(INSTANCES_READ).collect();
        let chosen = survey.selected.narrowed(|_, series| keys.contains(&instance_key(series)));
        // Series keep coarser buckets than cohorts do, and a bucket counts only if it starts in the range.
        range.from = floor_to(range.from, chosen.coverage(range, true).resolution_seconds);
        let grain = Grain { per_series: true, ..Grain::STACKS };
        let (tree, groups, _) =
            self.grouped_stacks(&chosen, range, grain, tree, |piece| piece.series.map(instance_key)).await?;
        Ok((tree, groups.into_iter().collect()))
    }
}

fn replicate((key, group): (u64, Group), meter: &Meter) -> Replicate {
    let stacks = group.stacks.iter().map(|&(node, amount)| (node, amount.rough_weight())).collect();
    Replicate { key, exposure: meter.exposure(&group.totals.quality), stacks }
}
