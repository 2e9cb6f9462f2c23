//! Data of a selection that does not count, or not in full, and how to read around it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::clock::TimeRange;
use crate::store::{CohortId, SeriesSet, Totals};

/// The share of some profiles that counts, from 0 to 1. Their series all have the same.
pub type KeptShare = Arc<dyn Fn(&Totals) -> f64 + Send + Sync>;

#[derive(Clone)]
pub struct LeftOut {
    /// It decides what a scan gives. `ranges` only say how to read, and where it has anything to leave out.
    pub kept_share: KeptShare,
    /// Each cohort's are ascending and disjoint.
    pub ranges: BTreeMap<CohortId, Vec<(TimeRange, Reading)>>,
}

/// How a cohort's buckets are read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reading {
    #[default]
    AsUsual,
    /// Its series keep different shares. These keep nothing, and need not be read.
    BySeries(SeriesSet),
    Skipped,
}

/// Cuts `range` wherever the way to read it changes, on the boundaries of the `bucket` that holds each time.
pub(super) fn cut(
    range: TimeRange,
    readings: &[(TimeRange, Reading)],
    bucket: impl Fn(i64) -> TimeRange,
) -> Vec<(TimeRange, Reading)> {
    let ends = readings.iter().flat_map(|(range, _)| [range.from, range.to]);
    let boundaries = ends.flat_map(|time| [bucket(time).from, bucket(time - 1).to]);
    let mut cuts: Vec<i64> = boundaries.filter(|time| (range.from..range.to).contains(time)).collect();
    cuts.extend([range.from, range.to]);
    cuts.sort_unstable();
    cuts.dedup();

    let with_reading = |ends: &[i64]| {
        let part = TimeRange { from: ends[0], to: ends[1] };
        let later = &readings[readings.partition_point(|(range, _)| range.to <= part.from)..];
        let mut overlapping = later.iter().take_while(|(range, _)| range.from < part.to);
        let reading = match later.first() {
            Some((range, reading)) if part.within(*range) == part => reading.clone(),
            _ if overlapping.any(|(_, it)| matches!(it, Reading::BySeries(_))) => {
                Reading::BySeries(SeriesSet::default())
            }
            _ => Reading::AsUsual,
        };
        (part, reading)
    };
    cuts.windows(2).map(with_reading).collect()
}
