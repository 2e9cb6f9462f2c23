//! What there is to ask about: types, labels and series.

use std::collections::{BTreeMap, BTreeSet};

use flamekeep_profile::Labels;
use flamekeep_profile::formats::pyroscope::TypeId;
use flamekeep_profile::formats::pyroscope::querier::*;

use super::super::sender::header_text;
use super::scope::{Asker, Scope, is_implied, time_range};
use crate::clock::TimeRange;
use crate::http::ApiError;
use crate::offload::offload;

/// A pair of strings in a map, and its share of the reply.
const LABEL_BYTES: usize = 160;

pub async fn profile_types(
    asker: &mut Asker,
    request: ProfileTypesRequest,
) -> Result<ProfileTypesResponse, ApiError> {
    let mut types = BTreeMap::new();
    for scope in asker.scopes("", None, time_range(request.start, request.end)?).await? {
        let described = TypeId::describe(&scope.profile_type);
        if !types.contains_key(&described.id) && has_series(asker, &scope).await? {
            types.insert(described.id.clone(), described);
        }
    }
    Ok(ProfileTypesResponse { profile_types: types.into_values().collect() })
}

pub async fn label_names(asker: &mut Asker, request: LabelNamesRequest) -> Result<NamesResponse, ApiError> {
    let range = time_range(request.start, request.end)?;
    let sets = label_sets(asker, &request.matchers, range, Wanted::Names).await?;
    // An older Grafana puts names into selectors without quotes.
    let takes_any_name = header_text(&asker.headers, "accept").contains("allow-utf8-labelnames=true");
    let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let names = sets.into_iter().flat_map(Labels::into_keys).filter(|name| takes_any_name || is_plain(name));
    Ok(NamesResponse { names: Vec::from_iter(BTreeSet::from_iter(names)) })
}

pub async fn label_values(asker: &mut Asker, request: LabelValuesRequest) -> Result<NamesResponse, ApiError> {
    let range = time_range(request.start, request.end)?;
    let sets = label_sets(asker, &request.matchers, range, Wanted::Only(vec![request.name])).await?;
    Ok(NamesResponse { names: sets.into_iter().flat_map(Labels::into_values).collect() })
}

pub async fn series(asker: &mut Asker, request: SeriesRequest) -> Result<SeriesResponse, ApiError> {
    let wanted = if request.label_names.is_empty() { Wanted::All } else { Wanted::Only(request.label_names) };
    let sets = label_sets(asker, &request.matchers, time_range(request.start, request.end)?, wanted).await?;
    let pairs = |labels: Labels| labels.into_iter().map(|(name, value)| LabelPair { name, value }).collect();
    let sets = sets.into_iter().filter(|labels| !labels.is_empty());
    Ok(SeriesResponse { labels_set: sets.map(|labels| LabelSet { labels: pairs(labels) }).collect() })
}

pub async fn stats(asker: &mut Asker, _: Empty) -> Result<GetProfileStatsResponse, ApiError> {
    let services = asker.engine.services(&asker.services, TimeRange::EVER).await?;
    let seen = services.iter().map(|service| TimeRange { from: service.first_seen, to: service.last_seen });
    let TimeRange { from, to } = seen.reduce(TimeRange::spanning).unwrap_or_default();
    Ok(GetProfileStatsResponse {
        data_ingested: !services.is_empty(),
        oldest_profile_time: from * 1000,
        newest_profile_time: to * 1000,
    })
}

#[derive(Clone)]
enum Wanted {
    All,
    /// Every label, with an empty value.
    Names,
    Only(Vec<String>),
}

impl Wanted {
    fn of<'a>(&self, labels: impl Iterator<Item = (&'a String, &'a String)>) -> Labels {
        let wanted = labels.filter_map(|(name, value)| match self {
            Self::Names => Some((name.clone(), String::new())),
            Self::Only(names) if !names.contains(name) => None,
            _ => Some((name.clone(), value.clone())),
        });
        wanted.collect()
    }
}

/// Of the series that have data in `range` and that any of `selectors` means.
async fn label_sets(
    asker: &mut Asker,
    selectors: &[String],
    range: TimeRange,
    wanted: Wanted,
) -> Result<BTreeSet<Labels>, ApiError> {
    let everything = [String::new()];
    let needs_no_series = matches!(&wanted, Wanted::Only(names) if names.iter().all(|name| is_implied(name)));
    let mut sets = BTreeSet::new();
    for selector in if selectors.is_empty() { &everything[..] } else { selectors } {
        for scope in asker.scopes(selector, None, range).await? {
            if needs_no_series {
                let labels = wanted.of(scope.implied_labels.iter());
                if !sets.contains(&labels) && has_series(asker, &scope).await? {
                    sets.insert(labels);
                }
                continue;
            }
            let selected = asker.engine.select_all_sources(&scope.selection).await?;
            let (totals, _) = asker.engine.totals(&selected, range).await?;
            let wanted = wanted.clone();
            let new: BTreeSet<Labels> = offload(move || {
                let present = selected.series().filter(|(_, series)| totals.series.contains(series.id));
                let labels = present.map(|(cohort, series)| {
                    wanted.of(cohort
                        .labels
                        .iter()
                        .chain(cohort.instance_labels(series))
                        .chain(&scope.implied_labels))
                });
                labels.collect()
            })
            .await;
            let labels = new.difference(&sets).flatten();
            asker
                .memory
                .grow(labels.map(|(name, value)| LABEL_BYTES + 2 * (name.len() + value.len())).sum())?;
            sets.extend(new);
        }
    }
    Ok(sets)
}

/// To the day, which takes no scan.
async fn has_series(asker: &Asker, scope: &Scope) -> Result<bool, ApiError> {
    Ok(!asker.engine.select_all_sources(&scope.selection).await?.is_empty())
}
