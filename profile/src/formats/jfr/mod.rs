//! Java Flight Recorder files, from the JDK or from async-profiler, which the Java SDK uses.
//!
//! The parser is our own. The crate `jfrs` allocates, recurses and loops as far as its input says,
//! so one damaged upload would end a server.

mod chunk;
mod contexts;
mod input;
mod metadata;
mod sampling;
mod stacks;

use std::collections::BTreeMap;

use super::measure::period_ns;
use super::{FormatError, Parsed, ProfileSet, Work};
use crate::{Amount, Labels, Limits, ProfileType, Unit, UnixMillis, Window};
use chunk::{Chunk, Record};
use contexts::Contexts;
use sampling::Sampling;
use stacks::StackTraces;

#[derive(Clone, Debug, Default)]
pub struct JfrOptions {
    /// The sampling rate, for a recording that does not state it.
    pub rate_hz: Option<f64>,
    /// The labels of the events that carry each `contextId`, as Pyroscope's agent records them.
    pub contexts: BTreeMap<i64, Labels>,
    /// What each `spanName` stands for.
    pub span_names: BTreeMap<i64, String>,
}

/// Reads a recording that has been decompressed. An idle program gives no profiles.
pub fn read(mut recording: &[u8], options: &JfrOptions, limits: &Limits) -> Result<Parsed, FormatError> {
    let mut work = Work::new(limits);
    let mut reader = Reader {
        limits,
        set: ProfileSet::new(limits, &mut work),
        contexts: Contexts::new(options),
        fallback_ns: options.rate_hz.map(period_ns).transpose()?,
        sampling: Sampling::default(),
        stacks: StackTraces::default(),
        lost_samples: 0,
        has_jdk_samples: false,
    };
    let (mut start_ns, mut end_ns) = (i64::MAX, 0);
    while !recording.is_empty() {
        let chunk = Chunk::read(&mut recording, limits)?;
        start_ns = start_ns.min(chunk.start_ns);
        end_ns = end_ns.max(chunk.start_ns.saturating_add(chunk.duration_ns.max(0)));
        reader.stacks = StackTraces::default();
        reader.sampling.update(&chunk)?;
        chunk.events().try_for_each(|event| reader.event(event, &chunk))?;
    }

    let millis = |nanos: i64| UnixMillis(nanos / 1_000_000);
    let window =
        (1..=end_ns).contains(&start_ns).then(|| Window { start: millis(start_ns), end: millis(end_ns) });
    let mut parsed = reader.set.finish(window)?;
    if let Some(cpu) = parsed.profiles.iter_mut().find(|profile| profile.profile_type == ProfileType::cpu()) {
        cpu.quality.lost_samples = reader.lost_samples;
        if reader.has_jdk_samples {
            let warning = "the JDK samples only Java code, and only a few threads at a time, so `cpu` is too low \
                           for a busy process: JDK 25's jdk.CPUTimeSample and async-profiler measure it in full";
            parsed.warnings.push(warning.to_owned());
        }
    }
    Ok(parsed)
}

struct Reader<'l> {
    limits: &'l Limits,
    set: ProfileSet<'l>,
    contexts: Contexts<'l>,
    fallback_ns: Option<u64>,
    sampling: Sampling,
    stacks: StackTraces,
    lost_samples: u128,
    has_jdk_samples: bool,
}

impl Reader<'_> {
    fn event(&mut self, event: Record<'_>, chunk: &Chunk<'_>) -> Result<(), FormatError> {
        let bytes = |field| event.count(field).map(|size| (Unit::Bytes, u128::from(size)));
        let time = |field| event.count(field).map(|ticks| (Unit::Nanoseconds, chunk.nanoseconds(ticks)));
        // The type of the event's size, and that of its count.
        let (sized, (unit, weight), counted) = match &*event.class.name {
            "jdk.ExecutionSample" if self.sampling.has_cpu_time_samples => return Ok(()),
            "jdk.ExecutionSample" => return self.thread_sample(event, 1, false),
            "profiler.WallClockSample" => return self.thread_sample(event, event.count("samples")?, true),
            "jdk.CPUTimeSamplesLost" => {
                self.lost_samples += u128::from(event.count("lostSamples")?);
                return Ok(());
            }
            "jdk.CPUTimeSample" => (ProfileType::CPU_NAME, time("samplingPeriod")?, None),
            "jdk.ObjectAllocationSample" => ("alloc_space", bytes("weight")?, None),
            "jdk.ObjectAllocationInNewTLAB" => {
                ("alloc_in_new_tlab_bytes", bytes("tlabSize")?, Some("alloc_in_new_tlab_objects"))
            }
            "jdk.ObjectAllocationOutsideTLAB" => {
                ("alloc_outside_tlab_bytes", bytes("allocationSize")?, Some("alloc_outside_tlab_objects"))
            }
            "jdk.JavaMonitorEnter" => ("mutex_duration", time("duration")?, Some("mutex_count")),
            "jdk.ThreadPark" => ("block_duration", time("duration")?, Some("block_count")),
            "profiler.Malloc" => ("malloc_bytes", bytes("size")?, Some("malloc_objects")),
            "profiler.LiveObject" => ("live", (Unit::Count, 1), None),
            _ => return Ok(()),
        };
        self.add(event, ProfileType::new(sized, unit), Amount::new(1, weight))?;
        counted.map_or(Ok(()), |name| self.add(event, ProfileType::new(name, Unit::Count), Amount::new(1, 1)))
    }

    /// async-profiler writes one event for a run of samples of a sleeping thread.
    fn thread_sample(&mut self, event: Record<'_>, count: u64, is_wall: bool) -> Result<(), FormatError> {
        let amount = |period: u64| Amount::new(count.into(), u128::from(count) * u128::from(period));
        let state = event.text(&["state", "name"])?;
        let is_wall = is_wall || self.sampling.is_wall_sample(&state);
        if is_wall {
            let wall = ProfileType::new("wall", Unit::Nanoseconds);
            self.add(event, wall, amount(self.sampling.wall_ns(self.fallback_ns)))?;
        }
        if state != "STATE_SLEEPING" && (!is_wall || self.sampling.is_wall_only()) {
            let (profile_type, period) = self.sampling.running(self.fallback_ns);
            self.has_jdk_samples |= self.sampling.is_jdk_sampler();
            self.add(event, profile_type, amount(period))?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        event: Record<'_>,
        profile_type: ProfileType,
        amount: Amount,
    ) -> Result<(), FormatError> {
        if amount.weight > Amount::MAX_INPUT {
            return Err(FormatError::too_heavy());
        }
        let (labels, span) = self.contexts.of_event(event, &mut self.set)?;
        let stack = self.stacks.of_event(event, &mut self.set, self.limits)?;
        let type_id = self.set.type_id(profile_type)?;
        self.set.add_in_span((type_id, labels), stack, span, amount)
    }
}
