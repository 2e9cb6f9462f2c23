use std::cmp::Reverse;
use std::collections::BTreeSet;

use flamekeep_profile::capture::captured_service;
use flamekeep_profile::counters::Counter;
use flamekeep_profile::{HOST_SERVICE, SOURCE_LABEL};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::clock::{MINUTE, TimeRange};
use crate::matchers::{Matchers, MatchersError};
use crate::query::Engine;
use crate::store::{Granularity, Piece, StoreError};

const MOST_HOSTS: usize = 200;
const MOST_HERTZ: u32 = 100_000;
const MOST_SECONDS: u32 = 3600;
/// As long as a collector lets a name be.
const LONGEST_NAME: usize = 255;
/// A host that has not run the service for this long is not chosen.
const RECENT_SECONDS: i64 = 2 * MINUTE;

/// Only `service` is required.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CaptureRequest {
    pub service: String,
    /// By their label `host`. By default, those on which the service was busiest in the last two minutes.
    pub hosts: Vec<String>,
    /// Chooses among those hosts by the service's labels, such as `{version="1.4"}`.
    #[serde(rename = "match")]
    pub matchers: String,
    /// How many hosts to choose.
    pub max_hosts: usize,
    /// `auto`, `wall`, or one of perf's generic names.
    pub event: String,
    /// In hertz.
    pub frequency: u32,
    pub seconds: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Matchers(#[from] MatchersError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Default for CaptureRequest {
    fn default() -> Self {
        let (service, hosts, matchers) = Default::default();
        Self {
            service,
            hosts,
            matchers,
            max_hosts: 10,
            event: "auto".to_owned(),
            frequency: 999,
            seconds: 30,
        }
    }
}

impl CaptureRequest {
    pub(super) fn check(&self) -> Result<(), RequestError> {
        let is_name = |name: &String| (1..=LONGEST_NAME).contains(&name.len()) && !name.contains('\0');
        let is_event = matches!(self.event.as_str(), "auto" | "wall" | "cpu-clock")
            || self.event.parse().is_ok_and(|counter: Counter| counter.raw_code().is_none());
        let fault = if !is_name(&self.service) {
            format!("`service` names the service to sample, in at most {LONGEST_NAME} bytes")
        } else if self.service == HOST_SERVICE || captured_service(&self.service).is_some() {
            format!("{:?} has no processes to sample: name a service that runs", self.service)
        } else if !self.hosts.iter().all(is_name) {
            format!("a host's name is 1 to {LONGEST_NAME} bytes of text, without U+0000")
        } else if self.hosts.len() > MOST_HOSTS || !(1..=MOST_HOSTS).contains(&self.max_hosts) {
            format!("a capture is of 1 to {MOST_HOSTS} hosts")
        } else if !self.hosts.is_empty() && !self.matchers.trim().is_empty() {
            "give `hosts` or `match`, not both".to_owned()
        } else if !is_event {
            "`event` is auto, wall, or one of perf's generic names, such as cpu-clock, cycles or page-faults"
                .to_owned()
        } else if !(1..=MOST_HERTZ).contains(&self.frequency) {
            format!("`frequency` is from 1 to {MOST_HERTZ} Hz")
        } else if !(1..=MOST_SECONDS).contains(&self.seconds) {
            format!("`seconds` is from 1 to {MOST_SECONDS}")
        } else {
            return Ok(());
        };
        Err(RequestError::Invalid(fault))
    }

    /// Sorted.
    pub(super) async fn hosts(&self, engine: &Engine) -> Result<Vec<String>, RequestError> {
        let mut hosts: BTreeSet<String> = self.hosts.iter().cloned().collect();
        if hosts.is_empty() {
            hosts.extend(self.busiest_hosts(engine).await?.into_iter().take(self.max_hosts));
        }
        if hosts.is_empty() {
            let which = if self.matchers.trim().is_empty() { "" } else { " with these labels" };
            return Err(RequestError::Invalid(format!(
                "no collector has sampled {:?}{which} in the last two minutes: check the name, or name the hosts",
                self.service
            )));
        }
        Ok(hosts.into_iter().collect())
    }

    async fn busiest_hosts(&self, engine: &Engine) -> Result<Vec<String>, RequestError> {
        let matchers = self.matchers.parse::<Matchers>()?.and_equal(SOURCE_LABEL, "collector");
        let now = engine.now();
        let range = TimeRange { from: now - RECENT_SECONDS, to: now + MINUTE };
        let selected = engine.series(&self.service, None, &matchers, range).await?;
        let host_of =
            |piece: &Piece<'_>| piece.label("host").filter(|host| !host.contains('\0')).map(str::to_owned);
        let granularity = Granularity { per_series: true, ..Granularity::TOTALS };
        let mut hosts =
            Vec::from_iter(engine.grouped_totals(&selected, range, granularity, host_of).await?.0);
        hosts.sort_by_key(|(_, totals)| Reverse(totals.amount.samples));
        Ok(hosts.into_iter().map(|(host, _)| host).collect())
    }
}
