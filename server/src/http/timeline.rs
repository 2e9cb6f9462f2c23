use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::error::ErrorBody;
use super::params::{FunctionParams, Params, RangeParams, SeriesParams, StepParam, count, given};
use super::spans::SpanParams;
use super::{ApiError, AppState};
use crate::query::{Engine, Inlined, Timeline, TimelineOptions};

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TimelineParams {
    /// A label, each value of which gets a series.
    by: Option<String>,
    /// How many values of `by` to show, 10 by default. The rest are summed.
    limit: Option<usize>,
    /// With `fold`, only the calls of `function` that were not inlined count.
    inlined: Option<Inlined>,
}

/// Weight over time
#[utoipa::path(
    get,
    path = "/api/v1/timeline",
    params(SeriesParams, RangeParams, SpanParams, FunctionParams, StepParam, TimelineParams),
    responses((status = OK, body = Timeline), (status = "default", body = ErrorBody)),
)]
#[expect(clippy::too_many_arguments, reason = "each is an extractor")]
pub async fn timeline(
    State(app): AppState,
    engine: Engine,
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(spans): Params<SpanParams>,
    Params(function): Params<FunctionParams>,
    Params(step): Params<StepParam>,
    Params(params): Params<TimelineParams>,
) -> Result<Json<Timeline>, ApiError> {
    let options = TimelineOptions {
        step_seconds: step.seconds()?,
        by: given(params.by),
        limit: count("limit", params.limit, 10, 1000)?,
        function: function.function(),
        inlined: params.inlined.unwrap_or_default(),
    };
    Ok(Json(engine.timeline(&spans.narrow(series.selection(&app, &range)?)?, &options).await?))
}
