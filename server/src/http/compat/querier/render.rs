//! `/pyroscope/render` and `/pyroscope/render-diff`: the answers of `querier.v1` in Pyroscope's older JSON.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use flamekeep_profile::UnixMillis;
use flamekeep_profile::formats::pyroscope::parse_time;
use flamekeep_profile::formats::pyroscope::querier::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::scope::{Asker, parse_type_id};
use super::{series, stacks};
use crate::clock::{HOUR, TimeRange, ceil_to};
use crate::http::access::Caller;
use crate::http::error::ErrorDetail;
use crate::http::params::{Params, given};
use crate::http::{ApiError, Routes};
use crate::offload::offload;
use crate::query::Engine;
use crate::store::FINEST_STEP;

const MOST_POINTS: i64 = 400;
const MOST_GROUPS: i64 = 100;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(pyroscope_render)).routes(routes!(pyroscope_render_diff))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
struct RenderParams {
    /// A type's id and a selector: `process_cpu:cpu:nanoseconds:cpu:nanoseconds{service_name="shop"}`.
    query: String,
    /// A Unix time, `now` or `now-1h`. An hour before `until` by default.
    from: Option<String>,
    until: Option<String>,
    /// `dot` for a call graph; anything else gives JSON.
    format: Option<String>,
    /// A label, whose heaviest values each get a timeline in `groups`.
    group_by: Option<String>,
    /// `avg` for timelines of the mean profile.
    aggregation: Option<String>,
    #[serde(alias = "max-nodes")]
    max_nodes: Option<i64>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
struct RenderDiffParams {
    left_query: String,
    left_from: Option<String>,
    left_until: Option<String>,
    right_query: String,
    right_from: Option<String>,
    right_until: Option<String>,
    #[serde(alias = "max-nodes")]
    max_nodes: Option<i64>,
}

/// A flame graph and its timeline, or a call graph
#[utoipa::path(
    get,
    path = "/pyroscope/render",
    tag = "pyroscope",
    params(RenderParams),
    responses(
        (status = OK, content((Object = "application/json"), (String = "text/plain"))),
        (status = "default", body = ErrorDetail),
    ),
)]
async fn pyroscope_render(
    engine: Engine,
    caller: Caller,
    headers: HeaderMap,
    Params(params): Params<RenderParams>,
) -> Result<Response, ApiError> {
    let mut request = request(&engine, &params.query, [params.from, params.until], params.max_nodes)?;
    let mut asker = Asker::new(engine, caller.services.clone(), headers);
    if params.format.as_deref() == Some("dot") {
        request.set_format(ProfileFormat::Dot);
        return Ok(stacks::flame_graph(&mut asker, request).await?.dot.into_response());
    }
    let SelectMergeStacktracesRequest { profile_type_id, label_selector, start, end, .. } = request.clone();
    let graph = stacks::flame_graph(&mut asker, request).await?.flamegraph;

    let step_ms = ceil_to(((end - start) / MOST_POINTS).max(1), FINEST_STEP * 1000);
    let step = step_ms as f64 / 1000.0;
    let mut whole =
        SelectSeriesRequest { profile_type_id, label_selector, start, end, step, ..Default::default() };
    if params.aggregation.as_deref() == Some("avg") {
        whole.set_aggregation(TimeSeriesAggregationType::Average);
    }
    let timeline = |series: &Series| {
        let mut samples = vec![0; (ceil_to(end - start, step_ms) / step_ms) as usize];
        for point in &series.points {
            // A point is stamped with the end of its step.
            if let Some(sample) = samples.get_mut(((point.timestamp - start) / step_ms - 1) as usize) {
                *sample = point.value.round() as u64;
            }
        }
        json!({"startTime": start / 1000, "durationDelta": step_ms / 1000, "samples": samples})
    };
    let mut groups = None;
    if let Some(label) = given(params.group_by) {
        let request = SelectSeriesRequest { group_by: vec![label], limit: MOST_GROUPS, ..whole.clone() };
        let name = |series: &Series| series.labels.first().map_or("*", |label| &label.value).to_owned();
        let lines = series::select(&mut asker, request).await?.series;
        groups = Some(BTreeMap::from_iter(lines.iter().map(|line| (name(line), timeline(line)))));
    }
    let id = whole.profile_type_id.clone();
    let sum = series::select(&mut asker, whole).await?.series.pop().unwrap_or_default();
    let more = [("timeline", timeline(&sum)), ("groups", json!(groups))];
    reply(graph.unwrap_or_else(|| stacks::empty_graph(1)), (&id, "single"), more).await
}

/// Two flame graphs as one
#[utoipa::path(
    get,
    path = "/pyroscope/render-diff",
    tag = "pyroscope",
    params(RenderDiffParams),
    responses((status = OK, body = Object), (status = "default", body = ErrorDetail)),
)]
async fn pyroscope_render_diff(
    engine: Engine,
    caller: Caller,
    headers: HeaderMap,
    Params(params): Params<RenderDiffParams>,
) -> Result<Response, ApiError> {
    let left = request(&engine, &params.left_query, [params.left_from, params.left_until], params.max_nodes)?;
    let right =
        request(&engine, &params.right_query, [params.right_from, params.right_until], params.max_nodes)?;
    let (id, mut asker) =
        (left.profile_type_id.clone(), Asker::new(engine, caller.services.clone(), headers));
    let diff = stacks::diff(&mut asker, DiffRequest { left: Some(left), right: Some(right) }).await?;
    let graph = diff.flamegraph.unwrap_or_default();
    let more = [("leftTicks", json!(graph.left_ticks)), ("rightTicks", json!(graph.right_ticks))];
    reply(graph, (&id, "double"), more).await
}

fn request(
    engine: &Engine,
    query: &str,
    [from, until]: [Option<String>; 2],
    max_nodes: Option<i64>,
) -> Result<SelectMergeStacktracesRequest, ApiError> {
    let now = UnixMillis::from_seconds(engine.now() + 1);
    let time = |text: String| match parse_time(&text, now) {
        Some(time) => Ok(time.0.clamp(1, TimeRange::EVER.to * 1000)),
        None if text == "0" => Ok(0),
        None => Err(ApiError::BadParameter(format!(
            "{:?} is no time: give Unix seconds or milliseconds, now or now-1h",
            &text[..text.floor_char_boundary(60)]
        ))),
    };
    let end = given(until).map(time).transpose()?.filter(|&end| end > 0).unwrap_or(now.0);
    let start = given(from).map(time).transpose()?.unwrap_or((end - HOUR * 1000).max(0));
    let (id, selector) = query.split_at(query.find('{').unwrap_or(query.len()));
    Ok(SelectMergeStacktracesRequest {
        profile_type_id: id.trim().to_owned(),
        label_selector: selector.to_owned(),
        start,
        end,
        max_nodes: max_nodes.unwrap_or(0),
        ..Default::default()
    })
}

async fn reply(
    graph: FlameGraph,
    (id, format): (&str, &str),
    more: [(&'static str, Value); 2],
) -> Result<Response, ApiError> {
    let type_id = parse_type_id(id)?;
    let (units, rate) = type_id.units_and_rate();
    let name = id.split(':').nth(1);
    let metadata = json!({"format": format, "spyName": "", "sampleRate": rate, "units": units, "name": name});
    let write = move || {
        let FlameGraph { names, levels, total, max_self, .. } = graph;
        let levels = levels.into_iter().map(|level| level.values).collect();
        let flamebearer = Flamebearer { names, levels, num_ticks: total, max_self };
        Json(Rendered { version: 1, flamebearer, metadata, more: more.into() }).into_response()
    };
    Ok(offload(write).await)
}

#[derive(Serialize)]
struct Rendered {
    version: u8,
    flamebearer: Flamebearer,
    metadata: Value,
    #[serde(flatten)]
    more: BTreeMap<&'static str, Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Flamebearer {
    names: Vec<String>,
    levels: Vec<Vec<i64>>,
    num_ticks: i64,
    max_self: i64,
}
