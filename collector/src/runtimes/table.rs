//! Which processes have a runtime, and their readers.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;

use super::RUNTIMES;
use super::functions::Functions;
use super::interpreter::starts_with_any;
use super::reader::{Build, Process, Reader, Recognised, Refusal, Runtime, Sampled, Thread};
use crate::advice;
use crate::binary::{Binary, BinaryId};
use crate::discovery::Identity;
use crate::host::{RootDir, clock, procfs};
use crate::process::{Memory, ProcessTable};
use crate::sample::{Sample, UserState};
use crate::sources::bpf::{Walker, Walkers};

/// For the caches of all readers, and the functions that they hold.
const CACHE_BUDGET: usize = 20 << 20;
const READER_BUDGET: usize = 16 << 20;
/// What each sample adds to its process's allowance: about a tenth of the CPU time that it stands for.
const PAGES_A_SAMPLE: usize = 500;
/// So long a process counts as young, and its samples are read at once: it may end at any moment.
const YOUTH: Duration = Duration::from_secs(2);
const YOUNG_PATIENCE: Duration = Duration::from_millis(40);
const SHORTEST_RETRY: Duration = Duration::from_millis(10);
/// Of each window. The Fleet page has other troubles to show too.
const MOST_TROUBLES: usize = 8;

#[derive(Default)]
pub struct Runtimes {
    /// `None` where runtimes are not read. The error says why BPF cannot be used.
    walkers: Option<Result<Rc<Walkers>, String>>,
    /// In a capture, no other service is read.
    pub only_service: Option<String>,
    builds: HashMap<BinaryId, (Weak<Binary>, Option<Found>)>,
    processes: HashMap<u32, State>,
    /// Those that may have a runtime which is not read yet.
    awaited: BTreeSet<u32>,
    functions: Functions,
    /// Those of this window, since a process may end before it does.
    troubles: BTreeSet<String>,
    attachments: u64,
    /// The least of those that have had a sample since `finish_drain`.
    patience: Option<Duration>,
    young_until: Duration,
}

type Found = (&'static Runtime, Recognised);

enum State {
    Native,
    /// It is asked ever less often, since a program may load a runtime and never start it.
    Starting {
        since: Duration,
        next_try: Duration,
    },
    Unread,
    Read(Box<Attached>),
}

struct Attached {
    process: Process,
    reader: Box<dyn Reader>,
    /// Tells its walker's records from those of the program that the process ran before.
    number: u64,
}

impl Runtimes {
    pub fn new(walkers: Option<Result<Rc<Walkers>, String>>) -> Self {
        Self { walkers, ..Self::default() }
    }

    /// Attaches to those that are already running, so that their first samples have names.
    pub fn adopt(&mut self, pids: &[u32], processes: &mut ProcessTable) {
        let has_runtime = |&&pid: &&u32| {
            let maps = procfs::maps(pid).unwrap_or_default();
            maps.iter().any(|(line, it)| it.is_code && is_runtime_file(&line.name.path))
        };
        if self.walkers.is_some() {
            pids.iter().filter(has_runtime).for_each(|&pid| self.look_at(pid, processes));
        }
    }

    pub fn forked(&mut self, pid: u32, parent: u32) {
        self.forget(pid);
        match self.processes.get(&parent) {
            Some(State::Native) => drop(self.processes.insert(pid, State::Native)),
            Some(_) => drop(self.awaited.insert(pid)),
            None => self.awaited.extend(self.awaited.contains(&parent).then_some(pid)),
        }
    }

    pub fn mapped(&mut self, pid: u32, path: &Path) {
        if is_runtime_file(path) && !self.is_read(pid) {
            self.processes.remove(&pid);
            self.awaited.insert(pid);
        }
    }

    /// For a process that has ended, or started another program.
    pub fn forget(&mut self, pid: u32) {
        self.awaited.remove(&pid);
        if let (Some(State::Read(_)), Some(Ok(walkers))) = (self.processes.remove(&pid), &self.walkers) {
            walkers.detach(pid);
        }
    }

    /// Any of them may run another program by now.
    pub fn lost_track(&mut self) {
        let is_known = |state: &State| matches!(state, State::Read(it) if it.process.memory.is_alive());
        let unknown = self.processes.iter().filter(|(_, state)| !is_known(state));
        Vec::from_iter(unknown.map(|(&pid, _)| pid)).into_iter().for_each(|pid| self.forget(pid));
    }

    /// Looks at a process that is new, or whose runtime was starting.
    pub fn prepare(&mut self, pid: u32, processes: &mut ProcessTable) {
        let is_due = |state: &State| matches!(*state, State::Starting { next_try, .. } if next_try < clock::monotonic());
        if self.walkers.is_some() && self.processes.get(&pid).is_none_or(is_due) {
            self.look_at(pid, processes);
        }
    }

    pub fn is_starting(&self, pid: u32) -> bool {
        matches!(self.processes.get(&pid), Some(State::Starting { .. }))
    }

    pub fn is_read(&self, pid: u32) -> bool {
        matches!(self.processes.get(&pid), Some(State::Read(_)))
    }

    /// With the number that its records are to start with.
    pub fn walker(&self, pid: u32) -> Option<(Walker, u64)> {
        let State::Read(attached) = self.processes.get(&pid)? else { return None };
        Some((attached.reader.walker()?, attached.number))
    }

    /// Call `prepare` first.
    pub fn sampled<'a>(&'a mut self, sample: &Sample<'a>, user: &UserState<'a>) -> Option<Sampled<'a>> {
        let State::Read(attached) = self.processes.get_mut(&sample.pid)? else { return None };
        let Attached { process, reader, number } = &mut **attached;
        process.memory.allow(PAGES_A_SAMPLE);
        if reader.cache_bytes() > READER_BUDGET {
            reader.clear_cache();
        }
        self.patience = Some(reader.patience().min(self.patience.unwrap_or(Duration::MAX)));
        let walked = sample.walked.strip_prefix(&[*number]);
        let (functions, time) = (&mut self.functions, sample.time);
        let thread = Thread { process, functions, time, stack: user.copy(), walked };
        Some(Sampled { reader: &mut **reader, thread })
    }

    /// Returns how long the next samples may wait.
    pub fn finish_drain(&mut self, now: Duration, processes: &mut ProcessTable) -> Duration {
        for pid in std::mem::take(&mut self.awaited) {
            if processes.is_running(pid) {
                self.prepare(pid, processes);
                if self.is_starting(pid) || self.is_read(pid) {
                    self.young_until = now + YOUTH;
                }
            }
        }
        let patience = self.patience.take().inspect(|_| self.keep_to_budget()).unwrap_or(Duration::MAX);
        if now < self.young_until { patience.min(YOUNG_PATIENCE) } else { patience }
    }

    /// Returns a sentence for each runtime that could not be read in it.
    pub fn close_window(&mut self, processes: &mut ProcessTable) -> Vec<String> {
        self.functions.drop_unused();
        // A build may hold its binary.
        self.builds.retain(|_, (binary, found)| {
            binary.strong_count() > 0
                && !matches!(found, Some((_, Ok(build))) if Rc::strong_count(build) == 1)
        });
        // The causes may have passed: a rule may no longer match, or there may be room again.
        self.processes.retain(|_, state| !matches!(state, State::Native));
        let unread = self.processes.extract_if(|_, state| matches!(state, State::Unread));
        Vec::from_iter(unread).into_iter().for_each(|(pid, _)| self.look_at(pid, processes));
        std::mem::take(&mut self.troubles).into_iter().take(MOST_TROUBLES).collect()
    }

    #[cfg(test)]
    pub fn clear_caches(&mut self) {
        for attached in attached(&mut self.processes) {
            attached.reader.clear_cache();
            attached.process.memory.allow(usize::MAX);
        }
    }

    /// Clears the largest caches first.
    fn keep_to_budget(&mut self) {
        let mut readers = Vec::from_iter(attached(&mut self.processes).map(|it| &mut it.reader));
        readers.sort_unstable_by_key(|reader| reader.cache_bytes());
        while self.functions.bytes() + readers.iter().map(|it| it.cache_bytes()).sum::<usize>() > CACHE_BUDGET
            && let Some(largest) = readers.pop()
        {
            largest.clear_cache();
            self.functions.drop_unused();
        }
    }

    fn look_at(&mut self, pid: u32, processes: &mut ProcessTable) {
        // Nothing is read of a process that is ignored.
        let is_wanted =
            |it: &Arc<Identity>| self.only_service.as_ref().is_none_or(|only| *only == it.service);
        let Some(identity) = processes.identity(pid).filter(is_wanted) else {
            self.processes.insert(pid, State::Native);
            return;
        };
        let binaries = processes.loaded_binaries(pid, is_runtime_file);
        let found = binaries.into_iter().filter_map(|(binary, bias)| Some((self.recognise(&binary)?, bias)));
        let first =
            found.min_by_key(|((runtime, _), _)| RUNTIMES.iter().position(|it| it.name == runtime.name));
        let state = first.map_or(State::Native, |((runtime, build), bias)| {
            match build.map_err(Refusal::Never).and_then(|build| self.attach(pid, build, bias)) {
                Ok(attached) => State::Read(attached.into()),
                Err(Refusal::NotYet) => {
                    let now = clock::monotonic();
                    let since = match self.processes.get(&pid) {
                        Some(&State::Starting { since, .. }) => since,
                        _ => now,
                    };
                    State::Starting { since, next_try: now + SHORTEST_RETRY.max((now - since) / 16) }
                }
                Err(Refusal::Never(cause)) => {
                    let (service, name) = (&identity.service, runtime.name);
                    self.troubles.insert(format!("In {service}, {name} functions have no names: {cause}."));
                    State::Unread
                }
            }
        });
        self.processes.insert(pid, state);
    }

    fn recognise(&mut self, binary: &Arc<Binary>) -> Option<Found> {
        let recognise = || {
            let found = RUNTIMES.iter().find_map(|runtime| Some((runtime, (runtime.recognise)(binary)?)));
            let is_64_bit = binary.abi.word_bytes == 8;
            let checked =
                |build: Recognised| if is_64_bit { build } else { Err("it is a 32-bit build".into()) };
            (Arc::downgrade(binary), found.map(|(runtime, build)| (runtime, checked(build))))
        };
        self.builds.entry(binary.id).or_insert_with(recognise).1.clone()
    }

    fn attach(&mut self, pid: u32, build: Rc<dyn Build>, bias: u64) -> Result<Attached, Refusal> {
        let memory = Memory::of(pid).ok_or_else(|| {
            match procfs::through_any_thread(pid, |id| procfs::has_memory(id).then_some(())) {
                Some(()) => Refusal::Never(advice::RUNTIME_MEMORY.into()),
                None => Refusal::NotYet,
            }
        })?;
        let process = Process { pid, memory, root: RootDir::of(pid), bias };
        let reader = build.attach(&process)?;
        self.attachments += 1;
        if let (Some(walker), Some(walkers)) = (reader.walker(), &self.walkers) {
            let walkers = walkers.as_ref().map_err(|cause| Refusal::Never(cause.clone()))?;
            walkers
                .attach(pid, self.attachments, &walker)
                .map_err(|error| Refusal::Never(format!("{error:#}")))?;
        }
        Ok(Attached { process, reader, number: self.attachments })
    }
}

fn attached(processes: &mut HashMap<u32, State>) -> impl Iterator<Item = &mut Attached> {
    processes.values_mut().filter_map(|state| match state {
        State::Read(attached) => Some(&mut **attached),
        _ => None,
    })
}

fn is_runtime_file(path: &Path) -> bool {
    let name = &path.file_name().unwrap_or_default().to_string_lossy();
    RUNTIMES.iter().any(|runtime| starts_with_any(name, runtime.file_names))
}
