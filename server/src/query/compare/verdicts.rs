//! Short verdicts on deployments, remembered because lists ask for many of them again and again.

use std::sync::{Mutex, MutexGuard, PoisonError};

use flamekeep_profile::compare::{Estimate, Options, Verdict};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Version;
use crate::clock::MINUTE;
use crate::query::{Engine, Selection};
use crate::store::Result;
use crate::tokens::Services;

const MAX_REMEMBERED: usize = 10_000;

/// While a version grows, its verdict stands until it has this much more data, or is this old.
const FRESH_GROWTH: f64 = 0.02;
const FRESH_SECONDS: i64 = 5 * MINUTE;

/// A deployment against the one before, in short. `compare` has the rest.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct VerdictSummary {
    pub verdict: Verdict,
    pub sentence: String,
    pub base_version: String,
    pub target_version: String,
    #[schema(required)]
    pub change: Option<Estimate>,
    #[schema(required)]
    pub change_percent: Option<Estimate>,
    pub blamed_percent: f64,
    /// The function that changed most.
    #[schema(required)]
    pub function: Option<String>,
}

/// What its reader reaches, since names depend on that; and the service, type, matchers and two versions.
type Key = (Services, [String; 5]);

struct Remembered {
    summary: VerdictSummary,
    at: i64,
    /// Of each version, when the verdict was drawn.
    extents: [Extent; 2],
    /// The symbol store's revision then, where names that arrive later could change the verdict.
    symbols: Option<i64>,
}

#[derive(Clone, Copy, PartialEq)]
struct Extent {
    first_seen: i64,
    weight: f64,
}

#[derive(Default)]
pub struct VerdictCache(Mutex<HashMap<Key, Remembered>>);

impl VerdictCache {
    pub async fn get(
        &self,
        engine: &Engine,
        all: &Selection,
        versions: [&Version; 2],
    ) -> Result<VerdictSummary> {
        let (key, now) = ((engine.store.reader().clone(), key(all, versions)), engine.store.clock().now());
        let extents = versions.map(|version| Extent {
            first_seen: version.seen.from,
            weight: version.totals.amount.weight as f64,
        });
        let lacks_names = |it: &&Version| it.totals.quality.unnamed_weight > it.totals.amount.weight / 100;
        let symbols = if versions.iter().any(lacks_names) {
            Some(engine.store.symbols_revision().await?)
        } else {
            None
        };
        let is_fresh = |known: &&Remembered| {
            let is_close = |(then, now): (&Extent, &Extent)| {
                then.first_seen == now.first_seen
                    && (now.weight - then.weight).abs() <= FRESH_GROWTH * then.weight
            };
            (known.extents == extents && known.symbols == symbols)
                || (now - known.at < FRESH_SECONDS && known.extents.iter().zip(&extents).all(is_close))
        };
        if let Some(known) = self.lock().get(&key).filter(is_fresh) {
            return Ok(known.summary.clone());
        }

        let names = versions.map(|version| version.name.clone());
        let pairing = engine.pairing(all, versions, true).await?;
        let options = Options { limit: 1, names: names.clone(), ..Options::default() };
        let report = engine.compare(pairing.each_ref(), options).await?.comparison.report;
        let [base_version, target_version] = names;
        let summary = VerdictSummary {
            verdict: report.verdict,
            sentence: report.sentence,
            base_version,
            target_version,
            change: report.change,
            change_percent: report.change_percent,
            blamed_percent: report.blamed_percent,
            function: report
                .functions
                .into_iter()
                .find(|function| function.significant)
                .map(|function| function.name),
        };
        let mut remembered = self.lock();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(key, Remembered { summary: summary.clone(), at: now, extents, symbols });
        Ok(summary)
    }

    /// However old it is.
    pub(super) fn last_known(
        &self,
        reader: &Services,
        all: &Selection,
        versions: [&Version; 2],
    ) -> Option<VerdictSummary> {
        self.lock().get(&(reader.clone(), key(all, versions))).map(|known| known.summary.clone())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Remembered>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(all: &Selection, [base, target]: [&Version; 2]) -> [String; 5] {
    [
        all.service.clone(),
        all.type_name.clone(),
        all.matchers.to_string(),
        base.name.clone(),
        target.name.clone(),
    ]
}
