//! Which collectors there are, and what troubles them.

use std::collections::BTreeMap;

use flamekeep_profile::Labels;
use futures_util::TryStreamExt;
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::ToSchema;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Result, Store, lock};
use crate::clock::{DAY, HOUR};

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
/// After this, a silent collector leaves its place under the cap to a new one.
const ACTIVE_FOR: i64 = HOUR;
const LISTED_FOR: i64 = 7 * DAY;
/// Together they fit an entry of an index, which Postgres limits to 2,704 bytes.
const HOST_BYTES: usize = 2300;
const SAMPLING_BYTES: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error(
    "this collector is not listed, since the limit of {0} collectors is reached: raise the server's \
     --max-collectors. Its profiles are stored all the same"
)]
pub struct TooManyCollectors(usize);

/// A host, and what is sampled there.
type Key = (String, String);

#[derive(Default)]
pub(super) struct Roster {
    /// In the order in which servers lock their rows.
    unsaved: BTreeMap<Key, (i64, CollectorReport)>,
    /// The hashes of the keys that count against the cap, saved or not.
    active: HashSet<u64>,
}

fn hash((host, sampling): &Key) -> u64 {
    xxh3_64_with_seed(host.as_bytes(), xxh3_64(sampling.as_bytes()))
}

impl Store {
    /// Saved later and in bulk: a fleet reports a thousand times a second.
    pub fn heard_from(&self, host: &str, report: CollectorReport) -> Result<(), TooManyCollectors> {
        let fact = |name: &str| report.facts.get(name).map_or("", String::as_str);
        let sampling = ["event", "service", "target"].map(fact).join(" ");
        let cut = |text: &str, bytes: usize| text[..text.floor_char_boundary(bytes)].replace('\0', " ");
        let key = (cut(host, HOST_BYTES), cut(&sampling, SAMPLING_BYTES));
        let mut roster = lock(&self.roster);
        if roster.active.len() >= self.options.max_collectors && !roster.active.contains(&hash(&key)) {
            return Err(TooManyCollectors(self.options.max_collectors));
        }
        roster.active.insert(hash(&key));
        roster.unsaved.insert(key, (self.clock.now(), report));
        Ok(())
    }

    /// Also learns which collectors report to other servers, and which have fallen silent.
    pub async fn save_collectors(&self) -> Result<()> {
        self.save_reports().await?;
        let since = self.clock.now() - ACTIVE_FOR;
        let rows = sqlx::query!("SELECT host, sampling FROM collectors WHERE last_heard > $1", since);
        let mut active: HashSet<u64> =
            rows.fetch(&self.lookups).map_ok(|row| hash(&(row.host, row.sampling))).try_collect().await?;
        let mut roster = lock(&self.roster);
        active.extend(roster.unsaved.keys().map(hash));
        roster.active = active;
        Ok(())
    }

    async fn save_reports(&self) -> Result<()> {
        let unsaved = std::mem::take(&mut lock(&self.roster).unsaved);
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
        self.save_reports().await?;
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

    /// Past the cap, those that have been silent the longest go early.
    pub(super) async fn expire_collectors(&self, connection: &mut PgConnection) -> Result<()> {
        let now = self.clock.now();
        sqlx::query!(
            "DELETE FROM collectors
             WHERE last_heard < $1
                OR last_heard <= $2 AND (host, sampling) IN (
                       SELECT host, sampling FROM collectors ORDER BY last_heard DESC OFFSET $3)",
            now - LISTED_FOR,
            now - ACTIVE_FOR,
            i64::try_from(self.options.max_collectors).unwrap_or(i64::MAX),
        )
        .execute(connection)
        .await?;
        Ok(())
    }
}
