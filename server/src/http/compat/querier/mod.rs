//! Pyroscope's `querier.v1`, and the other routes that Grafana's data source and Profiles Drilldown call.

mod inventory;
mod render;
mod scope;
mod series;
mod settings;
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
            render::routes()$(.routes(routes!($handler)))*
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

    /// A flame graph of some spans
    "/querier.v1.QuerierService/SelectMergeSpanProfile"
    pyroscope_span_profile(SelectMergeSpanProfileRequest) => stacks::span_graph;

    /// Always empty, so that Profiles Drilldown offers no heatmap
    "/querier.v1.QuerierService/SelectHeatmap"
    pyroscope_heatmap(Empty) => settings::nothing;

    /// The settings of Profiles Drilldown
    "/settings.v1.SettingsService/Get"
    pyroscope_settings(Empty) => settings::get;

    /// Always `unimplemented`: the settings are fixed
    "/settings.v1.SettingsService/Set"
    pyroscope_set_settings(Empty) => settings::set;

    /// Always empty
    "/settings.v1.RecordingRulesService/ListRecordingRules"
    pyroscope_recording_rules(Empty) => settings::nothing;

    /// Always empty
    "/capabilities.v1.FeatureFlagsService/GetFeatureFlags"
    pyroscope_feature_flags(Empty) => settings::nothing;
}
