//! When to sample whole CPUs for a command or `--pid`.
//!
//! A thread's own event starts a whole period away from its first sample, so a short thread is never seen.
//! An event on a CPU sees it, but interrupts the rest of the host too. So those are used only while
//! threads start often, and what they take of other processes is dropped unread.

use std::time::Duration;

use foldhash::HashSet;

use super::Record;
use super::members::Members;

/// A thread misses half a period on average, so this holds the loss to 1%.
const SAMPLES_FOR_EACH_START: u32 = 50;
/// As by a shell script on its way to the real program.
const FREE_STARTS: u32 = 4;
const FULL_CREDIT: u32 = FREE_STARTS * SAMPLES_FOR_EACH_START;
/// Going back takes an event for each thread and CPU, and the next burst loses its first threads again.
const CALM_BEFORE_GOING_BACK: Duration = Duration::from_secs(60);

pub(super) struct ShortThreads {
    pub members: Members,
    /// The ids of the events on whole CPUs. Empty while each thread has its own.
    pub cpu_events: HashSet<u64>,
    /// Whether a thread or a program has started since this was last cleared.
    pub saw_start: bool,
    /// When `cpu_events` took over.
    replaced: Duration,
    /// Samples earn it, and starts spend it.
    credit: u32,
    /// When a start last found too little.
    overdrawn: Option<Duration>,
    /// Of the samples of whole CPUs.
    kept: u64,
    dropped: u64,
}

impl ShortThreads {
    pub fn new() -> Self {
        Self {
            members: Members::new(),
            cpu_events: HashSet::default(),
            saw_start: true,
            replaced: Duration::ZERO,
            credit: FULL_CREDIT,
            overdrawn: None,
            kept: 0,
            dropped: 0,
        }
    }

    /// Says whether the record is the target's.
    pub fn follow(&mut self, time: Duration, record: &mut Record<'_>) -> bool {
        if self.members.follow(time, record) {
            self.saw_start = true;
            match self.credit.checked_sub(SAMPLES_FOR_EACH_START) {
                Some(left) => self.credit = left,
                None => self.overdrawn = Some(time),
            }
        }
        match record {
            Record::Sample(sample) => {
                let is_of_cpu = self.cpu_events.contains(&sample.event_id);
                if !self.cpu_events.is_empty() && is_of_cpu != (time >= self.replaced) {
                    return false;
                }
                if is_of_cpu {
                    if !self.members.has_taken(sample) {
                        self.dropped += 1;
                        return false;
                    }
                    self.kept += 1;
                }
                self.credit = FULL_CREDIT.min(self.credit + 1);
            }
            Record::Name { is_exec: true, .. } => self.saw_start = true,
            Record::Throttle { pid } => return self.members.has(*pid),
            // The kernel does not say whose they were.
            Record::LostSamples(count) if self.dropped > 0 => {
                *count = (*count as f64 * self.kept as f64 / (self.kept + self.dropped) as f64).ceil() as u64;
            }
            _ => {}
        }
        true
    }

    pub fn need_whole_cpus(&self, now: Duration) -> bool {
        self.overdrawn.is_some_and(|at| now < at + CALM_BEFORE_GOING_BACK)
    }

    /// From `now` on, only the samples of these events count.
    pub fn replace_thread_events(&mut self, cpu_events: HashSet<u64>, now: Duration) {
        (self.cpu_events, self.replaced) = (cpu_events, now);
    }

    /// For when the events are opened anew, on each thread.
    pub fn forget_cpu_events(&mut self) {
        self.cpu_events.clear();
        (self.kept, self.dropped) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::super::record::{SampleFormat, decode, testing};
    use super::*;

    #[test]
    fn whole_cpus_are_needed_only_while_threads_start_often() {
        let (mut threads, mut tids) = (ShortThreads::new(), 10..);
        let sample = testing::kernel_sample(7, 1, &[0x10]);
        let mut are_needed_after = |seconds, starts, samples_each| {
            let time = Duration::from_secs(seconds);
            for tid in tids.by_ref().take(starts) {
                threads.follow(time, &mut Record::Fork { pid: 7, tid, parent_pid: 7, parent_tid: 7 });
                for _ in 0..samples_each {
                    threads.follow(time, &mut decode(&sample, SampleFormat::default()).unwrap());
                }
            }
            threads.need_whole_cpus(time)
        };
        assert!(!are_needed_after(0, 100, 50));
        assert!(!are_needed_after(1, 4, 0));
        assert!(are_needed_after(2, 1, 0));
        assert!(are_needed_after(61, 0, 0));
        assert!(!are_needed_after(63, 0, 0));
    }
}
