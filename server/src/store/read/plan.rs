//! Works out which blocks a scan reads, and which of their members it takes.

use hashbrown::HashMap;

use super::rows::Reads;
use super::{Chosen, Grain, Selected};
use crate::clock::{DAY, TimeRange, floor_to};
use crate::store::tiers::{Chain, Tier, tile};
use crate::store::{CohortId, Series, SeriesSet};

/// Buckets in which a selection leaves out series of one cohort.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub range: TimeRange,
    /// `None` for all of them.
    pub series: Option<SeriesSet>,
}

/// A range that is read by itself: no block spans two.
#[derive(Clone, Copy, Debug)]
pub struct ScanPart {
    pub range: TimeRange,
    /// No piece spans a multiple of this, provided that it is a multiple of the range's resolution.
    pub slice_seconds: i64,
}

/// How a block's member is given to the reader.
pub(super) enum Taken<'a> {
    AsSum,
    AsSeries(&'a Series),
}

pub(super) struct Plan {
    /// The cohort of each shelf that is read by series.
    pub shelves: HashMap<i32, CohortId>,
    per_series: bool,
    /// Ascending. The inbox is read from the first to the last, so it gives rows between them too.
    ranges: Vec<TimeRange>,
    /// On the boundaries of the buckets that this scan reads.
    left_out: HashMap<CohortId, Vec<LeftOut>>,
}

impl Selected {
    /// `parts` are ascending and disjoint.
    pub(super) fn plan(&self, parts: &[ScanPart], grain: Grain) -> (Plan, Reads) {
        let chain = self.chain(grain.per_series);
        let covered =
            |part: &ScanPart| ScanPart { range: self.horizons.cover(chain, part.range).range(), ..*part };
        let parts: Vec<ScanPart> = parts.iter().map(covered).filter(|part| !part.range.is_empty()).collect();
        let ranges: Vec<TimeRange> = parts.iter().map(|part| part.range).collect();
        let mut reads = Reads {
            inbox_range: ranges.iter().copied().reduce(TimeRange::spanning).unwrap_or_default(),
            with_stacks: grain.with_stacks,
            with_addresses: self.reads_addresses,
            ..Reads::default()
        };
        let mut plan =
            Plan { shelves: HashMap::new(), per_series: grain.per_series, ranges, left_out: HashMap::new() };
        for (&id, chosen) in self.cohorts.iter() {
            reads.inbox_cohorts.push(id.0);
            let left_out = self.on_bucket_boundaries(&chosen.left_out, chain);
            let mut has_shelves = false;
            for part in &parts {
                for (range, lacking) in split(part.range, &left_out) {
                    let part = ScanPart { range, ..*part };
                    if chosen.is_whole && !grain.per_series && lacking.is_none() {
                        let coverage = self.horizons.cover(Tier::COHORT_CHAIN, range);
                        let spans = tile(Tier::COHORT_CHAIN, coverage, part.slice_seconds);
                        reads.spans.extend(spans.into_iter().map(|span| (span, id.0)));
                    } else {
                        has_shelves = true;
                        self.read_by_series(chosen, part, lacking, &mut reads);
                    }
                }
            }
            if has_shelves {
                plan.shelves.extend(chosen.series.iter().map(|series| (series.id.shelf(), id)));
            }
            if !left_out.is_empty() {
                plan.left_out.insert(id, left_out);
            }
        }
        (plan, reads)
    }

    fn read_by_series(
        &self,
        chosen: &Chosen,
        part: ScanPart,
        lacking: Option<&SeriesSet>,
        reads: &mut Reads,
    ) {
        let coverage = self.horizons.cover(Tier::SERIES_CHAIN, part.range);
        for span in tile(Tier::SERIES_CHAIN, coverage, part.slice_seconds) {
            let wanted = chosen.series.iter().filter(|series| {
                series.days.overlaps(span.range) && lacking.is_none_or(|set| !set.contains(series.id))
            });
            let mut owners: Vec<i32> = wanted.map(|series| span.tier.owner_of(series.id)).collect();
            owners.dedup();
            reads.spans.extend(owners.into_iter().map(|owner| (span, owner)));
        }
    }

    /// Series keep coarser buckets than cohorts do, so a bucket is left out if most of it is.
    fn on_bucket_boundaries(&self, left_out: &[LeftOut], chain: Chain) -> Vec<LeftOut> {
        let nearest = |time: i64| {
            let step = self.horizons.finest_at(chain, time).map_or(DAY, Tier::step);
            floor_to(time + step / 2, step)
        };
        let moved = left_out.iter().map(|LeftOut { range, series }| LeftOut {
            range: TimeRange { from: nearest(range.from), to: nearest(range.to) },
            series: series.clone(),
        });
        moved.filter(|it| !it.range.is_empty()).collect()
    }
}

/// The stretches of `range` in which some series are read, each with those that are not.
fn split(range: TimeRange, left_out: &[LeftOut]) -> Vec<(TimeRange, Option<&SeriesSet>)> {
    let (mut stretches, mut from) = (Vec::new(), range.from);
    for it in left_out.iter().filter(|it| it.range.overlaps(range)) {
        let within = it.range.within(range);
        stretches.push((TimeRange { from, to: within.from }, None));
        stretches.extend(it.series.as_ref().map(|series| (within, Some(series))));
        from = within.to;
    }
    stretches.push((TimeRange { from, ..range }, None));
    stretches.retain(|(range, _)| !range.is_empty());
    stretches
}

impl Plan {
    /// `None` for a member that was only read because it shares a row or the inbox with others.
    pub fn take<'a>(
        &self,
        (id, chosen): (CohortId, &'a Chosen),
        bucket: i64,
        series: &SeriesSet,
    ) -> Option<Taken<'a>> {
        let range = self.ranges.get(self.ranges.partition_point(|range| range.to <= bucket))?;
        if bucket < range.from {
            return None;
        }
        let left_out = self.left_out.get(&id).and_then(|all| {
            all.get(all.partition_point(|it| it.range.to <= bucket)).filter(|it| it.range.from <= bucket)
        });
        let series = series.first()?;
        match left_out {
            None if chosen.is_whole && !self.per_series => Some(Taken::AsSum),
            Some(it) if it.series.as_ref().is_none_or(|set| set.contains(series)) => None,
            _ => chosen.find(series).map(Taken::AsSeries),
        }
    }
}
