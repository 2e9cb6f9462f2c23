use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use flamekeep_profile::compare::{DiffNode, DiffTree, Scales};
use flamekeep_profile::export::{self, DiffColoring, ExportInfo};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::question::CompareParams;
use super::{Comparison, answer};
use crate::http::error::ErrorBody;
use crate::http::export::{empty_header, headers, streamed};
use crate::http::flamegraph::{DEFAULT_NODES, FrameName, MAX_NODES};
use crate::http::params::{FunctionParams, Params, RangeParams, SeriesParams, ViewParams, count};
use crate::http::{ApiError, AppState};
use crate::offload::offload;
use crate::query::{Aggregation, Detail, Engine, Extent, View};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = DiffFormat)]
pub enum Format {
    #[default]
    Json,
    Folded,
    Svg,
}

/// What is held equal between the sides: traffic, the total, or time on one instance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DiffView {
    #[default]
    Adjusted,
    Share,
    Absolute,
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DiffParams {
    format: Option<Format>,
    /// For JSON and SVG: how many of the heaviest nodes to keep, 8192 by default.
    max_nodes: Option<usize>,
    /// For SVG. JSON has the scales of all views.
    view: Option<DiffView>,
    /// For SVG.
    color: Option<DiffColoring>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Diff {
    #[serde(flatten)]
    comparison: Comparison,
    scales: Scales,
    frames: Vec<FrameName>,
    nodes: DiffNodes,
}

/// Columns of equal length, in pre-order with siblings sorted by name. Node 0 is the root. Weights are
/// exact sums, for snapshot types too; a node's change is `target - base * scale`.
#[derive(Debug, Serialize, ToSchema)]
pub struct DiffNodes {
    parent: Vec<u32>,
    /// An index into `frames`.
    frame: Vec<u32>,
    base: Vec<u128>,
    target: Vec<u128>,
    base_self: Vec<u128>,
    target_self: Vec<u128>,
    base_samples: Vec<u128>,
    target_samples: Vec<u128>,
    /// The weight of the children that were left out.
    base_trimmed: Vec<u128>,
    target_trimmed: Vec<u128>,
    /// Whether it changed beyond noise, after allowing for traffic.
    significant: Vec<bool>,
    /// Whether it is a function that changed, not just a caller or callee of one.
    blamed: Vec<bool>,
}

/// Two selections as one tree
///
/// It takes the parameters of `compare`, and its JSON holds that answer too. Folded text has the lines
/// `a;b;c base target`, with exact weights. The other formats' headers state the target's range.
#[utoipa::path(
    get,
    path = "/api/v1/diff",
    params(SeriesParams, RangeParams, CompareParams, FunctionParams, ViewParams, DiffParams),
    responses(
        (status = OK, content((Diff = "application/json"), (String = "text/plain"), (String = "image/svg+xml"))),
        (status = "default", body = ErrorBody),
    ),
)]
pub async fn diff(
    (State(app), engine): (AppState, Engine),
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(sides): Params<CompareParams>,
    Params(function): Params<FunctionParams>,
    Params(view): Params<ViewParams>,
    Params(params): Params<DiffParams>,
) -> Result<Response, ApiError> {
    let (view, format) = (view.view(function)?, params.format.unwrap_or_default());
    let max_nodes = count("max_nodes", params.max_nodes, DEFAULT_NODES, MAX_NODES)? + view.focus.len();
    let (mut comparison, compared) = answer(&app, &engine, series, &range, &sides).await?;
    let (extent, max_nodes, renamed_threads) = match format {
        Format::Folded => (Extent::Whole, usize::MAX, &[][..]),
        _ => (Extent::Heaviest(max_nodes), max_nodes, compared.comparison.renamed_threads()),
    };
    // The target comes first, since a function is shown as the first side to have it does.
    let ([base, target], view) = (&compared.stacks, View { detail: Detail::Names, ..view });
    let ([target, base], memory) = engine.trees([target, base], &view, renamed_threads, extent).await?;
    if format == Format::Folded && base.1.quality.thinned_weight + target.1.quality.thinned_weight > 0 {
        comparison.target.summary.warnings.push(Extent::SAMPLE_WARNING.to_owned());
    }
    offload(move || {
        let weight_scales = compared.sides.each_ref().map(|side| side.weight_scale);
        let mut scales = compared.comparison.scales;
        let mut tree = compared.comparison.diff([&base.0, &target.0], &view, max_nodes);
        if comparison.target.summary.aggregation == Aggregation::Mean {
            to_means(&mut tree, &mut scales, weight_scales);
        }
        let is_empty = empty_header(is_empty(&comparison, &tree));
        let response = match format {
            Format::Json => Json(columns(comparison, scales, &tree)).into_response(),
            Format::Svg => svg(&comparison, scales, &tree, &params),
            Format::Folded => {
                let body = streamed(move |out| export::diff_folded(&tree, out).inspect(|()| drop(memory)));
                (headers(&comparison.target.summary, "text/plain; charset=utf-8"), body).into_response()
            }
        };
        Ok((is_empty, response).into_response())
    })
    .await
}

/// A side with no data makes no diff. A view may leave one side without stacks.
fn is_empty(comparison: &Comparison, tree: &DiffTree) -> bool {
    [&comparison.base, &comparison.target].iter().any(|side| side.summary.total.weight == 0)
        || tree.nodes[0].total.iter().all(|amount| amount.weight == 0)
}

/// Snapshots are compared as sums, which keep their sample counts, and shown as every other route shows them.
fn to_means(tree: &mut DiffTree, scales: &mut Scales, weight_scales: [f64; 2]) {
    for node in &mut tree.nodes {
        for (side, scale) in weight_scales.into_iter().enumerate() {
            for weight in [&mut node.total[side].weight, &mut node.own[side], &mut node.trimmed[side]] {
                *weight = (*weight as f64 * scale).round() as u128;
            }
        }
    }
    let [base, target] = weight_scales;
    for scale in [&mut scales.adjusted, &mut scales.share, &mut scales.absolute] {
        *scale *= if base > 0.0 { target / base } else { 1.0 };
    }
}

fn columns(comparison: Comparison, scales: Scales, tree: &DiffTree) -> Diff {
    fn column<T>(tree: &DiffTree, field: impl Fn(&DiffNode) -> T) -> Vec<T> {
        tree.nodes.iter().map(field).collect()
    }
    let nodes = DiffNodes {
        parent: column(tree, |node| node.parent),
        frame: column(tree, |node| node.frame),
        base: column(tree, |node| node.total[0].weight),
        target: column(tree, |node| node.total[1].weight),
        base_self: column(tree, |node| node.own[0]),
        target_self: column(tree, |node| node.own[1]),
        base_samples: column(tree, |node| node.total[0].samples),
        target_samples: column(tree, |node| node.total[1].samples),
        base_trimmed: column(tree, |node| node.trimmed[0]),
        target_trimmed: column(tree, |node| node.trimmed[1]),
        significant: column(tree, |node| node.significant),
        blamed: column(tree, |node| node.blamed),
    };
    Diff { comparison, scales, frames: tree.frames.iter().map(FrameName::from).collect(), nodes }
}

fn svg(comparison: &Comparison, scales: Scales, tree: &DiffTree, params: &DiffParams) -> Response {
    let (scale, held_equal) = match params.view.unwrap_or_default() {
        DiffView::Adjusted => (scales.adjusted, "for the same traffic"),
        DiffView::Share => (scales.share, "as a share of the total"),
        DiffView::Absolute => (scales.absolute, "per instance"),
    };
    let Comparison { service, base, target, report, .. } = comparison;
    let [base_name, target_name] = [base, target].map(|side| side.version.as_ref().unwrap_or(&side.matchers));
    let info = ExportInfo {
        title: format!("{service}: {target_name} against {base_name}, {}", report.verdict.name()),
        profile_type: target.summary.profile_type(),
        window: None,
    };
    let subtitle = format!(
        "Widths and weights are of both sides together. Orange costs more {held_equal}, and blue less."
    );
    let drawn = export::diff_svg(tree, scale, params.color.unwrap_or_default(), &info, &subtitle);
    (headers(&target.summary, "image/svg+xml"), drawn).into_response()
}
