use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use flamekeep_profile::ProfileType;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::access::Caller;
use super::error::ErrorBody;
use super::params::{Params, RangeParams, count, given};
use super::{ApiError, App, AppState, Routes};
use crate::findings::{FindingList, FindingQuery, FindingState, Growth};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(findings)).routes(routes!(dismiss, restore)).routes(routes!(growth))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FindingParams {
    /// All by default.
    service: Option<String>,
    /// All by default.
    #[serde(rename = "type")]
    type_name: Option<String>,
    /// All by default.
    #[param(inline)]
    state: Option<FindingState>,
    /// How many groups, 100 by default.
    limit: Option<usize>,
}

/// Functions that got costlier and stayed so
///
/// `from` and `to` pick those that lasted into a range; without them, of all time.
#[utoipa::path(
    get,
    path = "/api/v1/findings",
    params(FindingParams, RangeParams),
    responses((status = OK, body = FindingList), (status = "default", body = ErrorBody)),
)]
async fn findings(
    State(app): AppState,
    caller: Caller,
    Params(params): Params<FindingParams>,
    Params(range): Params<RangeParams>,
) -> Result<Json<FindingList>, ApiError> {
    let services = match name("service", params.service)? {
        Some(service) => caller.check(&service).map(|()| Some(vec![service]).into())?,
        None => caller.services.clone(),
    };
    let query = FindingQuery {
        services,
        type_name: name("type", params.type_name)?,
        state: params.state,
        range: range.range_or_ever(&app)?,
        limit: count("limit", params.limit, 100, 10_000)?,
    };
    Ok(Json(app.findings.list(&query).await?))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct IdParams {
    /// A finding's. It may be repeated.
    id: Vec<String>,
}

/// Dismiss findings
///
/// They stay dismissed for as long as their cost stays up.
#[utoipa::path(
    post,
    path = "/api/v1/findings/dismissed",
    params(IdParams),
    responses((status = NO_CONTENT), (status = "default", body = ErrorBody)),
)]
async fn dismiss(
    State(app): AppState,
    caller: Caller,
    Params(ids): Params<IdParams>,
) -> Result<StatusCode, ApiError> {
    set_dismissed(&app, &caller, ids, true).await
}

/// Take back the dismissal of findings
#[utoipa::path(
    delete,
    path = "/api/v1/findings/dismissed",
    params(IdParams),
    responses((status = NO_CONTENT), (status = "default", body = ErrorBody)),
)]
async fn restore(
    State(app): AppState,
    caller: Caller,
    Params(ids): Params<IdParams>,
) -> Result<StatusCode, ApiError> {
    set_dismissed(&app, &caller, ids, false).await
}

async fn set_dismissed(
    app: &App,
    caller: &Caller,
    ids: IdParams,
    is_dismissed: bool,
) -> Result<StatusCode, ApiError> {
    ids.id.iter().try_for_each(|id| name("id", Some(id.clone())).map(drop))?;
    match app.findings.dismiss(&caller.services, &ids.id, is_dismissed).await?.first() {
        Some(id) => Err(ApiError::NotFound(format!("there is no finding {id:?}, so none was changed"))),
        None => Ok(StatusCode::NO_CONTENT),
    }
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct GrowthParams {
    /// What the weight measures; `cpu` by default.
    #[serde(rename = "type")]
    type_name: Option<String>,
    /// How many services and how many functions, 20 by default.
    limit: Option<usize>,
}

/// What grew most since last week, over all services
///
/// The last whole day in UTC against the same day a week before. More traffic counts as growth.
#[utoipa::path(
    get,
    path = "/api/v1/fleet/growth",
    params(GrowthParams),
    responses((status = OK, body = Growth), (status = "default", body = ErrorBody)),
)]
async fn growth(
    State(app): AppState,
    caller: Caller,
    Params(params): Params<GrowthParams>,
) -> Result<Json<Growth>, ApiError> {
    let type_name = name("type", params.type_name)?.unwrap_or_else(|| ProfileType::CPU_NAME.to_owned());
    let limit = count("limit", params.limit, 20, 1000)?;
    Ok(Json(app.findings.growth(&caller.services, &type_name, limit).await?))
}

/// Postgres takes no text with U+0000.
fn name(parameter: &str, text: Option<String>) -> Result<Option<String>, ApiError> {
    match given(text) {
        Some(text) if text.contains('\0') => {
            Err(ApiError::BadParameter(format!("`{parameter}` holds U+0000")))
        }
        text => Ok(text),
    }
}
