//! Turns the locations of an unwound stack into frames with names.

mod jit;
mod jit_maps;
mod kernel;
mod namer;
mod perf_map;

pub use kernel::KernelSymbols;
pub use namer::{Frames, Namer};
