use serde::Deserialize;

use crate::{CallTree, Frame, FrameId, FrameKind, NodeId};

/// What one bar of a graph stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    #[default]
    Function,
    /// A run of calls within one module.
    Module,
    /// The root frame alone: from a collector or `perf script`, the name of the process or thread.
    Process,
}

pub fn grouped(tree: CallTree, grouping: Grouping) -> CallTree {
    match grouping {
        Grouping::Function => tree,
        Grouping::Module => {
            rebuild(&tree, module_of, |new, _, parent, frame| Some(descend_once(new, parent, frame)))
        }
        Grouping::Process => rebuild(&tree, Frame::clone, |new, _, parent, frame| {
            Some(if parent == NodeId::ROOT { new.child(parent, frame) } else { parent })
        }),
    }
}

/// A function that calls itself directly becomes one frame.
pub fn without_recursion(tree: &CallTree) -> CallTree {
    rebuild(tree, Frame::clone, |new, _, parent, frame| Some(descend_once(new, parent, frame)))
}

/// The stacks through a function, each from its outermost call of that function down.
pub fn callees(tree: &CallTree, is_function: impl Fn(&Frame) -> bool) -> CallTree {
    let wanted: Vec<bool> = tree.frames().map(is_function).collect();
    let mut new = rebuild(tree, Frame::clone, |new, node, parent, frame| {
        let is_inside = parent != NodeId::ROOT || wanted[tree.frame_id(node).index()];
        Some(if is_inside { new.child(parent, frame) } else { NodeId::ROOT })
    });
    new.clear_amount(NodeId::ROOT);
    new
}

/// The stacks that begin with `path`, whose names are spelled as in folded text.
pub fn focused(tree: &CallTree, path: &[&str]) -> CallTree {
    let mut depths = vec![0; tree.node_count()];
    let mut ancestors = vec![NodeId::ROOT];
    let mut new = rebuild(tree, Frame::clone, |new, node, parent, frame| {
        let depth = depths[tree.parent(node).index()];
        depths[node.index()] = depth + 1;
        if path.get(depth).is_some_and(|name| tree.frame_at(node).folded_name() != *name) {
            return None;
        }
        let child = new.child(parent, frame);
        if depth + 1 < path.len() {
            ancestors.push(child);
        }
        Some(child)
    });
    if !path.is_empty() {
        ancestors.into_iter().for_each(|ancestor| new.clear_amount(ancestor));
    }
    new
}

/// Copies a tree from the top. `place` is given a node, where its parent went and its renamed
/// frame, and says where the node goes; `None` leaves it out with all that it calls.
fn rebuild(
    tree: &CallTree,
    rename: impl Fn(&Frame) -> Frame,
    mut place: impl FnMut(&mut CallTree, NodeId, NodeId, FrameId) -> Option<NodeId>,
) -> CallTree {
    let mut new = CallTree::default();
    let frames: Vec<FrameId> = tree.frames().map(|frame| new.intern(rename(frame))).collect();
    let mut places = Vec::with_capacity(tree.node_count());
    places.push(Some(NodeId::ROOT));
    for node in tree.nodes() {
        let frame = frames[tree.frame_id(node).index()];
        places
            .push(places[tree.parent(node).index()].and_then(|parent| place(&mut new, node, parent, frame)));
    }
    for (node, amount) in tree.stacks() {
        if let Some(place) = places[node.index()] {
            new.add(place, amount);
        }
    }
    new
}

fn descend_once(tree: &mut CallTree, parent: NodeId, frame: FrameId) -> NodeId {
    if parent != NodeId::ROOT && tree.frame_id(parent) == frame { parent } else { tree.child(parent, frame) }
}

fn module_of(frame: &Frame) -> Frame {
    match frame.kind {
        FrameKind::Thread | FrameKind::Marker => frame.clone(),
        _ if frame.module.is_empty() => Frame::marker("[no module]"),
        FrameKind::Unnamed => Frame::new(FrameKind::Function, frame.module.clone(), frame.module.clone()),
        kind => Frame::new(kind, frame.module.clone(), frame.module.clone()),
    }
}
