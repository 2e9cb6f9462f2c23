//! The BPF programs that run at each sample. A runtime's walker copies what would be gone by the time
//! the sample is read, such as an interpreter's frames on the heap.

mod kernel;

use std::cell::RefCell;
use std::fs;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result, anyhow, bail};
use aya::maps::{Array, HashMap, Map, MapData, ProgramArray};
use aya::programs::{PerfEvent, ProgramError, ProgramFd};
use aya::{Ebpf, EbpfLoader, VerifierLogLevel};
use tracing::debug;

use crate::host::procfs;
use crate::sys::{self, MOST_SETTINGS};
pub use kernel::check_loadable;

static OBJECT: &[u8] = aya::include_bytes_aligned!(concat!(env!("OUT_DIR"), "/walkers.o"));

/// What is to run at the samples of one process.
pub struct Walker {
    /// Its program's name.
    pub name: &'static str,
    pub settings: Vec<u64>,
}

pub struct Walkers {
    entry: ProgramFd,
    state: RefCell<State>,
}

struct State {
    programs: Ebpf,
    /// The walkers that have been needed, in the order of their slots.
    loaded: Vec<&'static str>,
    /// With the reason. Verifying one again would hold up the rings for nothing.
    refused: Vec<(&'static str, String)>,
    slots: ProgramArray<MapData>,
    processes: HashMap<MapData, u32, [u64; 2 + MOST_SETTINGS]>,
    outputs: Array<MapData, i32>,
}

impl Walkers {
    pub fn load() -> Result<Self> {
        let loaded = Self::load_entry();
        // The kernel's types, which the loader has read and dropped, are larger than all else that we keep.
        sys::release_free_memory();
        loaded
    }

    fn load_entry() -> Result<Self> {
        kernel::check()?;
        let namespace =
            if procfs::sees_all_processes() { 0 } else { fs::metadata("/proc/self/ns/pid")?.ino() };
        let mut programs = EbpfLoader::new()
            .verifier_log_level(VerifierLogLevel::STATS)
            .override_global("pid_namespace", &namespace, true)
            .load(OBJECT)?;
        let entry = load_program(&mut programs, "entry")?;
        let mut take = |name| programs.take_map(name).context("a map is missing");
        let (slots, processes) = (take("walkers")?.try_into()?, take("processes")?.try_into()?);
        // aya would open events and rings of its own for such a map. As an array it takes ours.
        let Map::PerfEventArray(outputs) = take("outputs")? else {
            unreachable!("`walker.h` declares it so")
        };
        let outputs = Map::Array(outputs).try_into()?;
        let state = State { programs, loaded: Vec::new(), refused: Vec::new(), slots, processes, outputs };
        Ok(Self { entry, state: state.into() })
    }

    /// Copies of the event that are inherited from now on run them too.
    pub fn run_at(&self, sampling_event: &OwnedFd) -> std::io::Result<()> {
        sys::run_program_at(sampling_event, self.entry.as_fd())
    }

    /// Whether a process has needed a walker yet.
    pub fn are_needed(&self) -> bool {
        !self.state.borrow().loaded.is_empty()
    }

    pub fn write_to(&self, cpu: u32, output_event: &OwnedFd) -> Result<()> {
        Ok(self.state.borrow_mut().outputs.set(cpu, output_event.as_raw_fd(), 0)?)
    }

    /// Each record of the process then starts with `attachment`.
    pub fn attach(&self, pid: u32, attachment: u64, walker: &Walker) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        let slot = state.slot_of(walker.name)?;
        let mut value = [0; 2 + MOST_SETTINGS];
        value[..2].copy_from_slice(&[slot as u64, attachment]);
        value[2..][..walker.settings.len()].copy_from_slice(&walker.settings);
        state.processes.insert(pid, value, 0).context("too many processes have a runtime")
    }

    pub fn detach(&self, pid: u32) {
        let _ = self.state.borrow_mut().processes.remove(&pid);
    }
}

impl State {
    fn slot_of(&mut self, name: &'static str) -> Result<usize> {
        if let Some(slot) = self.loaded.iter().position(|&it| it == name) {
            return Ok(slot);
        }
        if let Some((_, reason)) = self.refused.iter().find(|(refused, _)| *refused == name) {
            bail!("{reason}");
        }
        let program = load_program(&mut self.programs, name)
            .inspect_err(|error| self.refused.push((name, format!("{error:#}"))))?;
        self.slots.set(self.loaded.len() as u32, &program, 0)?;
        self.loaded.push(name);
        Ok(self.loaded.len() - 1)
    }
}

fn load_program(programs: &mut Ebpf, name: &str) -> Result<ProgramFd> {
    let program: &mut PerfEvent = programs.program_mut(name).context("a program is missing")?.try_into()?;
    program.load().map_err(|error| match error {
        ProgramError::LoadError { io_error, verifier_log } => {
            debug!("{verifier_log}");
            anyhow!("the kernel refuses the BPF program: {io_error}")
        }
        error => error.into(),
    })?;
    Ok(program.fd()?.try_clone()?)
}
