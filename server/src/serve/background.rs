//! What a server does when nobody asks.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::findings::Watcher;
use crate::metrics::Metrics;
use crate::query::Engine;
use crate::rules::RuleMetrics;
use crate::store::{HEARTBEAT, Pass, Store, StoreError};
use crate::symbols::Symbols;

/// A pass that waits for a database which has gone silent would never end.
const LONGEST_PASS: Duration = Duration::from_secs(3600);

/// Never ends. Each task works in transactions, so it can be dropped at any point.
pub async fn run(store: &Store, symbols: &Symbols, metrics: &Metrics) {
    tokio::join!(
        repeat("heartbeat", HEARTBEAT, metrics, || store.end_stopped_sessions()),
        repeat("rollup", Duration::from_secs(2), metrics, || store.roll_up()),
        repeat("upkeep", Duration::from_secs(60), metrics, || store.keep_up()),
        repeat("collectors", Duration::from_secs(20), metrics, || store.save_collectors()),
        repeat("symbols", Duration::from_secs(2), metrics, || async {
            store.save_build_use().await?;
            symbols.fetch_lacking().await
        }),
    );
}

/// Never ends. Of all servers, one does each of these.
pub async fn judge(engine: &Engine, rules: &RuleMetrics, watcher: &Watcher, metrics: &Metrics) {
    let evaluate = async {
        if let Some(interval) = rules.interval() {
            repeat("rules", interval, metrics, || rules.evaluate()).await;
        }
    };
    tokio::join!(
        repeat("verdicts", Duration::from_secs(1), metrics, || engine.judge_deployments()),
        repeat("findings", Duration::from_secs(5), metrics, || watcher.pass()),
        evaluate
    );
}

/// After a pass that has left work, the next one follows at once.
async fn repeat<Work>(task: &str, pause: Duration, metrics: &Metrics, work: impl Fn() -> Work)
where
    Work: Future<Output: Into<Pass>>,
{
    let errors = metrics.background_errors.with_label_values(&[task]);
    loop {
        let pass =
            timeout(LONGEST_PASS, work()).await.map_or(Pass::from(Err(StoreError::Silent)), Into::into);
        if let Err(error) = pass.outcome {
            errors.inc();
            tracing::error!("{task}: {error}");
        }
        if !pass.has_more {
            sleep(pause).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn an_error_is_counted_and_does_not_pause_the_work_that_is_left() {
        let (metrics, passes) = (Metrics::new().unwrap(), Cell::new(0));
        let work = || async {
            passes.set(passes.get() + 1);
            Pass { has_more: passes.get() < 3, outcome: Err(StoreError::Outdated) }
        };
        repeat("rollup", LONGEST_PASS, &metrics, work).now_or_never();
        assert_eq!((passes.get(), metrics.background_errors.with_label_values(&["rollup"]).get()), (3, 3));
    }
}
