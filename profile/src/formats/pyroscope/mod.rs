//! Pyroscope's protocols: what its SDKs send, and what Grafana asks. `docs/clients.md` describes them.

mod ingest;
mod levels;
mod params;
pub mod push;
pub mod querier;
mod stack_lists;
mod type_id;

pub use ingest::{Ingest, IngestFormat, Parts};
pub use levels::Sides;
pub use params::{Name, parse_time};
pub use type_id::TypeId;

use super::pprof::{Negatives, Subtracted};
use super::span_ids::put_in_span;
use super::wire::{Delivery, take};
use super::{FormatError, Parsed, REQUEST_LABELS, decompress, pprof};
use crate::Labels;

pub const SERVICE_LABEL: &str = "service_name";
/// Names the profiler, as `/ingest`'s `spyName` does.
pub const SPY_LABEL: &str = "pyroscope_spy";

/// Go's mutex and block profiles have the same sample types, and a request's `family` tells them apart.
fn read_pprof(
    bytes: &[u8],
    family: &str,
    subtracted: Subtracted,
    delivery: &mut Delivery,
) -> Result<Parsed, FormatError> {
    let plain = decompress(bytes, &delivery.limits)?;
    if plain.is_empty() {
        return Ok(Parsed::default());
    }
    let file = pprof::Decoded::new(&plain, &delivery.limits)?;
    let mut parsed =
        pprof::convert(&file, Negatives::Skip, subtracted, &delivery.limits, &mut delivery.work)?;
    take(&mut delivery.limits.decompressed_bytes, plain.len())?;
    for name in parsed.profiles.iter_mut().map(|profile| &mut profile.profile_type.name) {
        if let Some(ours) = type_id::renamed(family, name) {
            *name = ours.to_owned();
        }
    }
    pprof::name_contention(&mut parsed);
    Ok(parsed)
}

/// Gives each profile the request's labels, which win over those of its samples.
fn deliver(
    mut parsed: Parsed,
    labels: &Labels,
    default_service: &str,
    delivery: &mut Delivery,
) -> Result<(), FormatError> {
    put_in_span(&mut parsed, labels);
    delivery.add(parsed, |profile| {
        profile.labels.extend(labels.clone().into_iter().filter(|(_, value)| !value.is_empty()));
        profile.labels.retain(|name, _| !name.starts_with("__") && !REQUEST_LABELS.contains(&name.as_str()));
        profile.labels.remove(SERVICE_LABEL).unwrap_or_else(|| default_service.to_owned())
    })
}
