//! What BPF walkers write to a CPU's ring of samples. Each record comes just before its sample.

use std::os::fd::OwnedFd;

use anyhow::Result;
use perf_event_open_sys::bindings::{PERF_COUNT_SW_BPF_OUTPUT, PERF_SAMPLE_RAW};

use super::attributes::base_attributes;
use super::{Event, record};
use crate::sources::bpf::Walkers;
use crate::sys::{self, Ring};

pub(super) struct WalkerOutput {
    _event: OwnedFd,
    event_id: u64,
    /// The thread whose sample is awaited.
    tid: Option<u32>,
    words: Vec<u64>,
}

impl WalkerOutput {
    pub fn open(walkers: &Walkers, cpu: u32, ring: &Ring) -> Result<Self> {
        let mut attributes = base_attributes(Event::DUMMY);
        attributes.config = PERF_COUNT_SW_BPF_OUTPUT.into();
        attributes.sample_type |= u64::from(PERF_SAMPLE_RAW);
        attributes.sample_period = 1;
        let event = sys::open_event(attributes, -1, cpu, 0)?;
        ring.attach(&event)?;
        walkers.write_to(cpu, &event)?;
        Ok(Self { event_id: sys::event_id(&event)?, _event: event, tid: None, words: Vec::new() })
    }

    /// Keeps the record if it is a walker's, and says whether it was.
    pub fn keep(&mut self, bytes: &[u8]) -> bool {
        let Some((tid, words)) = record::raw_sample(bytes, self.event_id) else { return false };
        self.tid = Some(tid);
        self.words.clear();
        self.words.extend(words.iter().copied().map(u64::from_ne_bytes));
        true
    }

    /// Call it for every other record, since a walker's sample may have been lost.
    pub fn take(&mut self) -> Option<(u32, &[u64])> {
        Some((self.tid.take()?, &self.words))
    }
}
