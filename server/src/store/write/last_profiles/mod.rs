//! Profiles that mean something only beside the last one of their series. That is read and replaced in
//! the upload's transaction, under the service's lock, so it holds through retries and with several servers.

mod counts;
mod interval;

use std::collections::BTreeMap;

use flamekeep_profile::{Counted, UnixMillis};
use sqlx::PgConnection;
use xxhash_rust::xxh3::xxh3_128;

use super::{Entry, Job, Stacks};
use crate::clock::{DAY, HOUR};
use crate::store::{Result, ServiceId, Store};
use counts::{Processes, Relation};

/// A process that has sent nothing for this long is taken for a new one.
const COUNTS_LIFETIME: i64 = 35 * DAY;

/// The rows that one batch needs.
#[derive(Default)]
pub struct LastProfiles {
    stored: BTreeMap<Vec<u8>, Vec<u8>>,
    /// Each with its lifetime.
    changed: BTreeMap<Vec<u8>, (Vec<u8>, i64)>,
    /// No window is moved to before this, where retention has no place for it.
    oldest: UnixMillis,
}

/// What became of a profile.
pub struct Outcome {
    /// False if earlier uploads have stored all that it holds.
    pub is_new: bool,
    /// A query from here on includes all that it holds.
    pub from: UnixMillis,
}

impl LastProfiles {
    /// Leaves in `entry` what is to be stored, with the window in which that happened. A repeat
    /// changes no row.
    pub fn apply(&mut self, entry: &mut Entry, is_repeat: bool) -> Outcome {
        let Some(key) = key_of(entry) else { return Outcome { is_new: true, from: entry.window.start } };
        let last = self.changed.get(&key).map(|(data, _)| data).or(self.stored.get(&key));
        let end = entry.window.end;
        let (start, from, row) = match (entry.counted, &mut entry.stacks) {
            (Counted::SinceProcessStart { read_at_ns, .. }, Stacks::Tree(tree)) => {
                let mut processes = decoded(last, Processes::decode).unwrap_or_default();
                let (start, from) = match processes.subtract(tree, read_at_ns, entry.window) {
                    Relation::First => {
                        if entry.window.duration_ms() == 0 {
                            entry.quality.earlier_weight = tree.total().weight;
                        }
                        (end, end)
                    }
                    Relation::Later { previous, first } => (previous, first),
                    Relation::Earlier { first } => {
                        return Outcome { is_new: false, from: first.max(self.oldest).min(end) };
                    }
                };
                entry.quality.measure(tree);
                (start, from, (processes.encode(), COUNTS_LIFETIME))
            }
            _ => {
                let (start, last) = interval::start_of(end, decoded(last, interval::decode));
                (start, start, (interval::encode(last), HOUR))
            }
        };
        // A request that states a window knows better.
        if entry.window.duration_ms() == 0 {
            entry.window.start = start.max(self.oldest).min(end);
        }
        if !is_repeat {
            self.changed.insert(key, row);
        }
        Outcome { is_new: true, from: from.max(self.oldest).min(entry.window.start) }
    }
}

/// A damaged row is replaced, or the series could never be written to again.
fn decoded<T>(data: Option<&Vec<u8>>, decode: fn(&[u8]) -> Result<T>) -> Option<T> {
    decode(data?).inspect_err(|error| tracing::warn!("a row of last_profiles is replaced: {error}")).ok()
}

fn key_of(entry: &Entry) -> Option<Vec<u8>> {
    let process = match (entry.counted, &entry.stacks) {
        (Counted::SinceProcessStart { process, .. }, Stacks::Tree(_)) => Some(process),
        (Counted::SinceLastProfile, _) => None,
        _ => return None,
    };
    let series = (&entry.profile_type.name, entry.profile_type.unit, &entry.labels, process);
    Some(xxh3_128(&serde_json::to_vec(&series).ok()?).to_be_bytes().to_vec())
}

impl Store {
    pub(super) async fn last_profiles(
        &self,
        transaction: &mut PgConnection,
        service: ServiceId,
        jobs: &[Job],
    ) -> Result<LastProfiles> {
        let keys: Vec<Vec<u8>> = jobs.iter().flat_map(|job| &job.entries).filter_map(key_of).collect();
        if keys.is_empty() {
            return Ok(LastProfiles::default());
        }
        let rows = sqlx::query!(
            "SELECT series_key, data FROM last_profiles WHERE service_id = $1 AND series_key = ANY($2)",
            service.0,
            &keys,
        );
        Ok(LastProfiles {
            stored: rows
                .fetch_all(transaction)
                .await?
                .into_iter()
                .map(|it| (it.series_key, it.data))
                .collect(),
            changed: BTreeMap::new(),
            oldest: UnixMillis::from_seconds(self.oldest_accepted()),
        })
    }

    pub(super) async fn save_last_profiles(
        &self,
        transaction: &mut PgConnection,
        service: ServiceId,
        LastProfiles { changed, .. }: LastProfiles,
    ) -> Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        let now = self.clock.now();
        let expiries: Vec<i64> = changed.values().map(|(_, lifetime)| now + lifetime).collect();
        let (keys, data): (Vec<Vec<u8>>, Vec<Vec<u8>>) =
            changed.into_iter().map(|(key, (data, _))| (key, data)).unzip();
        sqlx::query!(
            "INSERT INTO last_profiles (service_id, series_key, data, expires_at)
             SELECT $1, * FROM unnest($2::bytea[], $3::bytea[], $4::bigint[])
             ON CONFLICT (service_id, series_key) DO UPDATE
             SET data = excluded.data, expires_at = excluded.expires_at",
            service.0,
            &keys,
            &data,
            &expiries,
        )
        .execute(transaction)
        .await?;
        Ok(())
    }

    pub(in crate::store) async fn expire_last_profiles(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query!("DELETE FROM last_profiles WHERE expires_at < $1", self.clock.now())
            .execute(connection)
            .await?;
        Ok(())
    }
}
