//! Turns the locations of an unwound stack into frames with names.

mod by_address;
mod jit;
mod jit_maps;
mod kernel;
mod namer;
mod perf_map;
mod roles;
mod source_maps;

pub use kernel::KernelSymbols;
pub use namer::{Frames, Namer};
pub use roles::Role;
