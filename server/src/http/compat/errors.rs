//! Words an error as the caller's protocol does. Clients go by these codes when they decide to retry.

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use flamekeep_profile::formats::otlp::proto::Status;

use super::rpc::{Codec, GRPC_STATUS};
use crate::http::error::{ErrorDetail, header_safe, refusal};

/// Pyroscope's services, also those of which we have no method: `unimplemented` is what its clients expect there.
const CONNECT_PATHS: [&str; 7] = [
    "/push.v1.",
    "/querier.v1.",
    "/settings.v1.",
    "/capabilities.v1.",
    "/adhocprofiles.v1.",
    "/vcs.v1.",
    "/pyroscope/render",
];

#[derive(Clone, Copy)]
enum Protocol {
    Ingest,
    Connect,
    OtlpHttp(Codec),
    Grpc(Codec),
}

/// Lies outside every other layer, so that it also meets a refused token or a full queue.
pub async fn restate_errors(request: Request, next: Next) -> Response {
    let protocol = Protocol::of(&request);
    let mut response = next.run(request).await;
    match (protocol, response.extensions_mut().remove::<ErrorDetail>()) {
        (Some(protocol), Some(error)) => protocol.refusal(response.status(), error),
        _ => response,
    }
}

impl Protocol {
    fn of(request: &Request) -> Option<Self> {
        let path = request.uri().path();
        match Codec::of(request.headers()) {
            Some(codec) if codec.is_grpc => Some(Self::Grpc(codec)),
            Some(codec) if path == "/v1development/profiles" => Some(Self::OtlpHttp(codec)),
            _ if path == "/ingest" || path == "/pyroscope/ingest" => Some(Self::Ingest),
            _ => CONNECT_PATHS.iter().any(|start| path.starts_with(start)).then_some(Self::Connect),
        }
    }

    fn refusal(self, status: StatusCode, ErrorDetail { code, message }: ErrorDetail) -> Response {
        // What is too large or too old stays so: it must not be `resource_exhausted`, which is retried.
        let (rpc_status, name, number) = match status.as_u16() {
            401 => (status, "unauthenticated", 16),
            403 => (status, "permission_denied", 7),
            404 => (StatusCode::NOT_IMPLEMENTED, "unimplemented", 12),
            405 => (status, "unimplemented", 12),
            // OpenTelemetry retries gRPC's `RESOURCE_EXHAUSTED` only with further details.
            429 => (status, "resource_exhausted", 14),
            408 | 503 => (StatusCode::SERVICE_UNAVAILABLE, "unavailable", 14),
            504 => (status, "deadline_exceeded", 4),
            500.. => (StatusCode::INTERNAL_SERVER_ERROR, "internal", 13),
            _ => (StatusCode::BAD_REQUEST, "invalid_argument", 3),
        };
        match self {
            Self::Ingest => {
                let status = if code == "bad_profile" { StatusCode::UNPROCESSABLE_ENTITY } else { status };
                refusal(status, ErrorDetail { code: name, message })
            }
            Self::Connect => refusal(rpc_status, ErrorDetail { code: name, message }),
            Self::OtlpHttp(codec) => {
                let (mut head, _) = refusal(status, ()).into_parts();
                head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(codec.content_type));
                Response::from_parts(head, codec.encoding.encode(&Status { code: number, message }).into())
            }
            Self::Grpc(codec) => {
                let headers = [
                    (header::CONTENT_TYPE, codec.content_type.to_owned()),
                    (GRPC_STATUS, number.to_string()),
                    (HeaderName::from_static("grpc-message"), header_safe(&message)),
                ];
                headers.into_response()
            }
        }
    }
}
