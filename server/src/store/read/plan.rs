//! Works out which blocks a scan reads, and which of their members it takes.

use hashbrown::HashMap;

use super::left_out::{Reading, cut};
use super::rows::Reads;
use super::{Chosen, Grain, Selected};
use crate::clock::{DAY, HOUR, TimeRange, floor_to};
use crate::store::tiers::{Span, Tier, tile};
use crate::store::{CohortId, SHELF_SIZE, Series, SeriesSet};

/// Up to this much of a small cohort's 10-second totals is read from its series instead. That takes as
/// many rows, and tells where each window lies.
const LONGEST_SPAN_BY_SERIES: i64 = 2 * HOUR;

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

#[derive(Default)]
pub(super) struct Plan {
    /// The cohort of each shelf that is read by series.
    pub shelves: HashMap<i32, CohortId>,
    /// For each cohort, the ascending ranges that are read, and whether each is read by series. The inbox
    /// gives rows between them too.
    ranges: HashMap<CohortId, Vec<(TimeRange, bool)>>,
}

impl Selected {
    /// `parts` are ascending and disjoint.
    pub(super) fn plan(&self, parts: &[ScanPart], grain: Grain) -> (Plan, Reads) {
        let chain = self.chain(grain.per_series);
        let covered =
            |part: &ScanPart| ScanPart { range: self.horizons.cover(chain, part.range).range(), ..*part };
        let parts: Vec<ScanPart> = parts.iter().map(covered).filter(|part| !part.range.is_empty()).collect();
        let bucket = |time: i64| {
            let step = self.horizons.finest_at(chain, time).map_or(DAY, Tier::step);
            TimeRange { from: floor_to(time, step), to: floor_to(time, step) + step }
        };
        let mut reads = Reads {
            inbox_range: parts.iter().map(|part| part.range).reduce(TimeRange::spanning).unwrap_or_default(),
            with_stacks: grain.with_stacks,
            with_addresses: self.reads_addresses,
            ..Reads::default()
        };
        let mut plan = Plan::default();
        for (&id, chosen) in self.cohorts.iter() {
            reads.inbox_cohorts.push(id.0);
            let (first_span, ranges) = (reads.spans.len(), plan.ranges.entry(id).or_default());
            for part in &parts {
                for (range, reading) in cut(part.range, self.readings(id), bucket) {
                    let part = ScanPart { range, ..*part };
                    let skipped = match reading {
                        Reading::Skipped => continue,
                        Reading::BySeries(skipped) => Some(skipped),
                        Reading::AsUsual => (grain.per_series || !chosen.is_whole).then(SeriesSet::default),
                    };
                    ranges.push((range, skipped.is_some()));
                    match skipped {
                        Some(skipped) => self.read_series(chosen, part, &skipped, &mut reads),
                        None => self.read_sums((id, chosen), part, &mut reads),
                    }
                }
            }
            if reads.spans[first_span..].iter().any(|(span, _)| span.tier.is_per_series()) {
                plan.shelves.extend(chosen.series.iter().map(|series| (series.id.shelf(), id)));
            }
        }
        (plan, reads)
    }

    fn read_sums(&self, (id, chosen): (CohortId, &Chosen), part: ScanPart, reads: &mut Reads) {
        let is_small = (2..=SHELF_SIZE as usize).contains(&chosen.series.len());
        let reads_totals = !reads.with_stacks && !reads.with_addresses;
        let coverage = self.horizons.cover(Tier::COHORT_CHAIN, part.range);
        for span in tile(Tier::COHORT_CHAIN, coverage, part.slice_seconds) {
            let is_fine = span.tier == Tier::Cohort10s && !span.only_pending;
            if is_small && reads_totals && is_fine && span.range.seconds() <= LONGEST_SPAN_BY_SERIES {
                chosen.read(Span { tier: Tier::Series10s, ..span }, &SeriesSet::default(), reads);
            } else {
                reads.spans.push((span, id.0));
            }
        }
    }

    fn read_series(&self, chosen: &Chosen, part: ScanPart, skipped: &SeriesSet, reads: &mut Reads) {
        let coverage = self.horizons.cover(Tier::SERIES_CHAIN, part.range);
        for span in tile(Tier::SERIES_CHAIN, coverage, part.slice_seconds) {
            chosen.read(span, skipped, reads);
        }
    }
}

impl Chosen {
    fn read(&self, span: Span, skipped: &SeriesSet, reads: &mut Reads) {
        let wanted = self.series.iter().filter(|it| it.days.overlaps(span.range) && !skipped.contains(it.id));
        let mut owners: Vec<i32> = wanted.map(|series| span.tier.owner_of(series.id)).collect();
        owners.dedup();
        reads.spans.extend(owners.into_iter().map(|owner| (span, owner)));
    }
}

impl Plan {
    /// `None` for a member that was only read because it shares a row or the inbox with others.
    pub fn take<'a>(
        &self,
        (id, chosen): (CohortId, &'a Chosen),
        bucket: i64,
        series: &SeriesSet,
    ) -> Option<Taken<'a>> {
        let ranges = self.ranges.get(&id)?;
        match ranges.get(ranges.partition_point(|(range, _)| range.to <= bucket))? {
            (range, _) if bucket < range.from => None,
            (_, false) => Some(Taken::AsSum),
            (_, true) => chosen.find(series.first()?).map(Taken::AsSeries),
        }
    }
}
