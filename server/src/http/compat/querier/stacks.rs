//! Flame graphs and pprof messages, summed over the services that a selector means.

use flamekeep_profile::export::{ExportInfo, pprof_message};
use flamekeep_profile::formats::FormatError;
use flamekeep_profile::formats::pprof::proto as pprof;
use flamekeep_profile::formats::pyroscope::Sides;
use flamekeep_profile::formats::pyroscope::querier::*;
use flamekeep_profile::{Amount, CallTree, Frame, UnixMillis, Window};

use super::not_kept;
use super::scope::{Asker, parse_type_id, time_range};
use crate::http::ApiError;
use crate::http::export::STACK_FRAME_BYTES;
use crate::http::flamegraph::{DEFAULT_NODES, MAX_NODES};
use crate::offload::offload;
use crate::query::{Detail, Extent, StackSet, View};

pub async fn flame_graph(
    asker: &mut Asker,
    request: SelectMergeStacktracesRequest,
) -> Result<SelectMergeStacktracesResponse, ApiError> {
    let mut reply = SelectMergeStacktracesResponse::default();
    match ProfileFormat::try_from(request.format) {
        Ok(ProfileFormat::Unspecified | ProfileFormat::Flamegraph) => {
            let ((set, _), max_nodes) = (stack_set(asker, &request).await?, max_nodes(request.max_nodes));
            let [tree] =
                trees(asker, [&set], &view(&request, Detail::Functions), Extent::Heaviest(max_nodes)).await?;
            let graph = offload(move || Sides::one(tree).flame_graph(max_nodes));
            reply.flamegraph = graph.await.map_err(too_heavy)?;
        }
        Ok(ProfileFormat::Pprof) => {
            reply.pprof = Some(PprofProfile { profile: Some(to_pprof(asker, request).await?) })
        }
        _ => {
            return Err(ApiError::NotFound(
                "the formats are flame graph and pprof, not tree or dot".to_owned(),
            ));
        }
    }
    Ok(reply)
}

pub async fn diff(asker: &mut Asker, request: DiffRequest) -> Result<DiffResponse, ApiError> {
    let (Some(left), Some(right)) = (request.left, request.right) else {
        return Err(ApiError::BadParameter("a diff needs both `left` and `right`".to_owned()));
    };
    if parse_type_id(&left.profile_type_id)? != parse_type_id(&right.profile_type_id)? {
        return Err(ApiError::BadParameter("the two sides of a diff are of one profile type".to_owned()));
    }
    let max_nodes = max_nodes(left.max_nodes).max(max_nodes(right.max_nodes));
    let (views, extent) =
        ([&left, &right].map(|side| view(side, Detail::Functions)), Extent::Heaviest(max_nodes));
    let sets = [stack_set(asker, &left).await?.0, stack_set(asker, &right).await?.0];
    let [left, right] = if views[0].focus == views[1].focus {
        trees(asker, sets.each_ref(), &views[0], extent).await?
    } else {
        let [left] = trees(asker, [&sets[0]], &views[0], extent).await?;
        let [right] = trees(asker, [&sets[1]], &views[1], extent).await?;
        [left, right]
    };
    let graph = offload(move || Sides::two(left, &right).flame_graph(max_nodes));
    Ok(DiffResponse { flamegraph: graph.await.map_err(too_heavy)? })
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
    let [tree] = trees(asker, [&set], &view(&request, Detail::Lines), extent).await?;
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

fn view(request: &SelectMergeStacktracesRequest, detail: Detail) -> View {
    View { detail, focus: call_site(request.stack_trace_selector.as_ref()), ..View::default() }
}

async fn stack_set(
    asker: &Asker,
    request: &SelectMergeStacktracesRequest,
) -> Result<(StackSet, ExportInfo), ApiError> {
    let ids = [&request.profile_id_selector, &request.trace_id_selector, &request.span_selector];
    if ids.iter().any(|ids| !ids.is_empty()) {
        return Err(not_kept());
    }
    let type_id = parse_type_id(&request.profile_type_id)?;
    let range = time_range(request.start, request.end)?;
    let mut all = Vec::new();
    let mut info =
        ExportInfo { title: request.label_selector.clone(), profile_type: type_id.measured(), window: None };
    for scope in asker.scopes(&request.label_selector, Some(&type_id), range).await? {
        let measured = asker.engine.measure(&scope.selection, &[]).await?;
        let [start, end] = [measured.coverage.from, measured.coverage.to].map(UnixMillis::from_seconds);
        info.window = Some(Window { start, end }).filter(|_| request.end != 0);
        all.push(measured);
    }
    Ok((asker.engine.stack_set(&all, type_id.counts_samples).await?, info))
}

/// The names with which the wanted stacks begin, spelt as in folded text.
pub fn call_site(selector: Option<&StackTraceSelector>) -> Vec<String> {
    let sites = selector.iter().flat_map(|selector| &selector.call_site);
    sites.map(|site| Frame::named(site.name.as_str()).folded_name().into_owned()).collect()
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
