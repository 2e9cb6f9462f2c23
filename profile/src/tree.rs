use foldhash::fast::RandomState;
use hashbrown::HashMap;
use indexmap::IndexSet;

use crate::{Amount, Frame};

/// An index into one tree's frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FrameId(pub u32);

/// An index into one tree's nodes, and so the name of a whole stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

impl FrameId {
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl NodeId {
    /// The empty stack.
    pub const ROOT: Self = Self(0);

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// Stacks and their amounts, with each frame and each common prefix stored once.
///
/// Stacks are root first. A parent's id is below its children's, so one loop over the ids walks the
/// tree from the top or from the bottom, however deep the input is.
#[derive(Clone, Debug)]
pub struct CallTree {
    frames: IndexSet<Frame, RandomState>,
    /// Each node's parent and frame.
    links: Vec<(NodeId, FrameId)>,
    self_amounts: Vec<Amount>,
    /// Of the first nodes; those that [`Self::append`] made are added when they are first needed.
    children: HashMap<(NodeId, FrameId), NodeId>,
}

impl Default for CallTree {
    fn default() -> Self {
        Self {
            frames: IndexSet::from_iter([Frame::marker("all")]),
            links: vec![(NodeId::ROOT, FrameId(0))],
            self_amounts: vec![Amount::ZERO],
            children: HashMap::new(),
        }
    }
}

impl CallTree {
    /// Makes room for `nodes` more nodes.
    pub fn reserve(&mut self, nodes: usize) {
        self.links.reserve(nodes);
        self.self_amounts.reserve(nodes);
    }

    pub fn intern(&mut self, frame: Frame) -> FrameId {
        FrameId(self.frames.insert_full(frame).0 as u32)
    }

    /// The node for `frame` called from `parent`, made if it is new.
    #[inline]
    pub fn child(&mut self, parent: NodeId, frame: FrameId) -> NodeId {
        if self.children.len() + 1 < self.links.len() {
            self.index_appended();
        }
        *self.children.entry((parent, frame)).or_insert_with(|| {
            self.links.push((parent, frame));
            self.self_amounts.push(Amount::ZERO);
            NodeId(self.links.len() as u32 - 1)
        })
    }

    /// Like [`Self::child`] and many times faster, for a node that the caller knows to be new.
    #[inline]
    pub fn append(&mut self, parent: NodeId, frame: FrameId) -> NodeId {
        self.links.push((parent, frame));
        self.self_amounts.push(Amount::ZERO);
        NodeId(self.links.len() as u32 - 1)
    }

    #[cold]
    fn index_appended(&mut self) {
        let unindexed = self.links.iter().copied().zip((0..).map(NodeId)).skip(self.children.len() + 1);
        self.children.extend(unindexed);
    }

    /// Charges `amount` to the stack that ends at `node`.
    #[inline]
    pub fn add(&mut self, node: NodeId, amount: Amount) {
        self.self_amounts[node.index()] += amount;
    }

    pub fn clear_amount(&mut self, node: NodeId) {
        self.self_amounts[node.index()] = Amount::ZERO;
    }

    pub fn add_stack(&mut self, root_first: impl IntoIterator<Item = FrameId>, amount: Amount) -> NodeId {
        let leaf = root_first.into_iter().fold(NodeId::ROOT, |parent, frame| self.child(parent, frame));
        self.add(leaf, amount);
        leaf
    }

    pub fn add_frames(&mut self, root_first: impl IntoIterator<Item = Frame>, amount: Amount) -> NodeId {
        let frames: Vec<FrameId> = root_first.into_iter().map(|frame| self.intern(frame)).collect();
        self.add_stack(frames, amount)
    }

    /// Adds all of `other`, and returns where each of its nodes went.
    pub fn merge(&mut self, other: &CallTree) -> Vec<NodeId> {
        let frames: Vec<FrameId> = other.frames().map(|frame| self.intern(frame.clone())).collect();
        let mut moved = Vec::with_capacity(other.node_count());
        moved.push(NodeId::ROOT);
        for node in other.nodes() {
            moved.push(self.child(moved[other.parent(node).index()], frames[other.frame_id(node).index()]));
        }
        for (node, amount) in other.stacks() {
            self.add(moved[node.index()], amount);
        }
        moved
    }

    /// Replaces each stack's amount, for a change of unit or a mean.
    pub fn map_amounts(&mut self, mut change: impl FnMut(Amount) -> Amount) {
        for amount in self.self_amounts.iter_mut().filter(|amount| !amount.is_zero()) {
            *amount = change(*amount);
        }
    }

    /// Counts the root too.
    pub fn node_count(&self) -> usize {
        self.links.len()
    }

    /// Every node but the root, parents before their children.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + use<> {
        (1..self.links.len() as u32).map(NodeId)
    }

    /// The nodes at which a stack ends. The root is among them if samples came with no stack.
    pub fn stacks(&self) -> impl Iterator<Item = (NodeId, Amount)> {
        (0..).map(NodeId).zip(self.self_amounts.iter().copied()).filter(|(_, amount)| !amount.is_zero())
    }

    /// In the order of their ids, beginning with the root's own frame.
    pub fn frames(&self) -> impl ExactSizeIterator<Item = &Frame> {
        self.frames.iter()
    }

    #[inline]
    pub fn frame(&self, frame: FrameId) -> &Frame {
        &self.frames[frame.index()]
    }

    #[inline]
    pub fn frame_id(&self, node: NodeId) -> FrameId {
        self.links[node.index()].1
    }

    pub fn frame_at(&self, node: NodeId) -> &Frame {
        self.frame(self.frame_id(node))
    }

    /// The root is its own parent.
    #[inline]
    pub fn parent(&self, node: NodeId) -> NodeId {
        self.links[node.index()].0
    }

    #[inline]
    pub fn self_amount(&self, node: NodeId) -> Amount {
        self.self_amounts[node.index()]
    }

    pub fn total(&self) -> Amount {
        self.self_amounts.iter().copied().sum()
    }

    /// Each node's own amount plus that of everything it calls, by node index.
    pub fn totals(&self) -> Vec<Amount> {
        let mut totals = self.self_amounts.clone();
        for node in self.nodes().rev() {
            let total = totals[node.index()];
            totals[self.parent(node).index()] += total;
        }
        totals
    }

    /// `node` and its callers, leaf first, without the root.
    pub fn ancestry(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| Some(self.parent(node)))
            .take_while(|&node| node != NodeId::ROOT)
    }

    /// The frames of the stack that ends at `node`, root first.
    pub fn stack(&self, node: NodeId) -> Vec<&Frame> {
        let mut frames: Vec<&Frame> = self.ancestry(node).map(|node| self.frame_at(node)).collect();
        frames.reverse();
        frames
    }
}
