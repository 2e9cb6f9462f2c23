//! What the symbol store has, and what it lacks.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use crate::http::access::Caller;
use crate::http::error::ErrorBody;
use crate::http::params::{Params, RangeParams, SeriesParams, count, given};
use crate::http::{ApiError, AppState, Routes};
use crate::query::{Engine, UnnamedModules};
use crate::symbols::Builds;

pub fn query_routes() -> Routes {
    Routes::new().routes(routes!(list)).routes(routes!(missing))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ListParams {
    /// How many, 100 by default.
    limit: Option<usize>,
}

/// The builds in the symbol store
#[utoipa::path(
    get,
    path = "/api/v1/symbols",
    operation_id = "symbols",
    params(ListParams),
    responses((status = OK, body = Builds), (status = "default", body = ErrorBody)),
)]
async fn list(
    State(app): AppState,
    caller: Caller,
    Params(params): Params<ListParams>,
) -> Result<Json<Builds>, ApiError> {
    let limit = count("limit", params.limit, 100, 100_000)?;
    Ok(Json(app.symbols.list(&caller.services, limit).await?))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct MissingParams {
    /// All of them by default.
    service: Option<String>,
    /// What the weight measures; `cpu` by default.
    #[serde(rename = "type")]
    type_name: Option<String>,
    /// Prometheus label matchers.
    #[serde(rename = "match")]
    matchers: Option<String>,
}

/// The modules whose missing symbols hide the most weight
#[utoipa::path(
    get,
    path = "/api/v1/symbols/missing",
    operation_id = "missing_symbols",
    params(MissingParams, RangeParams, ListParams),
    responses((status = OK, body = UnnamedModules), (status = "default", body = ErrorBody)),
)]
async fn missing(
    State(app): AppState,
    caller: Caller,
    engine: Engine,
    Params(MissingParams { service, type_name, matchers }): Params<MissingParams>,
    Params(range): Params<RangeParams>,
    Params(params): Params<ListParams>,
) -> Result<Json<UnnamedModules>, ApiError> {
    let of_any = SeriesParams { service: String::new(), type_name, matchers }.selection(&app, &range)?;
    let services: Vec<String> = match given(service) {
        Some(service) => caller.check(&service).map(|()| vec![service])?,
        None => engine
            .services(&caller.services, of_any.range)
            .await?
            .into_iter()
            .map(|service| service.name)
            .collect(),
    };
    let limit = count("limit", params.limit, 100, 100_000)?;
    Ok(Json(engine.unnamed_modules(&services, &of_any, limit).await?))
}
