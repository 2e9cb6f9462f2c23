//! Pyroscope's name for a type: `family:sample_type:unit:period_type:period_unit`.

use std::str::FromStr;

use super::querier;
use crate::formats::FormatError;
use crate::formats::error::quoted;
use crate::formats::measure::SAMPLES;
use crate::{ProfileType, Unit};

/// Our name, then Pyroscope's family, sample type and period. Grafana knows these ids, and goes by
/// them when it decides whether to draw a rate.
const KNOWN: &[(&str, &str, &str, &str)] = &[
    ("cpu", "process_cpu", "cpu", "cpu:nanoseconds"),
    ("wall", "wall", "wall", "wall:nanoseconds"),
    ("alloc_objects", "memory", "alloc_objects", "space:bytes"),
    ("alloc_space", "memory", "alloc_space", "space:bytes"),
    ("inuse_objects", "memory", "inuse_objects", "space:bytes"),
    ("inuse_space", "memory", "inuse_space", "space:bytes"),
    ("alloc_in_new_tlab_objects", "memory", "alloc_in_new_tlab_objects", ":"),
    ("alloc_in_new_tlab_bytes", "memory", "alloc_in_new_tlab_bytes", ":"),
    ("alloc_outside_tlab_objects", "memory", "alloc_outside_tlab_objects", ":"),
    ("alloc_outside_tlab_bytes", "memory", "alloc_outside_tlab_bytes", ":"),
    ("live", "memory", "live", ":"),
    ("bytes", "memory", "samples", ":"),
    ("mutex_count", "mutex", "contentions", "contentions:count"),
    ("mutex_duration", "mutex", "delay", "contentions:count"),
    ("block_count", "block", "contentions", "contentions:count"),
    ("block_duration", "block", "delay", "contentions:count"),
    ("goroutine", "goroutine", "goroutine", "goroutine:count"),
    ("goroutine", "goroutine", "goroutines", ":"),
    ("exceptions", "exceptions", "samples", ":"),
];

/// Our name for a sample type of `family`, where it is not the sample type's own.
pub(super) fn renamed(family: &str, sample_type: &str) -> Option<&'static str> {
    KNOWN.iter().find(|known| (known.1, known.2) == (family, sample_type)).map(|known| known.0)
}

/// What an id asks for. Its period is passed over, since each SDK spells that in its own way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeId {
    type_name: String,
    unit: String,
    /// Whether it asks for the sample counts of a time, as `process_cpu:samples:count` does.
    pub counts_samples: bool,
}

impl TypeId {
    pub fn selects(&self, profile_type: &ProfileType) -> bool {
        self.type_name == profile_type.name && (self.counts_samples || self.unit == profile_type.unit.name())
    }

    /// What the weights of an answer to it are.
    pub fn measured(&self) -> ProfileType {
        let name = if self.counts_samples { SAMPLES } else { &self.type_name };
        ProfileType::new(name, Unit::from_name(&self.unit).unwrap_or(Unit::Count))
    }

    /// The `units` and the `sampleRate` by which Pyroscope's JSON says what weights are.
    pub fn units_and_rate(&self) -> (&str, u32) {
        match self.unit.as_str() {
            "nanoseconds" if self.type_name == ProfileType::CPU_NAME => (SAMPLES, 1_000_000_000),
            "count" => ("objects", 100),
            unit => (unit, 100),
        }
    }

    /// How one of our types is listed.
    pub fn describe(profile_type: &ProfileType) -> querier::ProfileType {
        let escaped = profile_type.name.replace('%', "%25").replace(':', "%3A").replace('{', "%7B");
        let known = KNOWN.iter().find(|known| known.0 == profile_type.name).copied();
        let (_, family, sample_type, period) = known.unwrap_or(("", &escaped, &escaped, ":"));
        let (period_type, period_unit) = period.split_once(':').unwrap_or_default();
        querier::ProfileType {
            id: format!("{family}:{sample_type}:{}:{period}", profile_type.unit),
            name: family.to_owned(),
            sample_type: sample_type.to_owned(),
            sample_unit: profile_type.unit.to_string(),
            period_type: period_type.to_owned(),
            period_unit: period_unit.to_owned(),
        }
    }
}

impl FromStr for TypeId {
    type Err = FormatError;

    fn from_str(id: &str) -> Result<Self, FormatError> {
        let parts: Vec<&str> = id.trim().split(':').collect();
        let (&[family, sample_type, unit, _, _] | &[family, sample_type, unit, _, _, "delta"]) = &parts[..]
        else {
            return Err(FormatError::new(format!(
                "{} is not a profile type, such as process_cpu:cpu:nanoseconds:cpu:nanoseconds",
                quoted(id)
            )));
        };
        let counted = match (family, sample_type) {
            ("process_cpu", "samples" | "cpu_samples") => Some("cpu"),
            ("wall", "samples") => Some("wall"),
            _ => None,
        };
        let name = counted.or(renamed(family, sample_type)).unwrap_or(sample_type);
        Ok(Self {
            type_name: name.replace("%3A", ":").replace("%7B", "{").replace("%25", "%"),
            unit: unit.to_owned(),
            counts_samples: counted.is_some(),
        })
    }
}
