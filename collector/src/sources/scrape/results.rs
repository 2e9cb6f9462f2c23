//! What has come of each target's scrapes, and the one thread that reads all answers. With one, only one
//! answer is unpacked at a time, and the memory for that is used again.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::counts::Counts;
use super::read::{Scraped, read};
use crate::discovery::ProfileKind;
use crate::metrics::METRICS;

/// Of all targets, by [`Scraped::bytes`]. Past the first, the window is closed early. With one more answer
/// than the second, and a full window of samples, an upload stays within the server's default limits.
const FULL_BYTES: usize = 32 << 20;
const MOST_WAITING_BYTES: usize = 80 << 20;
/// After a longer silence, or three intervals, counting starts anew. A profile belongs to the instant at
/// which it starts, so a long one would be a spike there.
const LONGEST_GAP: Duration = Duration::from_secs(300);

#[derive(Clone, PartialEq, Eq)]
pub enum Outcome {
    Read,
    /// The target has no such profile, and need not.
    Absent,
    /// Its process has closed the port, which is no trouble.
    Ended,
    Failed(String),
}

/// One target's.
#[derive(Default)]
pub struct Results {
    /// Of the last try of each.
    outcomes: Mutex<BTreeMap<ProfileKind, Outcome>>,
    has_answered: AtomicBool,
    waiting: Mutex<Vec<Scraped>>,
    counts: Mutex<BTreeMap<ProfileKind, Option<Counts>>>,
}

pub struct Answer {
    pub results: Arc<Results>,
    pub kind: ProfileKind,
    pub body: Vec<u8>,
    /// From the request to the answer, since boot.
    pub taken: Range<Duration>,
}

#[derive(Clone)]
pub struct Reader {
    answers: SyncSender<Answer>,
    waiting_bytes: Arc<AtomicUsize>,
}

impl Results {
    pub fn outcomes(&self) -> BTreeMap<ProfileKind, Outcome> {
        lock(&self.outcomes).clone()
    }

    /// Whether it has ever given a profile.
    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    pub fn note(&self, kind: ProfileKind, outcome: Outcome) {
        self.has_answered.fetch_or(outcome == Outcome::Read, Ordering::Relaxed);
        match outcome {
            Outcome::Read => METRICS.scrapes.inc(),
            Outcome::Absent | Outcome::Ended => {}
            Outcome::Failed(_) => METRICS.failed_scrapes.inc(),
        }
        lock(&self.outcomes).insert(kind, outcome);
    }

    pub fn take(&self) -> Vec<Scraped> {
        std::mem::take(&mut lock(&self.waiting))
    }
}

impl Reader {
    pub fn start(interval: Duration) -> io::Result<Self> {
        let (answers, queue) = sync_channel::<Answer>(8);
        let waiting_bytes = Arc::<AtomicUsize>::default();
        let (bytes, longest_gap) = (waiting_bytes.clone(), LONGEST_GAP.max(3 * interval));
        std::thread::Builder::new().name("scrape-read".into()).spawn(move || {
            for answer in queue {
                let outcome = match answer.keep(&bytes, longest_gap) {
                    Ok(()) => Outcome::Read,
                    Err(error) => Outcome::Failed(format!("{error:#}")),
                };
                answer.results.note(answer.kind, outcome);
            }
        })?;
        Ok(Self { answers, waiting_bytes })
    }

    pub fn read(&self, answer: Answer) {
        let _ = self.answers.send(answer);
    }

    pub fn is_full(&self) -> bool {
        self.waiting_bytes.load(Ordering::Relaxed) > FULL_BYTES
    }

    /// For when all that was waiting has been taken.
    pub fn start_window(&self) {
        self.waiting_bytes.store(0, Ordering::Relaxed);
    }
}

impl Answer {
    fn keep(&self, waiting_bytes: &AtomicUsize, longest_gap: Duration) -> Result<()> {
        // Before its counts are read, so that the next answer still has what this one added.
        ensure!(
            waiting_bytes.load(Ordering::Relaxed) <= MOST_WAITING_BYTES,
            "all targets together send faster than they can be uploaded"
        );
        let mut counts = lock(&self.results.counts);
        let counts = counts.entry(self.kind).or_default();
        counts.take_if(|last| last.read_at + longest_gap < self.taken.end);
        let scraped = read(self.kind, &self.body, self.taken.clone(), counts)?;
        if !scraped.profiles.is_empty() {
            waiting_bytes.fetch_add(scraped.bytes, Ordering::Relaxed);
            lock(&self.results.waiting).push(scraped);
        }
        Ok(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
