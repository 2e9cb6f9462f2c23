//! A service's append-only call tree, which makes a stack one number.

mod chunks;
mod interner;
mod shared_vec;

use flamekeep_profile::upload::{decode_frame, encode_frame};
use flamekeep_profile::{CallTree, Frame, FrameId, NodeId};

use super::codec::Chunk;
use super::{Result, StoreError};
pub(super) use chunks::{insert_chunk, open_dictionary};
pub use interner::TextHash;
pub(super) use interner::{Interner, Placed};
use shared_vec::SharedVec;

/// A parent's id is below its child's. A clone is cheap and shares all but the newest entries, so a
/// query reads one while a writer extends another, with no lock between them.
#[derive(Clone, Debug)]
pub struct Dictionary {
    frames: SharedVec<Frame, 128>,
    nodes: SharedVec<(NodeId, FrameId), 4096>,
    bytes: usize,
}

impl Default for Dictionary {
    fn default() -> Self {
        let mut dictionary = Self { frames: SharedVec::default(), nodes: SharedVec::default(), bytes: 0 };
        dictionary.push_node(NodeId::ROOT, FrameId(0));
        dictionary
    }
}

impl Dictionary {
    /// Counts the root too.
    pub fn node_count(&self) -> u32 {
        self.nodes.len() as u32
    }

    pub fn frame_count(&self) -> u32 {
        self.frames.len() as u32
    }

    /// The parent and the frame of a node other than the root.
    #[inline]
    pub fn node(&self, node: NodeId) -> (NodeId, FrameId) {
        self.nodes[node.index()]
    }

    #[inline]
    pub fn frame(&self, frame: FrameId) -> &Frame {
        &self.frames[frame.index()]
    }

    /// Roughly what it takes in memory.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Marks `leaves` and their callers, by node index, and counts them.
    pub fn reach(&self, leaves: impl Iterator<Item = NodeId>) -> (Vec<bool>, usize) {
        let mut is_reached = vec![false; self.nodes.len()];
        is_reached[0] = true;
        let mut count = 0;
        for mut node in leaves {
            while !std::mem::replace(&mut is_reached[node.index()], true) {
                count += 1;
                node = self.node(node).0;
            }
        }
        (is_reached, count)
    }

    /// Gives `tree` the nodes that [`Self::reach`] marked, and says where each went.
    pub fn copy_into(
        &self,
        tree: &mut CallTree,
        is_reached: &[bool],
        shown_as: fn(&Frame) -> Frame,
    ) -> Vec<NodeId> {
        let mut frames: Vec<Option<FrameId>> = vec![None; self.frames.len()];
        let mut places = vec![NodeId::ROOT; self.nodes.len()];
        for index in (1..is_reached.len()).filter(|&index| is_reached[index]) {
            let (parent, frame) = self.nodes[index];
            let frame =
                *frames[frame.index()].get_or_insert_with(|| tree.intern(shown_as(self.frame(frame))));
            places[index] = tree.child(places[parent.index()], frame);
        }
        places
    }

    fn push_frame(&mut self, frame: Frame) -> FrameId {
        let file = frame.source.as_ref().map_or(0, |source| source.file.len());
        self.bytes += size_of::<Frame>() + 64 + frame.name.len() + frame.module.len() + file;
        self.frames.push(frame);
        FrameId(self.frame_count() - 1)
    }

    fn push_node(&mut self, parent: NodeId, frame: FrameId) -> NodeId {
        self.bytes += size_of::<(NodeId, FrameId)>();
        self.nodes.push((parent, frame));
        NodeId(self.node_count() - 1)
    }

    /// A chunk may begin with entries that are here already, since small chunks get joined.
    fn extend(&mut self, chunk: &Chunk) -> Result<()> {
        let known_frames = self.frame_count().checked_sub(chunk.first_frame);
        let known_nodes = self.node_count().checked_sub(chunk.first_node);
        let (Some(known_frames), Some(known_nodes)) = (known_frames, known_nodes) else {
            return Err(StoreError::damaged("a dictionary chunk is missing"));
        };
        for text in chunk.frames.iter().skip(known_frames as usize) {
            self.push_frame(decode_frame(text));
        }
        for &(parent, frame) in chunk.nodes.iter().skip(known_nodes as usize) {
            self.push_node(parent, frame);
        }
        Ok(())
    }

    fn chunk_since(&self, first_frame: u32, first_node: u32) -> Chunk {
        let text = |frame| encode_frame(self.frame(FrameId(frame))).into_bytes();
        Chunk {
            first_frame,
            frames: (first_frame..self.frame_count()).map(text).collect(),
            first_node,
            nodes: (first_node..self.node_count()).map(|node| self.node(NodeId(node))).collect(),
        }
    }
}
