use std::fmt;

use serde::{Deserialize, Serialize};

/// What a profile's weight measures. Weights of different types are never summed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProfileType {
    pub name: String,
    pub unit: Unit,
}

impl ProfileType {
    pub const CPU_NAME: &str = "cpu";

    pub fn new(name: impl Into<String>, unit: Unit) -> Self {
        Self { name: name.into(), unit }
    }

    pub fn cpu() -> Self {
        Self::new(Self::CPU_NAME, Unit::Nanoseconds)
    }

    /// The type of a perf event, given by its generic name, whose samples weigh their periods.
    pub fn of_event(event: &str) -> Self {
        match event {
            "cpu-clock" | "task-clock" => Self::cpu(),
            _ => Self::new(event, Unit::Count),
        }
    }

    /// Whether a profile says what existed at an instant, not what happened over a window. A sum
    /// of such profiles means nothing, so answers give their mean.
    pub fn is_snapshot(&self) -> bool {
        self.name.starts_with("inuse_")
            || matches!(self.name.as_str(), "goroutine" | "goroutines" | "threadcreate" | "live")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Nanoseconds,
    Bytes,
    /// Occurrences of what the type names: cycles, page faults, objects.
    Count,
    /// Millionths of a count, for input with fractions and no unit.
    Millionths,
}

impl Unit {
    pub const ALL: [Self; 4] = [Self::Nanoseconds, Self::Bytes, Self::Count, Self::Millionths];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Nanoseconds => "nanoseconds",
            Self::Bytes => "bytes",
            Self::Count => "count",
            Self::Millionths => "millionths",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|unit| unit.name() == name)
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
