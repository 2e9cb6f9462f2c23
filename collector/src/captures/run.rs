//! One capture: a second sampler beside the always-on one, with rings, stacks and uploads of its own.

use std::fs::File;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use flamekeep_profile::ProfileType;
use flamekeep_profile::capture::{Order, Report, Stage};
use flamekeep_profile::upload::UploadHead;
use nix::poll::{PollFd, PollFlags, poll};
use tracing::{info, warn};

use super::limits::Granted;
use super::{Inheritance, Shared};
use crate::deliver::Destination;
use crate::host::clock;
use crate::session::OpenWindow;
use crate::session::Tracker;
use crate::session::Worker;
use crate::sources::perf::{Event, Rate, Sampler, Scope, Settings};

/// How often the result grows, and how soon a deleted capture ends.
const WINDOW: Duration = Duration::from_secs(5);
const PACE_MILLISECONDS: u8 = 25;
/// The server takes reports of up to 4 KiB.
const LONGEST_MESSAGE: usize = 500;

/// What the collector profiles, at the moment of an order. A capture never reaches beyond it.
pub enum Reach {
    Host,
    Cgroup(File),
    Processes(Vec<u32>),
}

impl Shared {
    /// Tells the server of the start and of the end, whatever happens in between.
    pub(super) fn run(&self, order: &Order, granted: Granted, reach: &Reach) {
        let mut report = self.report(order, Stage::Running, granted.seconds, &granted.notes);
        let mut notes = granted.notes.clone();
        info!("capture {}: {:?} at {} Hz for {} s", order.id, order.service, granted.hertz, granted.seconds);
        let outcome = self
            .server
            .report(&report)
            .and_then(|()| self.sample(order, &granted, reach, &mut report.samples));
        match &outcome {
            Err(error) => {
                warn!("capture {}: {error:#}", order.id);
                notes.push(format!("{error:#}"));
            }
            Ok(()) if self.is_stopping.load(Ordering::Relaxed) => {
                notes.push("Cut short: the collector has stopped.".to_owned())
            }
            Ok(()) if report.samples == 0 => {
                notes.push("No samples: the service was idle on this host.".to_owned())
            }
            Ok(()) => {}
        }
        let stage = if outcome.is_ok() { Stage::Done } else { Stage::Failed };
        let _ = self.server.report(&Report {
            samples: report.samples,
            ..self.report(order, stage, granted.seconds, &notes)
        });
    }

    pub(super) fn report(&self, order: &Order, stage: Stage, seconds: u32, notes: &[String]) -> Report {
        let message = notes.join(" ").chars().take(LONGEST_MESSAGE).collect();
        Report {
            id: order.id.clone(),
            host: self.inheritance.host.clone(),
            collector: self.collector,
            stage,
            seconds,
            samples: 0,
            message,
        }
    }

    fn sample(&self, order: &Order, granted: &Granted, reach: &Reach, samples: &mut u32) -> Result<()> {
        let Inheritance { discovery, settings: always_on, access, keeps_addresses, .. } = &self.inheritance;
        let gives_cpu_time = |event: &Event| event.is_clock() || *event == Event::CYCLES;
        let event =
            granted.event.or(Some(always_on.event).filter(gives_cpu_time)).unwrap_or(Event::CPU_CLOCK);
        access.check(event)?;
        let rate = Rate::Frequency(granted.hertz.into());
        let precision = if always_on.precision > 0 { access.precision(event) } else { 0 };
        let settings =
            Settings { event, rate, precision, ring_budget: always_on.ring_budget / 2, ..*always_on };
        let mut sampler = Sampler::new(settings)?;
        let mut tracker = Tracker::new(discovery.clone(), event);
        tracker.only_service = Some(order.service.clone());
        let worker = Worker::start(
            ProfileType::of_event(event.name),
            *keeps_addresses,
            Destination::capture(self.server.clone(), &order.id),
            None,
        )?;
        let scope = match reach {
            Reach::Host => Scope::Host,
            Reach::Cgroup(folder) => Scope::Cgroup(folder),
            Reach::Processes(pids) => Scope::Processes(pids),
        };
        sampler.attach(&scope, rate)?;

        let mut window = OpenWindow::open(WINDOW, clock::wall(), clock::monotonic(), None);
        let end = window.opened + Duration::from_secs(granted.seconds.into());
        loop {
            let mut fds: Vec<_> = sampler.sample_fds().map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            let _ = poll(&mut fds, PACE_MILLISECONDS);
            let now = clock::monotonic();
            let is_last = now >= end || self.is_stopping.load(Ordering::Relaxed) || worker.has_failed();
            if is_last {
                sampler.stop_sampling();
            }
            let before = tracker.batch.samples.len();
            sampler.drain(|record| tracker.take(record, now));
            tracker.finish_drain(now);
            *samples = samples.saturating_add((tracker.batch.samples.len() - before) as u32);
            if is_last || now >= window.due || worker.wants_window_closed() {
                let (closed, tally) = (window.close(now), tracker.close_window(now));
                worker.close_window(&mut tracker.batch, closed, tally, UploadHead::default());
                window = OpenWindow::open(WINDOW, clock::wall(), clock::monotonic(), Some(closed.end));
            } else if !tracker.batch.samples.is_empty() {
                worker.offer(&mut tracker.batch);
            }
            if is_last {
                drop(sampler);
                return worker.finish();
            }
        }
    }
}
