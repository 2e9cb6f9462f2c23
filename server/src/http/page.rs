//! The web page, built into the binary.

use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};

use super::ApiError;

static PAGE: Dir<'_> = include_dir!("$FLAMEKEEP_PAGE_DIR");

pub async fn index() -> Result<Response, ApiError> {
    file("index.html")
}

pub async fn asset(uri: Uri) -> Result<Response, ApiError> {
    file(uri.path().trim_start_matches('/'))
}

fn file(path: &str) -> Result<Response, ApiError> {
    let missing =
        || ApiError::NotFound(format!("there is no route /{path}; /api/v1/openapi.json lists them"));
    let file = PAGE.get_file(path).ok_or_else(missing)?;
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    // An asset's name holds a hash of its content.
    let caching =
        if path.starts_with("assets/") { "public, max-age=31536000, immutable" } else { "no-cache" };
    let headers = [(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, caching)];
    Ok((headers, file.contents()).into_response())
}
