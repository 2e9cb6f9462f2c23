//! A service's versions in the order of their release, and the time over which to compare two.

use std::collections::BTreeMap;

use flamekeep_profile::{SOURCE_LABEL, VERSION_LABEL};

use crate::clock::{DAY, HOUR, MINUTE, TimeRange, ceil_to, floor_to, seconds_in};
use crate::query::sources::source_of;
use crate::query::{Engine, Selection, round_step};
use crate::store::{Granularity, Piece, Result, Selected, Totals};

/// A version is running if it was seen this shortly before.
const RUNNING_SECONDS: i64 = 2 * MINUTE;

/// A shorter overlap is a restart, in which one side is warming up and the other draining.
const MIN_OVERLAP_SECONDS: i64 = MINUTE;

#[derive(Clone, Debug)]
pub struct Version {
    pub name: String,
    /// Of all time, so that the order of versions does not depend on the range.
    pub first_seen: i64,
    /// Within the range.
    pub seen: TimeRange,
    pub totals: Totals,
}

/// Two versions, each over the time in which it is to be compared. The base comes first.
pub type Pairing = [Selection; 2];

impl Version {
    /// The newest of `versions`, which are oldest first, that still runs. After a rollback that is not the last.
    pub fn current(versions: &[Self]) -> Option<usize> {
        let end = Self::last_seen(versions);
        versions.iter().rposition(|version| version.runs_at(end))
    }

    /// What `versions[target]` replaced. After a rollback that is not the one listed before it.
    pub fn base_of(versions: &[Self], target: usize) -> Option<usize> {
        let end = Self::last_seen(&versions[..target]).min(versions[target].first_seen);
        versions[..target].iter().rposition(|version| version.runs_at(end))
    }

    /// The current one, after the one that it replaced.
    pub fn current_pair(versions: &[Self]) -> Option<[&Self; 2]> {
        let current = Self::current(versions)?;
        Some([&versions[Self::base_of(versions, current)?], &versions[current]])
    }

    pub fn last_seen(versions: &[Self]) -> i64 {
        versions.iter().map(|version| version.seen.to).max().unwrap_or(0)
    }

    /// Whether it lasted until about `end`.
    pub fn runs_at(&self, end: i64) -> bool {
        self.seen.to + RUNNING_SECONDS > end
    }
}

impl Selection {
    /// A source that names no versions must not hide one that does.
    pub(super) fn with_versions(&self) -> Self {
        Self { matchers: self.matchers.clone().and_present(VERSION_LABEL), ..self.clone() }
    }
}

impl Engine {
    /// `all`, narrowed to the source that names this version, if only one does. Two profilers may
    /// each have their own name for one deployment, and `versions` lists only those of one.
    pub async fn with_source_of(&self, all: &Selection, version: &str) -> Result<Selection> {
        let matchers = all.matchers.clone().and_equal(VERSION_LABEL, version);
        let selected = self.select_all_sources(&Selection { matchers, ..all.clone() }).await?;
        let mut sources = selected.cohorts().map(|(_, it, ..)| source_of(it));
        let only = sources.next().filter(|&first| sources.all(|other| other == first));
        let matchers = only.into_iter().fold(all.matchers.clone(), |all, it| all.and_equal(SOURCE_LABEL, it));
        Ok(Selection { matchers, ..all.clone() })
    }

    /// Those that ran in the selection's range, oldest first.
    pub async fn versions(&self, all: &Selection) -> Result<Vec<Version>> {
        let selected = self.select(&Selection { range: TimeRange::EVER, ..all.with_versions() }).await?;
        let granularity =
            Granularity { per_series: selected.is_instance_label(VERSION_LABEL), ..Granularity::TOTALS };
        let name = |piece: &Piece<'_>| piece.label(VERSION_LABEL).map(str::to_owned);
        let (within, _) = self.grouped_totals(&selected, all.range, granularity, name).await?;
        let (earlier, _) = self
            .grouped_totals(&selected, TimeRange { from: 0, to: all.range.from }, granularity, name)
            .await?;
        let versions = within.into_iter().filter_map(|(name, totals)| {
            let first = earlier.get(&name).unwrap_or(&totals);
            let (first_seen, first_series) = (first.seen?.from, first.series.first());
            Some((first_series, Version { name, first_seen, seen: totals.seen?, totals }))
        });
        let mut versions = Vec::from_iter(versions);
        // Times are kept in whole seconds. Within one, series are numbered as they arrive.
        versions.sort_by_key(|(first_series, version)| (version.first_seen, *first_series));
        Ok(versions.into_iter().map(|(_, version)| version).collect())
    }

    /// Totals by version and by the start of each step.
    pub(super) async fn version_steps(
        &self,
        selected: &Selected,
        range: TimeRange,
        step: i64,
    ) -> Result<BTreeMap<(String, i64), Totals>> {
        let granularity = Granularity {
            slice_seconds: step,
            per_series: selected.is_instance_label(VERSION_LABEL),
            ..Granularity::TOTALS
        };
        let key = move |piece: &Piece<'_>| {
            Some((piece.label(VERSION_LABEL)?.to_owned(), floor_to(piece.bucket, step)))
        };
        Ok(self.grouped_totals(selected, range, granularity, key).await?.0)
    }

    /// The time in which both ran, if there is one; else the end of each. `all` selects the service, and
    /// `is_capped` keeps each side to its last day.
    pub async fn pairing(
        &self,
        all: &Selection,
        [base, target]: [&Version; 2],
        is_capped: bool,
    ) -> Result<Pairing> {
        let selected = self.select(&all.with_versions()).await?;
        let mut ranges = [base.seen, target.seen];
        if let Some(shared) = self.shared_time(&selected, [base, target]).await? {
            ranges = [shared; 2];
        } else if base.seen.from < target.seen.from && target.seen.to < base.seen.to {
            // The target was rolled back.
            ranges[0].to = target.seen.from;
        }
        let side = |version: &Version, seen: TimeRange| {
            let from = if is_capped { seen.from.max(ceil_to(seen.to - DAY, HOUR)) } else { seen.from };
            let resolution = selected.coverage(TimeRange { from, ..seen }, false).resolution_seconds;
            Selection {
                matchers: all.matchers.clone().and_equal(VERSION_LABEL, &version.name),
                range: TimeRange {
                    from: floor_to(from, resolution).max(all.range.from),
                    to: seen.to.min(all.range.to),
                },
                ..all.clone()
            }
        };
        Ok([side(base, ranges[0]), side(target, ranges[1])])
    }

    async fn shared_time(
        &self,
        selected: &Selected,
        [base, target]: [&Version; 2],
    ) -> Result<Option<TimeRange>> {
        let outer = base.seen.within(target.seen);
        if outer.is_empty() {
            return Ok(None);
        }
        // Two lives can overlap although the versions took turns, so each step is looked at.
        let coverage = selected.coverage(outer, selected.is_instance_label(VERSION_LABEL));
        let range = TimeRange { from: floor_to(outer.from, coverage.resolution_seconds), ..outer };
        let steps = self.version_steps(selected, range, round_step(coverage, 100)).await?;
        let shared: Vec<TimeRange> = (steps.iter().filter(|((name, _), _)| *name == base.name))
            .filter_map(|((_, time), totals)| {
                let (one, other) = (totals.seen?, steps.get(&(target.name.clone(), *time))?.seen?);
                Some(one.within(other)).filter(|both| !both.is_empty())
            })
            .collect();
        let seconds = seconds_in(shared.iter().copied());
        let is_enough =
            seconds >= MIN_OVERLAP_SECONDS || 2 * seconds >= base.seen.seconds().min(target.seen.seconds());
        Ok(shared.into_iter().reduce(TimeRange::spanning).filter(|_| is_enough))
    }
}
