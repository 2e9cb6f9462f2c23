//! Makes trees of some of another tree's stacks.

use crate::{Amount, CallTree, FrameId, NodeId, SpanSample};

/// Each tree costs what it holds, however large the whole is: an input may split into thousands.
pub(super) struct Subtrees<'t> {
    whole: &'t CallTree,
    /// Where the whole's nodes and frames are in the tree that is being made. The root stands for none.
    nodes: Vec<NodeId>,
    frames: Vec<Option<FrameId>>,
    /// The whole's nodes that are in that tree.
    copied: Vec<NodeId>,
}

impl<'t> Subtrees<'t> {
    pub fn new(whole: &'t CallTree) -> Self {
        Self {
            whole,
            nodes: vec![NodeId::ROOT; whole.node_count()],
            frames: vec![None; whole.frames().len()],
            copied: Vec::new(),
        }
    }

    /// `spans` are parts of `stacks`, and get the nodes of the new tree.
    pub fn of(&mut self, stacks: &[(NodeId, Amount)], spans: &mut [SpanSample]) -> CallTree {
        let Self { whole, nodes, frames, copied } = self;
        let mut tree = CallTree::default();
        for &(leaf, _) in stacks {
            let known = copied.len();
            copied.extend(whole.ancestry(leaf).take_while(|node| nodes[node.index()] == NodeId::ROOT));
            for &node in copied[known..].iter().rev() {
                let frame = whole.frame_id(node);
                let frame =
                    *frames[frame.index()].get_or_insert_with(|| tree.intern(whole.frame(frame).clone()));
                nodes[node.index()] = tree.append(nodes[whole.parent(node).index()], frame);
            }
        }
        // Once all nodes are there, the amounts take one allocation.
        for &(leaf, amount) in stacks {
            tree.add(nodes[leaf.index()], amount);
        }
        spans.iter_mut().for_each(|sample| sample.stack = nodes[sample.stack.index()]);
        for node in copied.drain(..) {
            nodes[node.index()] = NodeId::ROOT;
            frames[whole.frame_id(node).index()] = None;
        }
        tree
    }
}
