//! The HTTP surface. Handlers turn a request into a call to the layer that owns the work, and its
//! result into JSON. They have no handle on the store.

mod access;
mod admission;
mod annotate;
mod body;
mod captures;
mod compare;
mod compat;
mod connections;
mod counters;
mod csv;
mod downloads;
mod error;
mod export;
mod findings;
mod flamegraph;
mod headers;
mod health;
mod inventory;
mod known_params;
mod pace;
mod page;
mod params;
mod profiles;
mod public_url;
mod spans;
mod symbols;
mod timeline;
mod top;
mod top_labels;
mod trace_url;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Router, middleware};
use tokio_util::sync::CancellationToken;
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::captures::Captures;
use crate::clock::Clock;
use crate::findings::Findings;
use crate::ingest::Ingest;
use crate::metrics::Metrics;
use crate::price::CorePrice;
use crate::query::Engine;
use crate::rules::RuleMetrics;
use crate::symbols::Symbols;
pub use access::{Access, Policy};
pub use admission::Admission;
pub use connections::{Listener, Tls};
pub use downloads::Downloads;
use error::ApiError;
pub use public_url::PublicUrl;
pub use spans::ListedSpan;
pub use trace_url::TraceUrl;

/// What handlers work with.
pub struct App {
    pub clock: Clock,
    pub ingest: Ingest,
    pub engine: Engine,
    pub rules: RuleMetrics,
    pub symbols: Symbols,
    pub captures: Captures,
    pub findings: Findings,
    pub admission: Admission,
    pub downloads: Downloads,
    pub metrics: Arc<Metrics>,
    pub access: Access,
    pub trace_url: Option<TraceUrl>,
    pub core_price: Option<CorePrice>,
    /// How long a client may be idle, or lag.
    pub client_timeout: Duration,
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
        flamekeep_profile::view::Inlined,
        flamegraph::Format,
        crate::query::compare::Order
    ))
)]
struct Api;

/// Routes that take a slot, and a share of the memory for queries.
fn query_routes() -> Routes {
    Routes::new()
        .routes(routes!(flamegraph::flamegraph))
        .routes(routes!(top::top))
        .routes(routes!(top_labels::top_labels))
        .routes(routes!(spans::spans))
        .routes(routes!(timeline::timeline))
        .routes(routes!(counters::counters))
        .routes(routes!(inventory::services))
        .routes(routes!(inventory::labels))
        .routes(routes!(inventory::collectors))
        .routes(routes!(annotate::annotate))
        .merge(symbols::query_routes())
        .merge(compat::query_routes())
        .merge(compare::routes())
        .merge(findings::routes())
}

/// Routes with limits of their own.
fn other_routes() -> Routes {
    Routes::new()
        .routes(routes!(profiles::upload))
        .routes(routes!(inventory::status))
        .routes(routes!(inventory::price))
        .routes(routes!(inventory::delete_service))
        .merge(symbols::upload_routes())
        .routes(routes!(health::healthz))
        .routes(routes!(health::readyz))
        .routes(routes!(health::metrics))
        .merge(access::routes())
        .merge(captures::routes())
        .merge(compat::upload_routes())
}

pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut document =
        Routes::with_openapi(Api::openapi()).merge(query_routes()).merge(other_routes()).into_openapi();
    access::describe(&mut document);
    csv::describe(&mut document);
    document
}

/// Ends once `stop` is cancelled and the requests that were under way are answered.
pub async fn serve(listener: Listener, app: Arc<App>, stop: CancellationToken) {
    connections::serve(listener, router(app.clone()), app.client_timeout, stop).await;
}

fn router(app: Arc<App>) -> Router {
    let document = openapi();
    let known_params = known_params::KnownParams::of(&document);
    let document = Bytes::from(document.to_json().expect("the document can be written as JSON"));
    let as_csv = middleware::from_fn_with_state(app.clone(), csv::convert);
    let routes = Router::from(query_routes())
        .route_layer(as_csv.clone())
        .route_layer(middleware::from_fn_with_state(app.clone(), admission::admit))
        .merge(Router::from(other_routes()).route_layer(as_csv))
        .route_layer(middleware::from_fn_with_state(known_params, known_params::check))
        .route("/", get(page::index))
        .route("/api/v1/openapi.json", get(([(CONTENT_TYPE, "application/json")], document)))
        // It covers only the routes above it. After it come the page's files, and nothing else.
        .route_layer(middleware::from_fn_with_state(app.clone(), access::guard))
        .fallback(page::asset)
        .method_not_allowed_fallback(async || ApiError::WrongMethod)
        .layer(CatchPanicLayer::custom(error::panicked))
        .layer(middleware::from_fn_with_state(app.clone(), health::observe))
        .layer(middleware::from_fn(compat::restate_errors))
        .layer(middleware::map_response(headers::protect))
        // gzip's level 1 is hardly faster, and makes a flame graph two fifths larger.
        .layer(CompressionLayer::new().quality(CompressionLevel::Precise(2)))
        .with_state(app.clone());
    // A router's own layers run after it has chosen the route.
    Router::new()
        .fallback_service(routes)
        .layer(middleware::from_fn_with_state(app, public_url::strip_prefix))
}
