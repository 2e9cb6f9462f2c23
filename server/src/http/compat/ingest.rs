//! Pyroscope's `/ingest`, which its Go, Node and Java SDKs use.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use flamekeep_profile::UnixMillis;
use flamekeep_profile::formats::FormatError;
use flamekeep_profile::formats::pyroscope::{Ingest, IngestFormat, Name, Parts, SPY_LABEL, parse_time};
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use super::rpc::media_type;
use super::sender::Sender;
use crate::http::access::Caller;
use crate::http::body::UploadBody;
use crate::http::error::ErrorDetail;
use crate::http::params::{Params, given};
use crate::http::{ApiError, AppState};
use crate::ingest::IngestError;

const DEFAULT_RATE_HZ: u32 = 100;

#[derive(Debug, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct IngestParams {
    /// `SERVICE{NAME=VALUE,…}`. For a format with no types of its own, `SERVICE.TYPE{…}`.
    name: String,
    /// A Unix time in seconds, milliseconds, microseconds or nanoseconds, `now` or `now-1h`.
    from: Option<String>,
    until: Option<String>,
    /// `folded` (the default), `lines`, `trie`, `tree`, `speedscope`, `pprof` or `jfr`.
    format: Option<String>,
    /// In hertz; 100 by default.
    sample_rate: Option<String>,
    /// Becomes the labels `pyroscope_spy` and `source`.
    spy_name: Option<String>,
}

/// Store a profile, as Pyroscope does
#[utoipa::path(
    post,
    path = "/ingest",
    operation_id = "pyroscope_ingest",
    tag = "pyroscope",
    params(IngestParams),
    request_body(content((String = "application/octet-stream"), (String = "multipart/form-data"))),
    responses((status = OK, description = "Empty, unless there are warnings"), (status = "default", body = ErrorDetail)),
)]
pub async fn ingest(
    State(app): AppState,
    caller: Caller,
    Params(params): Params<IngestParams>,
    http: Request,
) -> Result<Response, ApiError> {
    let (head, body) = http.into_parts();
    let body = Bytes::from_owner(UploadBody::from_request(Request::new(body), &app).await?);
    let media_type = media_type(&head.headers);
    let ingest = params.request(&media_type, app.clock.now_millis())?;
    let parts = match media_type.as_str() {
        "multipart/form-data" => form_parts(&head.headers, body.clone()).await?,
        _ => Parts { profile: body.clone(), ..Parts::default() },
    };
    let sender = Sender::new(&head.headers, "pyroscope");
    let accepted = app.ingest.accept(&caller.services, None, move |prepared| {
        // A form's parts are copies, and count against the memory for uploads through its body.
        let _body = body;
        let query = head.uri.query().unwrap_or_default().as_bytes();
        let request = [query, &parts.profile, &parts.sample_type_config, &parts.labels];
        sender.deliver_all(ingest.read(&parts, &prepared.limits)?, &request, prepared)
    });
    let warnings = accepted.await?.warnings;
    Ok(if warnings.is_empty() {
        ().into_response()
    } else {
        Json(json!({"warnings": warnings})).into_response()
    })
}

/// The same as `/ingest`
#[utoipa::path(
    post,
    path = "/pyroscope/ingest",
    operation_id = "pyroscope_ingest_alias",
    tag = "pyroscope",
    params(IngestParams),
    responses((status = OK), (status = "default", body = ErrorDetail)),
)]
pub async fn ingest_alias(
    app: AppState,
    caller: Caller,
    params: Params<IngestParams>,
    http: Request,
) -> Result<Response, ApiError> {
    ingest(app, caller, params, http).await
}

impl IngestParams {
    fn request(self, media_type: &str, now: UnixMillis) -> Result<Ingest, ApiError> {
        let bad_name = |error: FormatError| ApiError::BadParameter(error.to_string());
        let mut name: Name = self.name.parse().map_err(bad_name)?;
        if let Some(spy) = given(self.spy_name).filter(|spy| spy != "unknown") {
            name.labels.entry(SPY_LABEL.to_owned()).or_insert(spy);
        }
        let ingest = Ingest {
            name,
            format: IngestFormat::of(&self.format.unwrap_or_default(), media_type),
            rate_hz: self.sample_rate.and_then(|rate| rate.parse().ok()).unwrap_or(DEFAULT_RATE_HZ),
            from: self.from.and_then(|text| parse_time(&text, now)),
            until: self.until.and_then(|text| parse_time(&text, now)),
        };
        ingest.app_and_type().map_err(bad_name)?;
        Ok(ingest)
    }
}

async fn form_parts(headers: &HeaderMap, body: Bytes) -> Result<Parts, ApiError> {
    let bad =
        |cause: &str| ApiError::from(IngestError::Format(FormatError::new(format!("the form {cause}"))));
    let damaged = |cause: String| bad(&format!("is damaged: {cause}"));
    let mut request = Request::new(body.into());
    *request.headers_mut() = headers.clone();
    DefaultBodyLimit::disable().apply(&mut request);
    let mut form = Multipart::from_request(request, &()).await.map_err(|error| damaged(error.body_text()))?;
    let (mut parts, mut has_profile) = (Parts::default(), false);
    while let Some(field) = form.next_field().await.map_err(|error| damaged(error.body_text()))? {
        let name = field.name().unwrap_or_default().to_owned();
        let bytes = field.bytes().await.map_err(|error| damaged(error.body_text()))?;
        match name.as_str() {
            "profile" | "jfr" => (parts.profile, has_profile) = (bytes, true),
            "sample_type_config" => parts.sample_type_config = bytes,
            "labels" => parts.labels = bytes,
            "prev_profile" if !bytes.is_empty() => {
                return Err(bad("has a prev_profile, and the server subtracts nothing: update the Go SDK"));
            }
            _ => {}
        }
    }
    if has_profile { Ok(parts) } else { Err(bad("has no part named profile or jfr")) }
}
