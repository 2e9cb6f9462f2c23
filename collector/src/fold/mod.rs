//! The second stage: names the frames of unwound samples, and folds them into each window's profiles.

mod addresses;
mod kernel;
mod namer;
mod names;
mod perf_map;
mod versions;
mod window;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::Quality;
use foldhash::HashMap;

pub use kernel::KernelSymbols;
pub use names::stable_thread_name;
pub use perf_map::JitProcess;
pub use window::{Folded, Folder};

use crate::binary::{Binary, FileAddress};
use crate::counting::Readings;
use crate::discovery::Identity;
use crate::unwind::Code;

/// A frame before it has a name.
pub enum Location {
    Binary(Arc<Binary>, FileAddress),
    /// In a file that could not be read, by the file's name.
    Unreadable(Arc<str>),
    Jit(u64),
    Kernel(u64),
    /// Where a signal handler interrupted the thread.
    Signal,
}

impl Location {
    pub fn of(code: Code<'_>, address: u64) -> Self {
        match code {
            Code::Binary(binary, address) => Self::Binary(binary.clone(), address),
            Code::Unreadable(name) => Self::Unreadable(name.clone()),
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

/// What the first stage has counted over a window, beside the samples.
#[derive(Default)]
pub struct Tally {
    pub by_identity: HashMap<Arc<Identity>, Quality>,
    pub counted: Vec<(Arc<Identity>, Readings)>,
    /// The CPU time of each that gets a profile, with or without a sample.
    pub times: HashMap<Arc<Identity>, Duration>,
    /// What the profile of a service that slept says of each counter.
    pub zeros: Readings,
    pub lost_samples: u64,
}
