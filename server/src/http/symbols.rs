//! The symbol store's routes.

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use bytesize::ByteSize;
use flamekeep_profile::is_build_id;
use flamekeep_profile::symbols::SymbolLevel;
use futures_util::{Stream, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::access::Caller;
use super::body::Pieces;
use super::error::ErrorBody;
use super::params::{Params, RangeParams, SeriesParams, count, given};
use super::{ApiError, AppState, Routes};
use crate::query::UnnamedModules;
use crate::store::OfferAnswer;
use crate::symbols::{Added, Builds, MAX_SOURCE_BYTES, SymbolError};
use crate::tokens::is_service_name;

const LONGEST_NAME: usize = 255;

pub fn query_routes() -> Routes {
    Routes::new().routes(routes!(list)).routes(routes!(missing))
}

pub fn upload_routes() -> Routes {
    Routes::new()
        .routes(routes!(upload))
        .routes(routes!(offer))
        .routes(routes!(source))
        .routes(routes!(delete))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct UploadParams {
    /// The file's name, for the list of builds.
    name: Option<String>,
    /// A service; repeat it for more. From then on, the build names and annotates only their profiles.
    #[serde(default)]
    #[param(required = false)]
    only_for: Vec<String>,
}

/// Add a binary or a debug file to the symbol store
///
/// The body is an ELF file, plain or compressed with zstd. A file adds only what its build lacks.
#[utoipa::path(
    post,
    path = "/api/v1/symbols",
    operation_id = "upload_symbols",
    params(UploadParams),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = Added), (status = "default", body = ErrorBody)),
)]
async fn upload(
    State(app): AppState,
    Params(params): Params<UploadParams>,
    body: Body,
) -> Result<Json<Added>, ApiError> {
    let name = params.name.unwrap_or_default();
    if name.len() > LONGEST_NAME || name.contains('\0') {
        return Err(ApiError::BadParameter(format!(
            "`name` has at most {LONGEST_NAME} bytes, without U+0000"
        )));
    }
    if !params.only_for.iter().all(|service| is_service_name(service)) {
        return Err(ApiError::BadParameter("`only_for` takes the name of a service".to_owned()));
    }
    let limit = app.symbols.limits.file_bytes;
    if body.size_hint().lower() > limit {
        return Err(SymbolError::TooLarge(ByteSize(limit)).into());
    }
    let body = pieces(Pieces::new(body, app.client_timeout));
    Ok(Json(app.symbols.add(&name, &params.only_for, None, body).await?))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OfferParams {
    /// Whether the file has the instructions.
    has_code: bool,
    #[param(inline)]
    symbols: SymbolLevel,
    /// The file's length.
    bytes: Option<u64>,
}

#[derive(Debug, Serialize, ToSchema)]
struct OfferReply {
    answer: OfferAnswer,
}

/// Ask whether to upload a file
///
/// Of all who offer a build that the store lacks, one at a time is told to send it.
#[utoipa::path(
    post,
    path = "/api/v1/symbols/{build_id}/offer",
    operation_id = "offer_symbols",
    params(("build_id" = String, Path), OfferParams),
    responses((status = OK, body = OfferReply), (status = "default", body = ErrorBody)),
)]
async fn offer(
    State(app): AppState,
    Path(id): Path<String>,
    Params(params): Params<OfferParams>,
) -> Result<Json<OfferReply>, ApiError> {
    let (id, limit) = (build_id(&id)?, app.symbols.limits.file_bytes);
    if params.bytes.is_some_and(|bytes| bytes > limit) {
        return Err(SymbolError::TooLarge(ByteSize(limit)).into());
    }
    Ok(Json(OfferReply { answer: app.store.offer_build(&id, params.has_code, params.symbols).await? }))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SourceParams {
    /// One of the `files` that the build's upload was answered with.
    path: String,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = BuildReceipt)]
struct Receipt {
    build_id: String,
}

/// Add a source file to a build
#[utoipa::path(
    post,
    path = "/api/v1/symbols/{build_id}/sources",
    operation_id = "upload_source",
    params(("build_id" = String, Path), SourceParams),
    request_body(content = String, content_type = "text/plain"),
    responses((status = OK, body = Receipt), (status = "default", body = ErrorBody)),
)]
async fn source(
    State(app): AppState,
    Path(id): Path<String>,
    Params(params): Params<SourceParams>,
    body: Body,
) -> Result<Json<Receipt>, ApiError> {
    let build_id = build_id(&id)?;
    if body.size_hint().lower() > MAX_SOURCE_BYTES as u64 {
        return Err(SymbolError::SourceTooLarge.into());
    }
    let (mut pieces, mut text, mut memory) =
        (Pieces::new(body, app.client_timeout), Vec::new(), app.ingest.body_reservation());
    while text.len() <= MAX_SOURCE_BYTES
        && let Some(piece) = pieces.next().await?
    {
        memory.grow(piece.len()).map_err(|_| ApiError::Busy("too many uploads are waiting"))?;
        text.extend_from_slice(&piece);
    }
    app.symbols.add_source(&build_id, &params.path, text).await?;
    Ok(Json(Receipt { build_id }))
}

/// Remove a build from the symbol store
#[utoipa::path(
    delete,
    path = "/api/v1/symbols/{build_id}",
    operation_id = "delete_symbols",
    params(("build_id" = String, Path)),
    responses((status = NO_CONTENT), (status = "default", body = ErrorBody)),
)]
async fn delete(State(app): AppState, Path(id): Path<String>) -> Result<StatusCode, ApiError> {
    let build_id = build_id(&id)?;
    if !app.store.delete_build(&build_id).await? {
        return Err(ApiError::NotFound(format!("there is no build {build_id}")));
    }
    Ok(StatusCode::NO_CONTENT)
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
async fn list(State(app): AppState, Params(params): Params<ListParams>) -> Result<Json<Builds>, ApiError> {
    Ok(Json(Builds { builds: app.store.list_builds(count("limit", params.limit, 100, 100_000)?).await? }))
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
    Params(MissingParams { service, type_name, matchers }): Params<MissingParams>,
    Params(range): Params<RangeParams>,
    Params(params): Params<ListParams>,
) -> Result<Json<UnnamedModules>, ApiError> {
    let of_any = SeriesParams { service: String::new(), type_name, matchers }.selection(&app, &range)?;
    let services: Vec<String> = match given(service) {
        Some(service) => caller.check(&service).map(|()| vec![service])?,
        None => app
            .store
            .services(&caller.services, of_any.range)
            .await?
            .into_iter()
            .map(|service| service.name)
            .collect(),
    };
    let limit = count("limit", params.limit, 100, 100_000)?;
    Ok(Json(app.engine.unnamed_modules(&services, &of_any, limit).await?))
}

fn build_id(text: &str) -> Result<String, ApiError> {
    Some(text.to_ascii_lowercase()).filter(|id| is_build_id(id)).ok_or_else(|| {
        ApiError::BadParameter("a build id is 1 to 64 bytes in hex, as `readelf -n` shows it".to_owned())
    })
}

fn pieces(body: Pieces) -> impl Stream<Item = Result<axum::body::Bytes, SymbolError>> + Unpin {
    Box::pin(stream::try_unfold(body, async |mut body| {
        let piece = body.next().await.map_err(|error| SymbolError::CutOff(error.to_string()))?;
        Ok(piece.map(|piece| (piece, body)))
    }))
}
