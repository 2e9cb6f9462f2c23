//! Unwound samples, on their way to the thread that names and folds them.

use std::ops::Range;
use std::sync::Arc;

use crate::discovery::Identity;
use crate::location::Location;
use crate::process::JitProcess;
use crate::sample::SampleType;

#[derive(Default)]
pub struct Batch {
    pub samples: Vec<RawSample>,
    pub frames: Vec<Location>,
    /// Such a batch should not wait, since a runtime reuses addresses.
    pub has_jit_code: bool,
}

#[derive(Clone)]
pub struct RawSample {
    pub sample_type: SampleType,
    pub identity: Arc<Identity>,
    pub thread: Arc<str>,
    pub jit: Option<Arc<JitProcess>>,
    /// Whether the process's runtime is read, so that it needs no perf map.
    pub has_runtime: bool,
    /// In the batch's frames, leaf first.
    pub frames: Range<usize>,
    pub is_whole: bool,
    /// Whether the hardware recorded the very instruction.
    pub is_exact: bool,
    /// How many samples it sums. Only those of `wall` are other than one.
    pub count: u64,
    pub period: u64,
}
