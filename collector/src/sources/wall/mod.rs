//! Looks at every thread, running or not. Nothing is traced, so a thread's switches cost nothing.
//!
//! A thread that is not running keeps its stack, which can then be read from outside. One that has not run
//! since the last look still has the stack that it had then.

mod cause;
mod copy;
mod iterator;
mod memory;
mod proc_files;
mod registers;
mod schedule;
mod shares;
mod thread;

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use foldhash::HashSet;

pub use cause::cause;
pub use copy::StackCopy;
pub use schedule::{Effort, Schedule};
pub use shares::{Shares, Verdict};
pub use thread::{Sighting, Thread};

use iterator::TaskIterator;
use proc_files::ProcFiles;

/// How many times as long it takes to list a thread without BPF.
const COST_OF_FILES: usize = 10;

pub enum Threads {
    Bpf(Box<TaskIterator>),
    /// With why BPF is not used.
    Files(ProcFiles, String),
}

impl Threads {
    pub fn open(may_use_bpf: bool) -> Result<Self> {
        ensure!(proc_files::times(std::process::id()).is_some(), "the kernel lacks CONFIG_SCHED_INFO");
        let iterator = if may_use_bpf { TaskIterator::load() } else { Err(anyhow!("--native-only")) };
        Ok(match iterator {
            Ok(iterator) => Self::Bpf(iterator.into()),
            Err(error) => Self::Files(ProcFiles::default(), format!("{error:#}")),
        })
    }

    pub fn lack_of_bpf(&self) -> Option<&str> {
        match self {
            Self::Bpf(_) => None,
            Self::Files(_, cause) => Some(cause),
        }
    }

    /// Of listing one thread, in any unit.
    pub fn cost(&self) -> usize {
        if self.lack_of_bpf().is_some() { COST_OF_FILES } else { 1 }
    }

    /// Starts a look at these processes, which were all that there was at `listed_at`.
    pub fn begin(&mut self, pids: HashSet<u32>, listed_at: Duration) -> Result<()> {
        match self {
            Self::Bpf(iterator) => iterator.begin(pids, listed_at)?,
            Self::Files(files, _) => files.begin(pids),
        }
        Ok(())
    }

    /// Each thread is looked at only when it is asked for, so that it can be read before it moves on.
    pub fn next(&mut self) -> Option<Sighting> {
        match self {
            Self::Bpf(iterator) => iterator.next(),
            Self::Files(files, _) => files.next(),
        }
    }

    /// The thread is described anew at the next look, if it still exists.
    pub fn forget(&mut self, tid: u32) {
        match self {
            Self::Bpf(iterator) => iterator.forget(tid),
            Self::Files(files, _) => files.forget(tid),
        }
    }
}
