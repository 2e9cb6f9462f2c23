//! Exports what configured rules measure as Prometheus metrics. One server evaluates them, and stores the metrics
//! for all. Alerting is left to Prometheus.

mod config;
mod evaluation;
mod gauges;

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::timeout;

use crate::clock::MINUTE;
use crate::query::Engine;
use crate::store::{Result, Store, lock};
use crate::tokens::Services;
pub use config::Rules;
use evaluation::{Evaluation, Judgements};

/// How long results outlast the next evaluation's time, should that be slow or should no server have the rules.
const GRACE_SECONDS: i64 = 10 * MINUTE;

/// A scrape gives up after a few seconds, and should get the server's other metrics before that.
const DATABASE_PATIENCE: Duration = Duration::from_secs(3);

pub struct RuleMetrics {
    store: Store,
    engine: Engine,
    rules: Option<Rules>,
    judgements: Mutex<Judgements>,
}

impl RuleMetrics {
    pub fn new(store: Store, engine: &Engine, rules: Option<Rules>) -> Self {
        Self { store, engine: engine.for_reader(Services::default()), rules, judgements: Mutex::default() }
    }

    /// `None` without rules.
    pub fn interval(&self) -> Option<Duration> {
        self.rules.as_ref().map(|rules| Duration::from_secs(rules.interval_seconds.unsigned_abs()))
    }

    /// Does nothing while another server with the same rules has the turn.
    pub async fn evaluate(&self) -> Result<()> {
        let Some(rules) = &self.rules else { return Ok(()) };
        let Some(turn) = self.store.turn_at(&format!("rules {}", rules.hash)).await? else { return Ok(()) };
        let earlier = std::mem::take(&mut *lock(&self.judgements));
        let (metrics, judgements) = Evaluation::new(&self.engine, earlier).run(rules).await;
        *lock(&self.judgements) = judgements;
        let seconds = rules.interval_seconds.saturating_add(GRACE_SECONDS).min(i32::MAX.into());
        self.store.save_rule_results(&turn, &rules.hash, &metrics, seconds).await
    }

    /// In Prometheus's text format. A server without rules exports those of the others.
    pub async fn text(&self) -> String {
        let results = self.store.rule_results(self.rules.as_ref().map(|rules| rules.hash.as_str()));
        // `flamekeep_database_up` tells of a failure.
        timeout(DATABASE_PATIENCE, results).await.ok().and_then(Result::ok).flatten().unwrap_or_default()
    }
}
