//! Pyroscope's `push.v1`, which Alloy and the Python, Rust, Ruby and .NET SDKs use.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{AppendHeaders, IntoResponse, Response};
use flamekeep_profile::formats::pyroscope::push::{self, PushResponse};

use super::rpc::Codec;
use super::sender::{Sender, header_text};
use crate::http::access::Caller;
use crate::http::body::UploadBody;
use crate::http::error::ErrorDetail;
use crate::http::error::header_safe;
use crate::http::{ApiError, AppState};

const MAX_WARNINGS: usize = 3;

/// Store pprof files, as Pyroscope does
#[utoipa::path(
    post,
    path = "/push.v1.PusherService/Push",
    operation_id = "pyroscope_push",
    tag = "pyroscope",
    request_body(content((String = "application/proto"), (Object = "application/json"))),
    responses((status = OK), (status = "default", body = ErrorDetail)),
)]
pub async fn push(
    State(app): AppState,
    caller: Caller,
    codec: Codec,
    headers: HeaderMap,
    body: UploadBody,
) -> Result<Response, ApiError> {
    let sender = Sender::new(&headers, &product(&header_text(&headers, "user-agent")));
    let accepted = app.ingest.accept(&caller.services, None, move |prepared| {
        let request = codec.encoding.decode(codec.message(&body)?, &prepared.limits)?;
        sender.deliver_all(push::read(&request, &prepared.limits)?, &[&body], prepared)
    });
    let warnings = accepted.await?.warnings;
    let warnings = warnings.iter().take(MAX_WARNINGS).map(|text| ("flamekeep-warning", header_safe(text)));
    Ok((AppendHeaders(warnings), codec.reply(&PushResponse {})).into_response())
}

/// `pyspy` of `pyroscope-rs/pyspy/1.4.0 reqwest`, and `alloy` of `Alloy/v1.9.0 (linux)`.
fn product(user_agent: &str) -> String {
    let names = user_agent.split(' ').next().unwrap_or_default().split('/');
    let is_name = |name: &&str| (1..64).contains(&name.len()) && !name.contains(|c: char| c.is_ascii_digit());
    names.take_while(is_name).last().unwrap_or("pyroscope").to_ascii_lowercase()
}
