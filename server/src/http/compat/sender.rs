//! Who sent an upload, and the one way in which what they sent is stored.

use axum::http::HeaderMap;
use flamekeep_profile::formats::pyroscope::SPY_LABEL;
use flamekeep_profile::formats::wire::Delivery;
use flamekeep_profile::{Labels, SOURCE_LABEL, VERSION_LABEL};
use xxhash_rust::xxh3::Xxh3;

use crate::ingest::{IngestError, Prepared};

pub const TENANT_LABEL: &str = "tenant";

pub struct Sender {
    tenant: Option<String>,
    /// For profiles that do not say who measured them.
    source: String,
}

impl Sender {
    pub fn new(headers: &HeaderMap, source: &str) -> Self {
        Self { tenant: tenant(headers), source: source.to_owned() }
    }

    /// `request` is all that a retry would repeat. Returns why profiles were left out, for each of them.
    pub fn deliver(
        &self,
        delivery: Delivery,
        request: &[&[u8]],
        prepared: &mut Prepared,
    ) -> Vec<IngestError> {
        prepared.warnings.extend(delivery.warnings);
        let refusals = delivery.profiles.into_iter().filter_map(|(service, mut profile)| {
            self.label(&mut profile.labels);
            prepared.add(&service, profile).err()
        });
        let refusals = refusals.collect();
        if delivery.is_unique {
            let mut hash = Xxh3::new();
            for part in request.iter().chain([&self.tenant.as_deref().unwrap_or_default().as_bytes()]) {
                hash.update(&(part.len() as u64).to_le_bytes());
                hash.update(part);
            }
            prepared.count_once(hash.digest128());
        }
        refusals
    }

    /// For a protocol that cannot report a partial success.
    pub fn deliver_all(
        &self,
        delivery: Delivery,
        request: &[&[u8]],
        prepared: &mut Prepared,
    ) -> Result<(), IngestError> {
        self.deliver(delivery, request, prepared).into_iter().next().map_or(Ok(()), Err)
    }

    fn label(&self, labels: &mut Labels) {
        let first =
            |names: &[&str]| names.iter().find_map(|&name| labels.get(name).filter(|it| !it.is_empty()));
        let source = first(&[SOURCE_LABEL, SPY_LABEL, "spy_name"]).unwrap_or(&self.source).clone();
        let version = first(&[VERSION_LABEL, "service.version"]).cloned();
        labels.insert(SOURCE_LABEL.to_owned(), source);
        labels.extend(version.map(|version| (VERSION_LABEL.to_owned(), version)));
        labels.extend(self.tenant.clone().map(|tenant| (TENANT_LABEL.to_owned(), tenant)));
    }
}

/// `anonymous` is Pyroscope's word for none.
pub fn tenant(headers: &HeaderMap) -> Option<String> {
    Some(header_text(headers, "x-scope-orgid")).filter(|tenant| !tenant.is_empty() && tenant != "anonymous")
}

/// Empty where there is no such header.
pub fn header_text(headers: &HeaderMap, name: &str) -> String {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).unwrap_or_default()
}
