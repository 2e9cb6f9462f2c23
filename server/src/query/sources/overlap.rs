//! Decides, bucket by bucket, which series a preferred source has measured too.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::rivals::Rivals;
use crate::clock::{TimeRange, seconds_in};
use crate::store::{CohortId, LeftOut, SeriesSet, Totals};

/// Windows are known in whole seconds.
const ROUNDING_SECONDS: i64 = 1;

/// One cohort's profiles in one bucket.
pub(super) struct Block {
    pub cohort: CohortId,
    pub bucket: TimeRange,
    /// From the first window's start to the last one's end.
    pub seen: TimeRange,
    pub totals: Totals,
}

impl Block {
    /// Whether each of its series was measured all the time.
    fn is_gapless(&self) -> bool {
        let seconds = self.seen.seconds().min(self.bucket.seconds()) - 2 * ROUNDING_SECONDS;
        self.totals.quality.duration_ms >= 1000 * seconds.max(0) as u128 * self.totals.series.count() as u128
    }
}

#[derive(Default)]
pub(super) struct Overlaps {
    pub left_out: BTreeMap<CohortId, Vec<LeftOut>>,
    /// The buckets in which finer ones could decide otherwise, each with the weight that is at stake.
    pub unsure: BTreeMap<(i64, i64), u128>,
}

/// A series is left out of a bucket if its rivals cover most of the time of its cohort's profiles there.
pub(super) fn overlaps(blocks: &mut [Block], rivals: &Rivals) -> Overlaps {
    blocks.sort_unstable_by_key(|block| block.seen.from);
    let index = Index::new(blocks);
    let mut by_cohort: Vec<&Block> = blocks.iter().collect();
    by_cohort.sort_unstable_by_key(|block| (block.cohort, block.bucket.from));

    let mut found = Overlaps::default();
    for of_cohort in by_cohort.chunk_by(|a, b| a.cohort == b.cohort) {
        let mut left_out: Vec<LeftOut> = Vec::new();
        let mut last_was_left_out = false;
        for block in of_cohort {
            let (covered, is_sure) = index.covered_series(block, rivals);
            if !is_sure {
                *found.unsure.entry((block.bucket.from, block.bucket.to)).or_default() +=
                    block.totals.amount.weight;
            }
            let is_left_out = covered.first().is_some();
            let series = Some(covered).filter(|covered| *covered != block.totals.series);
            match left_out.last_mut() {
                _ if !is_left_out => {}
                Some(last) if last_was_left_out && last.series == series => last.range.to = block.bucket.to,
                _ => left_out.push(LeftOut { range: block.bucket, series }),
            }
            last_was_left_out = is_left_out;
        }
        found.left_out.insert(of_cohort[0].cohort, left_out);
    }
    found
}

/// Finds the blocks that overlap a time.
struct Index<'a> {
    /// By ascending start.
    blocks: &'a [Block],
    /// The latest end among each block and those before it.
    reaches: Vec<i64>,
}

impl<'a> Index<'a> {
    fn new(blocks: &'a [Block]) -> Self {
        let reach = |latest: &mut i64, block: &Block| {
            *latest = block.seen.to.max(*latest);
            Some(*latest)
        };
        Self { blocks, reaches: blocks.iter().scan(i64::MIN, reach).collect() }
    }

    /// Also says whether finer buckets would give the same.
    fn covered_series(&self, block: &Block, rivals: &Rivals) -> (SeriesSet, bool) {
        let with_rivals: Vec<_> =
            block.totals.series.iter().filter_map(|id| Some((id, rivals.get(&id)?))).collect();
        if with_rivals.is_empty() {
            return (SeriesSet::default(), true);
        }
        let seen = block.seen;
        let first = self.reaches.partition_point(|&reach| reach <= seen.from);
        let started = self.blocks[first..].iter().take_while(|other| other.seen.from < seen.to);
        let near: Vec<&Block> = started.filter(|other| other.seen.overlaps(seen)).collect();

        let mut is_sure = true;
        // Series with no instance labels in common with their rivals all share one set.
        let mut verdicts: HashMap<*const SeriesSet, bool> = HashMap::new();
        let covered = with_rivals.into_iter().filter(|&(_, rivals)| {
            *verdicts.entry(Arc::as_ptr(rivals)).or_insert_with(|| {
                let others = || near.iter().filter(|other| other.totals.series.intersects(rivals));
                let seconds = seconds_in(others().map(|other| other.seen.within(seen)));
                let is_whole = seen.seconds() - seconds <= ROUNDING_SECONDS;
                is_sure &= seconds == 0 || (is_whole && others().all(|other| other.is_gapless()));
                2 * seconds > seen.seconds()
            })
        });
        (covered.map(|(id, _)| id).collect(), is_sure)
    }
}
