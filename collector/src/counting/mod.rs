//! What `perf stat` counts, for each service and window. `docs/counters.md` says which target is
//! counted in which way.

mod cgroup_time;
mod cpus;
mod meter;
mod trees;

use std::collections::BTreeSet;
use std::os::fd::BorrowedFd;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::counters::{Counter, Counters, Reading, usual_event_name};
use flamekeep_profile::{HOST_SERVICE, Labels, Quality};
use foldhash::{HashMap, HashSet};

use crate::discovery::Identity;
use crate::perf::{Access, Countable};
use crate::process::{Ledger, ProcessTable, Sampled, procfs};
use crate::target::Target;
use cpus::Cpus;
pub use meter::Readings;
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
    /// Of a cgroup's counts, when it last had a sample.
    owner: Option<Arc<Identity>>,
    host: Arc<Identity>,
    error: Option<String>,
    /// Set before the last window closes, so that nothing is kept for a later one.
    pub is_ending: bool,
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
    pub fn attach(&mut self, target: &Target, ledger: &Ledger, processes: &mut ProcessTable) {
        if self.countables.is_empty() {
            return;
        }
        let (cgroup, whole) = match target {
            Target::Host => (None, Whole::Host { busy: procfs::busy_time().unwrap_or_default() }),
            Target::Cgroup(_, folder) => (Some(folder), Whole::OneService),
            _ => return self.trees.cover(&self.countables, ledger.processes(), processes),
        };
        if matches!(self.whole, Whole::Nothing) {
            self.cpus.meter.pending.clear();
        }
        self.whole = whole;
        self.error = self.cpus.attach(&self.countables, cgroup).err().map(|error| format!("{error:#}"));
    }

    pub fn forked(&mut self, pid: u32, parent: u32) {
        self.trees.forked(pid, parent);
    }

    pub fn fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.cpus.marks.fds()
    }

    pub fn drain(&mut self, processes: &mut ProcessTable) {
        self.cpus.drain(processes);
    }

    /// `charged` has the CPU time that the kernel accounted for.
    pub fn close_window(
        &mut self,
        sampled: &[Sampled],
        charged: &HashMap<Arc<Identity>, Quality>,
        processes: &mut ProcessTable,
    ) -> Vec<(Arc<Identity>, Readings)> {
        if self.countables.is_empty() {
            return Vec::new();
        }
        let task_clock = |nanoseconds: u128| (Counter::TASK_CLOCK, Reading::exact(nanoseconds as u64));
        let mut counted = self.trees.close_window(sampled, processes, self.is_ending);
        self.cpus.read();
        if matches!(self.whole, Whole::OneService) && (!sampled.is_empty() || self.is_ending) {
            if !sampled.is_empty() {
                self.owner = sole_owner(sampled);
            }
            if let Some(owner) = self.owner.clone() {
                let of_processes = task_clock(charged.values().map(|quality| quality.charged_ns).sum());
                // The cgroup's own figure replaces that, where it has one.
                let readings: Readings = [of_processes].into_iter().chain(self.cpus.take_exact()).collect();
                let has_run = readings.values().any(|reading| reading.value > 0);
                return Vec::from_iter(has_run.then_some((owner, readings)));
            }
            self.whole = Whole::Nothing;
        }

        let exact: HashSet<SeriesKey<'_>> = counted.iter().map(|(owner, _)| series_of(owner)).collect();
        let with_profile = sampled.iter().filter_map(|process| process.identity.as_deref()).map(series_of);
        let others: HashSet<SeriesKey<'_>> = with_profile.filter(|series| !exact.contains(series)).collect();
        let identities: HashSet<Arc<Identity>> = charged
            .keys()
            .chain(self.cpus.marked())
            .filter(|it| others.contains(&series_of(it)))
            .cloned()
            .collect();
        drop((exact, others));
        for identity in identities {
            let mut readings = self.cpus.take_estimate(&identity);
            let nanoseconds = charged.get(&identity).map_or(0, |quality| quality.charged_ns);
            // It has run, so 0 means that it ended and left no record of its time.
            if nanoseconds > 0 || !readings.is_empty() {
                readings.extend([task_clock(nanoseconds)]);
            }
            counted.push((identity, readings));
        }
        if let Whole::Host { busy } = &mut self.whole {
            let mut readings = std::mem::take(&mut self.cpus.meter.pending);
            let before = std::mem::replace(busy, procfs::busy_time().unwrap_or(*busy));
            readings.extend([task_clock(busy.saturating_sub(before).as_nanos())]);
            counted.push((self.host.clone(), readings));
        }
        counted
    }
}

/// Identities that agree on this go into one profile, but for two builds of one program.
type SeriesKey<'a> = (&'a str, &'a Labels);

fn series_of(identity: &Identity) -> SeriesKey<'_> {
    (&identity.service, &identity.labels)
}

/// The busiest of the processes, if all of them go into one profile.
fn sole_owner<'a>(processes: impl IntoIterator<Item = &'a Sampled> + Clone) -> Option<Arc<Identity>> {
    let owner = processes.clone().into_iter().max_by_key(|process| process.weight)?.identity.clone()?;
    let goes_with_it = |other: &Identity| {
        // A process that ended too soon to tell its build takes the version of the others.
        let is_same_build =
            [other, &owner].iter().any(|it| it.build_id.is_empty()) || other.build_id == owner.build_id;
        series_of(other) == series_of(&owner) && (other.executable != owner.executable || is_same_build)
    };
    processes
        .into_iter()
        .all(|process| process.identity.as_deref().is_some_and(goes_with_it))
        .then_some(owner)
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
