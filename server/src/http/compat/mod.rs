//! The routes of other systems: Pyroscope's and OpenTelemetry's. Each is an adapter over `ingest` or
//! `query`; their messages and parsers are in `flamekeep_profile::formats`.

mod errors;
mod ingest;
mod otlp;
mod push;
mod querier;
mod rpc;
mod sender;

use utoipa_axum::routes;

use super::Routes;
pub use errors::restate_errors;
pub use querier::routes as query_routes;

pub fn upload_routes() -> Routes {
    Routes::new()
        .routes(routes!(ingest::ingest))
        .routes(routes!(ingest::ingest_alias))
        .routes(routes!(push::push))
        .routes(routes!(otlp::export_over_http))
        .routes(routes!(otlp::export_over_grpc))
}
