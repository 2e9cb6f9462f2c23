//! OpenTelemetry's profiles, over HTTP and over gRPC.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use flamekeep_profile::formats::otlp;
use flamekeep_profile::formats::otlp::proto::{ExportResponse, PartialSuccess};
use tokio::sync::oneshot;

use super::rpc::Codec;
use super::sender::Sender;
use crate::http::access::Caller;
use crate::http::body::UploadBody;
use crate::http::{ApiError, AppState};
use crate::ingest::Accepted;

/// Store OTLP profiles
///
/// The layout is that of opentelemetry-proto 1.10 and 1.11.
#[utoipa::path(
    post,
    path = "/v1development/profiles",
    operation_id = "otlp_export",
    tag = "otlp",
    request_body(content((String = "application/x-protobuf"), (Object = "application/json"))),
    responses(
        (status = OK, description = "ExportProfilesServiceResponse"),
        (status = "default", description = "google.rpc.Status"),
    ),
)]
pub async fn export_over_http(
    State(app): AppState,
    caller: Caller,
    codec: Codec,
    headers: HeaderMap,
    body: UploadBody,
) -> Result<Response, ApiError> {
    let sender = Sender::new(&headers, "otlp");
    let (report, refusals) = oneshot::channel();
    let accepted = app.ingest.accept(&caller.services, None, move |prepared| {
        let delivery = otlp::read(codec.message(&body)?, codec.encoding, &prepared.limits)?;
        // A batch mixes hosts, and one whose clock is wrong must not cost the others their profiles.
        drop(report.send(sender.deliver(delivery, &[&body], prepared)));
        Ok(())
    });
    let Accepted { warnings, refused_services, .. } = accepted.await?;
    let refusals = refusals.await.unwrap_or_default();
    let notes: Vec<String> = refusals.first().map(ToString::to_string).into_iter().chain(warnings).collect();
    let partial_success = (!notes.is_empty()).then(|| PartialSuccess {
        rejected_profiles: (refusals.len() + refused_services) as i64,
        error_message: notes.join("; "),
    });
    Ok(codec.reply(&ExportResponse { partial_success }))
}

/// Store OTLP profiles, over gRPC
#[utoipa::path(
    post,
    path = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
    operation_id = "otlp_export_over_grpc",
    tag = "otlp",
    request_body(content = String, content_type = "application/grpc"),
    responses((status = OK, description = "The outcome is in `grpc-status`")),
)]
pub async fn export_over_grpc(
    app: AppState,
    caller: Caller,
    codec: Codec,
    headers: HeaderMap,
    body: UploadBody,
) -> Result<Response, ApiError> {
    export_over_http(app, caller, codec, headers, body).await
}
