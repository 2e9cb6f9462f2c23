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
#[derive(Clone, Debug)]
pub(super) struct Joint {
    /// Carries no amounts. Its frame ids name functions.
    pub shape: CallTree,
    /// How each function is shown: as the target has it, where it does.
    pub functions: Vec<Frame>,
    /// Each node's own amounts.
    pub own: Vec<Pair>,
    /// Where the nodes of each side's tree went.
    pub placed: [Vec<NodeId>; 2],
}

impl Joint {
    pub fn new(sides: [&CallTree; 2]) -> Self {
        let mut shape = CallTree::default();
        shape.reserve(sides[BASE].node_count().max(sides[TARGET].node_count()));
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
        let mut own = vec![Pair::default(); shape.node_count()];
        for side in [BASE, TARGET] {
            for (node, amount) in sides[side].stacks() {
                own[placed[side][node.index()].index()][side] += amount;
            }
        }
        Self { shape, functions, own, placed }
    }

    /// The same stacks with each function replaced, or left out for `None`, and where each node went.
    /// Functions keep their ids.
    pub fn rewrite(&self, replace: impl Fn(FrameId) -> Option<FrameId>) -> (Self, Vec<NodeId>) {
        let mut shape = CallTree::default();
        for frame in self.shape.frames() {
            shape.intern(frame.clone());
        }
        let moved = copy_shape(&self.shape, &mut shape, |_, function| replace(function));
        let mut own = vec![Pair::default(); shape.node_count()];
        for (node, &pair) in moved.iter().zip(&self.own) {
            add_pair(&mut own[node.index()], pair);
        }
        let placed =
            self.placed.each_ref().map(|nodes| nodes.iter().map(|node| moved[node.index()]).collect());
        (Self { shape, functions: self.functions.clone(), own, placed }, moved)
    }

    /// Each node's amounts with those of everything it calls.
    pub fn totals(&self) -> Vec<Pair> {
        let mut totals = self.own.clone();
        for node in self.shape.nodes().rev() {
            let total = totals[node.index()];
            add_pair(&mut totals[self.shape.parent(node).index()], total);
        }
        totals
    }

    /// Whether each node is the first call of its function on its stack. Only those count towards a
    /// function's total, or recursion would count twice.
    pub fn outermost_calls(&self) -> Vec<bool> {
        let count = self.shape.node_count();
        let (mut first_child, mut next_sibling) = (vec![None; count], vec![None; count]);
        for node in self.shape.nodes() {
            next_sibling[node.index()] = first_child[self.shape.parent(node).index()].replace(node);
        }
        let mut outermost = vec![true; count];
        let mut open_calls = vec![0u32; self.functions.len()];
        let mut node = NodeId::ROOT;
        loop {
            if let Some(child) = first_child[node.index()] {
                first_child[node.index()] = next_sibling[child.index()];
                let calls = &mut open_calls[self.shape.frame_id(child).index()];
                outermost[child.index()] = *calls == 0;
                *calls += 1;
                node = child;
            } else if node == NodeId::ROOT {
                return outermost;
            } else {
                open_calls[self.shape.frame_id(node).index()] -= 1;
                node = self.shape.parent(node);
            }
        }
    }

    pub fn path(&self, node: NodeId) -> Vec<String> {
        self.shape.stack(node).into_iter().map(|frame| frame.name.to_string()).collect()
    }
}

/// A joint tree's amounts summed by function.
pub(super) struct Sums {
    pub by_node: Vec<Pair>,
    pub outermost: Vec<bool>,
    pub own: Vec<Pair>,
    pub total: Vec<Pair>,
}

impl Sums {
    pub fn new(joint: &Joint) -> Self {
        let (by_node, outermost) = (joint.totals(), joint.outermost_calls());
        let mut own = vec![Pair::default(); joint.functions.len()];
        let mut total = own.clone();
        for node in (0..joint.shape.node_count() as u32).map(NodeId) {
            let function = joint.shape.frame_id(node).index();
            add_pair(&mut own[function], joint.own[node.index()]);
            if outermost[node.index()] {
                add_pair(&mut total[function], by_node[node.index()]);
            }
        }
        Self { by_node, outermost, own, total }
    }

    pub fn service(&self) -> Pair {
        self.by_node[NodeId::ROOT.index()]
    }

    /// The larger of the shares that `pair` has of its two sides.
    pub fn share(&self, pair: Pair) -> f64 {
        let share = |side: usize| pair[side].weight as f64 / self.service()[side].weight.max(1) as f64;
        share(BASE).max(share(TARGET))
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
