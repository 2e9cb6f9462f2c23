//! The one place where an error becomes a status.

use std::any::Any;
use std::time::Duration;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use bytesize::ByteSize;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Serialize;
use utoipa::ToSchema;

use super::pace::LEAST_BYTES_PER_SECOND;
use crate::budget::OverBudget;
use crate::ingest::IngestError;
use crate::matchers::MatchersError;
use crate::store::{StoreError, TokenError};
use crate::symbols::SymbolError;
use crate::tokens::OutOfReach;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0}")]
    BadParameter(String),
    #[error(transparent)]
    BadMatchers(#[from] MatchersError),
    #[error("this server asks for a token: send it as `Authorization: Bearer TOKEN`")]
    NoToken,
    #[error("this token is unknown, or has been revoked")]
    UnknownToken,
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    CrossSite(&'static str),
    #[error("this route is closed, since it has no rule in http/access/routes.rs")]
    UndeclaredRoute,
    #[error("{0}")]
    NameTaken(String),
    #[error("{0}")]
    NotFound(String),
    #[error("this route does not take that method; /api/v1/openapi.json lists those that it does")]
    WrongMethod,
    #[error("a request's body has at most {} (half of --upload-memory); compress it with zstd or gzip", ByteSize(*.0 as u64))]
    BodyTooLarge(usize),
    #[error("{0}")]
    TooLarge(String),
    #[error(
        "the body stalled, or came at under {LEAST_BYTES_PER_SECOND} bytes a second, for longer than --client-timeout"
    )]
    SlowBody,
    /// Not a 400, on which a collector would drop its window.
    #[error("the body is cut off: {0}")]
    CutOff(String),
    #[error("{0}; try again shortly")]
    Busy(&'static str),
    #[error("the query took more than {} s: narrow it, or raise --query-timeout", .0.as_secs())]
    Timeout(Duration),
    #[error(transparent)]
    Ingest(IngestError),
    #[error(transparent)]
    Symbols(SymbolError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Internal(String),
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ErrorBody {
    pub error: ErrorDetail,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ErrorDetail {
    /// A stable name for the kind of error: `bad_parameter`, `bad_matchers`, `bad_profile` or `bad_binary` (400),
    /// `unauthorized` (401), `forbidden` or `cross_site` (403), `not_found` (404), `wrong_method` (405), `slow_body`
    /// (408), `key_conflict` or `name_taken` (409), `too_large` (413), `out_of_time`, `answer_too_large` or
    /// `too_many_services` (422), `tls_required` (426), `busy` (429), `damaged` or `internal` (500), `unavailable`
    /// (503), `timeout` (504).
    pub code: &'static str,
    pub message: String,
}

impl From<IngestError> for ApiError {
    fn from(error: IngestError) -> Self {
        match error {
            IngestError::Store(error) => Self::Store(error),
            error => Self::Ingest(error),
        }
    }
}

impl From<SymbolError> for ApiError {
    fn from(error: SymbolError) -> Self {
        match error {
            SymbolError::Store(error) => Self::Store(error),
            error => Self::Symbols(error),
        }
    }
}

impl From<OutOfReach> for ApiError {
    fn from(error: OutOfReach) -> Self {
        Self::Forbidden(error.to_string())
    }
}

impl From<TokenError> for ApiError {
    fn from(error: TokenError) -> Self {
        match error {
            TokenError::Invalid(why) => Self::BadParameter(why),
            TokenError::NameTaken(_) => Self::NameTaken(error.to_string()),
            TokenError::Unknown(_) => Self::NotFound(error.to_string()),
            TokenError::Store(error) => Self::Store(error),
        }
    }
}

impl From<OverBudget> for ApiError {
    fn from(error: OverBudget) -> Self {
        Self::Store(error.into())
    }
}

impl ApiError {
    /// What a client is told. The cause of a fault that is not the client's goes to the log instead.
    pub fn explain(&self) -> (StatusCode, ErrorDetail) {
        let (status, code) = match self {
            Self::BadParameter(_) | Self::Ingest(IngestError::Invalid(_)) => {
                (StatusCode::BAD_REQUEST, "bad_parameter")
            }
            Self::BadMatchers(_) => (StatusCode::BAD_REQUEST, "bad_matchers"),
            Self::NoToken | Self::UnknownToken => (StatusCode::UNAUTHORIZED, "unauthorized"),
            Self::Forbidden(_) | Self::Ingest(IngestError::OutOfReach(_)) => {
                (StatusCode::FORBIDDEN, "forbidden")
            }
            Self::CrossSite(_) => (StatusCode::FORBIDDEN, "cross_site"),
            Self::UndeclaredRoute => (StatusCode::FORBIDDEN, "undeclared_route"),
            Self::NameTaken(_) => (StatusCode::CONFLICT, "name_taken"),
            Self::NotFound(_) => (StatusCode::NOT_FOUND, "not_found"),
            Self::SlowBody | Self::CutOff(_) => (StatusCode::REQUEST_TIMEOUT, "slow_body"),
            Self::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, "wrong_method"),
            Self::BodyTooLarge(_) | Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Self::Ingest(IngestError::Format(error)) if error.is_too_large() => {
                (StatusCode::PAYLOAD_TOO_LARGE, "too_large")
            }
            Self::Ingest(IngestError::Format(_) | IngestError::Upload(_)) => {
                (StatusCode::BAD_REQUEST, "bad_profile")
            }
            Self::Ingest(IngestError::OutOfTime(_)) => (StatusCode::UNPROCESSABLE_ENTITY, "out_of_time"),
            Self::Ingest(IngestError::KeyConflict) => (StatusCode::CONFLICT, "key_conflict"),
            Self::Busy(_) | Self::Store(StoreError::OverBudget(OverBudget::ForNow)) => {
                (StatusCode::TOO_MANY_REQUESTS, "busy")
            }
            Self::Store(StoreError::OverBudget(_)) => (StatusCode::UNPROCESSABLE_ENTITY, "answer_too_large"),
            Self::Store(StoreError::TooManyServices(_)) => {
                (StatusCode::UNPROCESSABLE_ENTITY, "too_many_services")
            }
            Self::Symbols(error) => match error {
                SymbolError::Unreadable(_) => (StatusCode::BAD_REQUEST, "bad_binary"),
                SymbolError::TooLarge(_) | SymbolError::SourceTooLarge => {
                    (StatusCode::PAYLOAD_TOO_LARGE, "too_large")
                }
                SymbolError::NoSuchBuild(_) => (StatusCode::NOT_FOUND, "not_found"),
                SymbolError::CutOff(_) => (StatusCode::REQUEST_TIMEOUT, "slow_body"),
                SymbolError::Busy => (StatusCode::TOO_MANY_REQUESTS, "busy"),
                SymbolError::Process(_) | SymbolError::Store(_) => {
                    (StatusCode::INTERNAL_SERVER_ERROR, "internal")
                }
            },
            Self::Timeout(_) => (StatusCode::GATEWAY_TIMEOUT, "timeout"),
            Self::Store(StoreError::Damaged(_)) => (StatusCode::INTERNAL_SERVER_ERROR, "damaged"),
            Self::Store(error) if error.is_transient() => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            Self::Store(_) | Self::Ingest(IngestError::Store(_)) | Self::Internal(_) => {
                (StatusCode::INTERNAL_SERVER_ERROR, "internal")
            }
        };
        if status.is_server_error() {
            tracing::error!("{self}");
        }
        let message = match code {
            "unavailable" => "the database is not available; try again shortly".to_owned(),
            "internal" => "something went wrong in the server; its log has the cause".to_owned(),
            _ => self.to_string(),
        };
        (status, ErrorDetail { code, message })
    }
}

/// Adds the headers that a status calls for.
pub fn refusal(status: StatusCode, body: impl Serialize) -> Response {
    let mut response = (status, Json(body)).into_response();
    let (name, value) = match status {
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "2"),
        // Not Basic, for which a browser would put a dialog of its own over the page's sign-in.
        StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer realm=\"Flamekeep\""),
        _ => return response,
    };
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let (status, error) = self.explain();
        // For the routes of other systems, which word their errors in their own ways.
        (Extension(error.clone()), refusal(status, ErrorBody { error })).into_response()
    }
}

pub fn panicked(_: Box<dyn Any + Send>) -> Response {
    ApiError::Internal("a handler panicked".to_owned()).into_response()
}

/// Percent-encoded, and short enough for any client's limit on headers.
pub fn header_safe(text: &str) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
    utf8_percent_encode(&text[..text.floor_char_boundary(1000)], ESCAPED).to_string()
}
