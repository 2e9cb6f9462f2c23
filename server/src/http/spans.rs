//! The parameters that narrow a query to a span or a trace, and the list of spans.

use std::collections::BTreeSet;
use std::str::FromStr;

use axum::Json;
use axum::extract::State;
use flamekeep_profile::{IdError, Labels};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::error::ErrorBody;
use super::params::{FunctionParams, Params, RangeParams, SeriesParams, count};
use super::{ApiError, AppState};
use crate::query::{Engine, Selection, SpanCost, SpanCosts, Summary};
use crate::store::SpanFilter;

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SpanParams {
    /// Only the samples of this span, by its id in hexadecimal. Several are joined by commas.
    span: Option<String>,
    /// Only the samples of this trace, likewise. Beside `span` it is passed over, since many samples name no trace.
    trace: Option<String>,
}

impl SpanParams {
    pub fn filter(&self) -> Result<Option<SpanFilter>, ApiError> {
        let [spans, traces] = [&self.span, &self.trace].map(|list| {
            list.as_deref()
                .unwrap_or_default()
                .split(',')
                .filter(|id| !id.trim().is_empty())
                .collect::<Vec<_>>()
        });
        span_filter(&spans, &traces)
    }

    pub fn narrow(&self, selection: Selection) -> Result<Selection, ApiError> {
        Ok(Selection { spans: self.filter()?, ..selection })
    }
}

/// `None` where no id is given.
pub fn span_filter<Id: AsRef<str>>(spans: &[Id], traces: &[Id]) -> Result<Option<SpanFilter>, ApiError> {
    let mut filter = SpanFilter { spans: parse_ids(spans)?, traces: parse_ids(traces)? };
    if !filter.spans.is_empty() {
        filter.traces.clear();
    }
    Ok(Some(filter).filter(SpanFilter::names_ids))
}

fn parse_ids<Id: FromStr<Err = IdError> + Ord>(texts: &[impl AsRef<str>]) -> Result<BTreeSet<Id>, ApiError> {
    let parse = |text: &str| {
        let shown = &text[..text.floor_char_boundary(60)];
        text.parse().map_err(|error| ApiError::BadParameter(format!("{shown:?} is no id: {error}")))
    };
    texts.iter().map(|text| parse(text.as_ref())).collect()
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SpanListParams {
    /// How many spans, 20 by default.
    limit: Option<usize>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SpanList {
    #[serde(flatten)]
    summary: Summary,
    /// Heaviest first.
    spans: Vec<ListedSpan>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ListedSpan {
    #[schema(required)]
    pub span: Option<String>,
    #[schema(required)]
    pub trace: Option<String>,
    /// With `function`, of the stacks that pass through it.
    pub weight: u128,
    pub samples: u128,
    /// Of all the span's stacks in the range.
    pub whole_weight: u128,
    /// The start of the first profile that holds it.
    pub from: i64,
    /// The end of the last.
    pub to: i64,
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    /// In the tracing system. Null without `--trace-url`, and where that needs an id which the samples lack.
    #[schema(required)]
    pub url: Option<String>,
}

/// The costliest spans
///
/// The total is that of all the selection's samples that carry a span or trace id.
#[utoipa::path(
    get,
    path = "/api/v1/spans",
    params(SeriesParams, RangeParams, SpanParams, FunctionParams, SpanListParams),
    responses((status = OK, body = SpanList), (status = "default", body = ErrorBody)),
)]
pub async fn spans(
    State(app): AppState,
    engine: Engine,
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(spans): Params<SpanParams>,
    Params(function): Params<FunctionParams>,
    Params(params): Params<SpanListParams>,
) -> Result<Json<SpanList>, ApiError> {
    let selection = spans.narrow(series.selection(&app, &range)?)?;
    let limit = count("limit", params.limit, 20, 1000)?;
    let SpanCosts { summary, spans } = engine.span_costs(&selection, function.function(), limit).await?;
    let listed = |SpanCost { context, amount, whole_weight, seen, labels }| ListedSpan {
        span: context.span.map(|id| id.to_string()),
        trace: context.trace.map(|id| id.to_string()),
        weight: amount.weight,
        samples: amount.samples,
        whole_weight,
        from: seen.from,
        to: seen.to,
        labels,
        url: app.trace_url.as_ref().and_then(|url| url.of(&selection.service, context, seen)),
    };
    Ok(Json(SpanList { summary, spans: spans.into_iter().map(listed).collect() }))
}
