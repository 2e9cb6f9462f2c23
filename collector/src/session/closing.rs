//! Closes the open window, and each later one that has passed while the collector was paused or starved.

use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::upload::UploadHead;
use flamekeep_profile::{UnixMillis, Window};
use foldhash::HashMap;
use tracing::warn;

use super::schedule::OpenWindow;
use super::{Session, Supervisor, Usage};
use crate::advice;
use crate::discovery::Identity;
use crate::fold::{Span, Tally};
use crate::host::clock;
use crate::sources::perf::Settings;
use crate::sources::target::Target;
use crate::unwind::Batch;

impl Session {
    pub(super) fn close_windows(
        &mut self,
        supervisor: &mut impl Supervisor,
        (now, wall): (Duration, UnixMillis),
        is_last: bool,
    ) -> Usage {
        let (mut windows, ends): (Vec<Window>, Vec<Duration>) = self.window.overdue(now).into_iter().unzip();
        let mut batches = self.drain(now, &ends);
        self.tracker.look(Duration::MAX);
        if let Some(wall) = &mut self.tracker.wall {
            let missed = batches.iter_mut().zip(ends.iter().copied());
            for (batch, end) in missed.chain([(&mut self.tracker.batch, now)]) {
                let samples = wall.close_window(end, batch);
                self.tracker.samples_taken += if self.tracker.is_only_wall { samples } else { 0 };
            }
        }
        let tally = self.take_tally(now);
        self.check_counter(&tally);
        let own_cpu = clock::own_cpu();
        let began = std::mem::replace(&mut self.tallied, now);
        let usage = Usage {
            own: own_cpu - std::mem::replace(&mut self.own_cpu, own_cpu),
            profiled: tally.cpu_time(),
            elapsed: now.saturating_sub(began),
        };
        let head = supervisor.report(self, &tally);

        // Each has one more than `windows`: that of the window which is open now.
        batches.push(std::mem::take(&mut self.tracker.batch));
        let mut tallies = if windows.is_empty() {
            vec![tally]
        } else {
            let spans = spans(&tally, &batches, &[&[began], &ends[..], &[now]].concat());
            tally.split(&spans)
        };
        tallies[0].absorb(std::mem::take(&mut self.carried));
        tallies[0].scraped = supervisor.take_scraped(&mut self.tracker);

        if let Some(last) = windows.last() {
            self.window = OpenWindow::open(self.interval, wall, now, Some(last.end));
        }
        if windows.is_empty() || is_last {
            let window = self.window.close(now);
            self.window = OpenWindow::open(self.interval, wall, now, Some(window.end));
            windows.push(window);
        } else {
            (self.tracker.batch, self.carried) = batches.pop().zip(tallies.pop()).unwrap_or_default();
        }
        self.tracker.wall.iter_mut().for_each(|wall| wall.open_window(now, self.window.due));

        let mut heads: Vec<UploadHead> = vec![head; windows.len()];
        if let Some(head) = heads.last_mut().filter(|_| is_last) {
            supervisor.say_goodbye(head);
        }
        for (((window, batch), tally), head) in windows.into_iter().zip(batches).zip(tallies).zip(heads) {
            self.worker.close_window(batch, window, tally, head);
        }
        usage
    }

    fn check_counter(&mut self, tally: &Tally) {
        let has_lost_counter = is_silent(tally, self.sampler.settings()) || self.sampler.has_lost_counter();
        if !std::mem::replace(&mut self.has_lost_counter, has_lost_counter) && has_lost_counter {
            warn!("{}", advice::LOST_COUNTER);
        }
    }

    fn take_tally(&mut self, now: Duration) -> Tally {
        if matches!(self.target, Target::Cgroup(..)) {
            self.tracker.accounting.set_members(&self.target.members().into_iter().collect());
        }
        let settings = self.sampler.settings();
        Tally {
            has_gaps: self.sampler.take_gaps(),
            has_silent_drops: self.sampler.runs_walkers(),
            is_of_host: matches!(self.target, Target::Host | Target::OwnProcesses),
            clock_period: settings.rate.clock_period(settings.event),
            ..self.tracker.close_window(now)
        }
    }
}

/// Whether the event has stopped. What ran without a sample has a weight too, of 0.
fn is_silent(tally: &Tally, settings: Settings) -> bool {
    let has_fired = tally.lost_samples > 0 || tally.weights.values().any(|&weight| weight > 0);
    !has_fired && settings.must_have_sampled(tally.cpu_time())
}

/// `edges` are the batches' starts, and the last one's end.
fn spans(tally: &Tally, batches: &[Batch], edges: &[Duration]) -> Vec<Span> {
    // The worker already has most of the first span's samples, so its weights are what the others leave.
    let mut weights = vec![tally.weights.clone()];
    for batch in &batches[1..] {
        let mut of_batch: HashMap<Arc<Identity>, u64> = HashMap::default();
        for sample in batch.samples.iter().filter(|sample| sample.sample_type == tally.sample_type) {
            let sum = of_batch.entry(sample.identity.clone()).or_default();
            *sum = sum.saturating_add(sample.period);
            weights[0].entry(sample.identity.clone()).and_modify(|it| *it = it.saturating_sub(sample.period));
        }
        weights.push(of_batch);
    }
    let lengths = edges.windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
    lengths.zip(weights).map(|(length, weights)| Span { length, weights }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::discovery::{Discovery, Naming, Rules};
    use crate::sample::SampleType;
    use crate::session::Tracker;
    use crate::sources::perf::{Event, Rate, SampleFormat, decode, testing};

    #[test]
    fn cpu_time_without_any_sample_shows_that_cycles_have_stopped() {
        let (event, rate, own) = (Event::CYCLES, Rate::Frequency(10_000), std::process::id());
        let settings =
            Settings { event, rate, precision: 0, with_kernel: true, with_runtimes: false, ring_budget: 0 };
        let format = SampleFormat { sample_type: SampleType::Cycles, fixed_period: None };
        let mut tracker =
            Tracker::new(Discovery::new(Naming::default(), Rules::default(), "/".as_ref()), event);
        tracker.accounting.adopt(own);
        let is_silent_with = |record: Option<Vec<u8>>| {
            let end = clock::own_cpu() + Duration::from_millis(20);
            while clock::own_cpu() < end {}
            record.iter().for_each(|bytes| tracker.take(decode(bytes, format).unwrap(), Duration::ZERO));
            is_silent(&tracker.close_window(Duration::ZERO), settings)
        };
        let records = [None, Some(testing::kernel_sample(own, 1000, &[0x10])), Some(testing::lost(3))];
        assert_eq!(records.map(is_silent_with), [true, false, false]);
    }
}
