use std::cmp::Reverse;

use crate::{Amount, CallTree, Frame, NodeId};

/// A node of a trimmed tree. Its total is its own weight, plus `trimmed`, plus its children's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bar {
    pub node: NodeId,
    /// An index into the bars; the root is its own parent.
    pub parent: usize,
    pub total: Amount,
    pub own: Amount,
    /// The weight of the children that were left out.
    pub trimmed: u128,
}

/// The `max_nodes` heaviest nodes, root first, in pre-order with siblings sorted by name.
pub fn flame(tree: &CallTree, max_nodes: usize) -> Vec<Bar> {
    let totals = tree.totals();
    let placeholder = Frame::trimmed();
    let is_placeholder: Vec<bool> = tree.frames().map(|frame| *frame == placeholder).collect();
    let kept = heaviest_nodes(tree, max_nodes, |node| {
        let total = totals[node.index()];
        (!total.is_zero() && !is_placeholder[tree.frame_id(node).index()]).then_some(total.weight)
    });
    let mut bars: Vec<Bar> = Vec::with_capacity(kept.len() + 1);
    for (node, parent) in pre_order(tree, kept) {
        let (total, own) = (totals[node.index()], tree.self_amount(node));
        if let Some(parent) = bars.get_mut(parent) {
            parent.trimmed = parent.trimmed.saturating_sub(total.weight);
        }
        bars.push(Bar { node, parent, total, own, trimmed: total.weight - own.weight });
    }
    bars
}

/// At most `max_nodes - 1` nodes other than the root. Where no child outweighs its parent, each
/// one's ancestors are among them, because a tie goes to the lower id.
pub fn heaviest_nodes(
    tree: &CallTree,
    max_nodes: usize,
    weight: impl Fn(NodeId) -> Option<u128>,
) -> Vec<NodeId> {
    let room = max_nodes.saturating_sub(1);
    let mut ranked: Vec<(Reverse<u128>, NodeId)> = Vec::new();
    let mut floor = None;
    for node in tree.nodes() {
        let Some(weight) = weight(node).filter(|&weight| floor.is_none_or(|floor| weight > floor)) else {
            continue;
        };
        ranked.push((Reverse(weight), node));
        if ranked.len() > room.saturating_mul(2) {
            floor = Some(ranked.select_nth_unstable(room).1.0.0);
            ranked.truncate(room);
        }
    }
    if ranked.len() > room {
        ranked.select_nth_unstable(room);
        ranked.truncate(room);
    }
    ranked.into_iter().map(|(_, node)| node).collect()
}

/// The root and `nodes` in pre-order with siblings sorted by name, each with its parent's position.
pub fn pre_order(tree: &CallTree, mut nodes: Vec<NodeId>) -> Vec<(NodeId, usize)> {
    nodes.sort_unstable_by(|&a, &b| {
        tree.parent(a).cmp(&tree.parent(b)).then_with(|| tree.frame_at(a).cmp(tree.frame_at(b)))
    });
    let mut ordered = Vec::with_capacity(nodes.len() + 1);
    let mut to_visit = vec![(NodeId::ROOT, 0)];
    while let Some((node, parent)) = to_visit.pop() {
        let children = &nodes[nodes.partition_point(|&other| tree.parent(other) < node)..];
        let count = children.iter().take_while(|&&other| tree.parent(other) == node).count();
        to_visit.extend(children[..count].iter().rev().map(|&child| (child, ordered.len())));
        ordered.push((node, parent));
    }
    ordered
}
