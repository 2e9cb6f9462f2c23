use super::{BASE, TARGET};
use crate::{Amount, CallTree, Frame, FrameId, FrameKind, NodeId};

/// An amount for the base and one for the target.
pub(super) type Pair = [Amount; 2];

pub(super) fn add_pair(sum: &mut Pair, pair: Pair) {
    sum[BASE] += pair[BASE];
    sum[TARGET] += pair[TARGET];
}

/// Both sides over one tree. Functions are matched by name alone, because a release often renames its
/// binary (`shop-1.4`, `libssl.so.3`).
pub(super) struct Joint<'a> {
    /// They keep the amounts: exact ones for each joint node would be most of a comparison's time and memory.
    pub sides: [&'a CallTree; 2],
    /// Its frame ids name functions.
    pub shape: CallTree,
    /// How each function is shown: as the target has it, where it does.
    pub functions: Vec<Frame>,
    /// Where the nodes of each side's tree went.
    pub placed: [Vec<NodeId>; 2],
}

impl Joint<'_> {
    pub fn new(sides: [&CallTree; 2]) -> Joint<'_> {
        let mut shape = CallTree::default();
        shape.reserve(sides[BASE].node_count() + sides[TARGET].node_count());
        let mut functions = vec![shape.frame_at(NodeId::ROOT).clone()];
        let placed = sides.map(|tree| {
            let mut intern = |frame: &Frame| {
                let kind = if frame.kind == FrameKind::Jit { FrameKind::Function } else { frame.kind };
                let id = shape.intern(Frame::new(kind, frame.name.clone(), ""));
                functions.resize(functions.len().max(id.index() + 1), Frame::default());
                functions[id.index()] = frame.function();
                id
            };
            let ids: Vec<FrameId> = tree.frames().map(&mut intern).collect();
            copy_shape(tree, &mut shape, |_, frame| Some(ids[frame.index()]))
        });
        Joint { sides, shape, functions, placed }
    }

    /// The same stacks with each function replaced, or left out for `None`. Functions keep their ids.
    pub fn rewrite(&self, replace: impl Fn(FrameId) -> Option<FrameId>) -> Self {
        let mut shape = CallTree::default();
        shape.reserve(self.shape.node_count());
        for frame in self.shape.frames() {
            shape.intern(frame.clone());
        }
        let moved = copy_shape(&self.shape, &mut shape, |_, function| replace(function));
        let placed =
            self.placed.each_ref().map(|nodes| nodes.iter().map(|node| moved[node.index()]).collect());
        Self { sides: self.sides, shape, functions: self.functions.clone(), placed }
    }

    /// One side's stacks, as joint nodes. A node may repeat.
    pub fn stacks(&self, side: usize) -> impl Iterator<Item = (NodeId, Amount)> {
        self.sides[side].stacks().map(move |(node, amount)| (self.placed[side][node.index()], amount))
    }

    pub fn path(&self, node: NodeId) -> Vec<String> {
        self.shape.stack(node).into_iter().map(|frame| frame.name.to_string()).collect()
    }
}

/// Copies the nodes of `from` that `frame_for` keeps, and returns where each went. A node that is left
/// out goes to its caller.
pub(super) fn copy_shape(
    from: &CallTree,
    into: &mut CallTree,
    frame_for: impl Fn(NodeId, FrameId) -> Option<FrameId>,
) -> Vec<NodeId> {
    let mut placed = Vec::with_capacity(from.node_count());
    placed.push(NodeId::ROOT);
    for node in from.nodes() {
        let parent = placed[from.parent(node).index()];
        placed.push(frame_for(node, from.frame_id(node)).map_or(parent, |frame| into.child(parent, frame)));
    }
    placed
}
