//! Where samples and counts come from.

pub mod bpf;
pub mod counters;
pub mod perf;
pub mod scrape;
pub mod target;
pub mod wall;
