//! Counts a selection's instances, and what they cost while they ran.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::{HashMap, HashSet};
use xxhash_rust::xxh3::Xxh3;

use super::Engine;
use super::lives::{Lives, Reports};
use super::rate::Meter;
use crate::clock::TimeRange;
use crate::store::{Result, SERIES_GROUP_SIZE, Selected, Series, SeriesId, SeriesSet, Totals};

/// What a selection cost in the time in which it ran, however long the range is.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunningCost {
    /// Of all instances together.
    pub cost: f64,
    pub instance_cost: f64,
    /// How many instances ran together, on average.
    pub instances_at_once: f64,
}

/// The same on every side and server, so that a host that is read on one side is read on the other.
pub(super) fn instance_key(series: &Series) -> u64 {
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
    /// For a type that is no snapshot. `watched` is what `selected` has in `range`, with its time
    /// counted once, and `seconds` is the time in which slices of that were seen.
    pub(super) async fn running_cost(
        &self,
        (selected, range): (&Selected, TimeRange),
        watched: &Totals,
        seconds: i64,
        meter: &Meter,
    ) -> Result<RunningCost> {
        let exposure = meter.exposure(&watched.quality);
        let weight = if meter.is_per_second() { watched.timed_weight() } else { watched.amount.weight };
        let instance_cost = weight as f64 * meter.per(exposure);
        let mut at_once = if meter.is_per_second() { exposure / seconds.max(1) as f64 } else { 1.0 };

        // A slice hides the pauses in it. Among many instances those hardly matter, and would be slow to find.
        let instances = instance_keys(selected, &watched.series).len();
        if meter.is_per_second()
            && (2..=SERIES_GROUP_SIZE as usize).contains(&instances)
            && at_once < instances as f64
        {
            let present = selected.narrowed(|_, series| watched.series.contains(series.id));
            let mut reports = self.reports(&present, range).await?;
            let mut by_instance: BTreeMap<u64, Vec<Reports>> = BTreeMap::new();
            for (_, series) in present.series() {
                let of_series = reports.remove(&series.id).into_iter().flatten();
                let in_range = of_series.filter(|it| it.seen.overlaps(range));
                by_instance.entry(instance_key(series)).or_default().extend(in_range);
            }
            let lives = Lives::new(by_instance.into_values().collect(), self.arrived());
            at_once = at_once.max(lives.within(range).at_once());
        }
        let instances_at_once = at_once.max(1.0);
        Ok(RunningCost { cost: instance_cost * instances_at_once, instance_cost, instances_at_once })
    }
}
