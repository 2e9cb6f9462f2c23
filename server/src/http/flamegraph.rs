use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use flamekeep_profile::view::{self, Bar};
use flamekeep_profile::{Amount, CallTree, Frame, FrameId, FrameKind};
use hashbrown::HashMap;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::error::ErrorBody;
use super::params::{FunctionParams, Params, RangeParams, SeriesParams, ViewParams, count, given};
use super::spans::SpanParams;
use super::{ApiError, AppState, export};
use crate::offload::offload;
use crate::query::{Answer, Detail, Engine, Extent, Summary, Total};

pub const DEFAULT_NODES: usize = 8192;
pub const MAX_NODES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = FlameGraphFormat)]
pub enum Format {
    #[default]
    Json,
    Folded,
    Svg,
    Pprof,
    Speedscope,
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FlameGraphParams {
    format: Option<Format>,
    /// For JSON: how many of the heaviest nodes to keep, 8192 by default.
    max_nodes: Option<usize>,
    /// For JSON: a regular expression. `matched` sums the stacks with a name that it finds, trimmed or not.
    search: Option<String>,
    /// With `search`: the tree has only those stacks, each up to its first match. If they take more than
    /// `max_nodes`, they are a sample, and `quality.thinned_weight` says so.
    only_matches: Option<bool>,
    /// For folded stacks: start with a line that states the type and its unit, which an upload reads.
    type_header: Option<bool>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FlameGraph {
    #[serde(flatten)]
    summary: Summary,
    frames: Vec<FrameName>,
    nodes: FlameNodes,
    #[schema(required)]
    matched: Option<Total>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FrameName {
    pub name: String,
    pub module: String,
    pub kind: FrameKind,
    /// Only where there is no module, and the name tells it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub package: Option<String>,
}

/// Columns of equal length, in pre-order with siblings sorted by name. Node 0 is the root.
#[derive(Debug, Serialize, ToSchema)]
pub struct FlameNodes {
    parent: Vec<usize>,
    /// An index into `frames`.
    frame: Vec<usize>,
    total: Vec<u128>,
    /// Of the stacks that end at the node. Inverted stacks end at their root frame.
    #[serde(rename = "self")]
    own: Vec<u128>,
    /// Of the total.
    samples: Vec<u128>,
    /// The weight of the children that were left out.
    trimmed: Vec<u128>,
}

/// A flame graph
///
/// JSON is trimmed to `max_nodes` with every total kept, and `focus` opens any part in full detail.
/// The other formats state their range in the headers `Flamekeep-From`, `-To` and `-Resolution`.
#[utoipa::path(
    get,
    path = "/api/v1/flamegraph",
    params(SeriesParams, RangeParams, SpanParams, FunctionParams, ViewParams, FlameGraphParams),
    responses(
        (status = OK, content(
            (FlameGraph = "application/json"),
            (String = "text/plain"),
            (String = "image/svg+xml"),
            (String = "application/octet-stream"),
        )),
        (status = "default", body = ErrorBody),
    ),
)]
#[expect(clippy::too_many_arguments, reason = "each is an extractor")]
pub async fn flamegraph(
    State(app): AppState,
    engine: Engine,
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(spans): Params<SpanParams>,
    Params(function): Params<FunctionParams>,
    Params(view): Params<ViewParams>,
    Params(params): Params<FlameGraphParams>,
) -> Result<Response, ApiError> {
    let (selection, mut view) = (spans.narrow(series.selection(&app, &range)?)?, view.view(function)?);
    let format = params.format.unwrap_or_default();
    let max_nodes = count("max_nodes", params.max_nodes, DEFAULT_NODES, MAX_NODES)?;
    let search = given(params.search).map(|pattern| search_pattern(&pattern)).transpose()?;
    if params.only_matches == Some(true) {
        let search = search.filter(|_| format == Format::Json).ok_or_else(|| {
            ApiError::BadParameter("`only_matches` needs `search`, and the format `json`".to_owned())
        })?;
        let answer = engine.matching_stacks(&selection, &view, &search, max_nodes).await?;
        let (node_count, matched) = (answer.tree.node_count(), answer.tree.total());
        return Ok(offload(move || draw(answer, node_count, Some(matched))).await);
    }
    let file_format = match format {
        Format::Json => {
            let max_nodes = max_nodes + view.focus.len();
            let (answer, matched) =
                engine.searched_stacks(&selection, &view, Extent::Heaviest(max_nodes), search).await?;
            return Ok(offload(move || draw(answer, max_nodes, matched)).await);
        }
        Format::Folded => {
            let answer = engine.stacks(&selection, &view, Extent::Whole).await?;
            return Ok(offload(move || export::folded(answer, params.type_header == Some(true))).await);
        }
        Format::Svg => export::SVG,
        Format::Speedscope => export::SPEEDSCOPE,
        Format::Pprof => {
            view.detail = Detail::Lines;
            export::PPROF
        }
    };
    let answer = engine.stacks(&selection, &view, Extent::Whole).await?;
    offload(move || export::file(answer, &selection, file_format)).await
}

fn search_pattern(pattern: &str) -> Result<Regex, ApiError> {
    let built = RegexBuilder::new(pattern).size_limit(1 << 20).build();
    built.map_err(|error| ApiError::BadParameter(format!("`search` is not a regular expression: {error}")))
}

fn draw(
    Answer { summary, tree, memory: _memory }: Answer,
    max_nodes: usize,
    matched: Option<Amount>,
) -> Response {
    let bars = view::flame(&tree, max_nodes);
    let (frames, frame) = frame_table(&tree, bars.iter().map(|bar| tree.frame_id(bar.node)));
    let column = |field: fn(&Bar) -> u128| bars.iter().map(field).collect();
    let nodes = FlameNodes {
        parent: bars.iter().map(|bar| bar.parent).collect(),
        frame,
        total: column(|bar| bar.total.weight),
        own: column(|bar| bar.own.weight),
        samples: column(|bar| bar.total.samples),
        trimmed: column(|bar| bar.trimmed),
    };
    let is_empty = export::empty_header(nodes.total[0] == 0);
    (is_empty, Json(FlameGraph { summary, frames, nodes, matched: matched.map(Total::from) })).into_response()
}

/// Each of the frames once, and for each use of one its index among those.
pub fn frame_table(tree: &CallTree, uses: impl Iterator<Item = FrameId>) -> (Vec<FrameName>, Vec<usize>) {
    let mut frames = Vec::new();
    let mut indices: HashMap<FrameId, usize> = HashMap::new();
    let column = uses.map(|id| {
        *indices.entry(id).or_insert_with(|| {
            frames.push(FrameName::from(tree.frame(id)));
            frames.len() - 1
        })
    });
    let column = column.collect();
    (frames, column)
}

impl From<&Frame> for FrameName {
    fn from(frame: &Frame) -> Self {
        let package = frame.module.is_empty().then(|| frame.package()).flatten();
        Self { name: frame.name.to_string(), module: frame.module.to_string(), kind: frame.kind, package }
    }
}
