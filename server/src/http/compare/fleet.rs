use axum::Json;
use axum::extract::State;
use flamekeep_profile::ProfileType;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::http::access::Caller;
use crate::http::error::ErrorBody;
use crate::http::params::{Params, RangeParams, SeriesParams, count, given};
use crate::http::{ApiError, App, AppState};
use crate::query::Engine;
use crate::query::compare::{
    DeploymentOptions, Deployments, Fleet, FleetGrouping, FleetSelection, FleetTop, Order,
};

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DeploymentParams {
    /// How many of the newest to list, 20 by default.
    limit: Option<usize>,
    /// How many of the newest to compare with the one before, 5 by default. With 0, no stacks are read.
    compare: Option<usize>,
}

/// A service's versions: when and where each ran, and what it cost against the one before
///
/// Without `from` and `to`, of all time.
#[utoipa::path(
    get,
    path = "/api/v1/deployments",
    params(SeriesParams, RangeParams, DeploymentParams),
    responses((status = OK, body = Deployments), (status = "default", body = ErrorBody)),
)]
pub async fn deployments(
    State(app): AppState,
    engine: Engine,
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(params): Params<DeploymentParams>,
) -> Result<Json<Deployments>, ApiError> {
    let options = DeploymentOptions {
        limit: count("limit", params.limit, 20, 1000)?,
        compared: params.compare.unwrap_or(5),
    };
    let all = series.selection(&app, &range.or_ever())?;
    Ok(Json(engine.deployments(&all, options).await?))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FleetParams {
    /// What the weight measures; `cpu` by default.
    #[serde(rename = "type")]
    type_name: Option<String>,
    /// Prometheus label matchers, applied to every service.
    #[serde(rename = "match")]
    matchers: Option<String>,
}

impl FleetParams {
    fn selection(self, app: &App, caller: &Caller, range: &RangeParams) -> Result<FleetSelection, ApiError> {
        Ok(FleetSelection {
            services: caller.services.clone(),
            type_name: given(self.type_name).unwrap_or_else(|| ProfileType::CPU_NAME.to_owned()),
            matchers: self.matchers.unwrap_or_default().parse()?,
            range: range.range(app)?,
        })
    }
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct VerdictParams {
    /// Whether to give the verdict on each service's current version; true by default.
    verdicts: Option<bool>,
}

/// Every service by cost, with its current version and the verdict on that
#[utoipa::path(
    get,
    path = "/api/v1/fleet",
    params(FleetParams, RangeParams, VerdictParams),
    responses((status = OK, body = Fleet), (status = "default", body = ErrorBody)),
)]
pub async fn fleet(
    State(app): AppState,
    engine: Engine,
    caller: Caller,
    Params(fleet): Params<FleetParams>,
    Params(range): Params<RangeParams>,
    Params(params): Params<VerdictParams>,
) -> Result<Json<Fleet>, ApiError> {
    Ok(Json(engine.fleet(&fleet.selection(&app, &caller, &range)?, params.verdicts.unwrap_or(true)).await?))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FleetTopParams {
    group: Option<FleetGrouping>,
    order: Option<Order>,
    /// How many, 50 by default.
    limit: Option<usize>,
}

/// The functions, modules or packages that cost most over all services, and the services in which they do
#[utoipa::path(
    get,
    path = "/api/v1/fleet/top",
    params(FleetParams, RangeParams, FleetTopParams),
    responses((status = OK, body = FleetTop), (status = "default", body = ErrorBody)),
)]
pub async fn fleet_top(
    State(app): AppState,
    engine: Engine,
    caller: Caller,
    Params(fleet): Params<FleetParams>,
    Params(range): Params<RangeParams>,
    Params(params): Params<FleetTopParams>,
) -> Result<Json<FleetTop>, ApiError> {
    let limit = count("limit", params.limit, 50, 10_000)?;
    Ok(Json(
        engine
            .fleet_top(
                &fleet.selection(&app, &caller, &range)?,
                params.group.unwrap_or_default(),
                params.order.unwrap_or_default(),
                limit,
            )
            .await?,
    ))
}
