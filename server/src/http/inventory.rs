//! What there is to ask about, and what it takes to keep.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::Caller;
use super::error::ErrorBody;
use super::params::{Params, RangeParams, SeriesParams, count, given};
use super::spans::SpanParams;
use super::{ApiError, AppState};
use crate::clock::TimeRange;
use crate::price::Price;
use crate::query::Label;
use crate::store::{Collector, Coverage, Selected, Service, Status};

#[derive(Debug, Serialize, ToSchema)]
pub struct Services {
    range: TimeRange,
    services: Vec<Service>,
}

/// The services and their types
///
/// Without `from` and `to`, all that have data.
#[utoipa::path(
    get,
    path = "/api/v1/services",
    params(RangeParams),
    responses((status = OK, body = Services), (status = "default", body = ErrorBody)),
)]
pub async fn services(
    State(app): AppState,
    caller: Caller,
    Params(range): Params<RangeParams>,
) -> Result<Json<Services>, ApiError> {
    let range = range.range_or_ever(&app)?;
    Ok(Json(Services { range, services: app.engine.services(&caller.services, range).await? }))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ServiceParam {
    service: String,
}

/// Delete a service and all of its data
#[utoipa::path(
    delete,
    path = "/api/v1/services",
    params(ServiceParam),
    responses((status = NO_CONTENT), (status = "default", body = ErrorBody)),
)]
pub async fn delete_service(
    State(app): AppState,
    Params(param): Params<ServiceParam>,
) -> Result<StatusCode, ApiError> {
    if app.ingest.delete_service(&param.service).await? {
        Ok(StatusCode::NO_CONTENT)
    } else {
        Err(ApiError::NotFound(format!("there is no service {:?}", param.service)))
    }
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LabelsParams {
    /// How many values of each label, 1000 by default.
    limit: Option<usize>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct LabelList {
    range: Coverage,
    labels: Vec<Label>,
}

/// A service's labels and their values
///
/// Without `type`, of every type; without `from` and `to`, of all time.
#[utoipa::path(
    get,
    path = "/api/v1/labels",
    params(SeriesParams, RangeParams, SpanParams, LabelsParams),
    responses((status = OK, body = LabelList), (status = "default", body = ErrorBody)),
)]
pub async fn labels(
    State(app): AppState,
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(spans): Params<SpanParams>,
    Params(params): Params<LabelsParams>,
) -> Result<Json<LabelList>, ApiError> {
    let (range, matchers) = (range.range_or_ever(&app)?, series.matchers()?);
    let limit = count("limit", params.limit, 1000, 1_000_000)?;
    let selected =
        app.engine.series(&series.service, given(series.type_name).as_deref(), &matchers, range).await?;
    let selected = spans.filter()?.into_iter().fold(selected, Selected::in_spans);
    let (labels, range) = app.engine.labels(selected, range, limit).await?;
    Ok(Json(LabelList { range, labels }))
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Collectors {
    collectors: Vec<Collector>,
}

/// The collectors that were heard from in the last week
///
/// Those of one host are told apart by event, service and target. One is left out once it has been silent
/// for an hour while another on its host reported.
#[utoipa::path(
    get,
    path = "/api/v1/collectors",
    responses((status = OK, body = Collectors), (status = "default", body = ErrorBody)),
)]
pub async fn collectors(State(app): AppState) -> Result<Json<Collectors>, ApiError> {
    Ok(Json(Collectors { collectors: app.ingest.collectors().await? }))
}

/// What a core costs, to show any cost in cores as money
#[utoipa::path(
    get,
    path = "/api/v1/price",
    responses((status = OK, body = Price), (status = "default", body = ErrorBody)),
)]
pub async fn price(State(app): AppState) -> Json<Price> {
    Json(Price { core: app.core_price.clone() })
}

/// Retention, the rollup backlog, and the space that each service and tier takes
#[utoipa::path(
    get,
    path = "/api/v1/status",
    responses((status = OK, body = Status), (status = "default", body = ErrorBody)),
)]
pub async fn status(State(app): AppState) -> Result<Json<Status>, ApiError> {
    Ok(Json(app.engine.status().await?))
}
