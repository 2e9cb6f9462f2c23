//! The interface of a runtime.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::functions::Functions;
use crate::arch::Registers;
use crate::binary::{Binary, FileAddress};
use crate::host::RootDir;
use crate::location::{Location, UserStack};
use crate::process::{Code, Memory};
use crate::sample::Stack;
use crate::sources::bpf::Walker;

pub(super) struct Runtime {
    /// As users know it.
    pub name: &'static str,
    /// How the names of its executables and libraries start. A main executable is looked at whatever its name.
    pub file_names: &'static [&'static str],
    pub recognise: fn(&Arc<Binary>) -> Option<Recognised>,
}

/// The error completes "Its functions have no names: …", as in "version 2.7 is not among 3.9 to 3.15".
pub(super) type Recognised = Result<Rc<dyn Build>, String>;

/// What is known of one binary of a runtime.
pub(super) trait Build {
    fn attach(self: Rc<Self>, process: &Process) -> Result<Box<dyn Reader>, Refusal>;
}

pub(super) enum Refusal {
    /// The runtime is still starting. It is asked again.
    NotYet,
    /// As the error of `Recognised`.
    Never(String),
}

pub(super) struct Process {
    pub pid: u32,
    pub memory: Memory,
    /// Its files, as it sees them.
    pub root: Option<RootDir>,
    /// How far from its file's addresses the runtime's binary is loaded.
    pub bias: u64,
}

impl Process {
    pub fn address_of(&self, FileAddress(address): FileAddress) -> u64 {
        address.wrapping_add(self.bias)
    }
}

/// One sample, and what a reader needs for it.
pub(super) struct Thread<'a> {
    pub process: &'a Process,
    pub functions: &'a mut Functions,
    /// When it was sampled, on the monotonic clock.
    pub time: Duration,
    /// The copy of its stack.
    pub stack: Stack<'a>,
    /// What the runtime's walker has copied, if it ran.
    pub walked: Option<&'a [u64]>,
}

/// Where the unwinder stands.
pub struct Cursor {
    pub registers: Registers,
    /// Whether the program counter is that of the next instruction to run, and not a return address.
    pub is_interrupted: bool,
}

pub enum Step {
    /// Nothing was added or changed. The frame is unwound and named like native code.
    Native,
    /// The cursor is at the caller, and no lower in the stack.
    Caller,
    /// The stack is whole.
    Root,
    Cut,
}

/// Reads the frames of one process.
pub(super) trait Reader {
    fn walker(&self) -> Option<Walker> {
        None
    }

    /// Whether the runtime has made this code, whose frames `step` then unwinds.
    fn owns(&self, _address: u64, _code: Code<'_>) -> bool {
        false
    }

    /// Adds the functions of the frame at the cursor, innermost first, and moves on to its caller.
    fn step(&mut self, _thread: &mut Thread<'_>, _cursor: &mut Cursor, _frames: &mut Vec<Location>) -> Step {
        Step::Native
    }

    /// Ends each sample: adds frames that are not on the stack, and leaves out the runtime's own.
    fn finish(&mut self, thread: &mut Thread<'_>, stack: &mut UserStack);

    /// How long samples may wait before what they point to is likely to be gone.
    fn patience(&self) -> Duration {
        Duration::MAX
    }

    /// About how much memory `clear_cache` would free.
    fn cache_bytes(&self) -> usize;

    fn clear_cache(&mut self);
}

/// A sample of a process whose runtime is read, as the unwinder sees it.
pub struct Sampled<'a> {
    pub(super) reader: &'a mut dyn Reader,
    pub(super) thread: Thread<'a>,
}

impl Sampled<'_> {
    pub fn owns(&self, address: u64, code: Code<'_>) -> bool {
        self.reader.owns(address, code)
    }

    pub fn step(&mut self, cursor: &mut Cursor, frames: &mut Vec<Location>) -> Step {
        self.reader.step(&mut self.thread, cursor, frames)
    }

    pub fn finish(&mut self, stack: &mut UserStack) {
        self.reader.finish(&mut self.thread, stack);
    }
}
