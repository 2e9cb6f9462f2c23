//! What can be sampled, under perf's generic names.

use std::fmt;
use std::str::FromStr;

use flamekeep_profile::counters::usual_event_name;
use perf_event_open_sys::bindings::*;

use crate::sample::SampleType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub name: &'static str,
    pub(super) kind: u32,
    pub(super) config: u32,
}

const fn hardware(name: &'static str, config: u32) -> Event {
    Event { name, kind: PERF_TYPE_HARDWARE, config }
}

const fn software(name: &'static str, config: u32) -> Event {
    Event { name, kind: PERF_TYPE_SOFTWARE, config }
}

const EVENTS: [Event; 19] = [
    Event::CYCLES,
    Event::CPU_CLOCK,
    software("task-clock", PERF_COUNT_SW_TASK_CLOCK),
    software("page-faults", PERF_COUNT_SW_PAGE_FAULTS),
    software("minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN),
    software("major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ),
    software("context-switches", PERF_COUNT_SW_CONTEXT_SWITCHES),
    software("cpu-migrations", PERF_COUNT_SW_CPU_MIGRATIONS),
    software("alignment-faults", PERF_COUNT_SW_ALIGNMENT_FAULTS),
    software("emulation-faults", PERF_COUNT_SW_EMULATION_FAULTS),
    hardware("instructions", PERF_COUNT_HW_INSTRUCTIONS),
    hardware("cache-references", PERF_COUNT_HW_CACHE_REFERENCES),
    hardware("cache-misses", PERF_COUNT_HW_CACHE_MISSES),
    hardware("branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
    hardware("branch-misses", PERF_COUNT_HW_BRANCH_MISSES),
    hardware("bus-cycles", PERF_COUNT_HW_BUS_CYCLES),
    hardware("ref-cycles", PERF_COUNT_HW_REF_CPU_CYCLES),
    hardware("stalled-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND),
    hardware("stalled-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND),
];

impl Event {
    pub const CYCLES: Self = hardware("cycles", PERF_COUNT_HW_CPU_CYCLES);
    pub const CPU_CLOCK: Self = software("cpu-clock", PERF_COUNT_SW_CPU_CLOCK);
    /// Counts nothing, and carries other records.
    pub(super) const DUMMY: Self = software("dummy", PERF_COUNT_SW_DUMMY);

    pub fn sample_type(self) -> SampleType {
        match self {
            Self::CYCLES => SampleType::Cycles,
            _ if self.is_clock() => SampleType::Cpu,
            _ => SampleType::Event(self.name),
        }
    }

    pub fn is_hardware(self) -> bool {
        self.kind == PERF_TYPE_HARDWARE
    }

    /// Whether its periods are nanoseconds.
    pub fn is_clock(self) -> bool {
        self.name.ends_with("-clock")
    }

    /// Whether it only ever happens in the kernel.
    pub(super) fn needs_kernel(self) -> bool {
        matches!(self.name, "context-switches" | "cpu-migrations")
    }
}

impl FromStr for Event {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = usual_event_name(name);
        let known = || EVENTS.map(|event| event.name).join(", ");
        EVENTS
            .into_iter()
            .find(|event| event.name == name)
            .ok_or_else(|| format!("the events are auto, {}", known()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// Samples a second; the period varies to keep to it.
    Frequency(u64),
    /// Events a sample.
    Period(u64),
}

impl Rate {
    pub fn slowed_by(self, factor: f64) -> Self {
        match self {
            Self::Frequency(hertz) => Self::Frequency(((hertz as f64 / factor) as u64).max(1)),
            Self::Period(events) => {
                let slowed = ((events as f64 * factor) as u64).min(i64::MAX as u64);
                // AMD's precise sampling would refuse any other.
                Self::Period(if events.is_multiple_of(16) { slowed / 16 * 16 } else { slowed })
            }
        }
    }

    /// The frequency, if it is for a [`PeriodSelector`](super::period_selector::PeriodSelector) to keep and not for the kernel.
    pub(super) fn steered_frequency(self, event: Event) -> Option<u64> {
        match self {
            Self::Frequency(hertz) if !event.is_hardware() && !event.is_clock() => Some(hertz),
            _ => None,
        }
    }

    /// The nanoseconds between two samples of a clock, and 0 for another event.
    pub fn clock_period(self, event: Event) -> u64 {
        match self {
            _ if !event.is_clock() => 0,
            Self::Frequency(hertz) => 1_000_000_000 / hertz,
            Self::Period(nanoseconds) => nanoseconds,
        }
    }

    /// `None` where it depends on how often the event happens.
    pub(super) fn samples_a_second(self, event: Event) -> Option<u64> {
        match self {
            Self::Frequency(hertz) => self.steered_frequency(event).is_none().then_some(hertz),
            Self::Period(nanoseconds) => event.is_clock().then(|| 1_000_000_000 / nanoseconds),
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Frequency(hertz) => write!(formatter, "{hertz} Hz"),
            Self::Period(events) => write!(formatter, "a period of {events}"),
        }
    }
}
