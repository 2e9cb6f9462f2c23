//! Writes uploads to the inbox, a service at a time.
//!
//! A batch is whatever arrived for a service while it waited for a connection or committed its last
//! batch, so a quiet server adds no delay and a busy one shares each commit among many uploads.

mod commit;
mod deployments;
mod encode;
mod head;
mod keys;
mod last_profiles;
mod receipts;
mod registrar;
mod spans;

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flamekeep_profile::counters::Counters;
use flamekeep_profile::{
    Amount, CallTree, Counted, HotAddresses, Labels, ProfileType, Quality, SpanSample, UnixMillis, Window,
};
use futures_util::FutureExt;
use hashbrown::{HashMap, HashSet};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, sleep};

use super::{Result, ServiceId, Store, StoreError, lock};
pub use keys::KeyBinding;
pub use receipts::Receipt;

/// Bounds how long one service holds a connection.
const MAX_BATCH: usize = 256;
/// How long a service that is locked leaves the connections to the others, before it tries again.
const LOCKED_PAUSE: Duration = Duration::from_millis(300);
/// When its uploads are told to come back later. A stopped server loses its locks well before that.
const LONGEST_LOCKED: Duration = Duration::from_secs(15);

/// One profile to store.
#[derive(Debug)]
pub struct Entry {
    pub profile_type: ProfileType,
    pub labels: Labels,
    pub window: Window,
    pub counted: Counted,
    pub quality: Quality,
    pub counters: Counters,
    pub stacks: Stacks,
    /// Parts of a [`Stacks::Tree`].
    pub spans: Vec<SpanSample>,
    pub addresses: HotAddresses,
    /// Whether to share its charged CPU time out over its stacks, as a profile of the type `cpu`.
    pub estimates_cpu: bool,
}

#[derive(Debug)]
pub enum Stacks {
    Tree(CallTree),
    /// Lines of a collector's upload.
    Lines {
        text: Arc<Vec<u8>>,
        lines: Vec<Line>,
    },
}

#[derive(Debug)]
pub struct Line {
    pub span: Range<usize>,
    pub amount: Amount,
}

/// What an upload holds, whether this attempt stored it or an earlier one had.
#[derive(Debug, Default)]
pub struct Written {
    pub profiles: Vec<(ProfileType, Amount)>,
    /// For the types of which a query finds some weight before the upload's own windows: from when.
    pub earlier_starts: Vec<(ProfileType, UnixMillis)>,
    /// Unlike those of `profiles`, these count once where CPU time is estimated from them too.
    pub samples: u128,
    pub warnings: Vec<String>,
    pub is_repeat: bool,
}

struct Job {
    entries: Vec<Entry>,
    receipt: Option<Receipt>,
}

type Reply = oneshot::Sender<Result<Written>>;

pub(super) struct Writer {
    /// A service has a queue exactly while a task is draining it.
    queues: Mutex<HashMap<String, VecDeque<(Job, Reply)>>>,
    connections: Semaphore,
    /// Each commit holds a clone for as long as it has a connection.
    connected: Arc<()>,
    service_ids: Mutex<HashMap<String, ServiceId>>,
    /// Held while services are counted and one is added.
    creating: tokio::sync::Mutex<()>,
}

impl Writer {
    pub fn new(connections: u32) -> Self {
        Self {
            queues: Mutex::default(),
            connections: Semaphore::new(connections as usize),
            connected: Arc::default(),
            service_ids: Mutex::default(),
            creating: Default::default(),
        }
    }

    pub fn is_committing(&self) -> bool {
        Arc::strong_count(&self.connected) > 1
    }

    pub fn forget_services(&self) {
        lock(&self.service_ids).clear();
    }

    fn next_batch(&self, service: &str) -> (Vec<Job>, Vec<Reply>) {
        let mut queues = lock(&self.queues);
        let Some(queue) = queues.get_mut(service) else { return Default::default() };
        // One statement cannot record two receipts of one stream, so the second waits its turn.
        let mut streams = HashSet::new();
        let fits = |job: &Job| job.receipt.is_none_or(|receipt| streams.insert(receipt.stream));
        let count =
            queue.iter().map(|(job, _)| job).take(MAX_BATCH).map(fits).take_while(|&fits| fits).count();
        queue.drain(..count).unzip()
    }

    fn put_back(&self, service: &str, jobs: Vec<Job>, replies: Vec<Reply>) {
        if let Some(queue) = lock(&self.queues).get_mut(service) {
            jobs.into_iter().zip(replies).rev().for_each(|waiting| queue.push_front(waiting));
        }
    }

    /// Removes the queue if so.
    fn is_drained(&self, service: &str) -> bool {
        let mut queues = lock(&self.queues);
        queues.get(service).is_some_and(VecDeque::is_empty) && queues.remove(service).is_some()
    }
}

impl Store {
    /// Stores all of the entries or none, and resolves once they are committed. The write goes on
    /// if the future is dropped.
    pub fn write(
        &self,
        service: &str,
        entries: Vec<Entry>,
        receipt: Option<Receipt>,
    ) -> impl Future<Output = Result<Written>> + use<> {
        let (reply, outcome) = oneshot::channel();
        let mut queues = lock(&self.writer.queues);
        let queue = queues.entry_ref(service).or_insert_with(|| {
            tokio::spawn(self.clone().drain(service.to_owned()));
            VecDeque::new()
        });
        queue.push_back((Job { entries, receipt }, reply));
        outcome.map(|outcome| outcome.unwrap_or(Err(StoreError::Interrupted)))
    }

    async fn drain(self, service: String) {
        let mut locked_since = None;
        while !self.writer.is_drained(&service) {
            let connection = self.writer.connections.acquire().await;
            let (mut jobs, replies) = self.writer.next_batch(&service);
            let outcome = AssertUnwindSafe(self.commit(&service, &mut jobs)).catch_unwind().await;
            drop(connection);
            let outcome = outcome.unwrap_or(Err(StoreError::Interrupted));
            if !matches!(outcome, Err(StoreError::Locked(_))) {
                locked_since = None;
            } else if locked_since.get_or_insert_with(Instant::now).elapsed() < LONGEST_LOCKED {
                self.writer.put_back(&service, jobs, replies);
                sleep(LOCKED_PAUSE).await;
                continue;
            }
            // A client that has gone needs no reply.
            match outcome {
                Ok(written) => {
                    replies.into_iter().zip(written).for_each(|(reply, it)| drop(reply.send(Ok(it))))
                }
                Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
            }
        }
    }
}
