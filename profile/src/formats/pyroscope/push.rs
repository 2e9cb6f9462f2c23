//! `push.v1`: pprof files, each with the labels of its series.

use super::{deliver, read_pprof};
use crate::formats::FormatError;
use crate::formats::pprof::Subtracted;
pub use crate::formats::wire::messages::push::*;
use crate::formats::wire::{Delivery, take};
use crate::{Counted, Labels, Limits, Window};

pub fn read(request: &PushRequest, limits: &Limits) -> Result<Delivery, FormatError> {
    let mut delivery = Delivery::new(limits);
    for series in &request.series {
        let labels: Labels =
            series.labels.iter().map(|pair| (pair.name.clone(), pair.value.clone())).collect();
        let name = labels.get("__name__").map_or("", String::as_str);
        let family = name.trim_start_matches("godeltaprof_");
        // `__delta__` asks the server to subtract, so `false` marks what is a difference already.
        let is_difference = family != name || labels.get("__delta__").is_some_and(|it| it == "false");
        let subtracted = if is_difference { Subtracted::ByClient } else { Subtracted::No };
        let label_bytes: usize = labels.iter().map(|(name, value)| 1 + name.len() + value.len()).sum();
        for sample in &series.samples {
            let mut parsed = read_pprof(&sample.raw_profile, family, subtracted, &mut delivery)?;
            for profile in parsed.profiles.iter_mut().filter(|it| !it.profile_type.is_snapshot()) {
                // Alloy's eBPF profiles and godeltaprof's bear only the time at which they were sent.
                if profile.counted == Counted::InWindow && profile.window.map_or(0, Window::duration_ms) == 0
                {
                    profile.counted = Counted::SinceLastProfile;
                }
            }
            take(&mut delivery.limits.decompressed_bytes, label_bytes.saturating_mul(parsed.profiles.len()))?;
            delivery.is_unique &=
                !sample.id.is_empty() || parsed.profiles.iter().all(|it| it.window.is_some());
            deliver(parsed, &labels, "unknown_service", &mut delivery)?;
        }
    }
    Ok(delivery)
}
