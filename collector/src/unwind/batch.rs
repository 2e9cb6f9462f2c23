//! Unwound samples, on their way to the thread that names and folds them.

use std::ops::Range;
use std::sync::Arc;

use crate::binary::{Binary, FileAddress, Flaw};
use crate::discovery::Identity;
use crate::process::{Code, JitProcess};
use crate::sample::SampleType;

/// A frame before it has a name.
pub enum Location {
    Binary(Arc<Binary>, FileAddress),
    /// In a file that could not be read, by the file's name.
    Unreadable(Arc<str>, Flaw),
    Jit(u64),
    Kernel(u64),
    /// Where a signal handler interrupted the thread.
    Signal,
}

impl Location {
    pub fn of(code: Code<'_>, address: u64) -> Self {
        match code {
            Code::Binary(binary, address) => Self::Binary(binary.clone(), address),
            Code::Unreadable(name, flaw) => Self::Unreadable(name.clone(), flaw),
            Code::Jit => Self::Jit(address),
        }
    }
}

#[derive(Default)]
pub struct Batch {
    pub samples: Vec<RawSample>,
    pub frames: Vec<Location>,
    /// Such a batch should not wait, since a runtime reuses addresses.
    pub has_jit_code: bool,
}

pub struct RawSample {
    pub sample_type: SampleType,
    pub identity: Arc<Identity>,
    pub thread: Arc<str>,
    pub jit: Option<Arc<JitProcess>>,
    /// In the batch's frames, leaf first.
    pub frames: Range<usize>,
    pub is_whole: bool,
    /// Whether the hardware recorded the very instruction.
    pub is_exact: bool,
    pub period: u64,
}
