//! Captures on demand. A thread waits for orders on a request of its own, holds each to the host's
//! limits, and runs it on another thread.

mod limits;
mod run;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{Builder, sleep};
use std::time::{Duration, Instant};

use anyhow::Result;
use flamekeep_profile::capture::{Order, Stage};
use tracing::{debug, warn};

use crate::deliver::{CaptureClient, Client};
use crate::discovery::Discovery;
use crate::host::procfs;
use crate::process::CpuAccounting;
use crate::sources::perf::{Access, Settings};
use crate::sources::target::Target;
pub use limits::CaptureLimits;

/// Under the minute after which proxies, and our own client, give up.
const LONGEST_WAIT: Duration = Duration::from_secs(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Longer than a server keeps an order open.
const REMEMBER_FOR: Duration = Duration::from_secs(60);
const MOST_REMEMBERED: usize = 128;
/// At the end, as long as the last always-on window gets.
const PATIENCE: Duration = Duration::from_secs(8);

/// The main loop's end of it.
pub struct Captures {
    questions: Receiver<Question>,
    shared: Arc<Shared>,
    /// Whether one has run since `have_run` was last called.
    has_run: bool,
}

/// A service, and where to say what there is to sample of it.
type Question = (String, Sender<Target>);

/// What a capture takes over from the always-on sampling.
pub struct Inheritance {
    pub host: String,
    pub discovery: Discovery,
    pub settings: Settings,
    pub access: Access,
    pub keeps_addresses: bool,
}

struct Shared {
    inheritance: Inheritance,
    server: CaptureClient,
    limits: CaptureLimits,
    collector: u32,
    running: AtomicUsize,
    is_stopping: AtomicBool,
}

impl Captures {
    pub fn listen(client: Client, limits: CaptureLimits, inheritance: Inheritance) -> Result<Self> {
        let (server, running, is_stopping) = (CaptureClient::new(client), 0.into(), false.into());
        let shared =
            Arc::new(Shared { inheritance, server, limits, collector: rand::random(), running, is_stopping });
        let (asker, questions) = channel();
        let theirs = shared.clone();
        Builder::new().name("orders".into()).spawn(move || theirs.wait_for_orders(&asker))?;
        Ok(Self { questions, shared, has_run: false })
    }

    /// Another collector of this host may have the service, so one that lacks it says nothing.
    pub fn answer(&mut self, target: &Target, accounting: &CpuAccounting) {
        self.has_run |= self.shared.running.load(Ordering::Relaxed) > 0;
        for (service, reply) in self.questions.try_iter() {
            let is_ours =
                || accounting.has_seen(&service) || self.shared.inheritance.discovery.is_named(&service);
            // A capture never reaches beyond what the collector profiles at the moment of its order.
            let copy = match target {
                Target::Host => Some(Target::Host),
                _ if !is_ours() => None,
                Target::Cgroup(path, folder) => {
                    folder.try_clone().ok().map(|folder| Target::Cgroup(path.clone(), folder))
                }
                _ => Some(Target::Processes(accounting.processes().collect())),
            };
            let _ = copy.map(|copy| reply.send(copy));
        }
    }

    /// Whether a capture has cost CPU time since the last call.
    pub fn have_run(&mut self) -> bool {
        std::mem::take(&mut self.has_run)
    }

    /// Cuts them short. Returns what waits until they have delivered what they have.
    pub fn stop(self) -> impl FnOnce() {
        let (shared, began) = (self.shared, Instant::now());
        shared.is_stopping.store(true, Ordering::Relaxed);
        move || {
            while shared.running.load(Ordering::Relaxed) > 0 && began.elapsed() < PATIENCE {
                sleep(Duration::from_millis(10));
            }
        }
    }
}

impl Shared {
    fn wait_for_orders(self: Arc<Self>, asker: &Sender<Question>) {
        let mut known: Vec<(String, Instant)> = Vec::new();
        let mut failures = 0;
        loop {
            known.retain(|(_, heard)| heard.elapsed() < REMEMBER_FOR);
            let ids: Vec<String> = known.iter().map(|(id, _)| id.clone()).collect();
            // Spread out, so that a fleet which started together does not ask together.
            let (began, spread) = (Instant::now(), 0.5 + rand::random::<f64>() / 2.0);
            match self.server.orders(&self.inheritance.host, &ids, LONGEST_WAIT.mul_f64(spread)) {
                Ok(orders) => {
                    failures = 0;
                    for order in orders {
                        if known.len() < MOST_REMEMBERED && known.iter().all(|(id, _)| *id != order.id) {
                            known.push((order.id.clone(), Instant::now()));
                            self.take(order, asker);
                        }
                    }
                }
                // The uploads go the same way, and they say what is wrong.
                Err(error) => {
                    debug!("cannot ask for captures: {error:#}");
                    failures += 1;
                }
            }
            let pause = Duration::from_secs(1 << failures.min(8)).min(LONGEST_PAUSE).mul_f64(spread);
            sleep(pause.saturating_sub(began.elapsed()));
        }
    }

    fn take(self: &Arc<Self>, order: Order, asker: &Sender<Question>) {
        let (reply, answer) = channel();
        let Some(target) = asker.send((order.service.clone(), reply)).ok().and_then(|()| answer.recv().ok())
        else {
            return;
        };
        let kernel_hertz =
            procfs::sysctl("perf_event_max_sample_rate").map_or(u32::MAX, |hertz| hertz as u32);
        let started = self.limits.grant(&order, self.running.load(Ordering::Relaxed), kernel_hertz).and_then(
            |granted| {
                let (slot, order) = (Slot::take(self), order.clone());
                Ok(Builder::new().name("capture".into()).spawn(move || slot.run(&order, granted, target))?)
            },
        );
        if let Err(error) = started {
            warn!("capture {} is refused. {error}", order.id);
            let _ = self.server.report(&self.report(&order, Stage::Refused, None, &[error.to_string()]));
        }
    }
}

/// Counts as a running capture for as long as it lives.
struct Slot(Arc<Shared>);

impl Slot {
    fn take(shared: &Arc<Shared>) -> Self {
        shared.running.fetch_add(1, Ordering::Relaxed);
        Self(shared.clone())
    }

    fn run(self, order: &Order, granted: limits::Granted, target: Target) {
        self.0.run(order, granted, target);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Ordering::Relaxed);
    }
}
