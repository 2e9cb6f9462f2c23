use super::matching::match_functions;
use super::{BASE, TARGET};
use crate::{Amount, CallTree, Frame, FrameId, NodeId};

/// An amount for the base and one for the target.
pub(super) type Pair = [Amount; 2];

pub(super) fn add_pair(sum: &mut Pair, pair: Pair) {
    sum[BASE] += pair[BASE];
    sum[TARGET] += pair[TARGET];
}

/// The function that a frame's figures count towards.
#[derive(Clone, Copy, Debug)]
pub(super) struct Owner {
    pub function: FrameId,
    /// If so it gets the frame's own weight alone, since a caller's total has the rest already.
    pub is_caller: bool,
}

impl Owner {
    pub fn itself(function: FrameId) -> Self {
        Self { function, is_caller: false }
    }
}

/// Both sides over one tree.
pub(super) struct Joint<'a> {
    /// They keep the amounts: exact ones for each joint node would be most of a comparison's time and memory.
    pub sides: [&'a CallTree; 2],
    /// Its frame ids name functions. A frame has a module only if its name is shared.
    pub shape: CallTree,
    /// How each function is shown: as the target has it, where it does.
    pub functions: Vec<Frame>,
    /// Where the nodes of each side's tree went.
    pub placed: [Vec<NodeId>; 2],
    /// By frame id of each side's tree.
    pub owners: [Vec<Owner>; 2],
}

impl Joint<'_> {
    pub fn new(sides: [&CallTree; 2]) -> Joint<'_> {
        let mut shape = CallTree::default();
        shape.reserve(sides[BASE].node_count() + sides[TARGET].node_count());
        let mut functions = vec![shape.frame_at(NodeId::ROOT).clone()];
        let mut keys = match_functions(sides);
        let owners: [Vec<Owner>; 2] = [BASE, TARGET].map(|side| {
            let intern = |(frame, key): (&Frame, Frame)| {
                let id = shape.intern(key);
                functions.resize(functions.len().max(id.index() + 1), Frame::default());
                functions[id.index()] = frame.function();
                Owner::itself(id)
            };
            sides[side].frames().zip(std::mem::take(&mut keys[side])).map(intern).collect()
        });
        let placed = [BASE, TARGET].map(|side| {
            copy_shape(sides[side], &mut shape, |_, frame| Some(owners[side][frame.index()].function))
        });
        Joint { sides, shape, functions, placed, owners }
    }

    /// The same stacks with each function replaced by its owner, or left out if that is a caller.
    /// Functions keep their ids.
    pub fn rewrite(&self, owner_of: impl Fn(FrameId) -> Owner) -> Self {
        let mut shape = CallTree::default();
        shape.reserve(self.shape.node_count());
        for frame in self.shape.frames() {
            shape.intern(frame.clone());
        }
        let moved = copy_shape(&self.shape, &mut shape, |_, function| {
            let owner = owner_of(function);
            (!owner.is_caller).then_some(owner.function)
        });
        let placed =
            self.placed.each_ref().map(|nodes| nodes.iter().map(|node| moved[node.index()]).collect());
        let owners = self
            .owners
            .each_ref()
            .map(|owners| owners.iter().map(|owner| owner_of(owner.function)).collect());
        Self { sides: self.sides, shape, functions: self.functions.clone(), placed, owners }
    }

    /// Each function's total in one side's tree. Takes the shape's outermost calls.
    pub fn function_totals(&self, side: usize, outermost: &[bool]) -> Vec<Amount> {
        let (tree, placed) = (self.sides[side], &self.placed[side]);
        let node_totals = tree.totals();
        let mut totals = vec![Amount::ZERO; self.functions.len()];
        totals[0] = node_totals[NodeId::ROOT.index()];
        for call in tree.nodes() {
            let node = placed[call.index()];
            // A call that was folded into its caller is in that one's total already.
            if outermost[node.index()] && node != placed[tree.parent(call).index()] {
                totals[self.shape.frame_id(node).index()] += node_totals[call.index()];
            }
        }
        totals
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
