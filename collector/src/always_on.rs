//! The main loop: drains the rings, closes windows, and keeps the events matched to the host.

use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;
use flamekeep_profile::upload::UploadHead;
use flamekeep_profile::{Labels, UnixMillis};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tracing::{info, warn};

use crate::advice;
use crate::captures::Captures;
use crate::host::clock;
use crate::metrics::METRICS;
use crate::overhead::{Governor, Usage};
use crate::session::OpenWindow;
use crate::session::Tracker;
use crate::session::Worker;
use crate::signals::Signals;
use crate::sources::perf::{Rate, Sampler};
use crate::sources::target::Target;

/// Waking up costs as much as several samples do, so the rings are left to fill for a while.
const CALM_PACE: Duration = Duration::from_millis(500);
/// While processes come and go: often enough to meet one that lives 50 ms.
const LIVELY_PACE: Duration = Duration::from_millis(25);
/// A smaller batch waits for up to a second, to spare the worker a wake-up.
const HAND_OVER_FRAMES: usize = 16_000;

pub struct Session {
    pub sampler: Sampler,
    pub tracker: Tracker,
    pub worker: Worker,
    pub target: Target,
    pub signals: Signals,
    pub captures: Option<Captures>,
    pub governor: Option<Governor>,
    pub configured_rate: Rate,
    pub interval: Duration,
    pub facts: Labels,
    pub troubles: Vec<String>,
}

/// What one window leaves for the next.
struct Progress {
    window: OpenWindow,
    own_cpu: Duration,
    /// Why the events could not be opened again; it is tried at each window.
    attach_error: Option<String>,
    has_logged_full_cache: bool,
}

impl Session {
    /// Returns the status to exit with.
    pub fn run(mut self) -> Result<u8> {
        let window = OpenWindow::open(self.interval, clock::wall(), clock::monotonic(), None);
        self.attach(self.configured_rate)?;
        let mut second_began = window.opened;
        let mut progress =
            Progress { window, own_cpu: clock::own_cpu(), attach_error: None, has_logged_full_cache: false };
        let mut is_lively = true;
        loop {
            let was_signalled = self.wait(progress.window.due, is_lively);
            let stop = was_signalled.then(|| self.signals.take_stop()).flatten();
            let must_stop = stop.is_some_and(|signal| !self.target.pass_on(signal));
            let (now, wall) = (clock::monotonic(), clock::wall());
            let is_second_over = now > second_began + Duration::from_secs(1);
            if is_second_over {
                second_began = now;
            }
            let may_have_ended = was_signalled || is_lively || is_second_over;
            let is_last =
                must_stop || self.worker.has_failed() || (may_have_ended && self.target.has_ended());
            is_lively = self.drain(now);
            if is_last {
                self.close_window(&mut progress, now);
                break;
            }
            if let Some(captures) = &mut self.captures {
                captures.answer(&self.target, &self.tracker.accounting);
            }
            let batch = &mut self.tracker.batch;
            if now >= progress.window.due || self.worker.wants_window_closed() {
                let (end, usage) = self.close_window(&mut progress, now);
                progress.window = OpenWindow::open(self.interval, wall, now, Some(end));
                self.adjust(&mut progress, &usage);
            } else if !batch.samples.is_empty()
                && (batch.has_jit_code || batch.frames.len() > HAND_OVER_FRAMES || is_second_over)
            {
                self.worker.offer(batch);
            }
        }
        drop(self.sampler);
        let captures_ending = self.captures.map(Captures::stop);
        let delivered = self.worker.finish();
        captures_ending.into_iter().for_each(|wait| wait());
        if let Err(error) = &delivered
            && self.target.command_name().is_some()
        {
            warn!("profiling has stopped, and the command runs on: {error:#}");
        }
        let status = self.target.exit_status()?;
        delivered.map(|()| status)
    }

    /// Says whether a signal has come.
    fn wait(&self, due: Duration, is_lively: bool) -> bool {
        let samples = self.sampler.sample_fds().chain(self.tracker.counting.fds());
        let tracking = self.sampler.tracking_fds().filter(|_| !is_lively);
        let all = [self.signals.as_fd()].into_iter().chain(samples).chain(tracking);
        let mut fds: Vec<_> = all.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let pause =
            due.saturating_sub(clock::monotonic()).min(if is_lively { LIVELY_PACE } else { CALM_PACE });
        let outcome = poll(&mut fds, PollTimeout::from(pause.as_millis() as u16 + 1));
        outcome.is_err() || fds[0].any() == Some(true)
    }

    fn drain(&mut self, now: Duration) -> bool {
        self.sampler.drain(|record| self.tracker.take(record, now));
        self.tracker.finish_drain(now)
    }

    fn close_window(&mut self, progress: &mut Progress, now: Duration) -> (UnixMillis, Usage) {
        if matches!(self.target, Target::Cgroup(..)) {
            self.tracker.accounting.set_members(&self.target.members().into_iter().collect());
        }
        let tally = self.tracker.close_window(now);
        let own_cpu = clock::own_cpu();
        let usage = Usage {
            own: own_cpu - std::mem::replace(&mut progress.own_cpu, own_cpu),
            profiled: tally.times.values().sum(),
            elapsed: now.saturating_sub(progress.window.opened),
        };
        METRICS.profiled_seconds.inc_by(usage.profiled.as_secs_f64());
        METRICS.throttles.inc_by(tally.by_identity.values().map(|quality| quality.throttles as u64).sum());
        METRICS.lost_samples.inc_by(tally.lost_samples);
        METRICS.processes.set(self.tracker.processes.len() as i64);
        METRICS.binaries.set(self.tracker.processes.binaries.len() as i64);

        let mut head =
            UploadHead { position: None, collector: self.facts.clone(), troubles: self.troubles.clone() };
        let rate = self.sampler.settings().rate;
        let (name, figure) = match rate {
            Rate::Frequency(hertz) => ("frequency", hertz),
            Rate::Period(events) => ("period", events),
        };
        head.collector.insert(name.to_owned(), figure.to_string());
        if rate != self.configured_rate {
            head.troubles.push(format!(
                "Sampling at {rate}, not {}, to stay within --max-overhead.",
                self.configured_rate
            ));
        }
        if tally.lost_samples > 0 {
            let lost = tally.lost_samples;
            let trouble = format!(
                "Samples lost because the collector fell behind: {lost}. Lower --frequency, or give it more CPU time or --ring-memory."
            );
            warn!("{trouble}");
            head.troubles.push(trouble);
        }
        if self.tracker.processes.binaries.is_full() {
            let trouble = format!(
                "Too many binaries are open, so new ones are not unwound or named. {}",
                advice::BINARIES
            );
            if !std::mem::replace(&mut progress.has_logged_full_cache, true) {
                warn!("{trouble}");
            }
            head.troubles.push(trouble);
        }
        head.troubles
            .extend(progress.attach_error.iter().map(|error| format!("Sampling is interrupted: {error}")));

        head.troubles.extend(self.tracker.counting.trouble());

        let window = progress.window.close(now);
        self.worker.close_window(&mut self.tracker.batch, window, tally, head);
        (window.end, usage)
    }

    fn adjust(&mut self, progress: &mut Progress, usage: &Usage) {
        let current = self.sampler.settings().rate;
        // A sliver of a window, such as the first can be, says nothing about the cost. Nor does one with a capture.
        let had_capture = self.captures.as_mut().is_some_and(Captures::have_run);
        let governor = self.governor.as_mut().filter(|_| usage.elapsed > self.interval / 4 && !had_capture);
        let rate = governor
            .map_or(current, |governor| self.configured_rate.slowed_by(governor.slowdown_after(usage)));
        let has_grown = self.target.has_grown(&self.tracker.accounting);
        if rate == current && !has_grown && progress.attach_error.is_none() && !self.sampler.cpus_changed() {
            return;
        }
        if rate != current {
            info!("now sampling at {rate} (--max-overhead)");
        }
        // What is in the rings was taken at the old period, and may tell of children to attach to.
        self.sampler.stop_sampling();
        self.drain(clock::monotonic());
        let error = self.attach(rate).err().map(|error| format!("{error:#}"));
        if let Some(error) = error.as_ref().filter(|_| progress.attach_error.is_none()) {
            warn!("{error}");
        }
        progress.attach_error = error;
    }

    fn attach(&mut self, rate: Rate) -> Result<()> {
        METRICS.frequency.set(if let Rate::Frequency(hertz) = rate { hertz as i64 } else { 0 });
        METRICS.ring_bytes.set(self.sampler.ring_bytes() as i64);
        let Tracker { counting, accounting, processes, .. } = &mut self.tracker;
        counting.prepare(&self.target);
        self.target.attach(&mut self.sampler, rate, accounting)?;
        counting.attach(&self.target, accounting, processes);
        Ok(())
    }
}
