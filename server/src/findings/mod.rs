//! Functions that got costlier and stayed so. One server's [`Watcher`] finds and stores them, and requests read them.
//!
//! The statistics are in the profile crate. `schedule` says when to look at what, `look` does it, and `records`
//! makes findings of what it shows.

mod look;
mod records;
mod report;
mod schedule;
mod watcher;
mod weekly;

use std::collections::BTreeMap;
use std::time::Duration;

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{IntGaugeVec, Opts};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::clock::TimeRange;
use crate::store::{FindingFilter, FindingRow, Result, Store, StoreError};
use crate::tokens::Services;
pub use report::Report;
pub use watcher::Watcher;
pub use weekly::Growth;

/// How many findings one answer, or one service's watcher, takes account of.
const MOST_READ: i64 = 10_000;

const SCRAPE_PATIENCE: Duration = Duration::from_secs(1);

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum FindingState {
    Open,
    Resolved,
    Dismissed,
}

impl FindingState {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Resolved => "resolved",
            Self::Dismissed => "dismissed",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub id: String,
    pub service: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub state: FindingState,
    pub began: i64,
    /// The end of the newest profiles in which the cost was still up.
    pub last_seen: i64,
    /// When the cost returned.
    #[schema(required)]
    pub resolved: Option<i64>,
    #[serde(flatten)]
    pub report: Report,
}

/// The findings of one type and state that blame a function of one name, such as a library's in many services.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FindingGroup {
    /// Places in `findings`, the largest rise first.
    pub findings: Vec<usize>,
    pub service_count: usize,
    /// Of all of them together.
    pub rise: f64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FindingList {
    pub findings: Vec<Finding>,
    /// Open ones first. Types take turns, each with its largest rise first.
    pub groups: Vec<FindingGroup>,
    /// With those beyond the limit.
    pub group_count: usize,
}

pub struct FindingQuery {
    pub services: Services,
    pub type_name: Option<String>,
    pub state: Option<FindingState>,
    pub range: TimeRange,
    /// Of groups.
    pub limit: usize,
}

pub struct Findings {
    store: Store,
}

impl Findings {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    pub async fn list(&self, query: &FindingQuery) -> Result<FindingList> {
        let filter = FindingFilter {
            services: &query.services,
            type_name: query.type_name.as_deref(),
            state: query.state.map(FindingState::name),
            range: query.range,
            with_tracking: false,
            limit: MOST_READ,
        };
        let findings = self.store.findings(filter).await?.iter().map(Finding::of).collect::<Result<_>>()?;
        Ok(grouped(findings, query.limit))
    }

    /// Changes all of them, or none if some are not among the services' findings. Returns those.
    pub async fn dismiss(&self, among: &Services, ids: &[String], is_dismissed: bool) -> Result<Vec<String>> {
        self.store.dismiss_findings(among, ids, is_dismissed).await
    }

    /// It is read from the store, so every server gives the same. `None` while there is no open finding, or no answer.
    pub async fn metric(&self) -> Option<MetricFamily> {
        let options =
            Opts::new("flamekeep_open_findings", "Findings that are neither resolved nor dismissed.");
        let gauges = IntGaugeVec::new(options, &["service", "type"]).expect("its names are valid");
        for open in timeout(SCRAPE_PATIENCE, self.store.count_open_findings()).await.ok()?.ok()? {
            gauges.with_label_values(&[open.service, open.type_name]).set(open.count);
        }
        gauges.collect().pop().filter(|family| !family.get_metric().is_empty())
    }
}

impl Finding {
    fn of(row: &FindingRow) -> Result<Self> {
        let state = match (row.is_dismissed, row.resolved) {
            (true, _) => FindingState::Dismissed,
            (_, Some(_)) => FindingState::Resolved,
            _ => FindingState::Open,
        };
        let FindingRow { began, last_seen, resolved, .. } = *row;
        let (id, service, type_name) = (row.id.clone(), row.service.clone(), row.type_name.clone());
        Ok(Self { id, service, type_name, state, began, last_seen, resolved, report: parse(&row.report)? })
    }
}

fn grouped(mut findings: Vec<Finding>, limit: usize) -> FindingList {
    findings.sort_by(|a, b| b.report.rise.total_cmp(&a.report.rise));
    let mut by_type: BTreeMap<_, BTreeMap<String, Vec<Finding>>> = BTreeMap::new();
    for finding in findings {
        let of_type =
            by_type.entry((finding.state, finding.type_name.clone(), finding.report.cost_unit.clone()));
        of_type.or_default().entry(finding.report.function.clone()).or_default().push(finding);
    }
    let rise = |group: &[Finding]| group.iter().map(|it| it.report.rise).sum::<f64>();
    // Cores and bytes cannot be ranked against each other, so each type's largest comes before any type's second.
    let mut ranked = Vec::new();
    for ((state, _, unit), groups) in by_type {
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by(|a, b| rise(b).total_cmp(&rise(a)));
        ranked.extend(
            groups.into_iter().enumerate().map(|(rank, group)| ((state, rank, unit != "cores"), group)),
        );
    }
    ranked.sort_by_key(|(rank, _)| *rank);

    let mut list = FindingList { findings: Vec::new(), groups: Vec::new(), group_count: ranked.len() };
    for (_, group) in ranked.into_iter().take(limit) {
        let service_count = group.iter().map(|it| &it.service).collect::<hashbrown::HashSet<_>>().len();
        let findings = (list.findings.len()..).take(group.len()).collect();
        list.groups.push(FindingGroup { findings, service_count, rise: rise(&group) });
        list.findings.extend(group);
    }
    list
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| StoreError::Damaged(format!("a finding cannot be read: {error}")))
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("its keys are text")
}
