use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus::{TEXT_FORMAT, TextEncoder};

use super::{ApiError, AppState};
use crate::store::Readiness;

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = String)))]
pub async fn healthz() -> &'static str {
    "ok\n"
}

/// Whether the database answers and takes writes
#[utoipa::path(
    get,
    path = "/readyz",
    responses((status = OK, body = String), (status = SERVICE_UNAVAILABLE, body = String)),
)]
pub async fn readyz(State(app): AppState) -> (StatusCode, &'static str) {
    let trouble = match app.ingest.readiness().await {
        Readiness::Ready => return (StatusCode::OK, "ready\n"),
        Readiness::ReadOnly => "the database is read-only\n",
        Readiness::DiskFull => "the database's disk is full\n",
        Readiness::NoConnection => "the database gives no connection for uploads\n",
        Readiness::Away => "the database does not answer\n",
    };
    (StatusCode::SERVICE_UNAVAILABLE, trouble)
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String)))]
pub async fn metrics(State(app): AppState) -> Result<Response, ApiError> {
    let metrics = &app.metrics;
    let ((), of_rules) = tokio::join!(app.ingest.update_metrics(), app.rules.text());
    metrics.waiting_collectors.set(app.captures.dispatch.waiting_collectors() as i64);
    metrics.query_bytes.set(app.engine.memory.used() as i64);
    metrics.download_bytes.set(app.downloads.bytes() as i64);
    let mut families = metrics.registry.gather();
    if metrics.database_up.get() == 1 {
        families.extend(app.findings.metric().await);
    }
    let text = TextEncoder::new().encode_to_string(&families);
    let text = text.map_err(|error| ApiError::Internal(error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text + &of_rules).into_response())
}

pub async fn observe(State(app): AppState, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let started = Instant::now();
    let response = next.run(request).await;
    app.metrics.requests.with_label_values(&[route, response.status().as_str()]).inc();
    app.metrics.request_seconds.with_label_values(&[route]).observe(started.elapsed().as_secs_f64());
    response
}
