//! Notices when HotSpot may have freed something, and given its address to something else.
//!
//! Two things can go wrong. What we have cached may be gone by the time of a sample; and what a sample points
//! to may be gone by the time that we read it. Both need a free, so while counters show none, nothing is
//! read twice or doubted.

use std::time::Duration;

use super::layout::Layout;
use crate::host::clock;
use crate::process::Memory;
use crate::runtimes::fields::Fields;
use crate::runtimes::reader::{Process, Thread};

/// Agents that redefine classes free methods, which no counter shows.
const LONGEST_TRUST: Duration = Duration::from_secs(60);
/// The most that `-XX:PerfDataMemorySize` allows.
const MOST_PERF_BYTES: usize = 2 << 20;

/// All times are on the monotonic clock.
pub(super) struct Frees {
    /// Addresses and last values.
    counters: Vec<(u64, Option<[u8; 4]>)>,
    /// Whether every free changes one of them.
    is_complete: bool,
    read_at: Duration,
    changed_at: Duration,
}

/// When something was found at its address.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    pub first: Duration,
    pub last: Duration,
    /// The time of the sample for which it was last read. What runs after a collection has survived it.
    running_at: Duration,
}

impl Seen {
    /// `before` is for the same thing at the same address.
    pub fn now(thread: &Thread<'_>, before: Option<Self>) -> Self {
        let now = clock::monotonic();
        Self { first: before.map_or(now, |seen| seen.first), last: now, running_at: thread.time }
    }
}

impl Frees {
    pub fn new(counters: impl Iterator<Item = u64>, is_complete: bool, memory: &Memory) -> Self {
        let counters = counters.map(|address| (address, memory.array(address))).collect();
        Self { counters, is_complete, read_at: clock::monotonic(), changed_at: Duration::ZERO }
    }

    /// Reads the counters unless that was done after the sample.
    pub fn catch_up(&mut self, thread: &Thread<'_>) {
        if self.read_at < thread.time {
            self.read(&thread.process.memory);
        }
    }

    /// Call it after reading something new, which a free since the last call may have put there.
    pub fn read(&mut self, memory: &Memory) {
        self.read_at = clock::monotonic();
        for (address, value) in &mut self.counters {
            // A process that has ended frees nothing more.
            let Some(new) = memory.array(*address) else { continue };
            if value.replace(new) != Some(new) {
                self.changed_at = clock::monotonic();
            }
        }
    }

    /// Whether it need not be read again for a sample of this time.
    pub fn is_current(&self, seen: Seen, time: Duration) -> bool {
        seen.last >= time
            || (self.is_complete && seen.running_at > self.changed_at && time - seen.last < LONGEST_TRUST)
    }

    /// Whether something that is current was already there at this time.
    pub fn is_certain(&self, seen: Seen, time: Duration) -> bool {
        seen.first < time || self.changed_at < time
    }
}

/// The address of the count that `jstat -class` shows. `-XX:-UsePerfData` leaves none.
pub(super) fn unloaded_classes(layout: &Layout, process: &Process) -> Option<u64> {
    // The format of `hsperfdata` files, which is the same in all versions.
    const FIRST_ENTRY: u64 = 24;
    const NAME: u64 = 4;
    const DATA: u64 = 16;
    let [start, top] = layout.perf_memory.map(|address| process.memory.word(process.address_of(address)));
    let bytes = process.memory.bytes(start?, top?.checked_sub(start?)?, MOST_PERF_BYTES)?;
    let field = |entry: u64, offset| Some(entry + u64::from(bytes.u32_at(entry + offset)?));
    let next = |&entry: &u64| field(entry, 0).filter(|&next| next > entry);
    let is_wanted = |&entry: &u64| {
        field(entry, NAME).and_then(|name| bytes.array_at(name)) == Some(*b"java.cls.unloadedClasses\0")
    };
    start?.checked_add(field(std::iter::successors(field(0, FIRST_ENTRY), next).find(is_wanted)?, DATA)?)
}
