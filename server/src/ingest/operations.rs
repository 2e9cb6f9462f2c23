//! What an operator asks of the side that writes.

use std::time::Duration;

use tokio::time::timeout;

use super::Ingest;
use crate::store::{Collector, Readiness, Result};

/// Scrapes give up after a few seconds, and should hear the bad news before that.
const DATABASE_PATIENCE: Duration = Duration::from_secs(3);

impl Ingest {
    /// Whether an upload would be stored now.
    pub async fn readiness(&self) -> Readiness {
        self.store.readiness().await
    }

    pub async fn collectors(&self) -> Result<Vec<Collector>> {
        self.store.collectors().await
    }

    /// Its captures go with it. Says whether there was such a service.
    pub async fn delete_service(&self, name: &str) -> Result<bool> {
        self.store.delete_captures_of(name).await?;
        self.store.delete_service(name).await
    }

    /// Brings the metrics that describe the store up to date.
    pub async fn update_metrics(&self) {
        let Self { store, metrics, .. } = self;
        let backlog = timeout(DATABASE_PATIENCE, store.backlog()).await.ok().and_then(Result::ok);
        metrics.database_up.set(backlog.is_some().into());
        if let Some(backlog) = backlog {
            metrics.rollup_backlog.set(backlog.due_blocks);
            metrics.inbox_rows.set(backlog.inbox_rows);
        }
        metrics.damaged_blocks.inc_by(store.take_damage_count());
        metrics.cache_bytes.set(store.cache_bytes() as i64);
    }
}
