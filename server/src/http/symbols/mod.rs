//! The symbol store's routes.

mod lists;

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
use super::params::Params;
use super::{ApiError, AppState, Routes};
use crate::store::{Audience, OfferAnswer, SourceFile};
use crate::symbols::{Added, MAX_SOURCE_BYTES, SymbolError};
use crate::tokens::is_service_name;
pub use lists::query_routes;

const LONGEST_NAME: usize = 255;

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
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct AudienceParams {
    /// A service that the upload is for; repeat it for more. By default a limited token's own, else all that run the build.
    #[serde(default)]
    #[param(required = false)]
    only_for: Vec<String>,
}

impl AudienceParams {
    fn audience(self, caller: &Caller) -> Result<Audience, ApiError> {
        if !self.only_for.iter().all(|service| is_service_name(service)) {
            return Err(ApiError::BadParameter("`only_for` takes the name of a service".to_owned()));
        }
        Ok(Audience::new(caller, self.only_for)?)
    }
}

/// Add a binary or a debug file to the symbol store
///
/// The body is an ELF file, plain or compressed with zstd. A file adds only what its build lacks.
#[utoipa::path(
    post,
    path = "/api/v1/symbols",
    operation_id = "upload_symbols",
    params(UploadParams, AudienceParams),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = Added), (status = "default", body = ErrorBody)),
)]
async fn upload(
    State(app): AppState,
    caller: Caller,
    Params(params): Params<UploadParams>,
    Params(audience): Params<AudienceParams>,
    body: Body,
) -> Result<Json<Added>, ApiError> {
    let name = params.name.unwrap_or_default();
    if name.len() > LONGEST_NAME || name.contains('\0') {
        return Err(ApiError::BadParameter(format!(
            "`name` has at most {LONGEST_NAME} bytes, without U+0000"
        )));
    }
    let audience = audience.audience(&caller)?;
    let limit = app.symbols.limits.file_bytes;
    if body.size_hint().lower() > limit {
        return Err(SymbolError::TooLarge(ByteSize(limit)).into());
    }
    let body = pieces(Pieces::new(body, app.client_timeout));
    Ok(Json(app.symbols.add(&name, &audience, None, body).await?))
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
    caller: Caller,
    Path(id): Path<String>,
    Params(params): Params<OfferParams>,
) -> Result<Json<OfferReply>, ApiError> {
    let (id, audience) = (build_id(&id)?, Audience::new(&caller, Vec::new())?);
    Ok(Json(OfferReply {
        answer: app.symbols.offer(&id, &audience, params.has_code, params.symbols, params.bytes).await?,
    }))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SourceParams {
    /// One of the `files` that the build's upload was answered with.
    path: String,
    /// Whether the file was changed after the binary was built. Annotations then say that lines may have moved.
    is_newer: Option<bool>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = BuildReceipt)]
struct Receipt {
    build_id: String,
}

/// Add a source file to a build, or replace it
#[utoipa::path(
    post,
    path = "/api/v1/symbols/{build_id}/sources",
    operation_id = "upload_source",
    params(("build_id" = String, Path), SourceParams, AudienceParams),
    request_body(content = String, content_type = "text/plain"),
    responses((status = OK, body = Receipt), (status = "default", body = ErrorBody)),
)]
async fn source(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
    Params(params): Params<SourceParams>,
    Params(audience): Params<AudienceParams>,
    body: Body,
) -> Result<Json<Receipt>, ApiError> {
    let (build_id, audience) = (build_id(&id)?, audience.audience(&caller)?);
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
    let file = SourceFile { text, is_newer: params.is_newer.unwrap_or(false) };
    app.symbols.add_source(&build_id, &audience, &params.path, file).await?;
    Ok(Json(Receipt { build_id }))
}

/// Remove a build from the symbol store
///
/// A limited token removes only the copies that its own services have to themselves.
#[utoipa::path(
    delete,
    path = "/api/v1/symbols/{build_id}",
    operation_id = "delete_symbols",
    params(("build_id" = String, Path)),
    responses((status = NO_CONTENT), (status = "default", body = ErrorBody)),
)]
async fn delete(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    let build_id = build_id(&id)?;
    if !app.symbols.delete(&build_id, &caller.services).await? {
        let whose = if caller.services.only().is_some() { " that this token may delete" } else { "" };
        return Err(ApiError::NotFound(format!("there is no build {build_id}{whose}")));
    }
    Ok(StatusCode::NO_CONTENT)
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
