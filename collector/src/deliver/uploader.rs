//! The thread that empties the spool, so that a slow server never holds up sampling.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use flamekeep_profile::upload::{StreamPosition, UploadHead};
use tracing::{info, warn};

use super::client::{Client, Outcome};
use super::spool::Spool;
use crate::host::clock;
use crate::metrics::{Dropped, METRICS};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const UNREADABLE_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long the list of collectors goes on showing that windows were dropped.
const REPORT_DROPS_FOR: Duration = Duration::from_secs(3600);

pub struct Uploader {
    shared: Arc<Shared>,
    /// How many windows had been dropped at the last report, and when that number last grew.
    drops: (u64, Option<Instant>),
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    spool: Spool,
    /// The latest window, where the spool could not take it.
    in_memory: Option<Vec<u8>>,
    /// The last window, and whether it is also the last that was sent.
    goodbye: Option<(Vec<u8>, bool)>,
    spool_error: Option<String>,
    last_refusal: Option<String>,
    is_finishing: bool,
    is_done: bool,
}

impl Uploader {
    pub fn start(client: Client, spool: Spool) -> io::Result<Self> {
        let state = State {
            spool,
            in_memory: None,
            goodbye: None,
            spool_error: None,
            last_refusal: None,
            is_finishing: false,
            is_done: false,
        };
        let shared = Arc::new(Shared { state: Mutex::new(state), changed: Condvar::new() });
        let theirs = shared.clone();
        std::thread::Builder::new().name("upload".into()).spawn(move || {
            theirs.send_until_finished(&client);
            theirs.lock().is_done = true;
            theirs.changed.notify_all();
        })?;
        Ok(Self { shared, drops: (0, None) })
    }

    pub fn post(&self, position: StreamPosition, body: Vec<u8>, is_goodbye: bool) {
        let mut state = self.shared.lock();
        state.goodbye = is_goodbye.then(|| (body.clone(), false));
        let error = state.spool.put(position, &body).err().map(|error| error.to_string());
        if let Some(error) = &error {
            if state.spool_error.is_none() {
                warn!("cannot write to the spool in {}: {error}", state.spool.folder().display());
            }
            if state.in_memory.replace(body).is_some() {
                METRICS.dropped(Dropped::SpoolFull).inc();
            }
        }
        state.spool_error = error;
        self.shared.changed.notify_all();
    }

    /// Adds the state of the spool to an upload's facts and troubles.
    pub fn report(&mut self, head: &mut UploadHead) {
        let [full, corrupt, refused] = Dropped::ALL.map(|reason| METRICS.dropped(reason).get());
        let dropped = full + corrupt + refused;
        if dropped > self.drops.0 {
            self.drops = (dropped, Some(Instant::now()));
        }
        let state = self.shared.lock();
        let facts = [
            ("spool_windows", state.spool.len() as u64),
            ("spool_bytes", METRICS.spool_bytes.get() as u64),
            ("dropped_windows", dropped),
        ];
        head.collector.extend(facts.map(|(name, figure)| (name.to_owned(), figure.to_string())));
        if let Some(error) = &state.spool_error {
            head.troubles.push(format!("The spool cannot be written ({error}), so an outage would lose windows. Free some space, or move --spool-dir."));
        }
        if self.drops.1.is_some_and(|at| at.elapsed() < REPORT_DROPS_FOR) {
            let refusal = state.last_refusal.as_deref().unwrap_or_default();
            let troubles = [
                (
                    full,
                    format!(
                        "Windows dropped because the spool was full: {full}. Raise --spool-size, or free some space."
                    ),
                ),
                (corrupt, format!("Windows dropped because they were damaged on disk: {corrupt}.")),
                (
                    refused,
                    format!("Windows dropped because they were refused: {refused}. For the last, {refusal}"),
                ),
            ];
            head.troubles.extend(troubles.into_iter().filter(|&(count, _)| count > 0).map(|(_, text)| text));
        }
    }

    pub fn finish(self, patience: Duration) {
        let mut state = self.shared.lock();
        state.is_finishing = true;
        self.shared.changed.notify_all();
        let waited = self.shared.changed.wait_timeout_while(state, patience, |state| !state.is_done);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if state.spool.len() > 0 {
            warn!(
                "windows left in {} for the next start: {}",
                state.spool.folder().display(),
                state.spool.len()
            );
        }
        if state.in_memory.is_some() {
            warn!("the last window is lost: it could be neither spooled nor sent");
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send_until_finished(&self, client: &Client) {
        let (mut failures, mut unreadable) = (0, 0_u64);
        loop {
            let has_nothing = |state: &mut State| state.in_memory.is_none() && state.spool.len() == 0;
            let waited =
                self.changed.wait_while(self.lock(), |state| has_nothing(state) && !state.is_finishing);
            let mut state = waited.unwrap_or_else(PoisonError::into_inner);
            if has_nothing(&mut state) {
                // The server lists what it heard last, and older windows are sent after newer ones. It
                // stores no window twice.
                if let Some((goodbye, false)) = state.goodbye.take() {
                    drop(state);
                    client.upload(&goodbye, clock::wall());
                }
                return;
            }
            let is_last_chance = state.is_finishing;
            match self.send_one(state, client) {
                Ok(None | Some(Outcome::Refused(_))) => {}
                // The server is not to blame, so a new window ends this pause.
                Err(error) => {
                    if unreadable % 3000 == 0 {
                        warn!("keeping windows in the spool that cannot be read now: {error}");
                    }
                    unreadable += 1;
                    if is_last_chance {
                        return;
                    }
                    drop(self.changed.wait_timeout(self.lock(), UNREADABLE_PAUSE));
                }
                Ok(Some(Outcome::Stored)) => {
                    METRICS.uploads.inc();
                    if std::mem::take(&mut failures) > 0 {
                        info!("the server takes uploads again");
                    }
                }
                Ok(Some(Outcome::Failed { cause, retry_after })) => {
                    METRICS.failed_uploads.inc();
                    if failures % 30 == 0 {
                        warn!("keeping windows in the spool: {cause}");
                    }
                    let pause =
                        retry_after.unwrap_or((FIRST_PAUSE * (1 << failures.min(8))).min(LONGEST_PAUSE) / 2);
                    // Spread out, so that a fleet does not come back all at once.
                    let pause = pause.max(FIRST_PAUSE / 2).mul_f64(1.0 + rand::random::<f64>());
                    failures += 1;
                    let waited =
                        self.changed.wait_timeout_while(self.lock(), pause, |state| !state.is_finishing);
                    let wait = waited.unwrap_or_else(PoisonError::into_inner).1;
                    if is_last_chance || (retry_after.is_some() && !wait.timed_out()) {
                        return;
                    }
                }
            }
        }
    }

    /// `None` where the entry turned out to be gone or damaged. Fails where it cannot be read.
    fn send_one(&self, mut state: MutexGuard<'_, State>, client: &Client) -> io::Result<Option<Outcome>> {
        let (name, body) = match state.in_memory.take() {
            Some(body) => (None, body),
            None => {
                let Some(name) = state.spool.next() else { return Ok(None) };
                match state.spool.read(&name) {
                    Ok(body) => (Some(name), body),
                    // Another collector that shares the folder may have delivered it.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {
                        state.spool.remove(&name);
                        return Ok(None);
                    }
                    Err(error)
                        if error.kind() == io::ErrorKind::InvalidData
                            || error.raw_os_error() == Some(nix::libc::EIO) =>
                    {
                        warn!("dropping a window that is damaged in the spool");
                        METRICS.dropped(Dropped::Corrupt).inc();
                        state.spool.remove(&name);
                        return Ok(None);
                    }
                    // Such as a lack of descriptors, which says nothing about the file.
                    Err(error) => {
                        state.spool.note_failure(&name);
                        return Err(error);
                    }
                }
            }
        };
        let now = name.as_ref().map_or_else(clock::wall, |name| state.spool.present_for(name));
        drop(state);
        let outcome = client.upload(&body, now);
        let mut state = self.lock();
        if let Some((goodbye, is_last_heard)) = &mut state.goodbye {
            *is_last_heard = *goodbye == body;
        }
        if let Outcome::Refused(cause) = &outcome {
            warn!("dropping a window: {cause}");
            METRICS.dropped(Dropped::Refused).inc();
            state.last_refusal = Some(cause.clone());
        }
        match (&outcome, name) {
            (Outcome::Failed { .. }, Some(name)) => state.spool.note_failure(&name),
            (Outcome::Failed { .. }, None) if state.in_memory.is_none() => state.in_memory = Some(body),
            (Outcome::Failed { .. }, None) => METRICS.dropped(Dropped::SpoolFull).inc(),
            (_, Some(name)) => state.spool.remove(&name),
            (_, None) => {}
        }
        Ok(Some(outcome))
    }
}
