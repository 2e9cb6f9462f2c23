use std::io;

use super::NO_STACK;
use crate::{Amount, CallTree, Frame, FrameId, NodeId};

/// The same stacks with each frame reduced to the name that `spell` gives it. Stacks that differed
/// only in modules or lines become one.
pub(super) fn merge_by_name(tree: &CallTree, spell: impl Fn(&Frame) -> String) -> CallTree {
    let mut merged = CallTree::default();
    merged.reserve(tree.node_count());
    let frames: Vec<FrameId> = (tree.frames().map(spell))
        .map(|name| merged.intern(Frame::named(if name.is_empty() { "[unknown]" } else { &name })))
        .collect();
    let mut moved = vec![NodeId::ROOT];
    for node in tree.nodes() {
        moved.push(merged.child(moved[tree.parent(node).index()], frames[tree.frame_id(node).index()]));
    }
    for (node, amount) in tree.stacks() {
        if node == NodeId::ROOT {
            merged.add_frames([Frame::named(NO_STACK)], amount);
        } else {
            merged.add(moved[node.index()], amount);
        }
    }
    merged
}

/// Visits each stack as folded text with its weight: callers first, and siblings by name. What
/// weighs less than `least_weight` with all that it calls is charged to its caller.
pub(super) fn for_each_stack(
    tree: &CallTree,
    least_weight: u128,
    mut visit: impl FnMut(&str, u128) -> io::Result<()>,
) -> io::Result<()> {
    let totals: Vec<Amount> = tree.totals();
    let is_shown = |node: NodeId| {
        totals[node.index()].weight >= least_weight.max(1) || tree.parent(node) == NodeId::ROOT
    };
    let mut by_parent: Vec<NodeId> = tree.nodes().collect();
    by_parent.sort_unstable_by_key(|&node| (tree.parent(node), &tree.frame_at(node).name));
    let children = |parent: NodeId| {
        let first = by_parent.partition_point(|&node| tree.parent(node) < parent);
        by_parent[first..].iter().copied().take_while(move |&node| tree.parent(node) == parent)
    };

    let mut path = String::new();
    // Each node that is still to come, with the length of its caller's path.
    let mut pending = vec![(NodeId::ROOT, 0)];
    while let Some((node, caller_length)) = pending.pop() {
        path.truncate(caller_length);
        if node != NodeId::ROOT {
            path.push_str(if caller_length == 0 { "" } else { ";" });
            path.push_str(&tree.frame_at(node).name);
        }
        let mut weight = tree.self_amount(node).weight;
        let first_child = pending.len();
        for child in children(node) {
            if is_shown(child) {
                pending.push((child, path.len()));
            } else {
                weight = weight.saturating_add(totals[child.index()].weight);
            }
        }
        pending[first_child..].reverse();
        if weight > 0 {
            visit(&path, weight)?;
        }
    }
    Ok(())
}
