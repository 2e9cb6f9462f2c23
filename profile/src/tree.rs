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
    /// Ends early where the last nodes have none, so a tree that is only a shape pays nothing for it.
    self_amounts: Vec<Amount>,
    /// The root stands for none. Most nodes are an only child, and are found here without hashing.
    /// Those that [`Self::append`] made are indexed when that is first needed.
    first_children: Vec<NodeId>,
    later_children: HashMap<(NodeId, FrameId), NodeId>,
}

impl Default for CallTree {
    fn default() -> Self {
        Self {
            frames: IndexSet::from_iter([Frame::marker("all")]),
            links: vec![(NodeId::ROOT, FrameId(0))],
            self_amounts: Vec::new(),
            first_children: vec![NodeId::ROOT],
            later_children: HashMap::new(),
        }
    }
}

impl CallTree {
    /// Makes room for `nodes` more nodes.
    pub fn reserve(&mut self, nodes: usize) {
        self.links.reserve(nodes);
    }

    pub fn intern(&mut self, frame: Frame) -> FrameId {
        FrameId(self.frames.insert_full(frame).0 as u32)
    }

    /// The node for `frame` called from `parent`, made if it is new.
    #[inline]
    pub fn child(&mut self, parent: NodeId, frame: FrameId) -> NodeId {
        if self.first_children.len() < self.links.len() {
            self.index_appended();
        }
        let new = NodeId(self.links.len() as u32);
        let node = self.find_or_index(parent, frame, new);
        if node == new {
            self.links.push((parent, frame));
            self.first_children.push(NodeId::ROOT);
        }
        node
    }

    /// Like [`Self::child`] and many times faster, for a node that the caller knows to be new.
    #[inline]
    pub fn append(&mut self, parent: NodeId, frame: FrameId) -> NodeId {
        self.links.push((parent, frame));
        NodeId(self.links.len() as u32 - 1)
    }

    #[inline]
    fn find_or_index(&mut self, parent: NodeId, frame: FrameId, new: NodeId) -> NodeId {
        let first = &mut self.first_children[parent.index()];
        if *first == NodeId::ROOT {
            *first = new;
            return new;
        }
        if self.links[first.index()].1 == frame {
            return *first;
        }
        if self.later_children.capacity() == 0 {
            self.later_children.reserve(self.links.capacity() / 3);
        }
        *self.later_children.entry((parent, frame)).or_insert(new)
    }

    #[cold]
    fn index_appended(&mut self) {
        let unindexed = self.first_children.len()..self.links.len();
        self.first_children.resize(self.links.len(), NodeId::ROOT);
        for index in unindexed {
            let (parent, frame) = self.links[index];
            self.find_or_index(parent, frame, NodeId(index as u32));
        }
    }

    /// Charges `amount` to the stack that ends at `node`.
    #[inline]
    pub fn add(&mut self, node: NodeId, amount: Amount) {
        if node.index() >= self.self_amounts.len() {
            self.self_amounts.resize(self.links.len(), Amount::ZERO);
        }
        self.self_amounts[node.index()] += amount;
    }

    pub fn clear_amount(&mut self, node: NodeId) {
        if let Some(amount) = self.self_amounts.get_mut(node.index()) {
            *amount = Amount::ZERO;
        }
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
        self.self_amounts.get(node.index()).copied().unwrap_or_default()
    }

    pub fn total(&self) -> Amount {
        self.self_amounts.iter().copied().sum()
    }

    /// Each node's own amount plus that of everything it calls, by node index.
    pub fn totals(&self) -> Vec<Amount> {
        let mut totals = Vec::with_capacity(self.links.len());
        totals.extend_from_slice(&self.self_amounts);
        totals.resize(self.links.len(), Amount::ZERO);
        for node in self.nodes().rev() {
            let total = totals[node.index()];
            totals[self.parent(node).index()] += total;
        }
        totals
    }

    /// How many frames it takes to spell out every stack.
    pub fn summed_depth(&self) -> usize {
        let mut depths = vec![0u32; self.node_count()];
        for node in self.nodes() {
            depths[node.index()] = depths[self.parent(node).index()] + 1;
        }
        self.stacks().map(|(node, _)| depths[node.index()] as usize).sum()
    }

    /// Whether each node is the first call of its frame on its stack. Only those count towards a
    /// function's total, or recursion would count twice.
    pub fn outermost_calls(&self) -> Vec<bool> {
        // In pre-order, a subtree is a run of positions. Passes by id find those, and miss the
        // processor's cache far less often than a walk would.
        let mut sizes = vec![1u32; self.node_count()];
        for node in self.nodes().rev() {
            sizes[self.parent(node).index()] += sizes[node.index()];
        }
        // A node's size gives way to its next free position, which ends up as the end of its run.
        let mut ends = sizes;
        ends[NodeId::ROOT.index()] = 0;
        let mut in_order = vec![NodeId::ROOT; self.node_count() - 1];
        for node in self.nodes() {
            let parent = self.parent(node).index();
            let position = ends[parent];
            in_order[position as usize] = node;
            ends[parent] += std::mem::replace(&mut ends[node.index()], position + 1);
        }
        let mut outermost = vec![true; self.node_count()];
        let mut open_until = vec![0; self.frames.len()];
        for (position, node) in (0..).zip(in_order) {
            let open_until = &mut open_until[self.frame_id(node).index()];
            if position < *open_until {
                outermost[node.index()] = false;
            } else {
                *open_until = ends[node.index()];
            }
        }
        outermost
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
