//! A service's versions in the order of their release.

use std::collections::BTreeMap;

use flamekeep_profile::{SOURCE_LABEL, VERSION_LABEL};

use super::survey::from_whole_bucket;
use crate::clock::{MINUTE, TimeRange, floor_to};
use crate::query::sources::source_of;
use crate::query::{Engine, Selection};
use crate::store::{Granularity, Piece, Result, Selected, Totals};

/// A version is running if it was seen this shortly before.
pub(super) const RUNNING_SECONDS: i64 = 2 * MINUTE;

#[derive(Clone, Debug)]
pub struct Version {
    pub name: String,
    /// Of all time, so that the order of versions does not depend on the range.
    pub first_seen: i64,
    /// Within the range.
    pub seen: TimeRange,
    pub totals: Totals,
}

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
        let range = from_whole_bucket(all.range, selected.coverage(all.range, granularity.per_series));
        let (within, _) = self.grouped_totals(&selected, range, granularity, name).await?;
        let (earlier, _) =
            self.grouped_totals(&selected, TimeRange { from: 0, to: range.from }, granularity, name).await?;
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
}
