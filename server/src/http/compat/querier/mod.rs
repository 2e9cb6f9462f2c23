//! Pyroscope's `querier.v1`, which Grafana's data source calls.

mod inventory;
mod scope;
mod series;
mod stacks;

use axum::http::HeaderMap;
use axum::response::Response;
use flamekeep_profile::formats::pyroscope::querier::*;
use utoipa_axum::routes;

use super::rpc::Call;
use crate::http::access::Caller;
use crate::http::error::ErrorDetail;
use crate::http::{ApiError, Routes};
use crate::offload::offload;
use crate::query::Engine;
use scope::Asker;

/// Makes a route of each function from a request to its reply.
macro_rules! methods {
    ($(#[doc = $summary:literal] $path:literal $handler:ident($request:ty) => $answer:path;)*) => {
        $(
            #[doc = $summary]
            #[utoipa::path(
                post,
                path = $path,
                tag = "pyroscope",
                request_body(content((String = "application/proto"), (Object = "application/json"))),
                responses((status = OK), (status = "default", body = ErrorDetail)),
            )]
            async fn $handler(
                engine: Engine,
                caller: Caller,
                headers: HeaderMap,
                Call(codec, request): Call<$request>,
            ) -> Result<Response, ApiError> {
                let mut asker = Asker::new(engine, caller.services.clone(), headers);
                let reply = $answer(&mut asker, request).await?;
                Ok(offload(move || codec.reply(&reply)).await)
            }
        )*

        pub fn routes() -> Routes {
            Routes::new()$(.routes(routes!($handler)))*
        }
    };
}

methods! {
    /// The types that there are, by Pyroscope's ids
    "/querier.v1.QuerierService/ProfileTypes"
    pyroscope_profile_types(ProfileTypesRequest) => inventory::profile_types;

    /// The names of labels
    "/querier.v1.QuerierService/LabelNames"
    pyroscope_label_names(LabelNamesRequest) => inventory::label_names;

    /// The values of one label
    "/querier.v1.QuerierService/LabelValues"
    pyroscope_label_values(LabelValuesRequest) => inventory::label_values;

    /// The labels of each series
    "/querier.v1.QuerierService/Series"
    pyroscope_series(SeriesRequest) => inventory::series;

    /// Whether there is data, and of what time
    "/querier.v1.QuerierService/GetProfileStats"
    pyroscope_profile_stats(Empty) => inventory::stats;

    /// Weight over time
    "/querier.v1.QuerierService/SelectSeries"
    pyroscope_select_series(SelectSeriesRequest) => series::select;

    /// A flame graph
    "/querier.v1.QuerierService/SelectMergeStacktraces"
    pyroscope_flame_graph(SelectMergeStacktracesRequest) => stacks::flame_graph;

    /// A pprof message
    "/querier.v1.QuerierService/SelectMergeProfile"
    pyroscope_pprof(SelectMergeProfileRequest) => stacks::pprof;

    /// Two flame graphs as one
    "/querier.v1.QuerierService/Diff"
    pyroscope_diff(DiffRequest) => stacks::diff;

    /// Always `unimplemented`: spans are not kept
    "/querier.v1.QuerierService/SelectMergeSpanProfile"
    pyroscope_span_profile(Empty) => of_single_profiles;

    /// Always `unimplemented`: single profiles are not kept
    "/querier.v1.QuerierService/SelectHeatmap"
    pyroscope_heatmap(Empty) => of_single_profiles;
}

async fn of_single_profiles(_: &mut Asker, _: Empty) -> Result<Empty, ApiError> {
    Err(not_kept())
}

fn not_kept() -> ApiError {
    ApiError::NotFound("Flamekeep keeps sums of profiles, and no single profile, span or trace".to_owned())
}
