//! What a browser may do with an answer.

use axum::http::{HeaderName, HeaderValue, header};
use axum::response::Response;

const PAGE: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; \
                    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// A flame graph has a script of its own. It runs in an origin of its own, and can load nothing.
const IMAGE: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; \
                     frame-ancestors 'none'; sandbox allow-scripts allow-modals";

const DATA: &str = "default-src 'none'; frame-ancestors 'none'";

pub async fn protect(mut response: Response) -> Response {
    let headers = response.headers_mut();
    let policy = match headers.get(header::CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes) {
        kind if kind.starts_with(b"text/html") => PAGE,
        kind if kind.starts_with(b"image/svg") => IMAGE,
        _ => DATA,
    };
    let protections = [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
        // A cache that several users share must not give one of them another's answer.
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in protections {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
