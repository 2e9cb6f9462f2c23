//! One capture: a second session beside the always-on one, with rings, stacks and uploads of its own.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use flamekeep_profile::capture::{Order, Report, Stage};
use tracing::{info, warn};

use super::limits::Granted;
use super::{Inheritance, Shared};
use crate::deliver::Destination;
use crate::host::clock;
use crate::session::{Session, Supervisor, Tracker, Wall, Worker};
use crate::sources::perf::{Event, Rate, Sampler, Settings, can_sample_precisely_twice};
use crate::sources::target::Target;
use crate::sources::wall::Threads;

/// How often the result grows, and how soon a deleted capture ends.
const WINDOW: Duration = Duration::from_secs(5);
/// The most at which CPUs are sampled for the stacks of running threads.
const HERTZ_FOR_WALL: u32 = 199;
/// The server takes reports of up to 4 KiB.
const LONGEST_MESSAGE: usize = 500;

/// Ends a capture when its time is up, or when the collector stops.
struct TimeLimit<'a> {
    length: Duration,
    /// Known once the events are open.
    end: OnceCell<Duration>,
    is_stopping: &'a AtomicBool,
}

impl Supervisor for TimeLimit<'_> {
    fn should_stop(&mut self, _: &Session, _: bool) -> bool {
        clock::monotonic() >= self.deadline() || self.is_stopping.load(Ordering::Relaxed)
    }

    fn deadline(&self) -> Duration {
        *self.end.get_or_init(|| clock::monotonic() + self.length)
    }
}

impl Shared {
    /// Tells the server of the start and of the end, whatever happens in between.
    pub(super) fn run(&self, order: &Order, granted: Granted, target: Target) {
        let mut report = self.report(order, Stage::Running, Some(&granted), &granted.notes);
        let mut notes = granted.notes.clone();
        info!("capture {}: {:?} at {} Hz for {} s", order.id, order.service, granted.hertz, granted.seconds);
        let outcome = self
            .server
            .report(&report)
            .and_then(|()| self.sample(order, &granted, target, &mut report.samples));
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
        let _ = self
            .server
            .report(&Report { samples: report.samples, ..self.report(order, stage, Some(&granted), &notes) });
    }

    pub(super) fn report(
        &self,
        order: &Order,
        stage: Stage,
        granted: Option<&Granted>,
        notes: &[String],
    ) -> Report {
        let message = notes.join(" ").chars().take(LONGEST_MESSAGE).collect();
        Report {
            id: order.id.clone(),
            host: self.inheritance.host.clone(),
            collector: self.collector,
            stage,
            seconds: granted.map_or(0, |granted| granted.seconds),
            frequency: granted.map(|granted| granted.hertz),
            samples: 0,
            message,
        }
    }

    fn sample(&self, order: &Order, granted: &Granted, target: Target, samples: &mut u32) -> Result<()> {
        let Inheritance { discovery, settings: always_on, access, keeps_addresses, .. } = &self.inheritance;
        let gives_cpu_time = |event: &Event| event.is_clock() || *event == Event::CYCLES;
        let event =
            granted.event.or(Some(always_on.event).filter(gives_cpu_time)).unwrap_or(Event::CPU_CLOCK);
        access.check(event)?;
        let hertz = if granted.is_wall { granted.hertz.min(HERTZ_FOR_WALL) } else { granted.hertz };
        let rate = Rate::Frequency(hertz.into());
        let is_precise = always_on.precision > 0 && can_sample_precisely_twice();
        let precision = if is_precise { access.precision(event, rate) } else { 0 };
        let settings =
            Settings { event, rate, precision, ring_budget: always_on.ring_budget / 2, ..*always_on };
        let sampler = Sampler::new(settings)?;
        let mut tracker = Tracker::new(discovery.clone(), event);
        tracker.only_service = Some(order.service.clone());
        if granted.is_wall {
            let wall = Wall::new(Threads::open(always_on.with_runtimes)?, granted.hertz.into(), event);
            (tracker.wall, tracker.is_only_wall) = (Some(wall), true);
        }
        let destination = Destination::capture(self.server.clone(), &order.id);
        let worker = Worker::start(*keeps_addresses, destination, None)?;
        let mut session = Session::new(target, sampler, tracker, worker, WINDOW);
        let length = Duration::from_secs(granted.seconds.into());
        session.run(&mut TimeLimit { length, end: OnceCell::new(), is_stopping: &self.is_stopping })?;
        *samples = session.tracker.samples_taken.try_into().unwrap_or(u32::MAX);
        let is_starved = session.has_lost_counter && *samples == 0;
        session.finish().1?;
        ensure!(!is_starved, "other programs hold all of the processor's counters");
        Ok(())
    }
}
