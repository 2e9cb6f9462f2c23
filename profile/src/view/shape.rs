use hashbrown::HashMap;

use crate::{FrameId, NodeId};

/// A call tree with neither names nor amounts, and with something of its owner's on each node. A parent's id is
/// below its children's.
#[derive(Clone, Debug)]
pub(super) struct Shape<Data> {
    pub nodes: Vec<Node<Data>>,
    /// Most nodes are an only child, and are found without hashing.
    later_children: HashMap<(NodeId, FrameId), NodeId>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node<Data> {
    pub parent: NodeId,
    pub frame: FrameId,
    /// The root stands for none.
    first_child: NodeId,
    first_frame: FrameId,
    pub data: Data,
}

impl<Data> Node<Data> {
    fn new(parent: NodeId, frame: FrameId, data: Data) -> Self {
        Self { parent, frame, first_child: NodeId::ROOT, first_frame: FrameId(u32::MAX), data }
    }

    pub fn is_leaf(&self) -> bool {
        self.first_child == NodeId::ROOT
    }
}

impl<Data: Default> Default for Shape<Data> {
    fn default() -> Self {
        Self {
            nodes: vec![Node::new(NodeId::ROOT, FrameId(0), Data::default())],
            later_children: HashMap::new(),
        }
    }
}

impl<Data> Shape<Data> {
    #[inline]
    pub fn find(&self, parent: NodeId, frame: FrameId) -> Option<NodeId> {
        let node = &self.nodes[parent.index()];
        if node.first_frame == frame {
            Some(node.first_child)
        } else if node.is_leaf() {
            None
        } else {
            self.later_children.get(&(parent, frame)).copied()
        }
    }

    /// The node must be new.
    #[inline]
    pub fn append(&mut self, parent: NodeId, frame: FrameId, data: Data) -> NodeId {
        let new = NodeId(self.nodes.len() as u32);
        self.nodes.push(Node::new(parent, frame, data));
        let node = &mut self.nodes[parent.index()];
        if node.is_leaf() {
            (node.first_child, node.first_frame) = (new, frame);
        } else {
            self.later_children.insert((parent, frame), new);
        }
        new
    }

    pub fn bytes(&self) -> usize {
        self.nodes.capacity() * size_of::<Node<Data>>() + self.later_children.allocation_size()
    }
}
