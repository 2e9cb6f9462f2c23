//! Turns looks at threads into a window's `wall` samples.

mod read;
mod sums;

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tracing::debug;

use super::Tracker;
use crate::discovery::Identity;
use crate::host::{clock, procfs};
use crate::location::Location;
use crate::sources::perf::{Event, Record};
use crate::sources::wall::{Effort, Schedule, Sighting, StackCopy, Threads};
use crate::unwind::{Batch, RawSample};
use read::KnownThread;
use sums::Sums;

pub struct Wall {
    source: Threads,
    schedule: Schedule,
    /// Whether the session's samples are spread evenly over the time that threads run.
    has_cpu_samples: bool,
    /// `None` for one that is not profiled. Finding out again would cost more than a look does, so that is
    /// left until it has run.
    processes: HashMap<u32, Option<Arc<Identity>>>,
    threads: HashMap<u32, KnownThread>,
    /// The one that is under way.
    look: Option<Look>,
    looks: u64,
    copy: StackCopy,
    sums: Sums,
}

struct Look {
    slot: Duration,
    effort: Effort,
}

impl Wall {
    pub fn new(source: Threads, hertz: f64, event: Event) -> Self {
        Self {
            source,
            schedule: Schedule::new(hertz, std::thread::available_parallelism().map_or(1, usize::from)),
            has_cpu_samples: event.is_clock() || event == Event::CYCLES,
            processes: HashMap::default(),
            threads: HashMap::default(),
            look: None,
            looks: 0,
            copy: StackCopy::default(),
            sums: Sums::default(),
        }
    }

    /// Less than was asked for, while there are very many threads.
    pub fn frequency(&self) -> f64 {
        self.schedule.frequency()
    }

    pub(super) fn slow_down(&mut self, times: f64) {
        self.schedule.least_slowdown = times;
    }

    /// When `look` has something to do, on the monotonic clock.
    pub(super) fn due(&self) -> Duration {
        self.schedule.due
    }

    pub(super) fn open_window(&mut self, now: Duration, end: Duration) {
        self.schedule.open_window(now, end);
    }

    /// Adds the samples up to `end`, and returns their number.
    pub(super) fn close_window(&mut self, end: Duration, batch: &mut Batch) -> u64 {
        self.sums.weigh(self.schedule.weigh_until(end));
        self.sums.move_into(batch)
    }

    pub(super) fn follow(&mut self, record: &Record<'_>) {
        match *record {
            Record::Name { pid, tid, is_exec, .. } => {
                self.forget_thread(tid);
                if is_exec {
                    self.processes.remove(&pid);
                }
            }
            Record::Fork { pid, parent_pid, .. } if pid != parent_pid => drop(self.processes.remove(&pid)),
            Record::Exit { tid, .. } => self.sums.exited(tid),
            Record::LostTrack => self.processes.clear(),
            _ => {}
        }
    }

    /// Takes each of the session's own samples.
    pub(super) fn sampled(&mut self, pid: u32, tid: u32, sample: &RawSample, frames: &[Location]) {
        if self.has_cpu_samples {
            self.sums.sampled(tid, sample, frames);
        }
        // It may have moved to where it is no longer ignored. The kernel's own threads stay left out.
        let is_in_kernel = |frame: &Location| matches!(frame, Location::Kernel(_));
        if matches!(self.processes.get(&pid), Some(None)) && !frames.iter().all(is_in_kernel) {
            self.processes.remove(&pid);
        }
    }

    /// Begins a look if one is due, or goes on with it.
    pub(super) fn look(&mut self, tracker: &mut Tracker, patience: Duration) {
        let now = clock::monotonic();
        if now < self.due() {
            return;
        }
        let cpu_before = clock::thread_cpu();
        let mut look = self.look.take().unwrap_or_else(|| self.begin_look(tracker, now));
        while let Some(sighting) = self.source.next() {
            look.effort.listed += self.source.cost();
            match sighting {
                Sighting::Unchanged(tid) => self.count_unchanged(tid),
                Sighting::Changed(thread) => {
                    look.effort.read += 1;
                    self.count_changed(&thread, look.slot, tracker);
                    if clock::monotonic() - now > patience {
                        look.effort.cpu_time += clock::thread_cpu() - cpu_before;
                        self.look = Some(look);
                        return;
                    }
                }
            }
        }
        let ended = self.threads.extract_if(|_, thread| thread.last_look != self.looks);
        ended.for_each(|(tid, _)| self.source.forget(tid));
        look.effort.cpu_time += clock::thread_cpu() - cpu_before;
        self.schedule.end_look(look.effort);
    }

    fn begin_look(&mut self, tracker: &mut Tracker, now: Duration) -> Look {
        let (rest, slot) = self.schedule.begin_look(now);
        self.sums.begin_look(rest);
        self.looks += 1;

        let mut pids = HashSet::from_iter(tracker.accounting.processes());
        // It would find itself running at every look.
        pids.remove(&std::process::id());
        self.processes.retain(|pid, _| pids.contains(pid));
        pids.retain(|&pid| self.identity(pid, tracker).is_some());
        if let Err(error) = self.source.begin(pids, tracker.drained_at) {
            debug!("cannot list threads: {error:#}");
        }
        Look { slot, effort: Effort::default() }
    }

    /// Leaves out the kernel's own threads, and processes that have ended.
    fn identity(&mut self, pid: u32, tracker: &mut Tracker) -> Option<Arc<Identity>> {
        let identify = || {
            procfs::through_any_thread(pid, |id| procfs::has_memory(id).then_some(()))?;
            tracker.identity(pid).inspect(|_| tracker.runtimes.prepare(pid, &mut tracker.processes))
        };
        self.processes.entry(pid).or_insert_with(identify).clone()
    }

    fn forget_thread(&mut self, tid: u32) {
        if self.threads.remove(&tid).is_some() {
            self.source.forget(tid);
        }
    }
}
