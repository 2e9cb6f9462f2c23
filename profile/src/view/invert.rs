//! Leaf-first trees. Inverted stacks share few prefixes, so the whole tree can have as many nodes as
//! all stacks have frames. It is therefore grown from its heaviest nodes, up to a limit.

use std::collections::BinaryHeap;

use hashbrown::HashMap;

use super::functions::matching_calls;
use crate::{Amount, CallTree, Frame, FrameId, NodeId};

/// The stacks leaf first, keeping those that then begin with `focus`. What lies beyond about
/// `max_nodes` nodes is charged to [`Frame::trimmed`].
pub fn inverted(tree: &CallTree, focus: &[&str], max_nodes: usize) -> CallTree {
    grow(tree, tree.stacks().collect(), focus, max_nodes)
}

/// Like [`inverted`], with each stack cut at its outermost call of a function.
pub fn callers(
    tree: &CallTree,
    is_function: impl Fn(&Frame) -> bool,
    focus: &[&str],
    max_nodes: usize,
) -> CallTree {
    grow(tree, matching_calls(tree, is_function), focus, max_nodes)
}

/// Stacks that agree so far: for each, the next node on its way to the root, and its amount.
type Climbers = Vec<(NodeId, Amount)>;

fn grow(tree: &CallTree, starts: Climbers, focus: &[&str], max_nodes: usize) -> CallTree {
    let mut new = CallTree::default();
    let mut waiting: HashMap<NodeId, (usize, Climbers)> = HashMap::from_iter([(NodeId::ROOT, (0, starts))]);
    let mut heaviest = BinaryHeap::from([(0, NodeId::ROOT)]);
    let mut copied: Vec<Option<FrameId>> = vec![None; tree.frames().len()];
    while let Some((_, node)) = heaviest.pop() {
        let Some((depth, climbers)) = waiting.remove(&node) else { continue };
        let wanted_name = focus.get(depth);
        let is_full = new.node_count() >= max_nodes && depth > focus.len();
        let trimmed = is_full.then(|| new.intern(Frame::trimmed()));
        let first_child = new.node_count();
        let mut children: Vec<Climbers> = Vec::new();
        for (at, amount) in climbers {
            if at == NodeId::ROOT {
                if wanted_name.is_none() {
                    new.add(node, amount);
                }
            } else if let Some(trimmed) = trimmed {
                let rest = new.child(node, trimmed);
                new.add(rest, amount);
            } else if wanted_name.is_none_or(|name| tree.frame_at(at).folded_name() == *name) {
                let frame = copied[tree.frame_id(at).index()]
                    .get_or_insert_with(|| new.intern(tree.frame_at(at).clone()));
                let place = new.child(node, *frame).index() - first_child;
                children.resize_with(children.len().max(place + 1), Vec::new);
                children[place].push((tree.parent(at), amount));
            }
        }
        for (child, climbers) in (first_child as u32..).map(NodeId).zip(children) {
            heaviest.push((climbers.iter().map(|climber| climber.1).sum::<Amount>().weight, child));
            waiting.insert(child, (depth + 1, climbers));
        }
    }
    new
}
