//! Counters on a command or on running processes, as `perf stat` opens them: a set for each process tree.

use std::io;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nix::libc::ESRCH;

use super::meter::{Meter, Readings};
use super::owner::{SeriesKey, series_of, share_out, sole_owner};
use crate::discovery::Identity;
use crate::host::procfs;
use crate::process::{Activity, ProcessTable};
use crate::sources::perf::Countable;

/// A thread that runs already takes one for each counter. Those that start later take none.
const MOST_DESCRIPTORS: usize = 4096;

#[derive(Default)]
pub struct Trees {
    /// By the pid of the root.
    trees: HashMap<u32, Tree>,
    roots: HashMap<u32, u32>,
    /// Those of `roots` that had ended when the last window closed. Their last records come in this one.
    ended: HashSet<u32>,
    /// Of a command, or a single `--pid`. Its tree holds every process, even one whose fork was not heard of.
    only_root: Option<u32>,
    /// Open before the command has a pid.
    awaiting_command: Option<Meter>,
    /// Processes that were left out, to keep to the descriptors.
    pub left_out: usize,
    /// Whether a tree is reported however long it sleeps.
    pub reports_sleep: bool,
}

#[derive(Default)]
struct Tree {
    meter: Meter,
    owner: Option<Arc<Identity>>,
    /// What its root was at first, in case that ends before it is seen to run.
    founder: Option<Arc<Identity>>,
}

impl Trees {
    pub fn await_command(&mut self, countables: &[Countable]) -> io::Result<()> {
        self.awaiting_command = Some(open(countables, &[None])?);
        Ok(())
    }

    /// Starts a tree at each process that is in none.
    pub fn cover(
        &mut self,
        countables: &[Countable],
        pids: impl Iterator<Item = u32>,
        processes: &mut ProcessTable,
    ) {
        let mut used: usize = self.trees.values().map(|tree| tree.meter.descriptors()).sum();
        self.left_out = 0;
        for pid in pids {
            if self.root_of(pid).is_some() {
                continue;
            }
            let threads: Vec<Option<u32>> = procfs::threads(pid).into_iter().map(Some).collect();
            let meter = match self.awaiting_command.take() {
                Some(meter) => {
                    self.only_root = Some(pid);
                    meter
                }
                None if used + threads.len() * countables.len() > MOST_DESCRIPTORS => {
                    self.left_out += 1;
                    continue;
                }
                // One that may not be counted may not be sampled either, and the sampler says so.
                None => open(countables, &threads).unwrap_or_default(),
            };
            if meter.descriptors() > 0 {
                used += meter.descriptors();
                self.roots.insert(pid, pid);
                self.trees.insert(pid, Tree { meter, owner: None, founder: processes.identity(pid) });
            }
        }
    }

    pub fn set_only_root(&mut self, pid: u32) {
        self.only_root = self.trees.contains_key(&pid).then_some(pid);
    }

    pub fn forked(&mut self, pid: u32, parent: u32) {
        self.ended.remove(&pid);
        match self.root_of(parent) {
            Some(root) => self.roots.insert(pid, root),
            None => self.roots.remove(&pid),
        };
    }

    fn root_of(&self, pid: u32) -> Option<u32> {
        self.roots.get(&pid).copied().or(self.only_root)
    }

    /// The window's counts of the trees that are one service each.
    pub fn close_window(
        &mut self,
        active: &[Activity],
        processes: &mut ProcessTable,
    ) -> Vec<(Arc<Identity>, Readings)> {
        let mut by_root: HashMap<Option<u32>, Vec<&Activity>> = HashMap::default();
        for process in active {
            by_root.entry(self.root_of(process.pid)).or_default().push(process);
        }
        self.roots.retain(|pid, _| !self.ended.contains(pid));
        self.ended = self.roots.keys().copied().filter(|&pid| !procfs::exists(pid)).collect();
        let remembered: HashSet<u32> = self.roots.values().copied().collect();
        let living: HashSet<u32> =
            self.roots.iter().filter(|(pid, _)| !self.ended.contains(pid)).map(|(_, &root)| root).collect();

        let mut uncounted = by_root.remove(&None).unwrap_or_default();
        let mut counted = Vec::new();
        self.trees.retain(|root, tree| {
            tree.meter.read();
            let readings = std::mem::take(&mut tree.meter.pending);
            let has_run = readings.values().any(|reading| reading.value > 0);
            let members = by_root.remove(&Some(*root)).unwrap_or_default();
            // Its last samples may be read a window after its last counts.
            let is_reported = has_run || !members.is_empty() || (self.reports_sleep && living.contains(root));
            if !members.is_empty() {
                tree.owner = sole_owner(&members);
            } else if tree.owner.is_none() && is_reported {
                tree.owner =
                    if procfs::exists(*root) { processes.identity(*root) } else { tree.founder.clone() };
            }
            match tree.owner.clone().filter(|_| is_reported) {
                Some(owner) => counted.extend(share_out(owner, readings, &members)),
                None => uncounted.extend(members),
            }
            remembered.contains(root)
        });
        // Half of a service's counts over all of its CPU time would make wrong rates.
        let incomplete: HashSet<SeriesKey<'_>> =
            uncounted.iter().filter_map(|process| process.identity.as_deref()).map(series_of).collect();
        counted.retain(|(owner, _)| !incomplete.contains(&series_of(owner)));
        counted
    }
}

fn open(countables: &[Countable], threads: &[Option<u32>]) -> io::Result<Meter> {
    let on_all_threads = |countable: &Countable| {
        let events = threads.iter().map(|&tid| countable.open_on_thread(tid));
        let living =
            events.filter(|event| !event.as_ref().is_err_and(|error| error.raw_os_error() == Some(ESRCH)));
        Ok((countable.counter, living.collect::<io::Result<_>>()?))
    };
    Ok(Meter {
        events: countables.iter().map(on_all_threads).collect::<io::Result<_>>()?,
        ..Meter::default()
    })
}
