use axum::Json;
use axum::extract::State;

use super::error::ErrorBody;
use super::params::{Params, RangeParams, SeriesParams, StepParam};
use super::{ApiError, AppState};
use crate::query::CounterTimeline;

/// What `perf stat` shows: counts and rates, in all and over time
///
/// The service `[host]` has those of whole hosts.
#[utoipa::path(
    get,
    path = "/api/v1/counters",
    params(SeriesParams, RangeParams, StepParam),
    responses((status = OK, body = CounterTimeline), (status = "default", body = ErrorBody)),
)]
pub async fn counters(
    State(app): AppState,
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(step): Params<StepParam>,
) -> Result<Json<CounterTimeline>, ApiError> {
    Ok(Json(app.engine.counters(&series.selection(&app, &range)?, step.seconds()?).await?))
}
