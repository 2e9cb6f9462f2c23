//! Works out which blocks a scan reads, and which of their members it takes.

use hashbrown::HashMap;

use super::left_out::{Reading, cut};
use super::rows::Reads;
use super::stack_scan::BATCH_BYTES;
use super::{Chosen, Granularity, Selected};
use crate::clock::{DAY, HOUR, TimeRange, floor_to};
use crate::store::tiers::{Chain, Span, Tier, tile};
use crate::store::{CohortId, SERIES_GROUP_SIZE, Series, SeriesSet};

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
    /// The cohort of each series group that is read by series.
    pub series_groups: HashMap<i32, CohortId>,
    /// For each cohort, the ascending ranges that are read, and whether each is read by series. The inbox
    /// gives rows between them too.
    ranges: HashMap<CohortId, Vec<(TimeRange, bool)>>,
}

impl Selected {
    /// `parts` are ascending and disjoint.
    pub(super) fn plan(&self, parts: &[ScanPart], granularity: Granularity) -> (Plan, Reads) {
        let chain = self.chain(granularity.per_series);
        let covered =
            |part: &ScanPart| ScanPart { range: self.horizons.cover(chain, part.range).range(), ..*part };
        let parts: Vec<ScanPart> = parts.iter().map(covered).filter(|part| !part.range.is_empty()).collect();
        let bucket = |time: i64| {
            let step = self.horizons.finest_at(chain, time).map_or(DAY, Tier::step);
            TimeRange { from: floor_to(time, step), to: floor_to(time, step) + step }
        };
        let mut reads = Reads {
            inbox_range: parts.iter().map(|part| part.range).reduce(TimeRange::spanning).unwrap_or_default(),
            with_stacks: granularity.need.is_some(),
            most_bytes: granularity.need.map(|_| BATCH_BYTES),
            with_addresses: self.reads_addresses,
            ..Reads::default()
        };
        let type_owner = self.type_owner().filter(|_| !granularity.per_cohort && !granularity.per_series);
        let sums = if type_owner.is_some() { Tier::TYPE_CHAIN } else { Tier::COHORT_CHAIN };
        if let Some(owner) = type_owner {
            let spans = parts
                .iter()
                .flat_map(|part| tile(sums, self.coverage(part.range, false), part.slice_seconds));
            reads.spans.extend(spans.filter(|span| span.tier.is_per_type()).map(|span| (span, owner)));
        }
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
                        Reading::AsUsual => {
                            (granularity.per_series || !chosen.is_whole).then(SeriesSet::default)
                        }
                    };
                    ranges.push((range, skipped.is_some()));
                    match skipped {
                        Some(skipped) => self.read_series(chosen, part, &skipped, &mut reads),
                        None => self.read_sums((id, chosen), sums, part, &mut reads),
                    }
                }
            }
            if reads.spans[first_span..].iter().any(|(span, _)| span.tier.is_per_series()) {
                plan.series_groups.extend(chosen.series.iter().map(|series| (series.id.group(), id)));
            }
        }
        (plan, reads)
    }

    /// If the sums over its type can answer.
    fn type_owner(&self) -> Option<i32> {
        let owner = Tier::owner_of_type(&self.cohorts.values().next()?.cohort.profile_type.name);
        let is_shared = self.types.iter().filter(|it| Tier::owner_of_type(&it.name) == owner).count() > 1;
        let counts_as_stored = self.factors.is_none() && self.left_out.is_none();
        (self.is_whole_type && counts_as_stored && !self.reads_addresses && !is_shared).then_some(owner)
    }

    /// Leaves the type's own tiers in `chain` to the caller.
    fn read_sums(&self, (id, chosen): (CohortId, &Chosen), chain: Chain, part: ScanPart, reads: &mut Reads) {
        let is_small = (2..=SERIES_GROUP_SIZE as usize).contains(&chosen.series.len());
        let reads_totals = !reads.with_stacks && !reads.with_addresses;
        let coverage = self.horizons.cover(Tier::COHORT_CHAIN, part.range);
        let days =
            chosen.series.iter().map(|series| series.days).reduce(TimeRange::spanning).unwrap_or_default();
        let spans = tile(chain, coverage, part.slice_seconds).into_iter();
        for span in spans.filter(|span| !span.tier.is_per_type() && days.overlaps(span.range)) {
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
