//! The one definition of a rate: weight, spread over each profile's own window, per second of a range.

mod meter;
mod spread;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Engine;
use crate::clock::{DAY, MINUTE, TimeRange, floor_to};
use crate::store::{FINEST_STEP, Granularity, Piece, Result, ScanPart, Selected, SeriesId, Totals};
pub(super) use meter::Meter;
pub(super) use spread::Spread;

/// How long after its window's end a profile may still be on its way.
const DELIVERY_SECONDS: i64 = 5;

/// A longer window is taken for a single recording, which no other follows.
const LONGEST_AWAITED_SECONDS: i64 = 5 * MINUTE;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Rate {
    /// For a snapshot type, what the instances held together.
    pub value: f64,
    /// Such as `cores` or `bytes/s`.
    pub unit: String,
    /// What it is a mean over: the answer's range, less the last seconds that cannot have arrived yet.
    pub range: TimeRange,
    /// Whether it is a mean over the time in which the profiles ran instead, as for a capture or a dropped file.
    pub while_running: bool,
    /// Multiply a weight of this answer by it for that weight's part of `value`.
    pub per_weight: f64,
}

/// The weight that lies in a range.
pub(super) struct SpreadWeight {
    pub weight: f64,
    /// As far as its profiles can have arrived.
    pub range: TimeRange,
    /// Of the profiles that start in the range or reach into it.
    pub totals: Totals,
    /// Of those that start in the range.
    pub started: Totals,
}

/// The buckets before `time` whose windows may reach past it. Most such windows are short, so the
/// nearest buckets are fine ones.
pub(super) fn parts_before(selected: &Selected, time: i64, per_series: bool) -> [ScanPart; 2] {
    let longest = selected.longest_window_seconds();
    let [far, near] = [longest, longest.min(MINUTE)]
        .map(|seconds| selected.bucket_at(time - seconds, per_series).min(time));
    [(far, near), (near, time)]
        .map(|(from, to)| ScanPart { range: TimeRange { from, to }, slice_seconds: DAY })
}

impl Engine {
    /// Profiles whose windows ended before this have arrived.
    pub(super) fn arrived(&self) -> i64 {
        self.store.clock().now() - DELIVERY_SECONDS
    }

    /// It reads the same blocks for every route, so that all of them give the same figure.
    pub(super) async fn spread_weight(&self, selected: &Selected, range: TimeRange) -> Result<SpreadWeight> {
        let (now, arrived) = (self.store.clock().now(), self.arrived());
        let last = range.to.min(now + 1).max(range.from);
        let near_end =
            parts_before(selected, floor_to(last, FINEST_STEP), false)[1].range.from.max(range.from);
        let inside = [(range.from, near_end), (near_end, last), (last, range.to)]
            .map(|(from, to)| ScanPart { range: TimeRange { from, to }, slice_seconds: DAY });
        let parts = [&parts_before(selected, range.from, false)[..], &inside].concat();
        // A sender whose clock is ahead has profiles that start after this. They are in no rate yet.
        let future = selected.coverage(TimeRange { to: last, ..range }, false).to;

        let mut memory = self.memory.reservation();
        let fold = move |sum: &mut Sum, piece: Piece<'_>| {
            if piece.bucket >= range.from {
                sum.started.add(piece.totals);
            }
            if piece.bucket < future {
                sum.add(piece.totals, range, arrived);
            }
            Ok(memory.grow_to(size_of_val(sum.recent.as_slice()))?)
        };
        let sum = selected.scan_parts(&parts, Granularity::TOTALS, Sum::default(), fold).await?;
        let to =
            sum.complete_until.into_values().min().unwrap_or(arrived - FINEST_STEP).clamp(range.from, last);
        let recent =
            sum.recent.iter().map(|(spread, weight)| weight * spread.share(range.from as f64, to as f64));
        let weight = recent.fold(sum.earlier, |sum, weight| sum + weight);
        Ok(SpreadWeight {
            weight,
            range: TimeRange { to, ..range },
            totals: sum.totals,
            started: sum.started,
        })
    }
}

#[derive(Default)]
struct Sum {
    earlier: f64,
    /// The profiles that may reach past the end of what has arrived, which is known only at the last.
    recent: Vec<(Spread, f64)>,
    /// Where the next window cannot have arrived yet: the end of each series' last one, and under `None`
    /// the earliest end within any sum over several series.
    complete_until: HashMap<Option<SeriesId>, i64>,
    totals: Totals,
    started: Totals,
}

impl Sum {
    fn add(&mut self, totals: &Totals, range: TimeRange, arrived: i64) {
        let (Some(seen), Some(spread)) = (totals.seen, Spread::of(totals)) else { return };
        let window = totals.window_seconds().round() as i64;
        if seen.to + window.clamp(FINEST_STEP, LONGEST_AWAITED_SECONDS) > arrived {
            let earliest_end = (seen.from + window).max(seen.to - window).min(seen.to);
            let series = totals.series.first().filter(|_| totals.series.count() == 1);
            let until = self.complete_until.entry(series).or_insert(earliest_end);
            *until = if series.is_some() { earliest_end.max(*until) } else { earliest_end.min(*until) };
        }
        if seen.to <= range.from {
            return;
        }
        self.totals.add(totals);
        let weight = totals.timed_weight() as f64;
        if seen.to + 2 * LONGEST_AWAITED_SECONDS > arrived {
            self.recent.push((spread, weight));
        } else {
            self.earlier += weight * spread.share(range.from as f64, range.to as f64);
        }
    }
}
