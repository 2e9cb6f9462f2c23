//! Pyroscope selects services and types by labels. This finds the ones that a selector means.

use std::sync::LazyLock;

use axum::http::HeaderMap;
use flamekeep_profile::formats::FormatError;
use flamekeep_profile::formats::pyroscope::{SERVICE_LABEL, TypeId};
use flamekeep_profile::{Labels, ProfileType};
use regex::Regex;

use super::super::sender::{TENANT_LABEL, tenant};
use crate::budget::Reservation;
use crate::clock::{TimeRange, ceil_to};
use crate::http::ApiError;
use crate::matchers::Matchers;
use crate::query::{Engine, Selection};
use crate::tokens::Services;

/// PromQL's parser will not have `__name__` beside the metric's name that [`Matchers`] gives it.
const FAMILY: &str = "__family__";
static FAMILY_MATCHER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(^|[{,])\s*"?__name__"?\s*([=!])"#).expect("it is a valid regex"));

/// The labels that are not stored, but follow from a series' service and type.
const IMPLIED_LABELS: [&str; 8] = [
    SERVICE_LABEL,
    "__service_name__",
    "__profile_type__",
    "__name__",
    "__type__",
    "__unit__",
    "__period_type__",
    "__period_unit__",
];

/// What the answer to one request works with.
pub struct Asker {
    pub engine: Engine,
    pub services: Services,
    pub headers: HeaderMap,
    /// For the reply, which it outlives.
    pub memory: Reservation,
}

/// The series of one service and type that a selector means.
pub struct Scope {
    pub selection: Selection,
    pub profile_type: ProfileType,
    pub implied_labels: Labels,
}

impl Asker {
    pub fn new(engine: Engine, services: Services, headers: HeaderMap) -> Self {
        Self { memory: engine.memory.reservation(), engine, services, headers }
    }

    /// By service. A selector may begin with a type's id, as those of Grafana's variables do.
    pub async fn scopes(
        &self,
        selector: &str,
        type_id: Option<&TypeId>,
        range: TimeRange,
    ) -> Result<Vec<Scope>, ApiError> {
        let (prefix, matchers) = selector.split_at(match selector.find('{') {
            Some(brace) => brace,
            None if selector.contains('"') => 0,
            None => selector.len(),
        });
        let prefix = Some(prefix.trim()).filter(|id| !id.is_empty()).map(parse_type_id).transpose()?;
        let mut matchers: Matchers =
            FAMILY_MATCHER.replace_all(matchers, format!("${{1}}{FAMILY}$2")).parse()?;
        if let Some(tenants) = tenant(&self.headers) {
            let either: Vec<String> = tenants.split('|').map(regex::escape).collect();
            matchers = matchers.and(format!("{TENANT_LABEL}=~{:?}", either.join("|")).parse()?);
        }
        let (implied, stored) = matchers.partition(|name| name == FAMILY || is_implied(name));

        let mut scopes = Vec::new();
        for (service, types) in self.services(implied.equal_value(SERVICE_LABEL), range).await? {
            let is_wanted = |it: &ProfileType| prefix.iter().chain(type_id).all(|id| id.selects(it));
            for profile_type in types.into_iter().filter(is_wanted) {
                let labels = implied_labels(&service, &profile_type);
                if implied.select(|name| {
                    labels.get(if name == FAMILY { "__name__" } else { name }).map(String::as_str)
                }) {
                    let (service, type_name) = (service.clone(), profile_type.name.clone());
                    let selection =
                        Selection { service, type_name, matchers: stored.clone(), range, spans: None };
                    scopes.push(Scope { selection, profile_type, implied_labels: labels });
                }
            }
        }
        Ok(scopes)
    }

    /// Most selectors name one service, and then the others are not listed.
    async fn services(
        &self,
        only: Option<&str>,
        range: TimeRange,
    ) -> Result<Vec<(String, Vec<ProfileType>)>, ApiError> {
        if let Some(service) = only {
            self.services.check(service)?;
            return Ok(vec![(service.to_owned(), self.engine.types_of(service).await?)]);
        }
        let services = self.engine.services(&self.services, range).await?.into_iter().map(|service| {
            (service.name, service.types.into_iter().map(|it| ProfileType::new(it.name, it.unit)).collect())
        });
        Ok(services.collect())
    }
}

pub fn is_implied(label: &str) -> bool {
    IMPLIED_LABELS.contains(&label)
}

fn implied_labels(service: &str, profile_type: &ProfileType) -> Labels {
    let id = TypeId::describe(profile_type);
    let service = || service.to_owned();
    let values = [
        service(),
        service(),
        id.id,
        id.name,
        id.sample_type,
        id.sample_unit,
        id.period_type,
        id.period_unit,
    ];
    IMPLIED_LABELS.map(str::to_owned).into_iter().zip(values).filter(|(_, value)| !value.is_empty()).collect()
}

pub fn parse_type_id(id: &str) -> Result<TypeId, ApiError> {
    id.parse().map_err(|error: FormatError| ApiError::BadParameter(error.to_string()))
}

/// An end of zero is none.
pub fn time_range(start_ms: i64, end_ms: i64) -> Result<TimeRange, ApiError> {
    let seconds = |millis: i64| ceil_to(millis.clamp(0, TimeRange::EVER.to * 1000), 1000) / 1000;
    match end_ms {
        0 => Ok(TimeRange { from: seconds(start_ms), ..TimeRange::EVER }),
        _ if start_ms > end_ms => {
            Err(ApiError::BadParameter(format!("`start`, {start_ms}, is after `end`, {end_ms}")))
        }
        _ => Ok(TimeRange { from: seconds(start_ms), to: seconds(end_ms) }),
    }
}
