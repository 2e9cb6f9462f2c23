//! Counters on every CPU, for a host or a cgroup. Their totals are exact. Each service's part comes
//! from their marks, so the descriptors do not grow with services or threads, and no counter has to be
//! switched along with a task.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use anyhow::Result;
use flamekeep_profile::counters::{Counter, Reading};
use foldhash::HashMap;

use super::cgroup_time::CgroupTime;
use super::meter::{Meter, Readings};
use crate::discovery::Identity;
use crate::process::ProcessTable;
use crate::sources::perf::{Countable, Marks};

#[derive(Default)]
pub struct Cpus {
    pub marks: Marks,
    meter: Meter,
    cgroup_time: Option<CgroupTime>,
    periods: BTreeMap<Counter, u64>,
    marked: HashMap<Arc<Identity>, BTreeMap<Counter, u64>>,
    /// How many events a mark of the last window stands for.
    worth: BTreeMap<Counter, f64>,
}

impl Cpus {
    /// Replaces the events. `cgroup` is its folder.
    pub fn attach(&mut self, countables: &[Countable], cgroup: Option<&File>) -> Result<()> {
        self.meter.read();
        self.read_cgroup_time();
        self.cgroup_time = cgroup.and_then(CgroupTime::open);
        (self.marks, self.meter.events) = Default::default();
        // The kernel accounts for CPU time anyway.
        let countables: Vec<Countable> =
            countables.iter().copied().filter(|it| it.counter != Counter::TASK_CLOCK).collect();
        let (marks, events) = Marks::open(&countables, cgroup.map(File::as_raw_fd))?;
        self.marks = marks;
        self.meter.events = countables.iter().map(|it| it.counter).zip(events).collect();
        self.periods = countables.iter().map(|it| (it.counter, it.period())).collect();
        Ok(())
    }

    pub fn drain(&mut self, processes: &mut ProcessTable) {
        self.marks.drain(|counter, pid| {
            // The idle task, a process outside our pid namespace, or one whose pid has been released.
            if pid != 0
                && pid != u32::MAX
                && let Some(identity) = processes.identity(pid)
            {
                *self.marked.entry(identity).or_default().entry(counter).or_default() += 1;
            }
        });
    }

    fn read_cgroup_time(&mut self) {
        if let Some(nanoseconds) = self.cgroup_time.as_mut().and_then(CgroupTime::advance) {
            *self.meter.pending.entry(Counter::TASK_CLOCK).or_default() += Reading::exact(nanoseconds);
        }
    }

    pub fn read(&mut self) {
        self.read_cgroup_time();
        let worth = |(counter, factor)| (counter, self.periods[&counter] as f64 * factor);
        self.worth = self.meter.read().into_iter().map(worth).collect();
    }

    /// Those that have marks.
    pub fn marked(&self) -> impl Iterator<Item = &Arc<Identity>> {
        self.marked.keys()
    }

    /// What its marks since the last call stand for.
    pub fn take_estimate(&mut self, identity: &Identity) -> Readings {
        let marks = self.marked.remove(identity).unwrap_or_default();
        let estimate = |(&counter, &worth): (&Counter, &f64)| {
            let value = (marks.get(&counter).copied().unwrap_or(0) as f64 * worth).round() as u64;
            (counter, Reading { value, is_estimated: true })
        };
        self.worth.iter().map(estimate).collect()
    }

    /// For a window whose totals all have one owner.
    pub fn forget_marks(&mut self) {
        self.marked.clear();
    }

    /// The totals since the last call.
    pub fn take_totals(&mut self) -> Readings {
        std::mem::take(&mut self.meter.pending)
    }
}
