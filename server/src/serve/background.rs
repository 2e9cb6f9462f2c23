//! What a server does when nobody asks.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::metrics::Metrics;
use crate::store::{Result, Store, StoreError};
use crate::symbols::Symbols;

/// A pass that waits for a database which has gone silent would never end.
const LONGEST_PASS: Duration = Duration::from_secs(3600);

/// Never ends. Each task works in transactions, so it can be dropped at any point.
pub async fn run(store: &Store, symbols: &Symbols, metrics: &Metrics) {
    tokio::join!(
        repeat("rollup", Duration::from_secs(2), metrics, || store.roll_up()),
        repeat("upkeep", Duration::from_secs(60), metrics, || async {
            store.keep_up().await.map(|()| false)
        }),
        repeat("collectors", Duration::from_secs(20), metrics, || async {
            store.save_collectors().await.map(|()| false)
        }),
        repeat("symbols", Duration::from_secs(2), metrics, || async {
            store.save_build_use().await?;
            symbols.fetch_lacking().await.map(|()| false)
        }),
    );
}

/// A pass says whether it has left work, in which case the next one follows at once.
async fn repeat<Pass>(task: &str, pause: Duration, metrics: &Metrics, pass: impl Fn() -> Pass)
where
    Pass: Future<Output = Result<bool>>,
{
    let errors = metrics.background_errors.with_label_values(&[task]);
    loop {
        match timeout(LONGEST_PASS, pass()).await.unwrap_or(Err(StoreError::Silent)) {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => {
                errors.inc();
                tracing::error!("{task}: {error}");
            }
        }
        sleep(pause).await;
    }
}
