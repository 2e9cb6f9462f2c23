//! What a recording's settings say that an execution sample stands for.

use super::chunk::Chunk;
use crate::formats::FormatError;
use crate::formats::decimal::Decimal;
use crate::formats::measure::{SAMPLES, unit_named};
use crate::{ProfileType, Unit};

/// What async-profiler takes where its interval is 0.
const DEFAULT_CPU_INTERVAL_NS: u64 = 10_000_000;
const DEFAULT_WALL_INTERVAL_NS: u64 = 50_000_000;

/// Settings last until a later chunk changes them.
#[derive(Default)]
pub(super) struct Sampling {
    /// async-profiler's: `cpu`, `itimer`, `wall`, or a perf event. The JDK sets none.
    event: Option<String>,
    interval: Option<u64>,
    /// Set where async-profiler samples wall time beside another event.
    wall_interval_ns: Option<u64>,
    /// Whether this chunk has JDK 25's samples of CPU time, which make the older kind redundant.
    pub has_cpu_time_samples: bool,
}

impl Sampling {
    pub fn update(&mut self, chunk: &Chunk<'_>) -> Result<(), FormatError> {
        self.has_cpu_time_samples = false;
        for event in chunk.events() {
            self.has_cpu_time_samples |= &*event.class.name == "jdk.CPUTimeSample";
            if &*event.class.name != "jdk.ActiveSetting" {
                continue;
            }
            let subject = chunk.class_name(event.integer("id")?.unwrap_or(-1));
            let value = event.text(&["value"])?;
            match (subject, event.text(&["name"])?.as_str()) {
                ("jdk.ActiveRecording", "event") if !value.is_empty() => self.event = Some(value),
                ("jdk.ExecutionSample", "interval") => self.interval = value.parse().ok(),
                ("jdk.ExecutionSample", "wall") => self.wall_interval_ns = value.parse().ok(),
                ("jdk.ExecutionSample", "period") => self.interval = timespan_ns(&value).or(self.interval),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn is_jdk_sampler(&self) -> bool {
        self.event.is_none()
    }

    /// Whether the wall-clock sampler is the only one, so that its running threads give CPU time.
    pub fn is_wall_only(&self) -> bool {
        self.event.as_deref() == Some("wall")
    }

    /// Without batching, async-profiler's wall-clock samples are execution samples that have a state.
    pub fn is_wall_sample(&self, state: &str) -> bool {
        self.is_wall_only() || (self.wall_interval_ns.is_some() && state != "STATE_DEFAULT")
    }

    /// The type and the weight of a sample of a running thread. `fallback_ns` serves a recording
    /// that does not state its interval.
    pub fn running(&self, fallback_ns: Option<u64>) -> (ProfileType, u64) {
        let stated = self.interval.filter(|&interval| interval > 0);
        match (self.event.as_deref(), stated) {
            (Some("wall"), _) => (ProfileType::cpu(), self.wall_ns(fallback_ns)),
            (Some("cpu" | "itimer" | "ctimer" | "cpu-clock"), _) => {
                (ProfileType::cpu(), stated.or(fallback_ns).unwrap_or(DEFAULT_CPU_INTERVAL_NS))
            }
            (Some(event), Some(period)) => (ProfileType::of_event(event), period),
            (Some(event), None) => (ProfileType::new(format!("{event}:{SAMPLES}"), Unit::Count), 1),
            (None, _) => match stated.or(fallback_ns) {
                Some(period) => (ProfileType::cpu(), period),
                None => (ProfileType::new(SAMPLES, Unit::Count), 1),
            },
        }
    }

    pub fn wall_ns(&self, fallback_ns: Option<u64>) -> u64 {
        let stated = if self.is_wall_only() { self.interval } else { self.wall_interval_ns };
        stated.filter(|&interval| interval > 0).or(fallback_ns).unwrap_or(DEFAULT_WALL_INTERVAL_NS)
    }
}

/// The JDK writes `20 ms`.
fn timespan_ns(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let (Unit::Nanoseconds, size) = unit_named(unit)? else { return None };
    Decimal::parse(number.trim().as_bytes())?.times(size)?.try_into().ok()
}
