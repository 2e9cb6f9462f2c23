use flamekeep_profile::{ProfileType, Quality, Unit};

use crate::price::CORES;
use crate::store::Totals;

/// Turns weights into costs that can be compared across ranges of different lengths.
#[derive(Clone, Debug)]
pub struct Meter {
    profile_type: ProfileType,
    basis: Basis,
}

/// What a cost is a weight per.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Basis {
    Second,
    Snapshot,
    /// For files that do not say how long they took, and for the runs of a benchmark.
    Profile,
}

impl Meter {
    /// The meter that suits all of `parts`.
    pub fn new<'a>(profile_type: ProfileType, parts: impl IntoIterator<Item = &'a Totals>) -> Self {
        let is_untimed = |part: &Totals| part.quality.profiles > 0 && part.quality.duration_ms == 0;
        let basis = if profile_type.is_snapshot() {
            Basis::Snapshot
        } else if parts.into_iter().any(is_untimed) {
            Basis::Profile
        } else {
            Basis::Second
        };
        Self { profile_type, basis }
    }

    /// Its caller counts the runs.
    pub fn per_run(profile_type: ProfileType) -> Self {
        Self { profile_type, basis: Basis::Profile }
    }

    pub fn unit(&self) -> String {
        let ProfileType { name, unit } = &self.profile_type;
        let thing = match unit {
            Unit::Nanoseconds if self.basis == Basis::Second && name == ProfileType::CPU_NAME => {
                return CORES.to_owned();
            }
            Unit::Nanoseconds => "seconds",
            Unit::Bytes => "bytes",
            Unit::Count | Unit::Millionths => flamekeep_profile::display::counted_thing(name),
        };
        format!("{thing}{}", if self.basis == Basis::Second { "/s" } else { "" })
    }

    /// How long instances were watched, in all.
    pub fn exposure(&self, quality: &Quality) -> f64 {
        match self.basis {
            Basis::Second => quality.duration_ms as f64 / 1000.0,
            Basis::Snapshot if quality.snapshots > 0 => quality.snapshots as f64,
            Basis::Snapshot | Basis::Profile => quality.profiles as f64,
        }
    }

    pub fn is_per_second(&self) -> bool {
        self.basis == Basis::Second
    }

    /// What a weight is multiplied by for its cost, if it was measured over `divisor` of exposure.
    pub fn per(&self, divisor: f64) -> f64 {
        let scale = match self.profile_type.unit {
            Unit::Nanoseconds => 1e-9,
            Unit::Millionths => 1e-6,
            Unit::Bytes | Unit::Count => 1.0,
        };
        if divisor > 0.0 { scale / divisor } else { 0.0 }
    }
}
