//! A call with one message each way: Connect, OTLP over HTTP, or gRPC.

use std::future::ready;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use flamekeep_profile::Limits;
use flamekeep_profile::formats::FormatError;
use flamekeep_profile::formats::wire::{Encoding, Message};
use http_body_util::BodyExt;

use super::sender::header_text;
use crate::http::body::{MAX_SMALL_BYTES, read_small};
use crate::http::{ApiError, App};

pub const GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");

/// How a call's messages travel, by its `Content-Type`.
#[derive(Clone, Copy, Debug)]
pub struct Codec {
    /// Connect's clients want their own back.
    pub content_type: &'static str,
    pub encoding: Encoding,
    pub is_grpc: bool,
}

impl Codec {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let known = [
            ("application/proto", Encoding::Protobuf),
            ("application/protobuf", Encoding::Protobuf),
            ("application/x-protobuf", Encoding::Protobuf),
            ("application/json", Encoding::Json),
            ("application/grpc", Encoding::Protobuf),
            ("application/grpc+proto", Encoding::Protobuf),
        ];
        let media_type = media_type(headers);
        let (content_type, encoding) = known.into_iter().find(|(name, _)| *name == media_type)?;
        Some(Self { content_type, encoding, is_grpc: content_type.contains("grpc") })
    }

    /// The message in a request's body, still compressed if it was.
    pub fn message(self, body: &[u8]) -> Result<&[u8], FormatError> {
        match body {
            _ if !self.is_grpc => Ok(body),
            &[0 | 1, a, b, c, d, ref message @ ..]
                if u32::from_be_bytes([a, b, c, d]) as usize == message.len() =>
            {
                Ok(message)
            }
            _ => Err(FormatError::new("the body of this gRPC call is not exactly one message")),
        }
    }

    pub fn reply(self, message: &impl Message) -> Response {
        let message = self.encoding.encode(message);
        let content_type = [(header::CONTENT_TYPE, self.content_type)];
        if !self.is_grpc {
            return (content_type, message).into_response();
        }
        let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
        let trailers = HeaderMap::from_iter([(GRPC_STATUS, HeaderValue::from(0))]);
        let body = Body::from(framed).with_trailers(ready(Some(Ok(trailers))));
        (content_type, Body::new(body)).into_response()
    }
}

impl<S: Sync> FromRequestParts<S> for Codec {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        for name in ["content-encoding", "grpc-encoding"] {
            let compression = header_text(&parts.headers, name).to_ascii_lowercase();
            if !["", "identity", "gzip", "zstd"].contains(&compression.as_str()) {
                return Err(ApiError::BadParameter(format!("{name} is gzip or zstd, not {compression:?}")));
            }
        }
        Self::of(&parts.headers).ok_or_else(|| {
            ApiError::BadParameter(format!(
                "Content-Type is application/json, application/proto, application/x-protobuf or \
                 application/grpc, not {:?}",
                media_type(&parts.headers)
            ))
        })
    }
}

/// A call whose request is small, as a query's is.
pub struct Call<T>(pub Codec, pub T);

impl<T: Message> FromRequest<Arc<App>> for Call<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, ApiError> {
        let (mut parts, body) = request.into_parts();
        let codec = Codec::from_request_parts(&mut parts, app).await?;
        let body = read_small(body, MAX_SMALL_BYTES, app).await?;
        let limits = Limits { decompressed_bytes: 8 * MAX_SMALL_BYTES, ..Limits::default() };
        let message = codec.message(&body).and_then(|message| codec.encoding.decode(message, &limits));
        Ok(Self(codec, message.map_err(|error| ApiError::BadParameter(error.to_string()))?))
    }
}

/// `Content-Type` without its parameters.
pub fn media_type(headers: &HeaderMap) -> String {
    header_text(headers, "content-type").split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}
