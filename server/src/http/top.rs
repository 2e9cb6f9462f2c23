use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::error::ErrorBody;
use super::flamegraph::{FrameName, MAX_NODES};
use super::params::{FunctionParams, Params, RangeParams, SeriesParams, ViewParams, count};
use super::spans::SpanParams;
use super::{ApiError, AppState};
use crate::offload::offload;
use crate::query::compare::Order;
use crate::query::{Answer, Engine, Summary};

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TopParams {
    /// How many functions, 100 by default.
    limit: Option<usize>,
    order: Option<Order>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Top {
    #[serde(flatten)]
    summary: Summary,
    functions: Vec<TopFunction>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TopFunction {
    #[serde(flatten)]
    frame: FrameName,
    /// The weight of the stacks that end in it.
    #[serde(rename = "self")]
    own: u128,
    /// The weight of the stacks that pass through it.
    total: u128,
    self_samples: u128,
    total_samples: u128,
    /// Its part of `rate`, in that one's unit: for `cpu`, cores.
    #[schema(required)]
    self_cost: Option<f64>,
    #[schema(required)]
    total_cost: Option<f64>,
}

/// The heaviest functions
#[utoipa::path(
    get,
    path = "/api/v1/top",
    params(SeriesParams, RangeParams, SpanParams, FunctionParams, ViewParams, TopParams),
    responses((status = OK, body = Top), (status = "default", body = ErrorBody)),
)]
#[expect(clippy::too_many_arguments, reason = "each is an extractor")]
pub async fn top(
    State(app): AppState,
    engine: Engine,
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(spans): Params<SpanParams>,
    Params(function): Params<FunctionParams>,
    Params(view): Params<ViewParams>,
    Params(params): Params<TopParams>,
) -> Result<Response, ApiError> {
    let (selection, view) = (spans.narrow(series.selection(&app, &range)?)?, view.view(function)?);
    let limit = count("limit", params.limit, 100, MAX_NODES)?;
    let (answer, mut costs) = engine.functions(&selection, &view).await?;
    let reply = offload(move || {
        let Answer { summary, tree, memory: _memory } = answer;
        if params.order == Some(Order::Total) {
            costs.sort_by_key(|cost| std::cmp::Reverse(cost.total.weight));
        }
        let per_weight = summary.rate.as_ref().map(|rate| rate.per_weight);
        let functions = costs.iter().take(limit).map(|cost| TopFunction {
            frame: tree.frame(cost.frame).into(),
            own: cost.own.weight,
            total: cost.total.weight,
            self_samples: cost.own.samples,
            total_samples: cost.total.samples,
            self_cost: per_weight.map(|it| it * cost.own.weight as f64),
            total_cost: per_weight.map(|it| it * cost.total.weight as f64),
        });
        Ok(Json(Top { summary, functions: functions.collect() }).into_response())
    });
    reply.await
}
