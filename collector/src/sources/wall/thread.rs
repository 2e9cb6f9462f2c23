//! What one look finds of a thread.

use super::registers::SavedRegisters;
use crate::sys::WaitingThread;

pub enum Sighting {
    /// This thread still sleeps as it did at the last look.
    Unchanged(u32),
    Changed(Box<Thread>),
}

pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    pub status: Status,
    pub(super) times: Times,
    /// How often it has gone to sleep.
    pub(super) waits: u64,
    /// `None` while it runs, and where we may not see them.
    pub(super) saved: Option<WaitingThread>,
    /// Leaf first, as a sample has it.
    pub kernel_chain: Vec<[u8; 8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Queued,
    /// One of those two. A thread that waits for the collector's own CPU may be running when nobody looks.
    Active,
    Sleeping,
    Uninterruptible,
    Stopped,
}

/// Since the thread's start, as in `/proc/PID/schedstat`.
#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    pub running_ns: u64,
    /// A wait for a CPU is added when it ends.
    pub queued_ns: u64,
    /// How often it has got a CPU.
    pub turns: u64,
}

impl Status {
    pub fn is_blocked(self) -> bool {
        matches!(self, Self::Sleeping | Self::Uninterruptible | Self::Stopped)
    }
}

impl Times {
    pub fn has_run_since(self, earlier: Self) -> bool {
        (self.turns, self.running_ns) != (earlier.turns, earlier.running_ns)
    }
}

impl Thread {
    pub(super) fn registers(&self) -> Option<SavedRegisters<'_>> {
        self.saved.as_ref().map(|saved| SavedRegisters(&saved.registers))
    }

    /// Its stack pointer and program counter in user space.
    pub fn place(&self) -> Option<[u64; 2]> {
        self.registers().map(SavedRegisters::place)
    }
}
