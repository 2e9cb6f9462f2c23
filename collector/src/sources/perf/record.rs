//! Records as `linux/perf_event.h` lays them out, decoded from plain bytes.

use std::time::Duration;

use perf_event_open_sys::bindings::*;

use crate::arch;
use crate::sample::{Sample, SampleType, UserState};

/// The fields that end every record but a sample, and start a sample.
pub(super) const ID_FIELDS: u64 = (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID) as u64;
pub(super) const SAMPLE_FIELDS: u64 =
    ID_FIELDS | (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER) as u64;

const ID_BYTES: usize = 24;
/// Entries of a call chain from here up are not addresses, but say whose addresses follow.
const FIRST_CONTEXT: u64 = -4095_i64 as u64;
const KERNEL_CONTEXT: u64 = -128_i64 as u64;
const USER_CONTEXT: u64 = -512_i64 as u64;

#[derive(Debug)]
pub enum Record<'a> {
    Sample(Sample<'a>),
    /// Executable memory. Anonymous memory has no inode.
    Map {
        pid: u32,
        start: u64,
        length: u64,
        offset: u64,
        device: u64,
        inode: u64,
        generation: u64,
        path: &'a [u8],
    },
    Name {
        pid: u32,
        tid: u32,
        name: &'a [u8],
        is_exec: bool,
    },
    Fork {
        pid: u32,
        tid: u32,
        parent_pid: u32,
        parent_tid: u32,
    },
    Exit {
        pid: u32,
        tid: u32,
        parent_pid: u32,
    },
    LostSamples(u64),
    /// Records about processes were lost, so what we know of them may be stale.
    LostTrack,
    Throttle {
        pid: u32,
    },
}

/// When a record was made, on the monotonic clock.
pub(super) fn time(bytes: &[u8]) -> Option<Duration> {
    let is_sample = Fields(bytes).u32()? == PERF_RECORD_SAMPLE;
    let at = if is_sample { 16 } else { bytes.len().checked_sub(ID_BYTES - 8)? };
    Fields(bytes.get(at..)?).u64().map(Duration::from_nanos)
}

/// What an event's samples do not say themselves.
#[derive(Clone, Copy, Default)]
pub struct SampleFormat {
    pub sample_type: SampleType,
    /// Without one, each sample states its own.
    pub fixed_period: Option<u64>,
}

/// `None` for a record that is of no use or malformed.
pub fn decode(bytes: &[u8], format: SampleFormat) -> Option<Record<'_>> {
    let mut fields = Fields(bytes);
    let kind = fields.u32()?;
    let misc = u16::from_ne_bytes(fields.array()?);
    fields.take(2)?;
    Some(match kind {
        PERF_RECORD_SAMPLE => Record::Sample(sample(fields, misc, format)?),
        PERF_RECORD_MMAP2 => {
            let (pid, _tid) = (fields.u32()?, fields.u32()?);
            let (start, length, offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
            let (device, inode, generation) = (fields.u64()?, fields.u64()?, fields.u64()?);
            let _protection_and_flags = fields.u64()?;
            // While another profiler asks for build ids, some kernels mark our records as having one too,
            // though they hold an inode as we asked. So the mark is not looked at.
            Record::Map { pid, start, length, offset, device, inode, generation, path: fields.text()? }
        }
        PERF_RECORD_COMM => Record::Name {
            pid: fields.u32()?,
            tid: fields.u32()?,
            name: fields.text()?,
            is_exec: u32::from(misc) & PERF_RECORD_MISC_COMM_EXEC != 0,
        },
        PERF_RECORD_FORK | PERF_RECORD_EXIT => {
            let (pid, parent_pid, tid, parent_tid) =
                (fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?);
            match kind {
                PERF_RECORD_FORK => Record::Fork { pid, tid, parent_pid, parent_tid },
                _ => Record::Exit { pid, tid, parent_pid },
            }
        }
        PERF_RECORD_LOST => Record::LostSamples(fields.u64().and(fields.u64())?),
        PERF_RECORD_LOST_SAMPLES => Record::LostSamples(fields.u64()?),
        PERF_RECORD_THROTTLE => Record::Throttle { pid: Fields(bytes.last_chunk::<ID_BYTES>()?).u32()? },
        _ => return None,
    })
}

fn sample(mut fields: Fields<'_>, misc: u16, format: SampleFormat) -> Option<Sample<'_>> {
    let (pid, tid, time, event_id) = (fields.u32()?, fields.u32()?, fields.u64()?, fields.u64()?);
    let SampleFormat { sample_type, fixed_period } = format;
    let period = fixed_period.or_else(|| fields.u64())?;
    let chain_length = fields.u64()?;
    let chain = fields.words(chain_length)?;
    let abi = fields.u64()?;
    let user = if abi == u64::from(PERF_SAMPLE_REGS_ABI_NONE) {
        None
    } else {
        let registers = fields.words(arch::SAMPLED_MASK.count_ones().into())?;
        let reserved = fields.u64()?;
        let stack = fields.take(usize::try_from(reserved).ok()?)?;
        // The copy stops early at the end of the stack's mapping.
        let copied = if reserved == 0 { 0 } else { fields.u64()? };
        Some(UserState {
            registers,
            abi: arch::Abi::of_thread(abi == u64::from(PERF_SAMPLE_REGS_ABI_64)),
            stack: stack.get(..usize::try_from(copied).ok()?)?,
            chain: part(chain, USER_CONTEXT),
        })
    };
    let is_exact = u32::from(misc) & PERF_RECORD_MISC_EXACT_IP != 0;
    let (time, kernel_chain) = (Duration::from_nanos(time), part(chain, KERNEL_CONTEXT));
    Some(Sample { sample_type, pid, tid, time, event_id, period, is_exact, kernel_chain, user, walked: &[] })
}

/// The thread and the content of a record, if it is a sample of that event.
pub(super) fn raw_sample(bytes: &[u8], event_id: u64) -> Option<(u32, &[[u8; 8]])> {
    let mut fields = Fields(bytes);
    let (kind, _misc_and_size) = (fields.u32()?, fields.u32()?);
    let (_pid, tid, _time) = (fields.u32()?, fields.u32()?, fields.u64()?);
    if kind != PERF_RECORD_SAMPLE || fields.u64()? != event_id {
        return None;
    }
    // The length includes four bytes of padding.
    let length = fields.u32()?;
    Some((tid, fields.words((length / 8).into())?))
}

fn part(chain: &[[u8; 8]], context: u64) -> &[[u8; 8]] {
    let Some(at) = chain.iter().position(|&entry| u64::from_ne_bytes(entry) == context) else { return &[] };
    chain[at + 1..].split(|&entry| u64::from_ne_bytes(entry) >= FIRST_CONTEXT).next().unwrap_or_default()
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_ne_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_ne_bytes)
    }

    fn words(&mut self, count: u64) -> Option<&'a [[u8; 8]]> {
        Some(self.take(usize::try_from(count).ok()?.checked_mul(8)?)?.as_chunks().0)
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        self.take(memchr::memchr(0, self.0)?)
    }
}

/// Makes records as the kernel would, for events that a test machine may not have.
#[cfg(test)]
pub mod testing {
    use super::*;

    pub fn kernel_sample(pid: u32, period: u64, chain: &[u64]) -> Vec<u8> {
        let chain_head = [period, chain.len() as u64 + 1, KERNEL_CONTEXT];
        let no_registers_or_stack = [0, 0];
        record(PERF_RECORD_SAMPLE, &[&ids(pid), &chain_head, chain, &no_registers_or_stack])
    }

    pub fn throttle(pid: u32) -> Vec<u8> {
        record(PERF_RECORD_THROTTLE, &[&[1, 1, 1], &ids(pid)])
    }

    pub fn lost(count: u64) -> Vec<u8> {
        record(PERF_RECORD_LOST, &[&[1, count], &ids(0)])
    }

    fn ids(pid: u32) -> [u64; 3] {
        [u64::from(pid) << 32 | u64::from(pid), 1, 1]
    }

    fn record(kind: u32, parts: &[&[u64]]) -> Vec<u8> {
        let words = parts.concat();
        let header = u64::from(kind) | (8 * (words.len() as u64 + 1)) << 48;
        [header].into_iter().chain(words).flat_map(u64::to_ne_bytes).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_record_causes_a_panic(
            kind in 0..16_u64,
            words in prop::collection::vec(prop_oneof![0..4_u64, any::<u64>()], 0..40),
        ) {
            let bytes: Vec<u8> = [kind].into_iter().chain(words).flat_map(u64::to_ne_bytes).collect();
            for fixed_period in [None, Some(1)] {
                let _ = (time(&bytes), decode(&bytes, SampleFormat { fixed_period, ..Default::default() }));
            }
        }
    }
}
