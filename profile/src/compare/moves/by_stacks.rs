//! Finds moves where both trees have every stack: folded, the same stacks weigh the same on both sides.

use std::collections::{BTreeMap, BTreeSet};

use super::Move;
use crate::compare::joint::{Joint, Pair, copy_shape};
use crate::compare::sums::Sums;
use crate::compare::{BASE, Presence, TARGET};
use crate::{CallTree, FrameId, FrameKind, NodeId};

pub(super) fn find(
    joint: &Joint,
    sums: &Sums,
    scale: f64,
    one_sided: &BTreeMap<FrameId, Presence>,
) -> Vec<Move> {
    let change = |pair: Pair| pair[TARGET].weight as f64 - scale * pair[BASE].weight as f64;
    let mut folded = CallTree::default();
    folded.reserve(joint.shape.node_count());
    let is_kept: Vec<bool> = (0..joint.functions.len() as u32)
        .map(|function| !one_sided.contains_key(&FrameId(function)))
        .collect();
    let folded_node =
        copy_shape(&joint.shape, &mut folded, |_, function| is_kept[function.index()].then_some(function));
    let mut folded_changes = vec![0.0; folded.node_count()];
    for (node, own) in folded_node.iter().zip(&sums.node_own) {
        folded_changes[node.index()] += f64::from(own[TARGET]) - scale * f64::from(own[BASE]);
    }
    let traces = trace(joint, sums, &is_kept, &folded_node);
    let caller = |function: FrameId| folded_node[traces[&function].heaviest.index()];
    let mut by_caller: BTreeMap<(NodeId, bool), Vec<FrameId>> = BTreeMap::new();
    let is_thread = |function: FrameId| joint.functions[function.index()].kind == FrameKind::Thread;
    for &function in traces.keys() {
        by_caller.entry((caller(function), is_thread(function))).or_default().push(function);
    }

    let is_offset = |function: FrameId| {
        let own = change(sums.total[function.index()].amounts);
        let around: f64 = traces[&function].stacks.iter().map(|node| folded_changes[node.index()]).sum();
        (around - own) / own <= -0.5
    };
    let mut moves = Vec::new();
    for siblings in by_caller.values() {
        let (gone, new): (Vec<FrameId>, Vec<FrameId>) =
            siblings.iter().partition(|function| one_sided[function] == Presence::Gone);
        let mut record = |function: FrameId, counterpart, is_rename| {
            let (presence, node) = (one_sided[&function], traces[&function].heaviest);
            moves.push(Move { function, presence, counterpart, is_rename, node });
        };
        match (&gone[..], &new[..]) {
            (&[old], &[new]) if is_offset(old) || is_offset(new) => record(old, new, true),
            _ => {
                for &function in siblings.iter().filter(|&&function| is_offset(function)) {
                    record(function, folded.frame_id(caller(function)), false);
                }
            }
        }
    }
    moves
}

struct Trace {
    heaviest: NodeId,
    /// What the stacks through the function become in the folded tree.
    stacks: BTreeSet<NodeId>,
}

fn trace(joint: &Joint, sums: &Sums, is_kept: &[bool], folded_node: &[NodeId]) -> BTreeMap<FrameId, Trace> {
    let shape = &joint.shape;
    let share = |node: NodeId| sums.share_of(sums.node_total[node.index()].map(f64::from));
    let mut traces: BTreeMap<FrameId, Trace> = BTreeMap::new();
    // For each node, the nearest call of a one-sided function at or above it.
    let mut nearest: Vec<Option<NodeId>> = vec![None; shape.node_count()];
    for node in shape.nodes() {
        let function = shape.frame_id(node);
        nearest[node.index()] = nearest[shape.parent(node).index()];
        if sums.outermost[node.index()] && !is_kept[function.index()] {
            nearest[node.index()] = Some(node);
            let trace = traces.entry(function).or_insert(Trace { heaviest: node, stacks: BTreeSet::new() });
            if share(node) > share(trace.heaviest) {
                trace.heaviest = node;
            }
        }
        if sums.node_own[node.index()] == [0.0; 2] {
            continue;
        }
        for call in std::iter::successors(nearest[node.index()], |&call| nearest[shape.parent(call).index()])
        {
            if let Some(trace) = traces.get_mut(&shape.frame_id(call)) {
                trace.stacks.insert(folded_node[node.index()]);
            }
        }
    }
    traces
}
