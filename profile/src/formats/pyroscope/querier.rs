//! The messages of `querier.v1`, less the fields that we neither read nor fill. Times are Unix milliseconds.

pub use super::push::LabelPair;
use crate::formats::pprof::proto as pprof;
use crate::formats::wire::{json_fields, messages};

pub const FORMAT_FLAME_GRAPH: i32 = 1;
pub const FORMAT_PPROF: i32 = 4;
pub const AGGREGATION_AVERAGE: i32 = 1;

const FORMATS: [&str; 5] = [
    "PROFILE_FORMAT_UNSPECIFIED",
    "PROFILE_FORMAT_FLAMEGRAPH",
    "PROFILE_FORMAT_TREE",
    "PROFILE_FORMAT_DOT",
    "PROFILE_FORMAT_PPROF",
];
const AGGREGATIONS: [&str; 2] = ["TIME_SERIES_AGGREGATION_TYPE_SUM", "TIME_SERIES_AGGREGATION_TYPE_AVERAGE"];

messages! {
    ProfileTypesRequest {
        1 start: i64 [int64],
        2 end: i64 [int64],
    }
    ProfileTypesResponse {
        1 profile_types: Vec<ProfileType> [message, repeated],
    }
    // JSON spells `ID` as the field does.
    #[allow(non_snake_case)]
    ProfileType {
        1 ID: String [string],
        2 name: String [string],
        4 sample_type: String [string],
        5 sample_unit: String [string],
        6 period_type: String [string],
        7 period_unit: String [string],
    }

    LabelNamesRequest {
        1 matchers: Vec<String> [string, repeated],
        2 start: i64 [int64],
        3 end: i64 [int64],
    }
    LabelValuesRequest {
        1 name: String [string],
        2 matchers: Vec<String> [string, repeated],
        3 start: i64 [int64],
        4 end: i64 [int64],
    }
    /// Of labels, or of one label's values.
    NamesResponse {
        1 names: Vec<String> [string, repeated],
    }

    SeriesRequest {
        1 matchers: Vec<String> [string, repeated],
        2 label_names: Vec<String> [string, repeated],
        3 start: i64 [int64],
        4 end: i64 [int64],
    }
    SeriesResponse {
        2 labels_set: Vec<LabelSet> [message, repeated],
    }
    LabelSet {
        1 labels: Vec<LabelPair> [message, repeated],
    }

    /// A message with no fields, or none that we read.
    Empty {}
    GetProfileStatsResponse {
        1 data_ingested: bool [bool],
        2 oldest_profile_time: i64 [int64],
        3 newest_profile_time: i64 [int64],
    }

    SelectMergeStacktracesRequest {
        1 profile_type_id: String [string],
        2 label_selector: String [string],
        3 start: i64 [int64],
        4 end: i64 [int64],
        5 max_nodes: i64 [int64],
        6 format: i32 [int32] = FORMATS,
        7 stack_trace_selector: Option<StackTraceSelector> [message, optional],
        8 profile_id_selector: Vec<String> [string, repeated],
        10 trace_id_selector: Vec<String> [string, repeated],
        11 span_selector: Vec<String> [string, repeated],
    }
    SelectMergeStacktracesResponse {
        1 flamegraph: Option<FlameGraph> [message, optional],
        5 pprof: Option<PprofProfile> [message, optional],
    }
    StackTraceSelector {
        /// Keeps the stacks that begin with these, root first.
        1 call_site: Vec<CallSite> [message, repeated],
    }
    CallSite {
        1 name: String [string],
    }
    /// Also serves as `FlameGraphDiff`, which alone has the last two fields.
    FlameGraph {
        1 names: Vec<String> [string, repeated],
        2 levels: Vec<Level> [message, repeated],
        3 total: i64 [int64],
        4 max_self: i64 [int64],
        5 left_ticks: i64 [int64],
        6 right_ticks: i64 [int64],
    }
    Level {
        1 values: Vec<i64> [int64, repeated],
    }
    PprofProfile {
        1 profile: Option<pprof::Profile> [message, optional],
    }

    DiffRequest {
        1 left: Option<SelectMergeStacktracesRequest> [message, optional],
        2 right: Option<SelectMergeStacktracesRequest> [message, optional],
    }
    DiffResponse {
        1 flamegraph: Option<FlameGraph> [message, optional],
    }

    SelectMergeProfileRequest {
        1 profile_type_id: String [string],
        2 label_selector: String [string],
        3 start: i64 [int64],
        4 end: i64 [int64],
        5 max_nodes: i64 [int64],
        6 stack_trace_selector: Option<StackTraceSelector> [message, optional],
        7 profile_id_selector: Vec<String> [string, repeated],
        8 trace_id_selector: Vec<String> [string, repeated],
    }

    SelectSeriesRequest {
        1 profile_type_id: String [string],
        2 label_selector: String [string],
        3 start: i64 [int64],
        4 end: i64 [int64],
        5 group_by: Vec<String> [string, repeated],
        /// In seconds.
        6 step: f64 [double],
        7 aggregation: i32 [int32] = AGGREGATIONS,
        8 stack_trace_selector: Option<StackTraceSelector> [message, optional],
        9 limit: i64 [int64],
    }
    SelectSeriesResponse {
        1 series: Vec<Series> [message, repeated],
    }
    Series {
        1 labels: Vec<LabelPair> [message, repeated],
        2 points: Vec<Point> [message, repeated],
    }
    Point {
        1 value: f64 [double],
        2 timestamp: i64 [int64],
    }
}

json_fields!(pprof::Profile {
    sample_type,
    sample,
    mapping,
    location,
    function,
    string_table,
    time_nanos,
    duration_nanos,
    period_type,
    period,
    comment,
    default_sample_type
});
json_fields!(pprof::ValueType { r#type, unit });
json_fields!(pprof::Sample { location_id, value, label });
json_fields!(pprof::Label { key, str, num, num_unit });
json_fields!(pprof::Mapping {
    id,
    memory_start,
    memory_limit,
    file_offset,
    filename,
    build_id,
    has_functions,
    has_filenames,
    has_line_numbers,
    has_inline_frames
});
json_fields!(pprof::Location { id, mapping_id, address, line });
json_fields!(pprof::Line { function_id, line });
json_fields!(pprof::Function { id, name, system_name, filename, start_line });
