//! Captures on demand: three routes for people, and three for collectors.

use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use flamekeep_profile::capture::{Order, Orders, Report, result_service};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::access::Caller;
use super::body::{JsonBody, UploadBody};
use super::error::ErrorBody;
use super::params::{Params, count, given};
use super::profiles::clock_behind_ms;
use super::{ApiError, App, AppState, Routes};
use crate::captures::{Capture, CaptureRequest, RequestError};
use crate::ingest::{NativeRequest, Prepared};
use crate::store::{CaptureFilter, StoredCapture};

const MAX_REQUEST_BYTES: usize = 64 << 10;
const MAX_REPORT_BYTES: usize = 4 << 10;
/// Under the minute after which proxies commonly give up.
const MAX_WAIT_SECONDS: u64 = 55;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_captures, start_capture, delete_capture))
        .routes(routes!(capture_orders))
        .routes(routes!(report_capture))
        .routes(routes!(upload_capture))
}

/// Sample a service closely for a while
///
/// It answers at once. `GET /api/v1/captures?id=` tells how far the capture is.
#[utoipa::path(
    post,
    path = "/api/v1/captures",
    request_body = CaptureRequest,
    responses((status = OK, body = Capture), (status = "default", body = ErrorBody)),
)]
async fn start_capture(
    State(app): AppState,
    caller: Caller,
    JsonBody(request): JsonBody<CaptureRequest, MAX_REQUEST_BYTES>,
) -> Result<Json<Capture>, ApiError> {
    caller.check(&request.service)?;
    Ok(Json(app.captures.start(request).await?))
}

impl From<RequestError> for ApiError {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Invalid(fault) => Self::BadParameter(fault),
            RequestError::Matchers(error) => error.into(),
            RequestError::Store(error) => error.into(),
        }
    }
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ListParams {
    service: Option<String>,
    id: Option<String>,
    /// How many, 50 by default.
    limit: Option<usize>,
}

#[derive(Debug, Serialize, ToSchema)]
struct CaptureList {
    captures: Vec<Capture>,
}

/// Captures and their progress, newest first
#[utoipa::path(
    get,
    path = "/api/v1/captures",
    params(ListParams),
    responses((status = OK, body = CaptureList), (status = "default", body = ErrorBody)),
)]
async fn list_captures(
    State(app): AppState,
    caller: Caller,
    Params(params): Params<ListParams>,
) -> Result<Json<CaptureList>, ApiError> {
    let services = match given(params.service) {
        Some(service) => Some(caller.check(&service).map(|()| vec![service])?),
        None => caller.services.only().map(|names| names.iter().cloned().collect()),
    };
    let id = given(params.id);
    let filter = CaptureFilter { id: id.as_deref(), services, ..CaptureFilter::default() };
    Ok(Json(CaptureList {
        captures: app.captures.list(filter, count("limit", params.limit, 50, 200)?).await?,
    }))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct IdParam {
    /// The capture's.
    id: String,
}

/// Delete a capture and its profiles, and stop it if it runs
#[utoipa::path(
    delete,
    path = "/api/v1/captures",
    params(IdParam),
    responses((status = NO_CONTENT), (status = "default", body = ErrorBody)),
)]
async fn delete_capture(
    State(app): AppState,
    caller: Caller,
    Params(IdParam { id }): Params<IdParam>,
) -> Result<StatusCode, ApiError> {
    app.captures.delete(&find(&app, &caller, &id).await?).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OrderParams {
    host: String,
    /// The ids of the orders that the collector has had, with commas between.
    known: Option<String>,
    /// How many seconds to wait for an order, up to 55.
    wait: u64,
}

/// For collectors: wait for orders
#[utoipa::path(
    get,
    path = "/api/v1/captures/orders",
    params(OrderParams),
    responses((status = OK, body = Orders), (status = "default", body = ErrorBody)),
)]
async fn capture_orders(
    State(app): AppState,
    caller: Caller,
    Params(params): Params<OrderParams>,
) -> Json<Orders> {
    let known = params.known.unwrap_or_default();
    let wants =
        |order: &Order| caller.services.include(&order.service) && known.split(',').all(|id| id != order.id);
    let patience = Duration::from_secs(params.wait.min(MAX_WAIT_SECONDS));
    Json(Orders { orders: app.captures.dispatch.orders(&params.host, wants, patience).await })
}

/// For collectors: say how a capture is getting on
#[utoipa::path(
    post,
    path = "/api/v1/captures/reports",
    request_body = Report,
    responses((status = NO_CONTENT), (status = "default", body = ErrorBody)),
)]
async fn report_capture(
    State(app): AppState,
    caller: Caller,
    JsonBody(report): JsonBody<Report, MAX_REPORT_BYTES>,
) -> Result<StatusCode, ApiError> {
    let capture = find(&app, &caller, &report.id).await?;
    app.captures.report(&capture, report).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// For collectors: store a window of a capture
#[utoipa::path(
    post,
    path = "/api/v1/captures/profiles",
    params(IdParam),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = NO_CONTENT), (status = "default", body = ErrorBody)),
)]
async fn upload_capture(
    State(app): AppState,
    caller: Caller,
    Params(IdParam { id }): Params<IdParam>,
    http: Request,
) -> Result<StatusCode, ApiError> {
    let clock_behind_ms = clock_behind_ms(app.clock.now_millis(), http.headers());
    let body = UploadBody::from_request(http, &app).await?;
    let service = Some(result_service(&find(&app, &caller, &id).await?.order.service, &id));
    let request = NativeRequest { service, clock_behind_ms: clock_behind_ms?, ..NativeRequest::default() };
    let read = move |prepared: &mut Prepared| {
        prepared.is_of_capture = true;
        request.read(&body, prepared)
    };
    app.ingest.accept(&caller.services, None, read).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn find(app: &App, caller: &Caller, id: &str) -> Result<StoredCapture, ApiError> {
    let found = app.captures.find(id, &caller.services).await?;
    found.ok_or_else(|| ApiError::NotFound(format!("there is no capture {id:?}")))
}
