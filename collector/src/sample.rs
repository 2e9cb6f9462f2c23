//! A sample as a source yields it, before it is unwound.

use std::time::Duration;

use flamekeep_profile::{ProfileType, Unit};

use crate::arch::{self, Abi, Registers};

/// What a sample's period measures. Each type of a service is folded into a profile of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SampleType {
    /// Nanoseconds on a CPU.
    #[default]
    Cpu,
    Cycles,
    /// Occurrences of another event, by perf's name.
    Event(&'static str),
    /// Nanoseconds of a thread's life.
    Wall(State),
}

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum State {
    Running,
    /// It waits for a CPU, or its cgroup is throttled.
    Runnable,
    Disk,
    Lock,
    Network,
    Sleep,
    Other,
    /// It waits for work.
    Idle,
    /// On a condition variable or the like, which only the stack can tell from `Idle`. Else it is `Lock`.
    Condition,
    /// On a socket that may be a listening one, likewise. Else it is `Network`.
    Poll,
}

impl State {
    pub const LABEL: &str = "state";

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Runnable => "runnable",
            Self::Disk => "disk",
            Self::Lock | Self::Condition => "lock",
            Self::Network | Self::Poll => "network",
            Self::Sleep => "sleep",
            Self::Other => "other",
            Self::Idle => "idle",
        }
    }
}

impl SampleType {
    pub fn profile_type(self) -> ProfileType {
        match self {
            Self::Cpu => ProfileType::cpu(),
            Self::Cycles => ProfileType::of_event("cycles"),
            Self::Event(name) => ProfileType::of_event(name),
            Self::Wall(_) => ProfileType::new("wall", Unit::Nanoseconds),
        }
    }

    pub fn is_wall(self) -> bool {
        matches!(self, Self::Wall(_))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    pub sample_type: SampleType,
    pub pid: u32,
    pub tid: u32,
    /// On the monotonic clock.
    pub time: Duration,
    /// Which of the events that we opened took it, or was inherited to take it.
    pub event_id: u64,
    pub period: u64,
    /// Whether the hardware recorded the very instruction, rather than one that the interrupt found.
    pub is_exact: bool,
    /// Leaf first.
    pub kernel_chain: &'a [[u8; 8]],
    /// `None` in a kernel thread.
    pub user: Option<UserState<'a>>,
    /// The record of a runtime's walker, if one ran.
    pub walked: &'a [u64],
}

#[derive(Clone, Copy, Debug)]
pub struct UserState<'a> {
    /// In the order of `abi.sampled`.
    pub registers: &'a [[u8; 8]],
    pub abi: &'static Abi,
    /// Memory from the stack pointer upwards.
    pub stack: &'a [u8],
    /// What the kernel found by following frame pointers, leaf first.
    pub chain: &'a [[u8; 8]],
}

/// The part of a thread's stack that the kernel copied.
#[derive(Clone, Copy)]
pub struct Stack<'a> {
    pub abi: &'static Abi,
    pub start: u64,
    pub bytes: &'a [u8],
}

impl Stack<'_> {
    pub fn read(self, address: u64) -> Option<u64> {
        self.abi.word(self.bytes, usize::try_from(address.checked_sub(self.start)?).ok()?)
    }

    /// A frame record is the caller's frame pointer, and then the return address.
    pub fn return_address_in(self, record: u64) -> Option<u64> {
        self.read(record.checked_add(self.abi.word_bytes.into())?)
    }
}

impl<'a> UserState<'a> {
    pub fn copy(&self) -> Stack<'a> {
        Stack { abi: self.abi, start: self.registers()[self.abi.sp], bytes: self.stack }
    }

    pub fn registers(&self) -> Registers {
        let mut registers = [0; arch::MOST_REGISTERS];
        for (&register, &bytes) in self.abi.sampled.iter().zip(self.registers) {
            registers[register] = u64::from_ne_bytes(bytes) & self.abi.word_mask();
        }
        registers
    }
}
