//! A frame of an unwound stack, before it has its name.

use std::sync::Arc;

use flamekeep_profile::{Frame, FrameKind};

use crate::binary::{Binary, FileAddress, Flaw};
use crate::process::Code;

#[derive(Clone)]
pub enum Location {
    Binary(Arc<Binary>, FileAddress),
    /// In a file that could not be read, by the file's name.
    Unreadable(Arc<str>, Flaw),
    /// In compiled code that only a perf map can name.
    Jit(u64),
    Kernel(u64),
    /// Where a signal handler interrupted the thread.
    Signal,
    /// In place of the stack of a thread that ran without a sample.
    Unattributed,
    /// In a function of a runtime, whose name was read while the process still had it. An unknown line is 0.
    Runtime {
        function: Arc<Function>,
        line: u32,
        is_inlined: bool,
    },
}

/// A runtime's function, or a marker of its own.
pub struct Function {
    /// Never reused, so it can key a cache that outlives the function.
    pub id: u64,
    /// With no line.
    pub frame: Frame,
}

impl Location {
    pub fn of(code: Code<'_>, address: u64) -> Self {
        match code {
            Code::Binary(binary, address) => Self::Binary(binary.clone(), address),
            Code::Unreadable(name, flaw) => Self::Unreadable(name.clone(), flaw),
            Code::Jit => Self::Jit(address),
        }
    }

    pub fn at_line(function: Arc<Function>, line: u32) -> Self {
        Self::Runtime { function, line, is_inlined: false }
    }

    pub fn is_runtime_function(&self) -> bool {
        matches!(self, Self::Runtime { function, .. } if function.frame.kind != FrameKind::Marker)
    }

    /// Tells it from all other locations that exist at the same time.
    pub fn key(&self) -> (usize, u64) {
        match self {
            Self::Binary(binary, address) => (Arc::as_ptr(binary).addr(), address.0),
            Self::Unreadable(name, _) => (name.as_ptr().addr(), 0),
            Self::Runtime { function, line, is_inlined } => {
                (Arc::as_ptr(function).addr(), u64::from(*line) << 1 | u64::from(*is_inlined))
            }
            Self::Jit(address) => (0, *address),
            Self::Kernel(address) => (1, *address),
            Self::Signal => (2, 0),
            Self::Unattributed => (3, 0),
        }
    }
}

/// The user-space part of one sample's stack.
#[derive(Default)]
pub struct UserStack {
    /// Leaf first.
    pub frames: Vec<Location>,
    /// Each frame's stack pointer, as the unwinder found it. `u64::MAX` beyond the copy of the stack.
    pub stack_pointers: Vec<u64>,
    /// Whether it reaches the thread's first function.
    pub is_whole: bool,
}
