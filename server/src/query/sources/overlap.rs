//! Works out how much of a source's time a preferred source has measured too.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::rivals::Rivals;
use crate::clock::{TimeRange, seconds_in, union};
use crate::store::{CohortId, LeftOut, Reading, SeriesId, SeriesSet, Totals};

/// Windows are known in whole seconds.
const ROUNDING_SECONDS: i64 = 1;

/// One cohort's profiles in one bucket.
pub(super) struct Block {
    pub cohort: CohortId,
    /// Of its source among the selection's; 0 for the most preferred.
    pub rank: usize,
    pub bucket: TimeRange,
    pub totals: Totals,
}

/// When some profiles were measuring.
#[derive(Clone, Copy)]
struct Measuring {
    /// From the first window's start to the last one's end.
    seen: TimeRange,
    /// How much of that, at most.
    seconds: f64,
}

impl Measuring {
    fn of(totals: &Totals) -> Self {
        let (seen, duration) = (totals.seen.unwrap_or_default(), totals.quality.duration_ms as f64 / 1000.0);
        let has_gaps = duration > 0.0 && duration < (seen.seconds() - 2 * ROUNDING_SECONDS) as f64;
        Self { seen, seconds: if has_gaps { duration } else { seen.seconds() as f64 } }
    }
}

/// A block that counts.
struct Counted {
    time: Measuring,
    series: SeriesSet,
    /// Whether each of its series was measured all the time.
    is_gapless: bool,
}

/// Snapshots say little by their windows, so they overlap by the time for which they stand. This has that
/// time for each set of rivals, by the set's address.
pub(super) struct Standing(HashMap<usize, Vec<TimeRange>>);

impl Standing {
    pub fn new(rivals: &Rivals, lives: &HashMap<SeriesId, Vec<TimeRange>>) -> Self {
        let mut by_set = HashMap::new();
        for set in rivals.values() {
            let runs = || set.iter().filter_map(|series| lives.get(&series)).flatten().copied();
            by_set.entry(Arc::as_ptr(set).addr()).or_insert_with(|| union(runs(), 0));
        }
        Self(by_set)
    }

    /// As [`Index::uncovered`], but all or nothing: a part of a snapshot would pass for a smaller one.
    fn uncovered(&self, seen: TimeRange, rivals: &Arc<SeriesSet>) -> (f64, bool) {
        let runs = self.0.get(&Arc::as_ptr(rivals).addr()).into_iter().flatten();
        let covered: i64 = runs.map(|run| run.within(seen).seconds()).sum();
        (f64::from(2 * covered <= seen.seconds()), covered == 0 || covered == seen.seconds())
    }
}

struct Index {
    rivals: Arc<Rivals>,
    /// For a snapshot type.
    standing: Option<Arc<Standing>>,
    /// By ascending start.
    blocks: Vec<Counted>,
    /// The latest end among each block and those before it.
    reaches: Vec<i64>,
}

/// Also gives the buckets in which finer ones could decide otherwise, each with the weight that is at stake.
pub(super) fn overlaps(
    blocks: &mut [Block],
    rivals: Arc<Rivals>,
    standing: Option<Arc<Standing>>,
) -> (LeftOut, BTreeMap<(i64, i64), u128>) {
    blocks.sort_unstable_by_key(|block| (block.rank, block.cohort, block.bucket.from));
    let mut index = Index { rivals, standing, blocks: Vec::new(), reaches: Vec::new() };
    let (mut ranges, mut unsure) = (BTreeMap::new(), BTreeMap::new());
    // What is left out hides nothing in its turn, so each source is set against what counts of those before it.
    for of_source in blocks.chunk_by(|a, b| a.rank == b.rank) {
        let mut counted = Vec::new();
        for of_cohort in of_source.chunk_by(|a, b| a.cohort == b.cohort) {
            let mut readings: Vec<(TimeRange, Reading)> = Vec::new();
            let mut last_overlaps = false;
            for block in of_cohort {
                let (reading, is_sure) = index.reading(block);
                if !is_sure {
                    *unsure.entry((block.bucket.from, block.bucket.to)).or_default() +=
                        block.totals.amount.weight;
                }
                counted.extend(index.what_counts(block, reading.as_ref()));
                let follows = std::mem::replace(&mut last_overlaps, reading.is_some());
                match (reading, readings.last_mut()) {
                    (Some(reading), Some(last)) if follows && last.1 == reading => {
                        last.0.to = block.bucket.to
                    }
                    (Some(reading), _) => readings.push((block.bucket, reading)),
                    (None, _) => {}
                }
            }
            ranges.insert(of_cohort[0].cohort, readings);
        }
        index.extend(counted);
    }
    (LeftOut { kept_share: Arc::new(move |totals| index.kept_share(totals)), ranges }, unsure)
}

impl Index {
    fn extend(&mut self, counted: Vec<Counted>) {
        self.blocks.extend(counted);
        self.blocks.sort_unstable_by_key(|block| block.time.seen.from);
        let reach = |latest: &mut i64, block: &Counted| {
            *latest = block.time.seen.to.max(*latest);
            Some(*latest)
        };
        self.reaches = self.blocks.iter().scan(i64::MIN, reach).collect();
    }

    fn what_counts(&self, block: &Block, reading: Option<&Reading>) -> Option<Counted> {
        let Block { totals, bucket, .. } = block;
        let series = match reading {
            Some(Reading::Skipped) => return None,
            Some(Reading::BySeries(skipped)) => {
                totals.series.iter().filter(|&id| !skipped.contains(id)).collect()
            }
            _ => totals.series.clone(),
        };
        let time = Measuring::of(totals);
        let each_ms =
            1000 * (time.seen.seconds().min(bucket.seconds()) - 2 * ROUNDING_SECONDS).max(0) as u128;
        Some(Counted {
            time,
            series,
            is_gapless: totals.quality.duration_ms >= each_ms * totals.series.count() as u128,
        })
    }

    fn kept_share(&self, totals: &Totals) -> f64 {
        let rivals = totals.series.first().and_then(|series| self.rivals.get(&series));
        rivals.map_or(1.0, |rivals| self.uncovered(Measuring::of(totals), rivals).0)
    }

    /// The share of `time` that none of `rivals` measured, and whether finer buckets would give the same.
    fn uncovered(&self, time: Measuring, rivals: &Arc<SeriesSet>) -> (f64, bool) {
        let seen = time.seen;
        if let Some(standing) = &self.standing {
            return standing.uncovered(seen, rivals);
        }
        let first = self.reaches.partition_point(|&reach| reach <= seen.from);
        let started = self.blocks[first..].iter().take_while(|other| other.time.seen.from < seen.to);
        let others: Vec<&Counted> = started
            .filter(|other| other.time.seen.overlaps(seen) && other.series.intersects(rivals))
            .collect();
        let measured = |Counted { time, .. }: &&Counted| {
            time.seen.within(seen).seconds() as f64 * time.seconds / time.seen.seconds() as f64
        };
        // Where both have gaps, those are taken to be the same: the process was not running.
        let spanned = seconds_in(others.iter().map(|other| other.time.seen.within(seen))) as f64;
        let covered = spanned.min(others.iter().map(measured).sum());
        let rounding = ROUNDING_SECONDS as f64;
        if covered > 0.0 && time.seconds - covered <= rounding {
            let is_spanned = seen.seconds() as f64 - spanned <= rounding;
            (0.0, is_spanned && others.iter().all(|other| other.is_gapless))
        } else if covered <= rounding {
            (1.0, others.is_empty())
        } else {
            (1.0 - covered / time.seconds, false)
        }
    }

    /// `None` if all of it counts. Also says whether finer buckets would give the same.
    fn reading(&self, block: &Block) -> (Option<Reading>, bool) {
        let (time, mut is_sure) = (Measuring::of(&block.totals), true);
        // Series with no instance labels in common with their rivals all share one set.
        let mut known: HashMap<*const SeriesSet, f64> = HashMap::new();
        let mut kept = |rivals: &Arc<SeriesSet>| {
            *known.entry(Arc::as_ptr(rivals)).or_insert_with(|| {
                let (share, is_final) = self.uncovered(time, rivals);
                is_sure &= is_final;
                share
            })
        };
        let shares: Vec<_> =
            block.totals.series.iter().map(|id| (id, self.rivals.get(&id).map_or(1.0, &mut kept))).collect();
        let all_keep = |share: f64| shares.iter().all(|it| it.1 == share);
        let reading = match shares.first() {
            Some(_) if all_keep(0.0) => Some(Reading::Skipped),
            Some(&(_, share)) if !all_keep(share) => {
                Some(Reading::BySeries(shares.iter().filter(|it| it.1 == 0.0).map(|it| it.0).collect()))
            }
            Some(&(_, share)) if share < 1.0 => Some(Reading::AsUsual),
            _ => None,
        };
        (reading, is_sure)
    }
}
