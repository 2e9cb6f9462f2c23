//! The thread that names, folds and compresses, so that none of it delays the reading of the rings.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use flamekeep_profile::Window;
use flamekeep_profile::upload::UploadHead;

use crate::deliver::{BinaryOffers, Destination};
use crate::fold::{Folder, Tally};
use crate::metrics::METRICS;
use crate::unwind::Batch;

/// At the end, within the ten seconds that Docker gives before it kills.
const PATIENCE_WITH_SERVER: Duration = Duration::from_secs(8);
const QUEUED_MESSAGES: usize = 4;
/// A batch waits here while the queue is full, up to about 3 MB.
const MOST_WAITING_FRAMES: usize = 120_000;

pub struct Worker {
    messages: SyncSender<Message>,
    is_full: Arc<AtomicBool>,
    thread: JoinHandle<Result<()>>,
}

enum Message {
    Samples(Batch),
    Close(Window, Box<Tally>, UploadHead),
}

impl Worker {
    pub fn start(
        keeps_addresses: bool,
        mut destination: Destination,
        offers: Option<BinaryOffers>,
    ) -> Result<Self> {
        let (messages, queue) = sync_channel(QUEUED_MESSAGES);
        let is_full = Arc::new(AtomicBool::new(false));
        let fullness = is_full.clone();
        let thread =
            std::thread::Builder::new().name("fold".into()).stack_size(8 << 20).spawn(move || {
                let mut folder = Folder::new(keeps_addresses);
                let (mut was_full, mut logged) = (false, BTreeSet::new());
                for message in queue {
                    match message {
                        Message::Samples(batch) => {
                            let counts = folder.add(&batch);
                            // The metrics are of the always-on sampling.
                            if !matches!(destination, Destination::Capture { .. }) {
                                METRICS.samples.inc_by(counts.samples);
                                METRICS.truncated_samples.inc_by(counts.truncated);
                                METRICS.unnamed_samples.inc_by(counts.unnamed);
                            }
                            offers.iter().for_each(|offers| offers.note(&batch));
                        }
                        Message::Close(window, tally, mut head) => {
                            let folded = folder.close(window, *tally);
                            head.troubles.extend(folded.troubles.iter().take(20).cloned());
                            for trouble in &folded.troubles {
                                if logged.len() < 100 && logged.insert(trouble.clone()) {
                                    tracing::warn!("{}", trouble.escape_debug());
                                }
                            }
                            destination.deliver(&folded, head)?;
                        }
                    }
                    if std::mem::replace(&mut was_full, folder.is_full()) != was_full {
                        fullness.store(was_full, Ordering::Relaxed);
                    }
                }
                let finishing = Instant::now();
                destination.finish(PATIENCE_WITH_SERVER);
                if let Some(offers) = offers {
                    offers.finish(PATIENCE_WITH_SERVER.saturating_sub(finishing.elapsed()));
                }
                Ok(())
            })?;
        Ok(Self { messages, is_full, thread })
    }

    /// Leaves the batch to grow while the worker is busy, as when it loads symbols.
    pub fn offer(&self, batch: &mut Batch) {
        if batch.frames.len() > MOST_WAITING_FRAMES {
            self.hand_over(batch);
        } else if let Err(TrySendError::Full(Message::Samples(refused))) =
            self.messages.try_send(Message::Samples(std::mem::take(batch)))
        {
            *batch = refused;
        }
    }

    pub fn close_window(&self, mut batch: Batch, window: Window, tally: Tally, head: UploadHead) {
        self.hand_over(&mut batch);
        let _ = self.messages.send(Message::Close(window, tally.into(), head));
    }

    fn hand_over(&self, batch: &mut Batch) {
        let _ = self.messages.send(Message::Samples(std::mem::take(batch)));
    }

    /// True once for a window that has used up its memory.
    pub fn wants_window_closed(&self) -> bool {
        self.is_full.swap(false, Ordering::Relaxed)
    }

    pub fn has_failed(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn finish(self) -> Result<()> {
        drop(self.messages);
        self.thread.join().map_err(|_| anyhow!("the thread that folds stacks has crashed"))?
    }
}
