//! Perf events: opening them for a target, and reading their records in the order of time.

mod access;
mod counter;
mod cpus;
mod crowd;
mod event;
mod ladder;
mod pacer;
mod parents;
mod record;
mod rings;
mod sampler;

pub use access::Access;
pub use counter::{Countable, Marks, OpenCounter, RawCount};
pub use event::{Event, Rate};
pub use record::{Record, Sample, UserState};
#[cfg(test)]
pub use record::{decode, testing};
pub use rings::MAX_STACK_BYTES;
pub use sampler::{Sampler, Scope, Settings};
