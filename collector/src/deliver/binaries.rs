//! `--upload-binaries`: offers the server each binary in which a sample was taken, and sends those that
//! it asks for. The server asks one collector of a fleet for each.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use flamekeep_profile::symbols::SymbolLevel;
use foldhash::HashMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tracing::{info, warn};

use super::client::{Client, Outcome};
use crate::binary::{Binary, BuildFile};
use crate::location::Location;
use crate::unwind::Batch;

/// By then another collector's claim on a build has run out.
const AFTER_FAILURE: Duration = Duration::from_secs(11 * 60);
/// An offer tells the server that the build still runs, so that it is kept.
const AFTER_SUCCESS: Duration = Duration::from_secs(24 * 3600);
/// Each keeps its file open while it waits.
const QUEUED: usize = 64;
const MOST_REMEMBERED: usize = 10_000;

/// When to offer each build again, by its id.
type Schedule = Arc<Mutex<HashMap<Arc<str>, Instant>>>;

pub struct BinaryOffers {
    queue: SyncSender<Arc<Binary>>,
    schedule: Schedule,
    /// Closes when the thread ends.
    ended: Receiver<()>,
}

impl BinaryOffers {
    pub fn start(client: Client) -> io::Result<Self> {
        let ((queue, binaries), (running, ended)) = (sync_channel::<Arc<Binary>>(QUEUED), sync_channel(0));
        let schedule = Schedule::default();
        let theirs = schedule.clone();
        std::thread::Builder::new().name("binaries".into()).spawn(move || {
            let (_running, mut has_warned) = (running, false);
            for binary in binaries {
                let mut is_settled = true;
                for file in binary.files() {
                    match offer(&client, &binary, &file) {
                        Ok(is_done) => is_settled &= is_done,
                        Err(cause) => {
                            is_settled = false;
                            if !std::mem::replace(&mut has_warned, true) {
                                warn!("cannot upload binaries for now: {cause}");
                            }
                        }
                    }
                }
                if is_settled {
                    let mut schedule = theirs.lock().unwrap_or_else(PoisonError::into_inner);
                    schedule.insert(binary.build_id.clone(), Instant::now() + AFTER_SUCCESS);
                }
            }
        })?;
        Ok(Self { queue, schedule, ended })
    }

    /// Never waits: a binary that finds the queue full is met again in a later batch.
    pub fn note(&self, batch: &Batch) {
        let mut schedule = self.schedule.lock().unwrap_or_else(PoisonError::into_inner);
        if schedule.len() > MOST_REMEMBERED {
            schedule.clear();
        }
        let (now, mut last) = (Instant::now(), None);
        for sample in &batch.samples {
            let mut frames = batch.frames[sample.frames.clone()].iter();
            let Some(Location::Binary(binary, _)) =
                frames.find(|frame| matches!(frame, Location::Binary(..)))
            else {
                continue;
            };
            if last.replace(binary.id) != Some(binary.id)
                && !binary.build_id.is_empty()
                && schedule.get(&binary.build_id).is_none_or(|&due| due <= now)
                && self.queue.try_send(binary.clone()).is_ok()
            {
                schedule.insert(binary.build_id.clone(), now + AFTER_FAILURE);
            }
        }
    }

    /// Waits until all that is queued has been offered, or `patience` runs out.
    pub fn finish(self, patience: Duration) {
        drop(self.queue);
        let _ = self.ended.recv_timeout(patience);
    }
}

/// Says whether the file needs no other offer today.
fn offer(client: &Client, binary: &Binary, file: &BuildFile) -> Result<bool, String> {
    let BuildFile { has_code, symbols, bytes, .. } = *file;
    let symbols = SymbolLevel::name(symbols);
    let route =
        format!("symbols/{}/offer?has_code={has_code}&symbols={symbols}&bytes={bytes}", binary.build_id);
    let sent = client.post_file(&route, None).and_then(|reply| match reply["answer"].as_str() {
        Some("send") => {
            let name = &binary.name[..binary.name.floor_char_boundary(255)];
            let route = format!("symbols?name={}", utf8_percent_encode(name, NON_ALPHANUMERIC));
            client.post_file(&route, Some((&mut file.reader(), bytes)))?;
            info!("uploaded {} ({})", binary.name.escape_debug(), binary.build_id);
            Ok(true)
        }
        answer => Ok(answer == Some("stored")),
    });
    match sent {
        Ok(is_done) => Ok(is_done),
        Err(Outcome::Failed { cause, .. }) => Err(cause),
        Err(outcome) => {
            if let Outcome::Refused(cause) = outcome {
                warn!("{} is not uploaded: {cause}", binary.name.escape_debug());
            }
            Ok(true)
        }
    }
}
