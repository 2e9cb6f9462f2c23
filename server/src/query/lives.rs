//! When each instance ran, and so which of them ran together.

use hashbrown::HashMap;

use super::Engine;
use crate::clock::{DAY, HOUR, MINUTE, TimeRange, ceil_to, floor_to, union};
use crate::store::{FINEST_STEP, Granularity, Piece, Result, ScanPart, Selected, SeriesId, Totals};

/// An instance is still running while it has missed no more profiles than this.
const MOST_MISSED: i64 = 2;

/// The longest interval that is told from the profiles just around a range, or from a few slow ones.
const LONG_INTERVAL_SECONDS: i64 = 5 * MINUTE;

/// For a snapshot that has no window, where no instance has sent two.
const USUAL_INTERVAL_SECONDS: i64 = MINUTE;

/// Series are read from the finest tier in which they have no more buckets than this, in all.
pub(super) const MOST_BUCKETS: i64 = 100_000;

/// Some profiles of one series that start in the same bucket.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reports {
    pub seen: TimeRange,
    pub profiles: u64,
    /// How many of them are counted as snapshots.
    pub snapshots: u64,
    pub window_seconds: i64,
}

impl Reports {
    fn new(totals: &Totals) -> Option<Self> {
        let count = |figure: u128| u64::try_from(figure).unwrap_or(u64::MAX);
        Some(Self {
            seen: totals.seen?,
            profiles: count(totals.quality.profiles),
            snapshots: count(totals.quality.snapshots),
            window_seconds: totals.window_seconds().round() as i64,
        })
    }

    fn last_start(self) -> i64 {
        let latest = self.seen.to - self.window_seconds.max(1);
        if self.profiles > 1 { latest.max(self.seen.from) } else { self.seen.from }
    }
}

impl Engine {
    /// What each series sent in `range` and some minutes around it, which show how often it sends.
    pub(super) async fn reports(
        &self,
        selected: &Selected,
        range: TimeRange,
    ) -> Result<HashMap<SeriesId, Vec<Reports>>> {
        let around =
            TimeRange { from: range.from - LONG_INTERVAL_SECONDS, to: range.to + LONG_INTERVAL_SECONDS };
        let step = finest_step(selected, around);
        let from = selected.bucket_at(floor_to(around.from, step), true);
        let granularity = Granularity { per_series: true, ..Granularity::TOTALS };
        let mut memory = self.memory.reservation();
        let fold = move |all: &mut HashMap<SeriesId, Vec<Reports>>, piece: Piece<'_>| {
            if let Some((series, reports)) = piece.series.zip(Reports::new(piece.totals)) {
                all.entry(series.id).or_default().push(reports);
            }
            Ok(memory.grow(2 * size_of::<Reports>())?)
        };
        let parts = selected.finest_parts(TimeRange { from, to: ceil_to(around.to, step) }, step);
        selected.scan_parts(&parts, granularity, HashMap::new(), fold).await
    }
}

/// The finest buckets in which all of the series can be read quickly.
pub(super) fn finest_step(selected: &Selected, range: TimeRange) -> i64 {
    let buckets = |step: i64| -> i64 {
        let parts = selected.finest_parts(range, step).into_iter().map(|ScanPart { range, .. }| {
            let seconds: i64 = selected.series().map(|(_, series)| series.days.within(range).seconds()).sum();
            seconds / step.max(selected.coverage(range, true).resolution_seconds)
        });
        parts.sum()
    };
    [FINEST_STEP, HOUR].into_iter().find(|&step| buckets(step) <= MOST_BUCKETS).unwrap_or(DAY)
}

/// For each instance, the ascending ranges in which it ran.
pub(super) struct Lives(pub Vec<Vec<TimeRange>>);

impl Lives {
    /// A profile stands until the next one is due. Profiles that are due after `arrived` may be on their way.
    pub fn new(mut instances: Vec<Vec<Reports>>, arrived: i64) -> Self {
        instances.iter_mut().for_each(|reports| reports.sort_unstable_by_key(|it| it.seen.from));
        let measured: Vec<Option<i64>> = instances.iter().map(|reports| interval(reports)).collect();
        let usual = median(measured.iter().flatten().map(|&seconds| (seconds, 1)).collect());
        let all = || instances.iter().flatten();
        let start = all().map(|it| it.seen.from).min().unwrap_or(0);
        let latest_start = all().map(|it| it.last_start()).max().unwrap_or(0);
        let latest_end = all().map(|it| it.seen.to).max().unwrap_or(0);

        let mut lives = Vec::with_capacity(instances.len());
        for (reports, measured) in instances.iter().zip(measured) {
            let window = reports.iter().map(|it| it.window_seconds).max().unwrap_or(0);
            let unmeasured = if window > 0 { window } else { usual.unwrap_or(USUAL_INTERVAL_SECONDS) };
            let interval = measured.unwrap_or(unmeasured);
            let runs = runs(reports, interval);
            let phase =
                if measured.is_none() && window > 0 { window.min(MINUTE) } else { interval.max(window) };
            lives.push((runs, phase, window));
        }

        // Instances send at different phases, which is no sign that one began later or ended sooner.
        let goes_on = |run: &TimeRange, window: i64| run.to > latest_start || run.to + window > arrived;
        let last_runs =
            lives.iter().filter_map(|(runs, _, window)| runs.last().filter(|it| goes_on(it, *window)));
        let end = last_runs.map(|run| run.to).min().unwrap_or(0).max(latest_end);
        for (runs, phase, window) in &mut lives {
            if let Some(first) = runs.first_mut().filter(|run| run.from - start < *phase) {
                first.from = start;
            }
            let is_due = |run: &TimeRange| end - run.to < *phase || run.to + *window > arrived;
            if let Some(last) = runs.last_mut().filter(|run| goes_on(run, *window) && is_due(run)) {
                last.to = end;
            }
        }
        Self(lives.into_iter().map(|(runs, ..)| runs).collect())
    }

    pub fn within(mut self, range: TimeRange) -> Self {
        for runs in &mut self.0 {
            runs.iter_mut().for_each(|run| *run = run.within(range));
            runs.retain(|run| !run.is_empty());
        }
        self
    }

    pub fn seconds_of(&self, instance: usize) -> i64 {
        self.0[instance].iter().map(|run| run.seconds()).sum()
    }

    /// How many instances ran together, on average over the time in which any ran.
    pub fn at_once(&self) -> f64 {
        let runs = || self.0.iter().flatten().copied();
        let in_all: i64 = runs().map(TimeRange::seconds).sum();
        (in_all as f64 / crate::clock::seconds_in(runs()).max(1) as f64).max(1.0)
    }
}

/// An instance may send more slowly for a while, so each gap is set against those beside it too.
fn runs(ascending: &[Reports], interval: i64) -> Vec<TimeRange> {
    let gaps: Vec<i64> = ascending.windows(2).map(|pair| pair[1].seen.from - pair[0].last_start()).collect();
    let stands = |(index, it): (usize, &Reports)| {
        let beside = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|at| gaps.get(at));
        let expected =
            beside.filter(|&&gap| gap <= LONG_INTERVAL_SECONDS).fold(interval, |most, &gap| most.max(gap));
        let until_next = gaps.get(index).filter(|&&gap| gap <= (MOST_MISSED + 1) * expected);
        let to = it.last_start() + until_next.unwrap_or(&interval);
        TimeRange { from: it.seen.from, to: to.max(it.seen.from + it.window_seconds) }
    };
    union(ascending.iter().enumerate().map(stands), 0)
}

/// The usual time between the starts of two profiles, if there are two.
fn interval(ascending: &[Reports]) -> Option<i64> {
    let inside = ascending.iter().filter(|it| it.profiles > 1).map(|it| {
        let seconds = (it.last_start() - it.seen.from) as f64 / (it.profiles - 1) as f64;
        (seconds.round() as i64, it.profiles - 1)
    });
    let between = ascending.windows(2).map(|pair| (pair[1].seen.from - pair[0].last_start(), 1));
    median(inside.chain(between).filter(|&(seconds, _)| seconds > 0).collect())
}

/// Of values that each occur some number of times.
fn median(mut counted: Vec<(i64, u64)>) -> Option<i64> {
    counted.sort_unstable();
    let mut left = counted.iter().map(|&(_, count)| count).sum::<u64>().div_ceil(2);
    let middle = counted.into_iter().find(|&(_, count)| {
        left = left.saturating_sub(count);
        left == 0
    });
    middle.map(|(value, _)| value)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One profile at each of `starts`.
    fn sent(starts: impl IntoIterator<Item = i64>, window_seconds: i64) -> Vec<Reports> {
        let reports = |from| Reports {
            seen: TimeRange { from, to: from + window_seconds.max(1) },
            profiles: 1,
            snapshots: 1,
            window_seconds,
        };
        starts.into_iter().map(reports).collect()
    }

    fn at_once(instances: &[Vec<Reports>]) -> f64 {
        Lives::new(instances.to_vec(), i64::MAX).at_once()
    }

    #[test]
    fn instances_run_together_whatever_their_rates_and_phases() {
        assert_eq!(at_once(&[sent((0..120).step_by(10), 10), sent([50, 110], 10)]), 2.0);
        assert_eq!(at_once(&[sent([0, 60], 0), sent([20, 80], 0), sent([40, 100], 0)]), 3.0);
        assert_eq!(at_once(&[sent([0], 0), sent([3], 0), sent([7], 0)]), 3.0);
    }

    #[test]
    fn instances_that_follow_each_other_do_not() {
        assert_eq!(at_once(&[sent((0..60).step_by(10), 0), sent((60..120).step_by(10), 0)]), 1.0);
        assert_eq!(at_once(&[sent([0], 10), sent([10], 10)]), 1.0);
        assert_eq!(at_once(&[sent([0], 0), sent([3600], 0)]), 1.0);
    }

    #[test]
    fn an_instance_is_gone_during_a_long_silence() {
        let returns = sent((0..1000).chain(3000..4000).step_by(10), 10);
        assert_eq!(at_once(&[sent((0..4000).step_by(10), 10), returns]), 1.5);
    }

    #[test]
    fn a_version_that_is_rolled_back_to_was_gone_meanwhile_but_a_missed_profile_ends_nothing() {
        let returns = sent((0..180).chain(420..600).step_by(15), 15);
        assert_eq!(at_once(&[returns, sent((180..420).step_by(15), 15)]), 1.0);
        assert_eq!(at_once(&[sent([0, 10, 20, 50, 60], 10), sent((0..70).step_by(10), 10)]), 2.0);
    }

    #[test]
    fn a_profile_that_is_on_its_way_does_not_end_a_life() {
        let instances = vec![sent([0, 10, 20], 10), sent([1, 11], 10), sent([2, 12, 22], 10)];
        assert_eq!(Lives::new(instances, 30).at_once(), 3.0);
    }
}
