//! Which builds each service is known to run. Only profiles from a token that reaches all services tell that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use flamekeep_profile::capture::captured_service;
use flamekeep_profile::{FrameId, HotAddresses, is_build_id};
use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::clock::{DAY, TimeRange, floor_to};
use crate::matchers::Matchers;
use crate::store::cache::Key;
use crate::store::{Generation, Granularity, Need, Piece, Result, Store, StoreError, column, lock};

/// Roughly what a remembered id takes.
const ID_BYTES: usize = 100;

pub type BuildIds = BTreeSet<Arc<str>>;

/// What this server has recorded of a service on one day.
#[derive(Clone, Default)]
struct Recorded {
    day: i64,
    ids: Arc<BuildIds>,
}

impl Store {
    /// Costs one statement a day, and one for each upload that brings a new build.
    pub async fn record_running_builds(&self, by_service: BTreeMap<String, BuildIds>) -> Result<()> {
        let day = floor_to(self.clock.now(), DAY);
        // In order, so that two statements cannot deadlock.
        let mut new: BTreeSet<(&str, &str)> = BTreeSet::new();
        let mut grown = Vec::new();
        for (service, ids) in &by_service {
            let service = captured_service(service).unwrap_or(service);
            let key = Key::RunningBuilds(xxh3_128(service.as_bytes()));
            let known = self.cache.get::<Recorded>(key).filter(|it| it.day == day).unwrap_or_default().ids;
            if !ids.is_subset(&known) {
                new.extend(ids.iter().filter(|&id| !known.contains(id)).map(|id| (service, &**id)));
                grown.push((key, Recorded { day, ids: Arc::new(ids | &known) }));
            }
        }
        if new.is_empty() {
            return Ok(());
        }
        let new = Vec::from_iter(new);
        sqlx::query!(
            "INSERT INTO service_builds (service, build_id, last_seen) SELECT *, $3::bigint FROM unnest($1::text[], $2::text[])
             ON CONFLICT (service, build_id) DO UPDATE
             SET names_only = false, last_seen = greatest(service_builds.last_seen, $3)
             WHERE service_builds.names_only OR service_builds.last_seen < $3",
            &column(&new, |pair| pair.0) as &[&str],
            &column(&new, |pair| pair.1) as &[&str],
            day,
        )
        .execute(&self.writes)
        .await?;
        for (key, recorded) in grown {
            self.cache.put(key, (recorded.ids.len() + 1) * ID_BYTES, recorded);
        }
        Ok(())
    }

    /// Must come before a limited token's upload. Of profiles that were stored before builds were recorded,
    /// it records them now, while they can still be told from what that token sends.
    pub async fn record_earlier_builds(&self, service: &str) -> Result<()> {
        let service = captured_service(service).unwrap_or(service);
        let key = Key::EarlierBuildsRecorded(xxh3_128(service.as_bytes()));
        if self.cache.get::<()>(key).is_some() {
            return Ok(());
        }
        if self.has_unrecorded_builds(service).await? {
            let (store, service) = (self.clone(), service.to_owned());
            // It goes on if the client leaves, or a large service might never be done.
            let task = tokio::spawn(async move { store.replace_wildcard(&service).await });
            task.await.unwrap_or(Err(StoreError::Interrupted))?;
        }
        self.cache.put(key, ID_BYTES, ());
        Ok(())
    }

    async fn has_unrecorded_builds(&self, service: &str) -> Result<bool> {
        let wildcard =
            sqlx::query!("SELECT FROM service_builds WHERE service = $1 AND build_id = '*'", service);
        Ok(wildcard.execute(&self.writes).await?.rows_affected() > 0)
    }

    async fn replace_wildcard(&self, service: &str) -> Result<()> {
        let _turn = self.earlier_builds_turn.lock().await;
        if !self.has_unrecorded_builds(service).await? {
            return Ok(());
        }
        let ids = self.builds_in_profiles(service).await?;
        // If another server was first, the scan may have met a limited token's upload, and nothing is added.
        sqlx::query!(
            "WITH wildcard AS (
                 DELETE FROM service_builds WHERE service = $1 AND build_id = '*' RETURNING names_only, last_seen)
             INSERT INTO service_builds (service, build_id, names_only, last_seen)
             SELECT $1, id, names_only, last_seen FROM wildcard, unnest($2::text[]) AS id
             ON CONFLICT DO NOTHING",
            service,
            &Vec::from_iter(ids.iter().map(|id| &**id).filter(|id| is_build_id(id))) as &[&str],
        )
        .execute(&self.writes)
        .await?;
        Ok(())
    }

    async fn builds_in_profiles(&self, service: &str) -> Result<BuildIds> {
        let found: Arc<Mutex<BuildIds>> = Arc::default();
        let shared = found.clone();
        let add = move |frames_seen: &mut HashMap<Generation, u32>, piece: Piece<'_>| {
            let (mut ids, count) = (lock(&shared), piece.stacks.dictionary.frame_count());
            let unseen = (frames_seen.insert(piece.generation, count).unwrap_or(0)..count).map(FrameId);
            let addresses = unseen.filter_map(|frame| piece.stacks.dictionary.frame(frame).address.as_ref());
            ids.extend(addresses.map(|address| address.build_id.clone()));
            piece.addresses.add_to(&mut HotAddresses::default(), |code| {
                ids.insert(code.build_id.clone());
                false
            })
        };
        let scan = async {
            let all = self.select(service, None, &Matchers::default(), TimeRange::EVER).await?;
            all.with_addresses()
                .scan(TimeRange::EVER, Granularity::of_cohorts(Need::Functions), HashMap::new(), add)
                .await
        };
        match scan.await {
            // Damage and the time limit of a query would come again, and must not keep uploads out for good.
            Err(error) if !error.is_transient() || error.has_code(&["57014"]) => {
                tracing::warn!("only some of the builds in the profiles of {service:?} are known: {error}");
            }
            outcome => drop(outcome?),
        }
        Ok(std::mem::take(&mut *lock(&found)))
    }
}
