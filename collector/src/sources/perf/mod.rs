//! Perf events: opening them for a target, and reading their records in the order of time.

mod access;
mod attributes;
mod counter;
mod cpus;
mod event;
mod members;
mod pacer;
mod parents;
mod period_limit;
mod period_selector;
mod pmus;
mod record;
mod rings;
mod sampler;
mod scope;
mod short_threads;
mod walked;

pub use access::Access;
pub use attributes::Settings;
pub use counter::{Countable, Marks, OpenCounter, RawCount};
pub use event::{Event, Rate};
pub use pmus::can_sample_precisely_twice;
pub use record::Record;
#[cfg(test)]
pub use record::{SampleFormat, decode, testing};
pub use rings::MAX_STACK_BYTES;
pub use sampler::Sampler;
pub use scope::Scope;
