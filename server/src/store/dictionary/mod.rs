//! A service's append-only call tree, which makes a stack one number.

mod chunks;
mod interner;
mod late_names;
mod recent;
mod shared_vec;
mod text_hash;

use std::collections::BTreeSet;
use std::sync::Arc;

use flamekeep_profile::upload::decode_frame;
use flamekeep_profile::{Frame, FrameId, NodeId};

use super::Result;
use super::codec::Chunk;
pub(super) use chunks::{close_dictionary, insert_chunk, open_dictionary, read_chunks};
pub(super) use interner::{Interner, Placed, Room};
pub(super) use late_names::NamedFrames;
use shared_vec::SharedVec;
pub use text_hash::TextHash;

const NODE_BYTES: usize = size_of::<(NodeId, FrameId)>();

/// Roughly what a frame takes in memory.
fn frame_bytes(text: &[u8]) -> usize {
    size_of::<Frame>() + 64 + text.len()
}

/// A parent's id is below its child's. A clone is cheap and shares all but the newest entries, so a
/// query reads one while another query extends its own, with no lock between them.
#[derive(Clone, Debug)]
pub struct Dictionary {
    frames: SharedVec<Frame, 128>,
    nodes: SharedVec<(NodeId, FrameId), 4096>,
    may_repeat: bool,
    bytes: usize,
    /// Of its unnamed frames.
    build_ids: Arc<BTreeSet<Arc<str>>>,
    has_late_names: bool,
}

impl Default for Dictionary {
    fn default() -> Self {
        let mut nodes = SharedVec::default();
        nodes.push((NodeId::ROOT, FrameId(0)));
        Self {
            frames: SharedVec::default(),
            nodes,
            may_repeat: false,
            bytes: 0,
            build_ids: Arc::default(),
            has_late_names: false,
        }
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

    /// Whether two nodes may have the same parent and frame.
    pub fn may_repeat(&self) -> bool {
        self.may_repeat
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

    fn extend(&mut self, chunk: &Chunk) -> Result<()> {
        let (frames, nodes) = chunk.beyond(self.frame_count(), self.node_count())?;
        for text in frames {
            let frame = decode_frame(text);
            if let Some(address) =
                frame.nameable_address().filter(|it| !self.build_ids.contains(&it.build_id))
            {
                Arc::make_mut(&mut self.build_ids).insert(address.build_id.clone());
            }
            self.frames.push(frame);
            self.bytes += frame_bytes(text);
        }
        self.nodes.extend(nodes);
        self.bytes += size_of_val(nodes);
        self.may_repeat |= chunk.may_repeat;
        Ok(())
    }
}
