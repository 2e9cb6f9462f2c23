//! Which collectors there are, and what troubles them.

use std::collections::BTreeMap;

use flamekeep_profile::Labels;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Result, Store, lock};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct CollectorReport {
    /// What the collector says of itself: its version, event, frequency and so on.
    #[schema(value_type = BTreeMap<String, String>)]
    pub facts: Labels,
    pub troubles: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Collector {
    pub host: String,
    pub last_heard: i64,
    #[serde(flatten)]
    pub report: CollectorReport,
}

/// By host, which is also the order in which servers lock their rows.
pub(super) type Unsaved = BTreeMap<String, (i64, CollectorReport)>;

impl Store {
    /// Saved later and in bulk: a fleet reports a thousand times a second.
    pub fn heard_from(&self, host: &str, report: CollectorReport) {
        lock(&self.unsaved_collectors).insert(host.replace('\0', " "), (self.clock.now(), report));
    }

    pub async fn save_collectors(&self) -> Result<()> {
        let unsaved = std::mem::take(&mut *lock(&self.unsaved_collectors));
        if unsaved.is_empty() {
            return Ok(());
        }
        let (hosts, (times, reports)): (Vec<String>, (Vec<i64>, Vec<String>)) = unsaved
            .into_iter()
            .map(|(host, (time, report))| (host, (time, serde_json::to_string(&report).unwrap_or_default())))
            .unzip();
        sqlx::query!(
            "INSERT INTO collectors (host, last_heard, report) SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[])
             ON CONFLICT (host) DO UPDATE SET last_heard = excluded.last_heard, report = excluded.report
             WHERE collectors.last_heard <= excluded.last_heard",
            &hosts,
            &times,
            &reports,
        )
        .execute(&self.lookups)
        .await?;
        Ok(())
    }

    pub async fn collectors(&self) -> Result<Vec<Collector>> {
        self.save_collectors().await?;
        let rows = sqlx::query!("SELECT host, last_heard, report FROM collectors ORDER BY host");
        let collectors = rows.fetch_all(&self.queries).await?.into_iter().map(|row| Collector {
            host: row.host,
            last_heard: row.last_heard,
            report: serde_json::from_str(&row.report).unwrap_or_default(),
        });
        Ok(collectors.collect())
    }
}
