use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::error::ErrorBody;
use super::params::{FunctionParams, Params, RangeParams, SeriesParams, count};
use super::spans::SpanParams;
use super::{ApiError, AppState};
use crate::query::{Engine, LabelCosts};

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TopLabelsParams {
    /// The label whose values to rank, such as `endpoint`.
    by: String,
    /// How many values, 100 by default.
    limit: Option<usize>,
}

/// The heaviest values of a label
#[utoipa::path(
    get,
    path = "/api/v1/top/labels",
    params(SeriesParams, RangeParams, SpanParams, FunctionParams, TopLabelsParams),
    responses((status = OK, body = LabelCosts), (status = "default", body = ErrorBody)),
)]
pub async fn top_labels(
    State(app): AppState,
    engine: Engine,
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(spans): Params<SpanParams>,
    Params(function): Params<FunctionParams>,
    Params(params): Params<TopLabelsParams>,
) -> Result<Json<LabelCosts>, ApiError> {
    if params.by.is_empty() {
        return Err(ApiError::BadParameter("`by` names a label, such as endpoint".to_owned()));
    }
    let selection = spans.narrow(series.selection(&app, &range)?)?;
    let limit = count("limit", params.limit, 100, 100_000)?;
    Ok(Json(engine.label_costs(&selection, params.by, function.function(), limit).await?))
}
