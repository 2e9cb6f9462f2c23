//! Processes as they were at the time of the record being read: followed through fork, exec and mmap
//! records, and looked up in `/proc` where they are older than we are.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::address_space::{AddressSpace, Code, MappedCode};
use super::jit::{InheritedMap, JitProcess};
use super::launch::Reader;
use super::thread_name::stable_thread_name;
use crate::binary::{Binary, BinaryCache};
use crate::discovery::{Digests, Discovery, Facts, Identity, Launch};
use crate::host::procfs::{self, MapsLine};

/// Samples arrive after a thread's exit record, for as long as the kernel is tearing it down.
const KEEP_AFTER_EXIT: Duration = Duration::from_secs(1);
/// Past this, most are long unmapped, and `/proc` is asked again.
const MOST_MAPPINGS: usize = 8192;
const MOST_ANCESTORS: u32 = 8;

pub struct ProcessTable {
    pub binaries: BinaryCache,
    discovery: Discovery,
    digests: Digests,
    processes: HashMap<u32, Process>,
    thread_names: HashMap<u32, Arc<str>>,
    /// Processes that have mapped a file since `look_at_new_code`.
    with_new_code: Vec<u32>,
    exits: VecDeque<(Duration, u32)>,
}

#[derive(Clone, Default)]
struct Process {
    parent: u32,
    /// `None` until read from `/proc`.
    space: Option<AddressSpace>,
    executable: Option<Rc<MappedCode>>,
    /// Its parent's, until its own have been read.
    facts: Option<Rc<Facts>>,
    launch: Option<Rc<Launch>>,
    /// Whether `launch` is that of the program that it runs now.
    has_own_launch: bool,
    /// The inner `None` is for a process that a rule ignores.
    identity: Option<Option<Arc<Identity>>>,
    jit: Option<Arc<JitProcess>>,
    /// `None` unless its fork was seen, and its parent's code was known by then.
    inherited_maps: Option<Vec<InheritedMap>>,
    has_execed: bool,
    has_exited: bool,
}

impl ProcessTable {
    pub fn new(discovery: Discovery) -> Self {
        Self {
            binaries: BinaryCache::new(),
            discovery,
            digests: Digests::default(),
            processes: HashMap::default(),
            thread_names: HashMap::default(),
            with_new_code: Vec::new(),
            exits: VecDeque::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.processes.len()
    }

    pub fn forked(&mut self, pid: u32, tid: u32, parent_pid: u32, parent_tid: u32) {
        let name = self.thread_name(parent_pid, parent_tid);
        self.thread_names.insert(tid, name);
        if pid != parent_pid {
            let parent = self.processes.entry(parent_pid).or_default().clone();
            let inherited_maps = parent.space.as_ref().map(|space| {
                let jit = space.has_jit_code().then(|| self.jit(parent_pid)).flatten();
                jit.map(|jit| jit.maps_for_child()).unwrap_or_default()
            });
            let child = Process {
                parent: parent_pid,
                identity: None,
                jit: None,
                inherited_maps,
                has_execed: false,
                has_exited: false,
                ..parent
            };
            self.processes.insert(pid, child);
        }
    }

    pub fn named(&mut self, pid: u32, tid: u32, name: &[u8], is_exec: bool) {
        self.thread_names.insert(tid, stable_thread_name(&String::from_utf8_lossy(name), pid == tid).into());
        if is_exec {
            let process = self.processes.entry(pid).or_default();
            let Process { parent, facts, launch, .. } = std::mem::take(process);
            let space = Some(AddressSpace::default());
            *process = Process { parent, space, facts, launch, has_execed: true, ..Process::default() };
        }
    }

    pub fn mapped(&mut self, pid: u32, line: MapsLine) {
        let process = self.processes.entry(pid).or_default();
        process.space.take_if(|space| space.len() > MOST_MAPPINGS);
        let maps = || procfs::maps(pid).unwrap_or_default();
        let Some(file) = process.space.as_mut().and_then(|space| space.map(line, maps)) else { return };
        if process.has_execed && process.executable.is_none() {
            process.executable = Some(file);
            process.identity = None;
        } else if !process.has_own_launch {
            process.identity = None;
        }
        if self.with_new_code.last() != Some(&pid) {
            self.with_new_code.push(pid);
        }
    }

    pub fn exited(&mut self, pid: u32, tid: u32, now: Duration) {
        if let Some(process) = self.processes.get_mut(&pid).filter(|_| pid == tid) {
            process.has_exited = true;
        }
        self.exits.push_back((now, tid));
    }

    pub fn lost_track(&mut self) {
        for process in self.processes.values_mut().filter(|process| !process.has_exited) {
            *process =
                Process { parent: process.parent, launch: process.launch.take(), ..Process::default() };
        }
        self.thread_names.clear();
    }

    pub fn thread_name(&mut self, pid: u32, tid: u32) -> Arc<str> {
        let read = || {
            let name = procfs::thread_name(tid).unwrap_or_default();
            // A thread that never chose a name has its program's.
            stable_thread_name(&name, pid == tid || procfs::thread_name(pid).as_ref() == Some(&name)).into()
        };
        self.thread_names.entry(tid).or_insert_with(read).clone()
    }

    /// What tells which code is at an address of the process. `tid` is a thread of it that has just run.
    pub fn code_of<'a>(&'a mut self, pid: u32, tid: u32) -> Option<impl FnMut(u64) -> Option<Code<'a>>> {
        self.load_space(pid, tid, 0);
        let Process { space, parent, .. } = self.processes.get(&pid)?;
        let (space, binaries) = (space.as_ref()?, &mut self.binaries);
        Some(move |address| space.code_at(address, binaries, [pid, *parent]))
    }

    /// Its executable, and the libraries whose names are wanted. Each has how far from its file's
    /// addresses it is loaded.
    pub fn loaded_binaries(&mut self, pid: u32, is_wanted: fn(&Path) -> bool) -> Vec<(Arc<Binary>, u64)> {
        self.load_space(pid, pid, 0);
        let Some(Process { space: Some(space), executable, parent, .. }) = self.processes.get(&pid) else {
            return Vec::new();
        };
        let files = executable.iter().chain(space.files().filter(|file| is_wanted(&file.name.path)));
        let loaded = files.filter_map(|file| {
            let binary = file.binary(&mut self.binaries, [pid, *parent])?;
            Some((binary.clone(), file.bias(binary)?))
        });
        loaded.collect()
    }

    pub fn is_running(&self, pid: u32) -> bool {
        self.processes.get(&pid).is_some_and(|process| !process.has_exited)
    }

    pub fn jit(&mut self, pid: u32) -> Option<Arc<JitProcess>> {
        let process = self.processes.get_mut(&pid)?;
        Some(
            process
                .jit
                .get_or_insert_with(|| Arc::new(JitProcess::of(pid, process.inherited_maps.take())))
                .clone(),
        )
    }

    /// `None` for a process that is to be ignored.
    pub fn identity(&mut self, pid: u32) -> Option<Arc<Identity>> {
        self.identity_within(pid, 0)
    }

    fn identity_within(&mut self, pid: u32, depth: u32) -> Option<Arc<Identity>> {
        if let Some(known) = &self.processes.entry(pid).or_default().identity {
            return known.clone();
        }
        let identity = self.identify(pid, depth).map(Arc::new);
        self.processes.get_mut(&pid)?.identity.insert(identity).clone()
    }

    fn identify(&mut self, pid: u32, depth: u32) -> Option<Identity> {
        let facts = Rc::new(self.read_facts(pid, depth));
        self.processes.get_mut(&pid)?.facts = Some(facts.clone());
        // Nothing more is read of a process that is ignored.
        if self.discovery.surely_ignores(&facts) {
            return None;
        }
        self.load_space(pid, pid, 0);
        if !self.processes[&pid].has_own_launch {
            let own = self.read_launch(pid, &facts, depth).map(Rc::new);
            let has_own_launch =
                own.as_ref().is_some_and(|it| it.program.as_ref().is_none_or(|it| !it.is_provisional));
            let launch = own.or_else(|| self.inherited(pid, depth, |process| process.launch.clone()));
            let process = self.processes.get_mut(&pid)?;
            (process.launch, process.has_own_launch) = (launch, has_own_launch);
        }
        let process = self.processes.get_mut(&pid)?;
        if process.executable.is_none() {
            let mut files = process.space.iter().flat_map(AddressSpace::files);
            process.executable = files.find(|file| file.name.path == facts.executable).cloned();
        }
        let binary = process
            .executable
            .as_ref()
            .and_then(|file| file.binary(&mut self.binaries, [pid, process.parent]));
        let build_id = binary.map(|binary| binary.build_id.clone()).unwrap_or_default();
        self.discovery.identify(&facts, process.launch.as_deref().unwrap_or(&Launch::default()), build_id)
    }

    fn read_launch(&mut self, pid: u32, facts: &Facts, depth: u32) -> Option<Launch> {
        let Process { space, has_execed, .. } = self.processes.get(&pid)?;
        let (binaries, digests, executable) = (&mut self.binaries, &mut self.digests, &*facts.executable);
        let own =
            Reader { pid, executable, has_execed: *has_execed, space: space.as_ref(), binaries, digests }
                .read()?;
        if own.is_whole() {
            return Some(own.completed_by(None));
        }
        let earlier = self.processes[&pid].launch.clone().or_else(|| {
            // An orphan's parent is some other program.
            let parent = procfs::stat(pid)?.parent;
            procfs::executable(parent).filter(|it| it == executable && depth < MOST_ANCESTORS)?;
            self.identity_within(parent, depth + 1);
            self.processes.get(&parent)?.launch.clone()
        });
        Some(own.completed_by(earlier.as_deref()))
    }

    fn read_facts(&mut self, pid: u32, depth: u32) -> Facts {
        let process = &self.processes[&pid];
        let has_execed = process.has_execed;
        let executable = process
            .executable
            .as_ref()
            .map(|file| file.name.path.clone())
            .or_else(|| procfs::executable(pid));
        let cgroups = procfs::cgroups(pid);
        let is_kernel_thread = cgroups.is_some()
            && executable.is_none()
            && procfs::stat(pid).is_some_and(|stat| stat.is_kernel_thread);
        // A process that is ending loses its executable first, and then the rest.
        let is_ending = cgroups.is_none() || (executable.is_none() && !is_kernel_thread);
        let inherited = is_ending.then(|| self.inherited(pid, depth, |process| process.facts.clone()));
        let inherited = inherited.flatten().as_deref().cloned().unwrap_or_default();
        let by_inheritance = Some(inherited.executable).filter(|path| !has_execed && *path != *"");
        Facts {
            is_kernel_thread: is_kernel_thread
                || (cgroups.is_none() && inherited.is_kernel_thread && !has_execed),
            cgroups: cgroups.map_or(inherited.cgroups, |text| self.discovery.cgroups(&text)),
            executable: executable
                .or(by_inheritance)
                .unwrap_or_else(|| PathBuf::from(&*self.thread_name(pid, pid))),
        }
    }

    /// For a process that is gone before it could be looked at: what it was born with.
    fn inherited<T>(&mut self, pid: u32, depth: u32, field: impl Fn(&Process) -> Option<T>) -> Option<T> {
        let process = self.processes.get(&pid)?;
        let parent = process.parent;
        field(process).or_else(|| {
            self.processes.get(&parent).filter(|_| parent != 0 && depth < MOST_ANCESTORS)?;
            self.identity_within(parent, depth + 1);
            field(self.processes.get(&parent)?)
        })
    }

    fn load_space(&mut self, pid: u32, tid: u32, depth: u32) {
        let Some(&Process { space: None, parent, has_execed, .. }) = self.processes.get(&pid) else { return };
        let space = procfs::maps(tid).map(|maps| AddressSpace::from_maps(&maps)).or_else(|| {
            (!has_execed && depth < MOST_ANCESTORS).then(|| self.load_space(parent, parent, depth + 1))?;
            self.processes.get(&parent)?.space.clone()
        });
        self.processes.entry(pid).or_default().space = space;
    }

    /// Takes hold of what would be out of reach once a new process has ended: its settings, and files
    /// that only it can see.
    pub fn look_at_new_code(&mut self) {
        for pid in std::mem::take(&mut self.with_new_code) {
            if self.processes.get(&pid).is_none_or(|process| process.has_exited)
                || self.identity(pid).is_none()
            {
                continue;
            }
            let process = &self.processes[&pid];
            for file in process.space.iter().flat_map(AddressSpace::files) {
                if self.binaries.wants_early(&file.name) {
                    file.binary(&mut self.binaries, [pid, process.parent]);
                }
            }
        }
    }

    pub fn forget_exited(&mut self, now: Duration, mut forgotten: impl FnMut(u32)) {
        while let Some((_, tid)) = self.exits.pop_front_if(|(at, _)| *at + KEEP_AFTER_EXIT < now) {
            // The id may have been reused, or the first thread has left the others running.
            if !procfs::exists(tid) {
                self.thread_names.remove(&tid);
                self.processes.remove(&tid);
                forgotten(tid);
            } else if let Some(process) = self.processes.get_mut(&tid) {
                process.has_exited = procfs::stat(tid).is_none_or(|stat| stat.is_zombie);
            }
        }
    }

    /// Lets a move to another cgroup show, and drops what ended without our hearing of it.
    pub fn start_window(&mut self, now: Duration) {
        let awaited: foldhash::HashSet<u32> = self.exits.iter().map(|&(_, tid)| tid).collect();
        for process in self.processes.values_mut().filter(|process| !process.has_exited) {
            process.identity = None;
        }
        // Not at once: one that has only just ended may still have records in the rings.
        let known: foldhash::HashSet<u32> =
            self.processes.keys().chain(self.thread_names.keys()).copied().collect();
        self.exits.extend(known.difference(&awaited).filter(|&&id| !procfs::exists(id)).map(|&id| (now, id)));
        self.binaries.close_unused(now);
    }
}
