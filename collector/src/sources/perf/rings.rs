//! Two rings a CPU: a large one for samples, read at leisure, and a small one for forks, execs and
//! mappings, which wakes us at once so that a short process is still there to be looked at.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::time::Duration;

use super::attributes::base_attributes;
use super::record::{self, Record, SampleFormat};
use super::walked::WalkerOutput;
use super::{Event, Rate};
use crate::sample::Sample;
use crate::sys::{self, Ring};

/// The largest copy of a stack that fits in a record.
pub const MAX_STACK_BYTES: u32 = 65_528;
/// Half a second of 2,000 process starts.
const TRACKING_BYTES: usize = 1 << 20;
/// What a sample holds beside its copy of the stack, at most: registers, and a chain of 127 calls.
const SAMPLE_HEAD_BYTES: usize = 1536;
/// That of a mapping, with its path.
const LARGEST_TRACKING_RECORD: usize = 4096 + 128;
const SMALLEST_SAMPLE_RING: usize = 128 << 10;
/// Sixteen samples. A burst runs at its short period until we come, and the rest of the ring must hold it.
const STEERED_WAKE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingPlan {
    pub sample_bytes: usize,
    pub tracking_bytes: usize,
    pub stack_bytes: u32,
    is_steered: bool,
}

impl RingPlan {
    /// Room for 0.6 s of samples, as far as `budget` allows for all CPUs together.
    pub(super) fn new(cpus: usize, event: Event, rate: Rate, budget: usize) -> Self {
        let wanted = rate.samples_a_second(event).map_or(usize::MAX / 4, |hertz| hertz as usize * 39_000);
        let allowed = 1 << (budget * 7 / 8 / cpus).max(1).ilog2();
        let bytes = wanted.next_power_of_two().max(1 << 20).min(allowed);
        Self::with_sample_bytes(bytes, rate.steered_frequency(event).is_some())
    }

    fn with_sample_bytes(bytes: usize, is_steered: bool) -> Self {
        let sample_bytes = bytes.max(SMALLEST_SAMPLE_RING);
        Self {
            sample_bytes,
            tracking_bytes: (sample_bytes / 8).min(TRACKING_BYTES).max(sys::page_size()),
            // A ring of fewer than seven samples overflows at the first hiccup.
            stack_bytes: ((sample_bytes / 8).min(MAX_STACK_BYTES as usize)) as u32,
            is_steered,
        }
    }

    /// For when the kernel will not lock that much memory.
    pub(super) fn halved(self) -> Option<Self> {
        Some(Self::with_sample_bytes(self.sample_bytes / 2, self.is_steered))
            .filter(|&smaller| smaller != self)
    }

    fn wake_after(self) -> usize {
        // The less room there is, the sooner we must come.
        let bytes = self.sample_bytes / if self.sample_bytes >= 2 << 20 { 2 } else { 4 };
        if self.is_steered { bytes.min(STEERED_WAKE_BYTES) } else { bytes }
    }
}

pub(super) struct CpuRings {
    pub cpu: u32,
    pub samples: Ring,
    pub tracking: Ring,
    pub walked: Option<WalkerOutput>,
}

impl CpuRings {
    pub fn new(cpu: u32, plan: RingPlan) -> io::Result<Self> {
        Ok(Self {
            cpu,
            samples: idle_ring(cpu, plan.sample_bytes, plan.wake_after())?,
            tracking: idle_ring(cpu, plan.tracking_bytes, 1)?,
            walked: None,
        })
    }

    /// The kernel reports a loss only with its next sample, which may be windows later.
    pub fn is_full(&mut self, plan: RingPlan) -> bool {
        self.samples.refresh();
        self.samples.free_bytes() <= plan.stack_bytes as usize + SAMPLE_HEAD_BYTES
    }
}

/// A ring belongs to an idle event on our own thread, so it outlives the events that write to it, and
/// does not hang up when a profiled thread ends.
pub(super) fn idle_ring(cpu: u32, capacity: usize, wake_after: usize) -> io::Result<Ring> {
    let mut attributes = base_attributes(Event::DUMMY);
    attributes.set_disabled(1);
    attributes.set_watermark(1);
    attributes.wakeup_watermark = wake_after as u32;
    Ring::new(sys::open_event(attributes, 0, cpu, 0)?, capacity)
}

/// Hands over every record older than `until`, oldest first, with its CPU and its time, straight from the rings.
///
/// `until` must be read before the call. Whatever caused a record (the mapping that a sample is in)
/// was written before that record's time, so it is never missed, whichever CPU it happened on.
pub(super) fn drain(
    rings: &mut [CpuRings],
    until: Duration,
    format: SampleFormat,
    mut take: impl FnMut(u32, Duration, Record<'_>),
) {
    let next_time = |ring: &mut Ring| {
        ring.peek().map(|bytes| record::time(bytes).unwrap_or_default()).filter(|&time| time < until)
    };
    let mut queue = BinaryHeap::new();
    // The kernel reports a loss only with the ring's next record, which may never come.
    let mut overflowed = Vec::new();
    for (index, pair) in rings.iter_mut().enumerate() {
        for (ring, has_samples) in [(&mut pair.tracking, false), (&mut pair.samples, true)] {
            ring.refresh();
            queue.extend(next_time(ring).map(|time| Reverse((time, has_samples, index))));
        }
        if pair.tracking.free_bytes() < LARGEST_TRACKING_RECORD {
            overflowed.push(index);
        }
    }
    while let Some(Reverse((time, has_samples, index))) = queue.pop() {
        let CpuRings { cpu, samples, tracking, walked } = &mut rings[index];
        let (ring, mut walked) = if has_samples { (samples, walked.as_mut()) } else { (tracking, None) };
        let bytes = ring.peek().unwrap_or_default();
        if !walked.as_mut().is_some_and(|walked| walked.keep(bytes)) {
            match (record::decode(bytes, format), walked.and_then(WalkerOutput::take)) {
                (Some(Record::LostSamples(_)), _) if !has_samples => take(*cpu, time, Record::LostTrack),
                (Some(Record::Sample(sample)), Some((tid, walked))) if tid == sample.tid => {
                    take(*cpu, time, Record::Sample(Sample { walked, ..sample }))
                }
                (Some(record), _) => take(*cpu, time, record),
                (None, _) => {}
            }
        }
        ring.consume();
        match next_time(ring) {
            Some(time) => queue.push(Reverse((time, has_samples, index))),
            None if !has_samples && overflowed.contains(&index) => take(*cpu, time, Record::LostTrack),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ring_memory_keeps_to_its_budget_on_any_host() {
        const BUDGET: usize = 80 << 20;
        for cpus in [1, 2, 16, 96, 128, 384] {
            for rate in [Rate::Frequency(19), Rate::Frequency(99), Rate::Frequency(9999), Rate::Period(1)] {
                let plan = RingPlan::new(cpus, Event::CYCLES, rate, BUDGET);
                assert!(cpus * (plan.sample_bytes + plan.tracking_bytes) <= BUDGET, "{cpus} CPUs: {plan:?}");
            }
        }
        let large_host = RingPlan::new(128, Event::CYCLES, Rate::Frequency(99), BUDGET);
        assert_eq!((large_host.sample_bytes, large_host.stack_bytes), (512 << 10, MAX_STACK_BYTES));
    }
}
