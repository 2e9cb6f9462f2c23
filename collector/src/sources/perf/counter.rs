//! Events that count. They are opened on threads, or on CPUs, where each also says every so many
//! events which process was running.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};

use flamekeep_profile::counters::Counter;
use foldhash::HashMap;
use perf_event_open_sys::bindings::*;

use super::attributes::base_attributes;
use super::cpus::OnlineCpus;
use super::pmus;
use super::{Access, Event};
use crate::sys::{self, Ring};

const ANY_CPU: u32 = u32::MAX;
/// 2,048 marks of 32 bytes, and we are woken at half of that.
const MARK_RING_BYTES: usize = 64 << 10;

/// A counter that this machine has, and that this user may read.
#[derive(Clone, Copy)]
pub struct Countable {
    pub counter: Counter,
    attributes: perf_event_attr,
}

/// What the kernel reports of an event. It runs for less than it is enabled where the processor has
/// too few counters, and events take turns.
#[derive(Clone, Copy, Debug, Default)]
pub struct RawCount {
    pub value: u64,
    pub enabled_ns: u64,
    pub running_ns: u64,
}

pub struct OpenCounter {
    /// One for each kind of core, since an event that follows a thread counts on one kind only.
    files: Vec<File>,
    last: RawCount,
}

impl Countable {
    /// It has to open on every CPU: where cores are of two kinds, a count from one kind would mislead.
    pub fn probe(counter: Counter, access: Access) -> Option<Self> {
        let generic = counter.to_string().parse::<Event>().ok();
        // In user space alone, these would read 0.
        if generic.is_some_and(Event::needs_kernel) && !access.kernel {
            return None;
        }
        let mut attributes = base_attributes(generic.unwrap_or(Event::DUMMY));
        if let Some(code) = counter.raw_code() {
            (attributes.type_, attributes.config) = (PERF_TYPE_RAW, code);
        }
        attributes.set_exclude_kernel((!access.kernel).into());
        attributes.read_format =
            (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID).into();
        let mut trial = attributes;
        trial.set_disabled(1);
        let opens = |&cpu: &u32| sys::open_event(trial, 0, cpu, 0).is_ok();
        let follows_thread = |part| sys::open_event(part, 0, ANY_CPU, 0).is_ok();
        let is_everywhere = OnlineCpus::read().ok()?.numbers.iter().all(opens)
            && pmus::on_each_kind_of_core(trial).into_iter().all(follows_thread);
        is_everywhere.then_some(Self { counter, attributes })
    }

    #[cfg(test)]
    pub fn unopened(counter: Counter) -> Self {
        Self { counter, attributes: perf_event_attr::default() }
    }

    /// How many events one mark stands for. The kernel's are primes, so that tasks which take turns
    /// cannot fall in step with them; the processor's give some 15 marks a second on a busy CPU.
    pub fn period(&self) -> u64 {
        match self.counter {
            Counter::CONTEXT_SWITCHES => 61,
            Counter::CPU_MIGRATIONS => 13,
            _ if self.attributes.type_ == PERF_TYPE_SOFTWARE => 251,
            Counter::BRANCH_MISSES | Counter::CACHE_MISSES => 1_000_000,
            Counter::CACHE_REFERENCES => 4_000_000,
            counter if counter == Counter::BRANCHES || counter.raw_code().is_some() => 40_000_000,
            _ => 200_000_000,
        }
    }

    /// Counts the thread and all that it starts. For `None`, the next program that this thread runs.
    pub fn open_on_thread(&self, tid: Option<u32>) -> io::Result<OpenCounter> {
        let mut attributes = self.attributes;
        attributes.set_inherit(1);
        attributes.set_disabled(tid.is_none().into());
        attributes.set_enable_on_exec(tid.is_none().into());
        let open = |part| sys::open_event(part, tid.unwrap_or(0) as i32, ANY_CPU, 0).map(File::from);
        let files =
            pmus::on_each_kind_of_core(attributes).into_iter().map(open).collect::<io::Result<_>>()?;
        Ok(OpenCounter { files, last: RawCount::default() })
    }
}

impl OpenCounter {
    /// What it has counted since the last call.
    pub fn advance(&mut self) -> RawCount {
        let Ok(parts) = self.files.iter().map(read).collect::<io::Result<Vec<_>>>() else {
            return RawCount::default();
        };
        let count = RawCount::of_parts(&parts);
        let (RawCount { value, enabled_ns, running_ns }, last) =
            (count, std::mem::replace(&mut self.last, count));
        RawCount {
            value: value.saturating_sub(last.value),
            enabled_ns: enabled_ns.saturating_sub(last.enabled_ns),
            running_ns: running_ns.saturating_sub(last.running_ns),
        }
    }
}

impl RawCount {
    /// Each part is enabled while the thread runs anywhere, and running while it is on that kind of core.
    fn of_parts(parts: &[[u64; 4]]) -> Self {
        parts.iter().fold(Self::default(), |sum, &[value, enabled_ns, running_ns, _]| Self {
            value: sum.value.wrapping_add(value),
            enabled_ns: sum.enabled_ns.max(enabled_ns),
            running_ns: sum.running_ns + running_ns,
        })
    }
}

/// The value, the two times and the event's id.
fn read(mut event: &File) -> io::Result<[u64; 4]> {
    let mut words = [[0; 8]; 4];
    event.read_exact(words.as_flattened_mut())?;
    Ok(words.map(u64::from_ne_bytes))
}

/// The marks of counters that are open on every CPU.
#[derive(Default)]
pub struct Marks {
    rings: Vec<Ring>,
    counters: HashMap<u64, Counter>,
}

impl Marks {
    /// Counts on every CPU: all that runs there, or one cgroup. Returns each counter's events.
    pub fn open(
        countables: &[Countable],
        cgroup: Option<i32>,
    ) -> anyhow::Result<(Self, Vec<Vec<OpenCounter>>)> {
        let mut marks = Self::default();
        let mut events: Vec<Vec<OpenCounter>> = countables.iter().map(|_| Vec::new()).collect();
        let (target, flags) = cgroup.map_or((-1, 0), |folder| (folder, PERF_FLAG_PID_CGROUP));
        for cpu in OnlineCpus::read()?.numbers {
            let capacity = MARK_RING_BYTES.max(sys::page_size());
            let ring = super::rings::idle_ring(cpu, capacity, capacity / 2)?;
            for (countable, events) in countables.iter().zip(&mut events) {
                let mut attributes = countable.attributes;
                attributes.sample_period = countable.period();
                let event = sys::open_event(attributes, target, cpu, flags)?;
                ring.attach(&event)?;
                let file = File::from(event);
                marks.counters.insert(read(&file)?[3], countable.counter);
                events.push(OpenCounter { files: vec![file], last: RawCount::default() });
            }
            marks.rings.push(ring);
        }
        Ok((marks, events))
    }

    /// Hands over each mark's counter and process.
    pub fn drain(&mut self, mut take: impl FnMut(Counter, u32)) {
        for ring in &mut self.rings {
            ring.refresh();
            while let Some(record) = ring.peek() {
                // A header, the process and its thread, the time, and the event's id.
                if let ([header, task, _, id], []) = record.as_chunks::<8>()
                    && header[..4] == PERF_RECORD_SAMPLE.to_ne_bytes()
                    && let Some((&counter, &pid)) =
                        self.counters.get(&u64::from_ne_bytes(*id)).zip(task.first_chunk())
                {
                    take(counter, u32::from_ne_bytes(pid));
                }
                ring.consume();
            }
        }
    }

    /// Readable when a ring is filling up.
    pub fn fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(Ring::as_fd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_moves_between_kinds_of_core_is_counted_and_not_estimated() {
        let count = RawCount::of_parts(&[[900, 100, 30, 1], [700, 100, 70, 2]]);
        assert_eq!((count.value, count.enabled_ns, count.running_ns), (1600, 100, 100));
    }
}
