//! The Firefox Profiler's JSON: as its page saves it and samply writes it, or as Firefox and
//! `perf script report gecko` do.
//!
//! ```json
//! {"meta": {"interval": 1, "startTime": 1764804834257.5}, "libs": [],
//!  "threads": [{"name": "shop", "samples": {"stack": [1, 1], "time": [0.5, 1.5]},
//!    "stackTable": {"prefix": [null, 0], "frame": [0, 1]}, "frameTable": {"func": [0, 1]},
//!    "funcTable": {"name": [0, 1]}, "stringArray": ["main", "parse"]}]}
//! ```
//!
//! Threads may be sampled while they sleep, so samples are `wall`. The CPU time that a thread has used
//! since its last sample is `cpu`.

mod file;
mod frames;

use super::detect::not_a_profile;
use super::error::quoted;
use super::json::{self, Number};
use super::linked_stacks::LinkedStacks;
use super::measure::unit_named;
use super::pprof::window_of;
use super::{FormatError, LabelsId, Parsed, ProfileSet, Work};
use crate::{Amount, Frame, Limits, NodeId, ProfileType, Unit};
use file::{File, Meta, Table, Thread, Wrapped};
use frames::Frames;

const MILLISECOND_NS: f64 = 1e6;

const NO_NAMES: &str = "most samples end in an address with no name: for names, open the file in the Firefox \
                        Profiler, as `samply load` does, and download it from there";

pub(super) fn read(json: &[u8], limits: &Limits) -> Result<Parsed, FormatError> {
    let mut file: File = json::parse(json, limits)?;
    if file.is_absent() {
        file = json::parse::<Wrapped>(json, limits)?.profile;
    }
    if file.is_absent() {
        return Err(not_a_profile("JSON, but not a profile"));
    }
    let mut work = Work::new(limits);
    let mut reader = Reader { set: ProfileSet::new(limits, &mut work), limits, span_ms: None };
    let mut processes = vec![&file];
    while let Some(process) = processes.pop() {
        processes.extend(process.processes.iter());
        let mut frames = Frames::new(process);
        // samply's `--per-cpu-threads` repeats every sample under a process of this name.
        let is_repeat = |it: &Thread| &*it.process_name == "CPU" && it.name.starts_with("CPU");
        for thread in process.threads.iter().filter(|thread| !is_repeat(thread)) {
            reader.add_samples(thread, &process.meta, &mut frames)?;
            reader.widen_span(&thread.samples, &process.meta);
        }
    }
    // A float cannot hold the nanoseconds since 1970.
    let nanos = |millis: f64| (millis.round() as i64).saturating_mul(1_000_000);
    let window = reader.span_ms.and_then(|(start, end)| window_of(nanos(start), nanos(end - start)));
    let mut parsed = reader.set.finish(window)?;
    if parsed.profiles.iter().any(|it| it.quality.unnamed_weight > it.stacks.total().weight / 2) {
        parsed.warnings.push(NO_NAMES.to_owned());
    }
    Ok(parsed)
}

struct Reader<'l> {
    set: ProfileSet<'l>,
    limits: &'l Limits,
    /// From the first sample to the end of the last, since 1970.
    span_ms: Option<(f64, f64)>,
}

impl Reader<'_> {
    fn add_samples<'f>(
        &mut self,
        thread: &'f Thread,
        meta: &Meta,
        frames: &mut Frames<'f>,
    ) -> Result<(), FormatError> {
        let [stacks, weights, cpu_deltas] =
            ["stack", "weight", "threadCPUDelta"].map(|name| thread.samples.column(name));
        if stacks.is_empty() {
            return Ok(());
        }
        if !weights.is_empty() && weights.len() != stacks.len() {
            return Err(invalid(&format!(
                "a thread has {} samples but {} weights",
                stacks.len(),
                weights.len()
            )));
        }
        let wall = ProfileType::new("wall", Unit::Nanoseconds);
        let (profile_type, factor, counts_samples) = match &*thread.samples.weight_type {
            "" | "samples" if meta.interval > 0.0 => (wall, meta.interval * MILLISECOND_NS, true),
            "" | "samples" => return Err(invalid("it does not state the interval of its samples")),
            "tracing-ms" => (wall, MILLISECOND_NS, false),
            "bytes" => (ProfileType::new("bytes", Unit::Bytes), 1.0, false),
            other => return Err(invalid(&format!("{} is not a type of weight", quoted(other)))),
        };
        // On Windows, Firefox counts cycles of no fixed length.
        let cpu_unit_ns = unit_named(&meta.sample_units.cpu).filter(|&(unit, _)| unit == Unit::Nanoseconds);
        let set = &mut self.set;
        let (cpu, weighed) = (set.type_id(ProfileType::cpu())?, set.type_id(profile_type)?);

        let name = Some(&*thread.name).filter(|name| !name.is_empty());
        let name = name.map(|name| set.frame_id(Frame::thread(name))).transpose()?;
        let mut linked = LinkedStacks::new(set.stack(NodeId::ROOT, name)?, self.limits);
        frames.start_thread(thread);
        for (row, entry) in stacks.iter().enumerate() {
            let cell = |column: &[Number]| column.get(row).and_then(|cell| cell.get());
            let stack = linked.stack(entry.index(), set, |entry, set| frames.link(thread, entry, set))?;
            let weight = cell(weights).unwrap_or(1.0);
            let samples = if counts_samples { json::weight(weight)? } else { 0 };
            set.add(weighed, LabelsId::NONE, stack, Amount::new(samples, json::weight(weight * factor)?))?;
            if let Some((delta, (_, unit_ns))) =
                cell(cpu_deltas).filter(|&delta| delta > 0.0).zip(cpu_unit_ns)
            {
                set.add(cpu, LabelsId::NONE, stack, Amount::new(1, json::weight(delta * unit_ns as f64)?))?;
            }
        }
        Ok(())
    }

    fn widen_span(&mut self, samples: &Table, meta: &Meta) {
        let times = |column| samples.column(column).iter().filter_map(|time| time.get());
        let first = times("time").chain(times("timeDeltas")).next();
        let last = times("time").next_back().unwrap_or_else(|| times("timeDeltas").sum());
        if let Some(first) = first {
            let (start, end) = (meta.start_time + first, meta.start_time + last + meta.interval);
            self.span_ms =
                Some(self.span_ms.map_or((start, end), |span| (span.0.min(start), span.1.max(end))));
        }
    }
}

fn invalid(detail: &str) -> FormatError {
    FormatError::new(format!("the Firefox Profiler's file is not valid: {detail}"))
}
