//! Where samples and counts come from.

pub mod counters;
pub mod perf;
pub mod target;
