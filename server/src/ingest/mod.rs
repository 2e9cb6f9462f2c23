//! Takes uploads in: admits them within a memory budget, checks all of each, and has it stored.

mod build_ids;
mod native;
mod operations;
mod prepared;

use std::collections::BTreeMap;
use std::sync::Arc;

use flamekeep_profile::formats::FormatError;
use flamekeep_profile::upload::UploadError;
use flamekeep_profile::{Amount, Limits, ProfileType, UnixMillis};
use futures_util::future::join_all;
use tokio::sync::Semaphore;

use crate::budget::{Budget, Reservation};
use crate::clock::TimeRange;
use crate::metrics::Metrics;
use crate::offload::offload;
use crate::store::{KeyBinding, Store, StoreError};
use crate::tokens::{OutOfReach, Services};
pub use native::NativeRequest;
pub use prepared::Prepared;

const MAX_WARNINGS: usize = 100;
const MAX_NAMED_REFUSALS: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum IngestError {
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Upload(#[from] UploadError),
    #[error("{0}")]
    Invalid(String),
    /// Beyond retention, or in the future.
    #[error("{0}")]
    OutOfTime(String),
    #[error("this Idempotency-Key was used for another request to the same service")]
    KeyConflict,
    #[error(transparent)]
    OutOfReach(#[from] OutOfReach),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A client's idempotency key, and a hash of all that it sent with it.
#[derive(Debug)]
pub struct ClientKey {
    pub key: Vec<u8>,
    pub request_hash: u128,
}

/// What is durable now.
#[derive(Debug, Default)]
pub struct Accepted {
    pub profiles: BTreeMap<ProfileType, Amount>,
    /// That of the windows that it came with.
    range: Option<TimeRange>,
    /// For the types of which some weight lies before that.
    earlier_starts: BTreeMap<ProfileType, i64>,
    pub warnings: Vec<String>,
    /// Those that were left out at the cap on services. The first warning says so.
    pub refused_services: usize,
}

impl Accepted {
    /// A query for this range includes all that the upload holds of the type.
    pub fn range_of(&self, profile_type: &ProfileType) -> Option<TimeRange> {
        let from = self.earlier_starts.get(profile_type).copied().unwrap_or(i64::MAX);
        self.range.map(|range| TimeRange { from: range.from.min(from), ..range })
    }

    pub fn range(&self) -> Option<TimeRange> {
        let of_types = self.earlier_starts.keys().filter_map(|profile_type| self.range_of(profile_type));
        of_types.chain(self.range).reduce(TimeRange::spanning)
    }
}

pub struct Ingest {
    store: Store,
    metrics: Arc<Metrics>,
    limits: Limits,
    /// Bodies that wait to be read. When it is full, clients are told to come back later.
    bodies: Arc<Budget>,
    readers: Arc<Semaphore>,
    /// In KiB: what has been read and waits for its commit. When it is full, readers wait.
    uncommitted: Arc<Semaphore>,
    uncommitted_kib: usize,
}

impl Ingest {
    pub fn new(
        store: Store,
        metrics: Arc<Metrics>,
        memory_bytes: usize,
        limits: Limits,
        readers: usize,
    ) -> Self {
        let uncommitted_kib = (memory_bytes / 2 / 1024).clamp(1, u32::MAX as usize >> 3);
        Self {
            store,
            metrics,
            limits,
            bodies: Budget::new(memory_bytes / 2),
            readers: Arc::new(Semaphore::new(readers)),
            uncommitted: Arc::new(Semaphore::new(uncommitted_kib)),
            uncommitted_kib,
        }
    }

    /// Grow this as a request's body arrives, and keep it as long as the body.
    pub fn body_reservation(&self) -> Reservation {
        self.bodies.reservation()
    }

    /// `read` runs off the async threads, and adds the request's profiles to what it is given. If it
    /// fails, or adds a service beyond `reach`, nothing is stored.
    pub async fn accept<Read>(
        &self,
        reach: &Services,
        key: Option<ClientKey>,
        read: Read,
    ) -> Result<Accepted, IngestError>
    where
        Read: FnOnce(&mut Prepared) -> Result<(), IngestError> + Send + 'static,
    {
        let reader = self.readers.clone().acquire_owned().await;
        let mut prepared =
            Prepared::new(self.limits.clone(), self.store.clock().now_millis(), self.store.oldest_accepted());
        let is_limited = reach.only().is_some();
        let (running_builds, mut prepared, reader) = offload(move || {
            // A limited token's word that its service runs a build would earn it another team's code.
            read(&mut prepared).map(|()| ((!is_limited).then(|| prepared.build_ids()), prepared, reader))
        })
        .await?;
        prepared.services.keys().try_for_each(|service| reach.check(service))?;
        let kib = (prepared.bytes / 1024 + 1).min(self.uncommitted_kib);
        let uncommitted = self.uncommitted.clone().acquire_many_owned(kib as u32).await;
        drop(reader);

        let services: Vec<&str> = prepared.services.keys().map(String::as_str).collect();
        if let Some(ClientKey { key, request_hash }) = key.filter(|_| !services.is_empty()) {
            match self.store.bind_key(&key, &services, request_hash).await? {
                KeyBinding::Bound { receipt, first_arrival } => {
                    prepared.bind(receipt, UnixMillis::from_seconds(first_arrival));
                }
                KeyBinding::Conflict => return Err(IngestError::KeyConflict),
            }
        }
        if let Some(builds) = running_builds {
            self.store.record_running_builds(builds).await?;
        } else {
            for service in prepared.services.keys() {
                self.store.record_earlier_builds(service).await?;
            }
        }
        let range =
            prepared.range().map(|range| TimeRange { from: self.store.bucket_of(range.from), ..range });
        let mut accepted = Accepted { range, warnings: prepared.warnings, ..Accepted::default() };
        let writes =
            prepared.services.into_iter().map(|(name, it)| self.store.write(&name, it.entries, it.receipt));
        let writes = join_all(writes);
        // The writes go on if the client leaves, and their memory must count until they end.
        let outcome = tokio::spawn(async move { (writes.await, uncommitted).0 }).await;

        // A service that is past the cap must not cost the others of its upload their profiles.
        let (mut stored, mut refusals) = (Vec::new(), Vec::new());
        for outcome in outcome.map_err(|_| StoreError::Interrupted)? {
            match outcome {
                Err(StoreError::TooManyServices(refusal)) => refusals.push(refusal),
                outcome => stored.push(outcome?),
            }
        }
        self.metrics.refused_services.inc_by(refusals.len() as u64);
        if let Some(refusal) = refusals.first().filter(|_| stored.is_empty()) {
            return Err(StoreError::from(refusal.clone()).into());
        }
        accepted.refused_services = refusals.len();
        let refusals = Vec::from_iter(refusals.iter().take(MAX_NAMED_REFUSALS).map(ToString::to_string));
        accepted.warnings.splice(..0, refusals.clone());

        let mut is_repeat = false;
        for written in stored {
            is_repeat |= written.is_repeat;
            for (profile_type, amount) in written.profiles {
                *accepted.profiles.entry(profile_type).or_default() += amount;
            }
            for (profile_type, start) in written.earlier_starts {
                let from = accepted.earlier_starts.entry(profile_type).or_insert(i64::MAX);
                *from = self.store.bucket_of(start.seconds()).min(*from);
            }
            if !written.is_repeat {
                self.metrics.samples.inc_by(written.samples as u64);
            }
            for warning in written.warnings {
                if accepted.warnings.len() < MAX_WARNINGS && !accepted.warnings.contains(&warning) {
                    accepted.warnings.push(warning);
                }
            }
        }
        self.metrics.uploads.with_label_values(&[if is_repeat { "repeated" } else { "stored" }]).inc();
        if let Some((host, mut report)) = prepared.collector {
            // Hosts are names that all services share. A limited token gets its own, so that it takes nobody's.
            let own_service = reach.only().and_then(|names| names.first());
            let host = own_service.map(|service| format!("{host} ({service})")).unwrap_or(host);
            report
                .troubles
                .extend(refusals.first().map(|refusal| format!("The server says that {refusal}.")));
            if let Err(refusal) = self.store.heard_from(&host, report) {
                self.metrics.refused_collectors.inc();
                accepted.warnings.insert(refusals.len(), refusal.to_string());
            }
        }
        Ok(accepted)
    }
}
