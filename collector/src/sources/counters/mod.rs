//! What `perf stat` counts, for each service and window. `docs/counters.md` says which target is
//! counted in which way.

mod cgroup_time;
mod cpus;
mod meter;
mod owner;
mod trees;

use std::collections::BTreeSet;
use std::os::fd::BorrowedFd;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::counters::{Counter, Counters, Reading, usual_event_name};
use flamekeep_profile::{HOST_SERVICE, Labels};
use foldhash::HashSet;

use crate::discovery::Identity;
use crate::host::procfs;
use crate::process::{Activity, CpuAccounting, ProcessTable, WindowUsage};
use crate::sources::perf::{Access, Countable};
use crate::sources::target::Target;
use cpus::Cpus;
pub use meter::Readings;
use owner::{SeriesKey, series_of, share_out, sole_owner};
use trees::Trees;

/// The value of `--counters`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted(BTreeSet<Counter>);

/// The default counts nothing.
#[derive(Default)]
pub struct Counting {
    countables: Vec<Countable>,
    trees: Trees,
    cpus: Cpus,
    whole: Whole,
    /// Of a cgroup's counts, when a process last ran in it.
    owner: Option<Arc<Identity>>,
    host: Arc<Identity>,
    error: Option<String>,
}

/// What the counters on the CPUs are the totals of.
#[derive(Default)]
enum Whole {
    /// Or a cgroup that has turned out to hold several services.
    #[default]
    Nothing,
    Host {
        busy: Duration,
    },
    OneService,
}

impl Counting {
    /// `host_labels` are for the counts of the host as a whole.
    pub fn new(wanted: &Wanted, access: Access, host_labels: Labels) -> Self {
        Self {
            countables: wanted.0.iter().filter_map(|&counter| Countable::probe(counter, access)).collect(),
            host: Arc::new(Identity {
                service: HOST_SERVICE.to_owned(),
                labels: host_labels,
                ..Identity::default()
            }),
            ..Self::default()
        }
    }

    /// Those that are counted, for the list of collectors.
    pub fn describe(&self) -> String {
        let names: Vec<String> = self.countables.iter().map(|it| it.counter.to_string()).collect();
        if names.is_empty() { "off".to_owned() } else { names.join(",") }
    }

    pub fn zeros(&self) -> Readings {
        self.countables.iter().map(|it| (it.counter, Reading::exact(0))).collect()
    }

    pub fn trouble(&self) -> Option<String> {
        let left_out = self.trees.left_out;
        let too_many = || {
            format!("Processes with too many threads to count more than CPU time: {left_out}. Use --cgroup.")
        };
        let failed = self
            .error
            .as_ref()
            .map(|error| format!("Only CPU time is counted ({error}). Name fewer --counters."));
        failed.or_else(|| (left_out > 0).then(too_many))
    }

    /// Before the sampler attaches, which starts a command.
    pub fn prepare(&mut self, target: &Target) {
        if matches!(target, Target::Command(_, None)) {
            self.error = self.trees.await_command(&self.countables).err().map(|error| error.to_string());
        }
    }

    /// After each time that the sampler has attached. Counters are no reason to stop sampling.
    pub fn attach(&mut self, target: &Target, accounting: &CpuAccounting, processes: &mut ProcessTable) {
        if self.countables.is_empty() {
            return;
        }
        let (cgroup, whole) = match target {
            Target::Host => (None, Whole::Host { busy: procfs::busy_time().unwrap_or_default() }),
            Target::Cgroup(_, folder) => (Some(folder), Whole::OneService),
            _ => {
                self.trees.reports_sleep = !matches!(target, Target::OwnProcesses);
                self.trees.cover(&self.countables, accounting.processes(), processes);
                if let Target::Processes(pids) = target
                    && let [pid] = pids[..]
                {
                    self.trees.set_only_root(pid);
                }
                return;
            }
        };
        self.whole = whole;
        self.error = self.cpus.attach(&self.countables, cgroup).err().map(|error| format!("{error:#}"));
    }

    pub fn forked(&mut self, pid: u32, parent: u32) {
        self.trees.forked(pid, parent);
    }

    /// A cgroup's first processes may come and go within a window, and without a sample.
    pub fn exited(&mut self, pid: u32, processes: &mut ProcessTable) {
        if matches!(self.whole, Whole::OneService) && self.owner.is_none() && pid != 0 {
            self.owner = processes.identity(pid);
        }
    }

    pub fn fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.cpus.marks.fds()
    }

    pub fn drain(&mut self, processes: &mut ProcessTable) {
        self.cpus.drain(processes);
    }

    /// All that was counted in the window. Nothing is kept for a later one.
    pub fn close_window(
        &mut self,
        usage: &WindowUsage,
        accounting: &CpuAccounting,
        processes: &mut ProcessTable,
    ) -> Vec<(Arc<Identity>, Readings)> {
        if self.countables.is_empty() {
            return Vec::new();
        }
        self.cpus.read();
        let mut totals = self.cpus.take_totals();
        let active: Vec<&Activity> = usage.active.iter().collect();
        if let Some(owner) = self.find_cgroup_owner(&active, accounting, processes) {
            self.cpus.forget_marks();
            // Under v1, the cgroup has no figure of its own.
            totals.entry(Counter::TASK_CLOCK).or_insert_with(|| exact_time(usage.times.values().sum()));
            let has_run = !active.is_empty() || totals.values().any(|it| it.value > 0);
            let is_there = has_run || accounting.processes().next().is_some();
            return if is_there { share_out(owner, totals, &active) } else { Vec::new() };
        }

        let mut counted = self.trees.close_window(&usage.active, processes);
        let exact: HashSet<SeriesKey<'_>> = counted.iter().map(|(owner, _)| series_of(owner)).collect();
        let others: HashSet<Arc<Identity>> = (active.iter().flat_map(|process| &process.identity))
            .chain(self.cpus.marked())
            .filter(|identity| !exact.contains(&series_of(identity)))
            .cloned()
            .collect();
        drop(exact);
        for identity in others {
            let mut readings = self.cpus.take_estimate(&identity);
            let time = usage.times.get(&identity).copied().unwrap_or_default();
            // It has run, so 0 means that it ended and left no record of its time.
            if !time.is_zero() || !readings.is_empty() {
                readings.insert(Counter::TASK_CLOCK, exact_time(time));
            }
            counted.push((identity, readings));
        }
        if let Whole::Host { busy } = &mut self.whole {
            let before = std::mem::replace(busy, procfs::busy_time().unwrap_or(*busy));
            totals.insert(Counter::TASK_CLOCK, exact_time(busy.saturating_sub(before)));
            counted.push((self.host.clone(), totals));
        }
        counted
    }

    /// The one service that a cgroup's totals of this window belong to.
    fn find_cgroup_owner(
        &mut self,
        active: &[&Activity],
        accounting: &CpuAccounting,
        processes: &mut ProcessTable,
    ) -> Option<Arc<Identity>> {
        let Whole::OneService = self.whole else { return None };
        let sampled: Vec<&Activity> = active.iter().copied().filter(|process| process.weight > 0).collect();
        if !sampled.is_empty() && sole_owner(&sampled).is_none() {
            (self.whole, self.owner) = (Whole::Nothing, None);
        } else if !active.is_empty() {
            self.owner = sole_owner(active);
        } else if self.owner.is_none() {
            let asleep = |pid| Activity { pid, identity: processes.identity(pid), ..Activity::default() };
            let members: Vec<Activity> = accounting.processes().map(asleep).collect();
            self.owner = sole_owner(&Vec::from_iter(&members));
        }
        self.owner.clone()
    }

    /// Needs no perf events.
    #[cfg(test)]
    pub fn of_cpu_time() -> Self {
        Self { countables: vec![Countable::unopened(Counter::TASK_CLOCK)], ..Self::default() }
    }
}

fn exact_time(time: Duration) -> Reading {
    Reading::exact(time.as_nanos() as u64)
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        if list == "off" {
            return Ok(Self(BTreeSet::new()));
        }
        // Every rate needs it.
        let mut counters = BTreeSet::from([Counter::TASK_CLOCK]);
        for name in list.split(',').map(str::trim) {
            match name {
                "default" => counters.extend(Counter::standard()),
                name => counters.extend([usual_event_name(name).parse::<Counter>()?]),
            }
        }
        if counters.len() > Counters::MOST {
            return Err(format!("there can be at most {} counters", Counters::MOST));
        }
        Ok(Self(counters))
    }
}
