//! The call path that a report gives for a measure.

use std::collections::BTreeMap;

use super::evidence::Evidence;
use super::{BASE, Scope, TARGET};
use crate::{FrameId, NodeId};

/// For each of the `wanted` measures, the call at which it changed most in the direction of its whole
/// change. That is the root for a function that the sample lacks.
pub(super) fn telling_calls(evidence: &Evidence, wanted: &[usize]) -> Vec<NodeId> {
    let Evidence { joint, measures, sums, common, .. } = evidence;
    let mut calls: Vec<Option<Vec<NodeId>>> = vec![None; joint.functions.len()];
    for &measure in wanted {
        calls[measures.list[measure].function.index()] = Some(Vec::new());
    }
    for node in joint.shape.nodes() {
        if let Some(calls) = &mut calls[joint.shape.frame_id(node).index()] {
            calls.push(node);
        }
    }
    let caller = |node: NodeId| joint.shape.frame_id(joint.shape.parent(node));
    let telling_call = |&measure: &usize| {
        let measured = &measures.list[measure];
        let weights = if measured.scope == Scope::Own { &sums.node_own } else { &sums.node_total };
        let direction = evidence.whole_contrast(measure).change().signum();
        let along = |node: NodeId| {
            let pair = weights[node.index()].map(f64::from);
            direction * (pair[TARGET] - common.scale * pair[BASE])
        };
        let calls = calls[measured.function.index()].iter().flatten().copied();
        // Drawn stacks all weigh the same, so only their sum by caller tells where the change is.
        let mut by_caller: BTreeMap<FrameId, f64> = BTreeMap::new();
        if sums.is_sampled() {
            calls.clone().for_each(|node| *by_caller.entry(caller(node)).or_default() += along(node));
        }
        let main_caller = largest(by_caller);
        let calls = calls.filter(|&node| main_caller.is_none_or(|main| caller(node) == main));
        largest(calls.map(|node| (node, along(node)))).unwrap_or(NodeId::ROOT)
    };
    wanted.iter().map(telling_call).collect()
}

/// The first of the items that have the largest value.
pub(super) fn largest<T>(items: impl IntoIterator<Item = (T, f64)>) -> Option<T> {
    items.into_iter().reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(item, _)| item)
}
