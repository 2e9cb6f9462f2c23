//! The sampling loop: drains the rings, closes windows, and keeps the events matched to the host.
//! Always-on sampling is one session, and each capture is another.

mod closing;
mod schedule;
mod supervisor;
mod tracker;
mod wall;
mod worker;

use std::time::Duration;

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tracing::warn;

use crate::fold::Tally;
use crate::host::clock;
use crate::sources::perf::{Rate, Record, Sampler};
use crate::sources::target::Target;
use crate::unwind::Batch;
use schedule::OpenWindow;
pub use supervisor::{Supervisor, Usage};
pub use tracker::Tracker;
pub use wall::Wall;
pub use worker::Worker;

/// Waking up costs as much as several samples do, so the rings are left to fill for a while.
const CALM_PACE: Duration = Duration::from_millis(500);
/// While processes come and go: often enough to meet one that lives 50 ms.
const LIVELY_PACE: Duration = Duration::from_millis(40);
/// After a thread's start, while the sampler has yet to learn whether many will follow.
const WATCHFUL_PACE: Duration = Duration::from_millis(4);
/// A process is not yet gone when its exit is recorded.
const EXIT_TIME: Duration = Duration::from_millis(200);
/// A look at very many threads pauses this often, so that the rings do not overflow.
const LOOKING_TIME: Duration = Duration::from_millis(50);
/// A smaller batch waits for up to a second, to spare the worker a wake-up.
const HAND_OVER_FRAMES: usize = 16_000;

pub struct Session {
    pub target: Target,
    pub sampler: Sampler,
    pub tracker: Tracker,
    pub interval: Duration,
    /// Why the events could not be opened again; it is tried at each window.
    pub attach_error: Option<String>,
    /// Whether the last window's events found no free hardware counter. They are then opened anew.
    pub has_lost_counter: bool,
    /// Whether it is worth asking the target, which takes a look into `/proc`.
    pub target_may_have_ended: bool,
    worker: Worker,
    window: OpenWindow,
    /// Whether processes have been starting, ending or mapping code.
    is_lively: bool,
    watch_target_until: Duration,
    /// What was counted in the open window before the last one could be closed.
    carried: Tally,
    /// When the last tally was taken, and the collector's own CPU time then.
    tallied: Duration,
    own_cpu: Duration,
}

impl Session {
    pub fn new(
        target: Target,
        sampler: Sampler,
        tracker: Tracker,
        worker: Worker,
        interval: Duration,
    ) -> Self {
        Self {
            target,
            sampler,
            tracker,
            interval,
            attach_error: None,
            has_lost_counter: false,
            target_may_have_ended: true,
            worker,
            window: OpenWindow::open(interval, clock::wall(), clock::monotonic(), None),
            is_lively: true,
            watch_target_until: Duration::ZERO,
            carried: Tally::default(),
            tallied: clock::monotonic(),
            own_cpu: Duration::ZERO,
        }
    }

    /// Samples until the supervisor says to stop, or delivery fails. Call `finish` then.
    pub fn run(&mut self, supervisor: &mut impl Supervisor) -> Result<()> {
        let mut second_began = clock::monotonic();
        self.tracker.read_runtimes(self.sampler.walkers(), &self.target.members());
        self.attach(self.sampler.settings().rate)?;
        self.tracker.runtimes.lost_track();
        self.own_cpu = clock::own_cpu();
        self.tracker.wall.iter_mut().for_each(|wall| wall.open_window(clock::monotonic(), self.window.due));
        loop {
            let was_woken = self.wait(supervisor);
            let is_last = supervisor.should_stop(self, was_woken) || self.worker.has_failed();
            let (now, wall) = (clock::monotonic(), clock::wall());
            let is_second_over = now > second_began + Duration::from_secs(1);
            if is_second_over {
                second_began = now;
            }
            if is_last || now >= self.window.due || self.worker.wants_window_closed() || supervisor.is_full()
            {
                let usage = self.close_windows(supervisor, (now, wall), is_last);
                if is_last {
                    return Ok(());
                }
                let rate = supervisor.next_rate(self, &usage);
                self.tracker.wall.iter_mut().for_each(|wall| wall.slow_down(supervisor.slowdown()));
                self.adjust(rate);
            } else {
                self.drain(now, &[]);
                self.tracker.look(LOOKING_TIME);
                let batch = &mut self.tracker.batch;
                let is_due = batch.has_jit_code || batch.frames.len() > HAND_OVER_FRAMES || is_second_over;
                if is_due && !batch.samples.is_empty() {
                    self.worker.offer(batch);
                }
            }
            self.target_may_have_ended = now < self.watch_target_until || is_second_over;
        }
    }

    /// Closes the events, and waits until the last window is delivered.
    pub fn finish(self) -> (Target, Result<()>) {
        drop(self.sampler);
        (self.target, self.worker.finish())
    }

    /// Says whether the supervisor's descriptor ended the wait.
    fn wait(&self, supervisor: &impl Supervisor) -> bool {
        let pace = match self.is_lively {
            true if self.sampler.expects_short_threads() => WATCHFUL_PACE,
            true => LIVELY_PACE,
            false => CALM_PACE,
        };
        let pace = pace.min(self.tracker.patience);
        let look = self.tracker.wall.as_ref().map_or(Duration::MAX, Wall::due);
        let pause =
            self.window.due.min(supervisor.deadline()).min(look).saturating_sub(clock::monotonic()).min(pace);
        let wake_fd = supervisor.wake_fd();
        let samples = self.sampler.sample_fds(pause).chain(self.tracker.counting.fds());
        let tracking = self.sampler.tracking_fds().filter(|_| !self.is_lively);
        let all = wake_fd.into_iter().chain(samples).chain(tracking);
        let mut fds: Vec<_> = all.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let outcome = poll(&mut fds, PollTimeout::from(pause.as_millis() as u16 + 1));
        wake_fd.is_some() && (outcome.is_err() || fds[0].any() == Some(true))
    }

    /// Returns the samples from before each of `ends`. Later ones stay with the tracker.
    fn drain(&mut self, now: Duration, ends: &[Duration]) -> Vec<Batch> {
        let mut batches = Vec::new();
        self.sampler.drain(now, |record| {
            match &record {
                Record::Sample(sample) => {
                    while ends.get(batches.len()).is_some_and(|&end| end <= sample.time) {
                        batches.push(std::mem::take(&mut self.tracker.batch));
                    }
                }
                &Record::Exit { pid, tid, .. } if pid == tid && self.target.names(pid) => {
                    self.watch_target_until = now + EXIT_TIME;
                }
                _ => {}
            }
            self.tracker.take(record, now);
        });
        batches.resize_with(ends.len(), || std::mem::take(&mut self.tracker.batch));
        self.is_lively = self.tracker.finish_drain(now);
        self.sampler.run_walkers_if_needed();
        batches
    }

    /// Opens the events anew if the rate, the target, its threads or the CPUs have changed.
    fn adjust(&mut self, rate: Rate) {
        let has_grown = self.target.has_grown(&self.tracker.accounting);
        let is_same = rate == self.sampler.settings().rate && !has_grown && !self.sampler.is_outdated();
        if is_same && self.attach_error.is_none() && !self.has_lost_counter {
            return;
        }
        // What is in the rings was taken at the old period, and may tell of children to attach to.
        self.sampler.stop_sampling();
        self.drain(clock::monotonic(), &[]);
        let error = self.attach(rate).err().map(|error| format!("{error:#}"));
        if let Some(error) = error.as_ref().filter(|_| self.attach_error.is_none()) {
            warn!("{error}");
        }
        self.attach_error = error;
    }

    fn attach(&mut self, rate: Rate) -> Result<()> {
        let Tracker { counting, accounting, processes, .. } = &mut self.tracker;
        counting.prepare(&self.target);
        self.target.attach(&mut self.sampler, rate, accounting)?;
        counting.attach(&self.target, accounting, processes);
        Ok(())
    }
}
