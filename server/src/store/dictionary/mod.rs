//! A service's append-only call tree, which makes a stack one number.

mod chunks;
mod interner;
mod shared_vec;

use flamekeep_profile::upload::{decode_frame, encode_frame};
use flamekeep_profile::{Frame, FrameId, NodeId};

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

    /// The parent and frame of each node, in pages, each with the index of its first node. Going
    /// through these is much faster than asking for every node.
    pub fn node_pages(&self) -> impl DoubleEndedIterator<Item = (usize, &[(NodeId, FrameId)])> {
        self.nodes.pages()
    }

    /// A value for each node, from its parent's value and its frame.
    pub fn pass_down<T: Copy>(&self, root: T, mut value: impl FnMut(T, FrameId) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.nodes.len());
        values.push(root);
        for (first, page) in self.node_pages() {
            for &(parent, frame) in &page[usize::from(first == 0)..] {
                values.push(value(values[parent.index()], frame));
            }
        }
        values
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
