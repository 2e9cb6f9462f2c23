//! The HTTP surface. Handlers turn a request into a call to `ingest` or `query`, and its result into JSON.

mod access;
mod admission;
mod annotate;
mod body;
mod compare;
mod compat;
mod counters;
mod error;
mod export;
mod flamegraph;
mod health;
mod inventory;
mod page;
mod params;
mod profiles;
mod symbols;
mod timeline;
mod top;

use std::sync::Arc;

use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Json, Router, middleware};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::ingest::Ingest;
use crate::metrics::Metrics;
use crate::query::Engine;
use crate::query::compare::Briefs;
use crate::store::Store;
use crate::symbols::Symbols;
pub use admission::Admission;
use error::ApiError;
pub use symbols::Builds;

/// What handlers work with.
pub struct App {
    pub store: Store,
    pub ingest: Ingest,
    pub engine: Engine,
    pub briefs: Briefs,
    pub symbols: Symbols,
    pub admission: Admission,
    pub metrics: Arc<Metrics>,
    /// If set, every API request must bring it.
    pub admin_token: Option<String>,
}

type AppState = axum::extract::State<Arc<App>>;
type Routes = OpenApiRouter<Arc<App>>;

/// Continuous profiles by service, label and time. Times in answers are Unix seconds; weights and
/// sample counts are exact integers, which may pass 2^64.
#[derive(OpenApi)]
#[openapi(
    info(title = "Flamekeep"),
    components(schemas(
        error::ErrorBody,
        flamekeep_profile::view::Grouping,
        flamegraph::Format,
        top::Order
    ))
)]
struct Api;

/// Routes that take a slot, and a share of the memory for queries.
fn query_routes() -> Routes {
    Routes::new()
        .routes(routes!(flamegraph::flamegraph))
        .routes(routes!(top::top))
        .routes(routes!(timeline::timeline))
        .routes(routes!(counters::counters))
        .routes(routes!(inventory::services))
        .routes(routes!(inventory::labels))
        .routes(routes!(inventory::collectors))
        .routes(routes!(annotate::annotate))
        .merge(symbols::query_routes())
        .merge(compat::query_routes())
        .merge(compare::routes())
}

/// Routes with limits of their own.
fn other_routes() -> Routes {
    Routes::new()
        .routes(routes!(profiles::upload))
        .routes(routes!(inventory::status))
        .routes(routes!(inventory::delete_service))
        .merge(symbols::upload_routes())
        .merge(compat::upload_routes())
}

/// Routes that ask for no token.
fn open_routes() -> Routes {
    Routes::new().routes(routes!(health::healthz)).routes(routes!(health::readyz))
}

fn metrics_route() -> Routes {
    Routes::new().routes(routes!(health::metrics))
}

pub fn openapi() -> utoipa::openapi::OpenApi {
    let all = [query_routes(), other_routes(), open_routes(), metrics_route()];
    all.into_iter().fold(Routes::with_openapi(Api::openapi()), Routes::merge).into_openapi()
}

/// Ends once `stop` is cancelled and the requests that were under way are answered.
pub async fn serve(listener: TcpListener, app: Arc<App>, stop: CancellationToken) -> std::io::Result<()> {
    // Without this, a reply that is written in two parts waits for the client's delayed ACK.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    axum::serve(listener, router(app)).with_graceful_shutdown(stop.cancelled_owned()).await
}

fn router(app: Arc<App>) -> Router {
    Router::from(query_routes())
        .route_layer(middleware::from_fn_with_state(app.clone(), admission::admit))
        .merge(other_routes())
        .merge(metrics_route())
        .route("/", get(page::index))
        .route_layer(middleware::from_fn_with_state(app.clone(), access::require_token))
        .merge(open_routes())
        .route("/api/v1/openapi.json", get(async || Json(openapi())))
        .fallback(page::asset)
        .method_not_allowed_fallback(async || ApiError::WrongMethod)
        .layer(CatchPanicLayer::custom(error::panicked))
        .layer(middleware::from_fn_with_state(app.clone(), health::observe))
        .layer(middleware::from_fn(compat::restate_errors))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .with_state(app)
}
