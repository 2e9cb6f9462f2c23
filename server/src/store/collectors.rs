//! Which collectors there are, and what troubles them.

use std::collections::BTreeMap;

use flamekeep_profile::Labels;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Result, Store, lock};
use crate::clock::HOUR;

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

/// A collector that stays silent for this long while another on its host reports is taken to be replaced.
const REPLACED_AFTER: i64 = HOUR;
/// Together they fit an entry of an index, which Postgres limits to 2,704 bytes.
const HOST_BYTES: usize = 2300;
const SAMPLING_BYTES: usize = 256;

/// By host and by what is sampled there, which is also the order in which servers lock their rows.
pub(super) type Unsaved = BTreeMap<(String, String), (i64, CollectorReport)>;

impl Store {
    /// Saved later and in bulk: a fleet reports a thousand times a second.
    pub fn heard_from(&self, host: &str, report: CollectorReport) {
        let fact = |name: &str| report.facts.get(name).map_or("", String::as_str);
        let sampling = ["event", "service", "target"].map(fact).join(" ");
        let cut = |text: &str, bytes: usize| text[..text.floor_char_boundary(bytes)].replace('\0', " ");
        let key = (cut(host, HOST_BYTES), cut(&sampling, SAMPLING_BYTES));
        lock(&self.unsaved_collectors).insert(key, (self.clock.now(), report));
    }

    pub async fn save_collectors(&self) -> Result<()> {
        let unsaved = std::mem::take(&mut *lock(&self.unsaved_collectors));
        if unsaved.is_empty() {
            return Ok(());
        }
        let (hosts, samplings, times, reports): (Vec<String>, Vec<String>, Vec<i64>, Vec<String>) = unsaved
            .into_iter()
            .map(|((host, sampling), (time, report))| {
                (host, sampling, time, serde_json::to_string(&report).unwrap_or_default())
            })
            .collect();
        sqlx::query!(
            "INSERT INTO collectors (host, sampling, last_heard, report)
             SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[], $4::text[])
             ON CONFLICT (host, sampling) DO UPDATE SET last_heard = excluded.last_heard, report = excluded.report
             WHERE collectors.last_heard <= excluded.last_heard",
            &hosts,
            &samplings,
            &times,
            &reports,
        )
        .execute(&self.lookups)
        .await?;
        Ok(())
    }

    pub async fn collectors(&self) -> Result<Vec<Collector>> {
        self.save_collectors().await?;
        let rows = sqlx::query!(
            "SELECT host, last_heard, report
             FROM (SELECT *, max(last_heard) OVER (PARTITION BY host) AS latest FROM collectors) AS heard
             WHERE last_heard > latest - $1 ORDER BY host, sampling",
            REPLACED_AFTER,
        );
        let collectors = rows.fetch_all(&self.queries).await?.into_iter().map(|row| Collector {
            host: row.host,
            last_heard: row.last_heard,
            report: serde_json::from_str(&row.report).unwrap_or_default(),
        });
        Ok(collectors.collect())
    }
}
