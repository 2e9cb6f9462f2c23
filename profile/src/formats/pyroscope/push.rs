//! `push.v1`: pprof files, each with the labels of its series.

use prost::bytes::Bytes;

use super::{deliver, read_pprof};
use crate::formats::FormatError;
use crate::formats::wire::{Delivery, messages, take};
use crate::{Labels, Limits};

messages! {
    PushRequest {
        1 series: Vec<RawProfileSeries> [message, repeated],
    }
    RawProfileSeries {
        1 labels: Vec<LabelPair> [message, repeated],
        2 samples: Vec<RawSample> [message, repeated],
    }
    LabelPair {
        1 name: String [string],
        2 value: String [string],
    }
    RawSample {
        /// A pprof file, gzipped or not.
        1 raw_profile: Bytes [bytes = "bytes"],
        2 id: String [string],
    }
    PushResponse {}
}

/// Values are taken to cover their own window: none is subtracted from an earlier one.
pub fn read(request: &PushRequest, limits: &Limits) -> Result<Delivery, FormatError> {
    let mut delivery = Delivery::new(limits);
    for series in &request.series {
        let labels: Labels =
            series.labels.iter().map(|pair| (pair.name.clone(), pair.value.clone())).collect();
        let family = labels.get("__name__").map_or("", |name| name.trim_start_matches("godeltaprof_"));
        let label_bytes: usize = labels.iter().map(|(name, value)| 1 + name.len() + value.len()).sum();
        for sample in &series.samples {
            let parsed = read_pprof(&sample.raw_profile, family, &mut delivery)?;
            take(&mut delivery.limits.decompressed_bytes, label_bytes.saturating_mul(parsed.profiles.len()))?;
            delivery.is_unique &=
                !sample.id.is_empty() || parsed.profiles.iter().all(|it| it.window.is_some());
            deliver(parsed, &labels, "unknown_service", &mut delivery)?;
        }
    }
    Ok(delivery)
}
