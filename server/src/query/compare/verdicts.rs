//! Short verdicts on deployments: drawing one, and reading those that [`super::judging`] has stored.

use flamekeep_profile::compare::{Estimate, Load, Options, Verdict};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Version;
use crate::clock::{MINUTE, TimeRange};
use crate::query::{Engine, Selection};
use crate::store::{BatchLimit, Result};

/// A verdict stands until one of its versions has this much more data, or less.
const FRESH_GROWTH: f64 = 0.02;

/// A version that has been silent for this long has ended.
const ENDED_SECONDS: i64 = 15 * MINUTE;

/// Whose versions are read at once. Each takes only its totals.
const SERIES_AT_ONCE: usize = 10_000;

/// A deployment against the one before, in short. `compare` has the rest.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct VerdictSummary {
    pub verdict: Verdict,
    pub sentence: String,
    pub base_version: String,
    pub target_version: String,
    /// The time over which each was read.
    pub base_range: TimeRange,
    pub target_range: TimeRange,
    /// Whether the target still runs, so that more is yet to be known. Late data can change any verdict.
    pub can_change: bool,
    #[schema(required)]
    pub change: Option<Estimate>,
    #[schema(required)]
    pub change_percent: Option<Estimate>,
    pub blamed_percent: f64,
    /// The function that did most to make it regress or improve.
    #[schema(required)]
    pub function: Option<String>,
}

/// A verdict, with what it was drawn from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Judgement {
    pub summary: VerdictSummary,
    /// Of each version.
    extents: [Extent; 2],
    /// The symbol store's revision, where names that arrive later could change the verdict.
    symbols: Option<i64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Extent {
    first_seen: i64,
    weight: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredVerdict {
    /// For a reader who reaches all services.
    pub judgement: Judgement,
    /// For any other, who must not see names from other teams' symbols. `None` if there were no symbols at all.
    pub limited: Option<VerdictSummary>,
    pub is_notified: bool,
}

impl Extent {
    fn of(version: &Version) -> Self {
        Self { first_seen: version.seen.from, weight: version.totals.amount.weight as f64 }
    }
}

impl Judgement {
    /// Whether it is of these versions, with about the data that they have now.
    pub(super) fn covers(&self, versions: [&Version; 2]) -> bool {
        let is_close = |(then, now): (&Extent, Extent)| {
            then.first_seen == now.first_seen
                && (now.weight - then.weight).abs() <= FRESH_GROWTH * then.weight
        };
        [&self.summary.base_version, &self.summary.target_version] == versions.map(|version| &version.name)
            && self.extents.iter().zip(versions.map(Extent::of)).all(is_close)
    }
}

impl Engine {
    /// `all` selects the service.
    pub(super) async fn draw_verdict(
        &self,
        all: &Selection,
        versions: [&Version; 2],
    ) -> Result<VerdictSummary> {
        let names = versions.map(|version| version.name.clone());
        let pairing = self.pairing(all, versions, true, Load::Estimate).await?;
        let options = Options { limit: 1, names: names.clone(), ..Options::default() };
        let compared = self.compare(pairing.sides.each_ref(), options).await?;
        let [base_range, target_range] = compared.sides.map(|side| side.summary.range.range());
        let (report, [base_version, target_version]) = (compared.comparison.report, names);
        Ok(VerdictSummary {
            verdict: report.verdict,
            function: report.blamed_function().map(|function| function.name.clone()),
            sentence: report.sentence,
            base_version,
            target_version,
            base_range,
            target_range,
            can_change: self.can_change(versions[1].seen.to),
            change: report.change,
            change_percent: report.change_percent,
            blamed_percent: report.blamed_percent,
        })
    }

    /// Of a verdict whose target was last seen then. It changes with time, so a stored one is not believed.
    pub(super) fn can_change(&self, last_seen: i64) -> bool {
        last_seen + ENDED_SECONDS > self.now()
    }

    /// `None` if `known` still stands.
    pub async fn judge_anew(
        &self,
        all: &Selection,
        versions: [&Version; 2],
        known: Option<&Judgement>,
    ) -> Result<Option<Judgement>> {
        let lacks_names = |it: &&Version| it.totals.quality.unnamed_weight > it.totals.amount.weight / 100;
        let symbols =
            if versions.iter().any(lacks_names) { Some(self.store.symbols_revision().await?) } else { None };
        if known.is_some_and(|known| known.covers(versions) && known.symbols == symbols) {
            return Ok(None);
        }
        let summary = self.draw_verdict(all, versions).await?;
        Ok(Some(Judgement { summary, extents: versions.map(Extent::of), symbols }))
    }

    /// The stored one if that is of the same data and names, or else a new one.
    pub(super) async fn verdict(
        &self,
        all: &Selection,
        versions: [&Version; 2],
    ) -> Result<Option<VerdictSummary>> {
        let mut stored: Option<StoredVerdict> = None;
        if all.matchers.is_empty() {
            let wanted = [(&*all.service, &*versions[1].name)];
            stored = self.store.verdicts(&all.type_name, &wanted).await?.pop().flatten();
        }
        let known = stored.filter(|it| it.limited.is_none() || self.reaches_all()).map(|it| it.judgement);
        let new = self.judge_anew(all, versions, known.as_ref()).await?;
        let can_change = self.can_change(versions[1].seen.to);
        Ok(new.or(known).map(|judgement| VerdictSummary { can_change, ..judgement.summary }))
    }

    /// For each service with its base and its target, however old it is. This compares nothing.
    pub(super) async fn stored_verdicts(
        &self,
        type_name: &str,
        wanted: &[Option<(&str, [&str; 2])>],
    ) -> Result<Vec<Option<VerdictSummary>>> {
        let targets =
            Vec::from_iter(wanted.iter().flatten().map(|&(service, [_, target])| (service, target)));
        let mut stored = self.store.verdicts::<StoredVerdict>(type_name, &targets).await?.into_iter();
        let summaries = wanted.iter().map(|wanted| {
            let (_, [base, _]) = wanted.as_ref()?;
            let StoredVerdict { judgement, limited, .. } = stored.next()??;
            let summary = limited.filter(|_| !self.reaches_all()).unwrap_or(judgement.summary);
            (summary.base_version == *base).then_some(summary)
        });
        Ok(summaries.collect())
    }

    /// The stored verdict on the newest version that still runs, for each of `services`, which have one type.
    pub async fn current_verdicts(&self, services: &[Selection]) -> Result<Vec<Option<VerdictSummary>>> {
        let Some(first) = services.first() else { return Ok(Vec::new()) };
        let names = Vec::from_iter(services.iter().map(|all| all.service.clone()));
        let pair_of = |index: usize| async move {
            let versions = self.versions(&services[index]).await?;
            Ok(Version::current_pair(&versions).map(|pair| pair.map(|version| version.name.clone())))
        };
        let limit = BatchLimit { range: first.range, series: SERIES_AT_ONCE };
        let pairs = self.store.query_each(&names, limit, pair_of).await?;
        let wanted = (names.iter().zip(&pairs))
            .map(|(name, pair)| Some((name.as_str(), pair.as_ref()?.each_ref().map(String::as_str))));
        self.stored_verdicts(&first.type_name, &Vec::from_iter(wanted)).await
    }

    fn reaches_all(&self) -> bool {
        self.store.reader().only().is_none()
    }
}
