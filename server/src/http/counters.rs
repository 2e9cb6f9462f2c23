use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::error::ErrorBody;
use super::params::{Params, RangeParams, SeriesParams};
use super::{ApiError, AppState};
use crate::query::CounterTimeline;

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CounterParams {
    /// In seconds. It is raised to what the data allows; by default there are up to 400 steps.
    step: Option<u32>,
}

/// What `perf stat` shows: counts and rates, in all and over time
///
/// The service `[host]` has those of whole hosts.
#[utoipa::path(
    get,
    path = "/api/v1/counters",
    params(SeriesParams, RangeParams, CounterParams),
    responses((status = OK, body = CounterTimeline), (status = "default", body = ErrorBody)),
)]
pub async fn counters(
    State(app): AppState,
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(params): Params<CounterParams>,
) -> Result<Json<CounterTimeline>, ApiError> {
    Ok(Json(app.engine.counters(&series.selection(&app, &range)?, params.step.map(i64::from)).await?))
}
