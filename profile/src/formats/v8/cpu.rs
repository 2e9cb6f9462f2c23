//! A `.cpuprofile`: a call tree, the node of each sample, and the microseconds between samples.
//!
//! ```json
//! {"nodes": [{"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2]},
//!            {"id": 2, "callFrame": {"functionName": "parse", "url": "/srv/cart.js", "lineNumber": 7}}],
//!  "startTime": 5000, "endTime": 8000, "samples": [2, 2], "timeDeltas": [900, 1060]}
//! ```
//!
//! V8 samples by the clock on the wall, so all samples are `wall`, and those that are not idle are `cpu`.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::tree::{Node, Tree};
use super::{invalid, trace};
use crate::formats::json::{self, List, Number};
use crate::formats::{FormatError, LabelsId, Parsed, ProfileSet, Work};
use crate::{Amount, Limits, ProfileType, Rescale, Unit, UnixMillis, Window};

/// One thread's samples. Times are microseconds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Recording {
    pub nodes: List<Node>,
    pub samples: List<Number>,
    pub time_deltas: List<f64>,
    start_time: f64,
    end_time: f64,
    /// The older form has these in place of `nodes` and `timeDeltas`, and starts and ends in seconds.
    head: Option<IgnoredAny>,
    timestamps: List<f64>,
    /// If so, the file is a trace.
    trace_events: Option<IgnoredAny>,
}

pub(in crate::formats) fn read(json: &[u8], limits: &Limits) -> Result<Parsed, FormatError> {
    let file = if json.trim_ascii_start().starts_with(b"[") {
        json::parse::<IgnoredAny>(json, limits).map(|_| None)?
    } else {
        Some(json::parse::<Recording>(json, limits)?).filter(|file| file.trace_events.is_none())
    };
    let is_nested = file.as_ref().is_some_and(|file| file.head.is_some());
    let mut warnings = Vec::new();
    let recordings = file.map_or_else(|| trace::recordings(json, &mut warnings), |file| Ok(vec![file]))?;

    let mut work = Work::new(limits);
    let mut set = ProfileSet::new(limits, &mut work);
    let cpu = set.type_id(ProfileType::cpu())?;
    let wall = set.type_id(ProfileType::new("wall", Unit::Nanoseconds))?;
    let mut longest_ns = 0;
    for mut recording in recordings {
        let mut tree = if is_nested {
            Tree::nested(json, limits)?
        } else {
            Tree::listed(std::mem::take(&mut recording.nodes.0), limits)
        };
        let amounts = recording.amounts(&tree)?;
        longest_ns = longest_ns.max(amounts.iter().copied().sum::<Amount>().weight);
        for (position, amount) in tree.positions().zip(amounts).filter(|(_, amount)| !amount.is_zero()) {
            let stack = tree.stack(position, &mut set)?;
            set.add(wall, LabelsId::NONE, stack, amount)?;
            if !tree.node(position).is_idle() {
                set.add(cpu, LabelsId::NONE, stack, amount)?;
            }
        }
    }
    // V8's clock counts from boot. Of a window in 1970, a server keeps only the length.
    let end = UnixMillis(longest_ns.div_ceil(1_000_000).try_into().unwrap_or(i64::MAX));
    let mut parsed = set.finish(Some(Window { start: UnixMillis(0), end }))?;
    if parsed.profiles.iter().any(|profile| profile.quality.truncated_weight > 0) {
        parsed
            .warnings
            .push("some samples refer to nodes that the file lacks, and count as [truncated]".to_owned());
    }
    parsed.warnings.extend(warnings);
    Ok(parsed)
}

impl Recording {
    /// By the position of each node. As in DevTools, a sample lasts until the next, and the last as long
    /// as the mean.
    fn amounts(&self, tree: &Tree<'_>) -> Result<Vec<Amount>, FormatError> {
        let mut amounts = vec![Amount::ZERO; tree.positions().len()];
        let mut timed = self.timed_samples(tree)?;
        // Samples that other threads take can come out of order.
        timed.sort_by_key(|&(time_ns, _)| time_ns);
        if let [(first_ns, _), .., (last_ns, last)] = timed[..] {
            for pair in timed.windows(2) {
                amounts[pair[0].1 as usize] += Amount::new(1, pair[1].0.abs_diff(pair[0].0).into());
            }
            let mean_ns = last_ns.abs_diff(first_ns) / (timed.len() as u64 - 1);
            amounts[last as usize] += Amount::new(1, mean_ns.into());
            return Ok(amounts);
        }

        // With no times to go by, samples share the whole length.
        for &id in self.samples.iter() {
            amounts[tree.position_of(id) as usize].samples += 1;
        }
        for position in tree.positions().filter(|_| self.samples.is_empty()) {
            amounts[position as usize].samples = json::weight(tree.node(position).hit_count)?;
        }
        let unit_ns = if self.head.is_some() { 1e9 } else { 1e3 };
        let length_ns = json::weight((self.end_time - self.start_time).max(0.0) * unit_ns)?;
        let mut shares = Rescale::new(amounts.iter().copied().sum::<Amount>().samples, length_ns);
        amounts.iter_mut().for_each(|amount| amount.weight = shares.scale(amount.samples));
        Ok(amounts)
    }

    /// Each with the position of its node. Empty if the file has no times.
    fn timed_samples(&self, tree: &Tree<'_>) -> Result<Vec<(i64, u32)>, FormatError> {
        let (samples, deltas, stamps) = (self.samples.len(), self.time_deltas.len(), self.timestamps.len());
        if (1..samples).contains(&(deltas + stamps)) || deltas > samples {
            return Err(invalid(&format!("it has {samples} samples but {} times", deltas + stamps)));
        }
        let summed = self.time_deltas.iter().scan(0.0, |time, delta| {
            *time += delta;
            Some(*time)
        });
        let stamped = self.timestamps.iter().map(|time| time - self.timestamps[0]);
        let times_ns = summed.chain(stamped).map(|time| (time * 1000.0).round() as i64);
        Ok(times_ns.zip(self.samples.iter().map(|&id| tree.position_of(id))).collect())
    }
}
