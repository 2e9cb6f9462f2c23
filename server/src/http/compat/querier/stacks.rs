//! Flame graphs and pprof messages, summed over the services that a selector means.

use flamekeep_profile::export::{ExportInfo, dot, pprof_message};
use flamekeep_profile::formats::FormatError;
use flamekeep_profile::formats::pprof::proto as pprof;
use flamekeep_profile::formats::pyroscope::Sides;
use flamekeep_profile::formats::pyroscope::querier::*;
use flamekeep_profile::{Amount, CallTree, Frame, UnixMillis, Window};

use super::scope::{Asker, parse_type_id, time_range};
use crate::http::ApiError;
use crate::http::export::STACK_FRAME_BYTES;
use crate::http::flamegraph::{DEFAULT_NODES, MAX_NODES};
use crate::http::spans::span_filter;
use crate::offload::offload;
use crate::query::{Detail, Extent, Selection, StackSet, View};

/// A call graph with more cannot be read.
const DEFAULT_DOT_FUNCTIONS: usize = 100;

pub async fn flame_graph(
    asker: &mut Asker,
    request: SelectMergeStacktracesRequest,
) -> Result<SelectMergeStacktracesResponse, ApiError> {
    let mut reply = SelectMergeStacktracesResponse::default();
    match ProfileFormat::try_from(request.format) {
        Ok(ProfileFormat::Unspecified | ProfileFormat::Flamegraph) => {
            let ((set, _), max_nodes) = (stack_set(asker, &request).await?, max_nodes(request.max_nodes));
            let [tree] =
                trees(asker, [&set], &view(&request, Detail::Functions)?, Extent::Heaviest(max_nodes))
                    .await?;
            let graph = offload(move || Sides::one(tree).flame_graph(max_nodes));
            reply.flamegraph = graph.await.map_err(too_heavy)?;
        }
        Ok(ProfileFormat::Pprof) => {
            reply.pprof = Some(PprofProfile { profile: Some(to_pprof(asker, request).await?) })
        }
        Ok(ProfileFormat::Dot) => {
            let (set, info) = stack_set(asker, &request).await?;
            let [tree] = trees(asker, [&set], &view(&request, Detail::Functions)?, Extent::Whole).await?;
            let most =
                if request.max_nodes == 0 { DEFAULT_DOT_FUNCTIONS } else { max_nodes(request.max_nodes) };
            reply.dot = offload(move || dot(&tree, &info, most)).await;
        }
        _ => return Err(ApiError::NotFound("the formats are flame graph, pprof and dot".to_owned())),
    }
    Ok(reply)
}

pub async fn span_graph(
    asker: &mut Asker,
    request: SelectMergeSpanProfileRequest,
) -> Result<SelectMergeStacktracesResponse, ApiError> {
    let SelectMergeSpanProfileRequest {
        profile_type_id,
        label_selector,
        span_selector,
        start,
        end,
        max_nodes,
        format,
    } = request;
    if span_selector.is_empty() {
        return Err(ApiError::BadParameter("`spanSelector` needs at least one span id".to_owned()));
    }
    let request = SelectMergeStacktracesRequest {
        profile_type_id,
        label_selector,
        span_selector,
        start,
        end,
        max_nodes,
        format,
        ..Default::default()
    };
    flame_graph(asker, request).await
}

pub async fn diff(asker: &mut Asker, request: DiffRequest) -> Result<DiffResponse, ApiError> {
    let (Some(left), Some(right)) = (request.left, request.right) else {
        return Err(ApiError::BadParameter("a diff needs both `left` and `right`".to_owned()));
    };
    if parse_type_id(&left.profile_type_id)? != parse_type_id(&right.profile_type_id)? {
        return Err(ApiError::BadParameter("the two sides of a diff are of one profile type".to_owned()));
    }
    let max_nodes = max_nodes(left.max_nodes).max(max_nodes(right.max_nodes));
    let views = [view(&left, Detail::Functions)?, view(&right, Detail::Functions)?];
    let extent = Extent::Heaviest(max_nodes);
    let sets = [stack_set(asker, &left).await?.0, stack_set(asker, &right).await?.0];
    let [left, right] = if views[0].focus == views[1].focus {
        trees(asker, sets.each_ref(), &views[0], extent).await?
    } else {
        let [left] = trees(asker, [&sets[0]], &views[0], extent).await?;
        let [right] = trees(asker, [&sets[1]], &views[1], extent).await?;
        [left, right]
    };
    let graph = offload(move || Sides::two(left, &right).flame_graph(max_nodes));
    // Profiles Drilldown takes a missing graph for a fault.
    Ok(DiffResponse { flamegraph: Some(graph.await.map_err(too_heavy)?.unwrap_or_else(|| empty_graph(2))) })
}

/// One bar of no width, which has three figures for each side and a name.
pub fn empty_graph(sides: usize) -> FlameGraph {
    let levels = vec![Level { values: vec![0; 3 * sides + 1] }];
    FlameGraph { names: vec!["total".to_owned()], levels, ..FlameGraph::default() }
}

pub async fn pprof(
    asker: &mut Asker,
    request: SelectMergeProfileRequest,
) -> Result<pprof::Profile, ApiError> {
    let request = SelectMergeStacktracesRequest {
        profile_type_id: request.profile_type_id,
        label_selector: request.label_selector,
        start: request.start,
        end: request.end,
        max_nodes: request.max_nodes,
        stack_trace_selector: request.stack_trace_selector,
        profile_id_selector: request.profile_id_selector,
        trace_id_selector: request.trace_id_selector,
        ..Default::default()
    };
    to_pprof(asker, request).await
}

/// With the one sample type that was asked for, and whole unless `max_nodes` is given.
async fn to_pprof(
    asker: &mut Asker,
    request: SelectMergeStacktracesRequest,
) -> Result<pprof::Profile, ApiError> {
    let (set, info) = stack_set(asker, &request).await?;
    let extent =
        if request.max_nodes > 0 { Extent::Heaviest(max_nodes(request.max_nodes)) } else { Extent::Whole };
    let [tree] = trees(asker, [&set], &view(&request, Detail::Lines)?, extent).await?;
    let (tree, frames) = offload(move || {
        let mut tree = tree;
        tree.map_amounts(|amount| Amount::new(0, amount.weight));
        if request.max_nodes > 0 {
            tree = Sides::one(tree).pruned(max_nodes(request.max_nodes)).tree;
        }
        let frames = tree.summed_depth();
        (tree, frames)
    })
    .await;
    asker.memory.grow(frames * STACK_FRAME_BYTES)?;
    Ok(offload(move || pprof_message(&tree, &info)).await)
}

async fn trees<const N: usize>(
    asker: &mut Asker,
    sets: [&StackSet; N],
    view: &View,
    extent: Extent,
) -> Result<[CallTree; N], ApiError> {
    let (trees, memory) = asker.engine.trees(sets, view, &[], extent).await?;
    asker.memory.take_over(memory);
    Ok(trees.map(|(tree, _)| tree))
}

fn view(request: &SelectMergeStacktracesRequest, detail: Detail) -> Result<View, ApiError> {
    Ok(View { detail, focus: call_site(request.stack_trace_selector.as_ref())?, ..View::default() })
}

async fn stack_set(
    asker: &Asker,
    request: &SelectMergeStacktracesRequest,
) -> Result<(StackSet, ExportInfo), ApiError> {
    if !request.profile_id_selector.is_empty() {
        return Err(ApiError::NotFound("Flamekeep keeps sums of profiles, and no single profile".to_owned()));
    }
    let spans = span_filter(&request.span_selector, &request.trace_id_selector)?;
    let type_id = parse_type_id(&request.profile_type_id)?;
    let range = time_range(request.start, request.end)?;
    let mut all = Vec::new();
    let mut info =
        ExportInfo { title: request.label_selector.clone(), profile_type: type_id.measured(), window: None };
    for scope in asker.scopes(&request.label_selector, Some(&type_id), range).await? {
        let measured =
            asker.engine.measure(&Selection { spans: spans.clone(), ..scope.selection }, &[]).await?;
        let [start, end] = [measured.coverage.from, measured.coverage.to].map(UnixMillis::from_seconds);
        info.window = Some(Window { start, end }).filter(|_| request.end != 0);
        all.push(measured);
    }
    Ok((asker.engine.stack_set(&all, type_id.counts_samples).await?, info))
}

/// The names with which the wanted stacks begin, spelt as in folded text.
pub fn call_site(selector: Option<&StackTraceSelector>) -> Result<Vec<String>, ApiError> {
    if selector
        .and_then(|it| it.frame_filter.as_ref())
        .is_some_and(|filter| *filter != FrameFilter::default())
    {
        return Err(ApiError::NotFound(
            "stacks are selected by `callSite`, and not by `frameFilter`".to_owned(),
        ));
    }
    let sites = selector.iter().flat_map(|selector| &selector.call_site);
    Ok(sites.map(|site| Frame::named(site.name.as_str()).folded_name().into_owned()).collect())
}

/// Below zero is Pyroscope's way to ask for all.
fn max_nodes(asked: i64) -> usize {
    match asked {
        0 => DEFAULT_NODES,
        _ => usize::try_from(asked).map_or(MAX_NODES, |asked| asked.min(MAX_NODES)),
    }
}

fn too_heavy(error: FormatError) -> ApiError {
    ApiError::BadParameter(error.to_string())
}
