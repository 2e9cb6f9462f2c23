use std::hash::BuildHasher;
use std::sync::LazyLock;

use flamekeep_profile::upload::{StackLine, decode_frame};
use flamekeep_profile::{Amount, CallTree, Frame, FrameId, NodeId};
use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};
use xxhash_rust::xxh3::{SecretInput, xxh3_128_with_secret_input};

use super::Dictionary;
use crate::store::codec::EncodedChunk;

/// Stands for the text of a stack or a frame. It is never stored, so each process keys it afresh,
/// and nobody can prepare a collision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextHash([u32; 4]);

impl TextHash {
    pub fn of(text: &[u8]) -> Self {
        static SECRET: LazyLock<SecretInput<[u8; 192]>> = LazyLock::new(|| {
            let random = std::hash::RandomState::new();
            SecretInput::new(std::array::from_fn(|index| random.hash_one(index) as u8))
        });
        let hash = xxh3_128_with_secret_input(text, &SECRET);
        Self(std::array::from_fn(|word| (hash >> (32 * word)) as u32))
    }
}

/// Where a stack went.
#[derive(Clone, Copy, Debug)]
pub enum Placed {
    Whole(NodeId),
    /// There was no room for all of it; this is its longest known prefix.
    Prefix(NodeId),
}

/// A dictionary with the indexes that only a writer needs.
#[derive(Debug, Default)]
pub struct Interner {
    dictionary: Dictionary,
    hasher: RandomState,
    frames: HashTable<FrameId>,
    children: HashTable<NodeId>,
    frames_by_text: HashMap<TextHash, FrameId>,
    /// Spares a known stack all work on its frames.
    stacks_by_text: HashMap<TextHash, NodeId>,
    /// The frame and node counts up to which the dictionary is in the database.
    stored: (u32, u32),
    max_bytes: usize,
}

impl Interner {
    pub fn dictionary(&self) -> &Dictionary {
        &self.dictionary
    }

    /// Continues from `committed`, which extends this one's dictionary, with room for `growth_bytes`.
    pub fn resume(&mut self, committed: Dictionary, growth_bytes: usize) {
        let known = (self.dictionary.frame_count(), self.dictionary.node_count());
        if committed.node_count() > known.1 {
            self.dictionary = committed;
        }
        self.stored = (self.dictionary.frame_count(), self.dictionary.node_count());
        (known.0..self.stored.0).for_each(|frame| self.index_frame(FrameId(frame)));
        (known.1..self.stored.1).for_each(|node| self.index_node(NodeId(node)));
        self.max_bytes = self.dictionary.bytes.saturating_add(growth_bytes);
    }

    /// What was added since [`Self::resume`]. Unless it is committed, the interner must be dropped.
    pub fn additions(&self) -> Option<EncodedChunk> {
        let (frames, nodes) = self.stored;
        (self.dictionary.node_count() > nodes).then(|| self.dictionary.chunk_since(frames, nodes).encode())
    }

    pub fn place_line(&mut self, hash: TextHash, text: &[u8]) -> Placed {
        if let Some(&node) = self.stacks_by_text.get(&hash) {
            return Placed::Whole(node);
        }
        let mut node = NodeId::ROOT;
        for text in (StackLine { text, amount: Amount::ZERO }).frames() {
            let hash = TextHash::of(text);
            let known = self.frames_by_text.get(&hash).copied();
            let Some(frame) = known.or_else(|| self.frame(&decode_frame(text))) else {
                return Placed::Prefix(node);
            };
            if known.is_none() {
                self.frames_by_text.insert(hash, frame);
            }
            match self.child(node, frame, known.is_none()) {
                Some(child) => node = child,
                None => return Placed::Prefix(node),
            }
        }
        self.stacks_by_text.insert(hash, node);
        Placed::Whole(node)
    }

    /// Where each of the tree's nodes went, by its index.
    pub fn place_tree(&mut self, tree: &CallTree) -> Vec<Placed> {
        let mut frames = vec![None; tree.frames().len()];
        let mut places = Vec::with_capacity(tree.node_count());
        places.push(Placed::Whole(NodeId::ROOT));
        for node in tree.nodes() {
            let parent = places[tree.parent(node).index()];
            places.push(self.place_under(
                parent,
                tree.frame_at(node),
                &mut frames[tree.frame_id(node).index()],
            ));
        }
        places
    }

    /// `id` remembers the frame's id between calls.
    pub fn place_under(&mut self, parent: Placed, frame: &Frame, id: &mut Option<FrameId>) -> Placed {
        let Placed::Whole(parent) = parent else { return parent };
        let is_first_use = id.is_none();
        *id = id.or_else(|| self.frame(frame));
        id.and_then(|frame| self.child(parent, frame, is_first_use))
            .map_or(Placed::Prefix(parent), Placed::Whole)
    }

    /// The nodes to charge, distinct and ascending.
    pub fn leaves(&mut self, stacks: &[(Placed, Amount)]) -> Vec<(NodeId, Amount)> {
        // Sorting indices moves a sixth of the bytes that sorting amounts would.
        let mut order: Vec<u64> = (0..)
            .zip(stacks)
            .map(|(index, &(placed, _))| u64::from(self.leaf(placed).0) << 32 | index)
            .collect();
        order.sort_unstable();
        let amount = |key: &u64| stacks[*key as u32 as usize].1;
        let mut leaves = Vec::with_capacity(order.len());
        for same in order.chunk_by(|a, b| a >> 32 == b >> 32) {
            leaves.push((NodeId((same[0] >> 32) as u32), same.iter().map(amount).sum()));
        }
        leaves
    }

    /// A stack that did not fit ends in `[other]`, for which there is always room.
    fn leaf(&mut self, placed: Placed) -> NodeId {
        let prefix = match placed {
            Placed::Whole(node) => return node,
            Placed::Prefix(prefix) => prefix,
        };
        let max_bytes = std::mem::replace(&mut self.max_bytes, usize::MAX);
        let other = self.frame(&Frame::other()).and_then(|frame| self.child(prefix, frame, true));
        self.max_bytes = max_bytes;
        other.unwrap_or(prefix)
    }

    pub fn bytes(&self) -> usize {
        let indexes = self.frames.allocation_size() + self.children.allocation_size();
        indexes + self.frames_by_text.allocation_size() + self.stacks_by_text.allocation_size()
    }

    fn frame(&mut self, frame: &Frame) -> Option<FrameId> {
        let known = self.frames.find(self.hasher.hash_one(frame), |&id| self.dictionary.frame(id) == frame);
        if known.is_some() || self.dictionary.bytes >= self.max_bytes {
            return known.copied();
        }
        let id = self.dictionary.push_frame(frame.clone());
        self.index_frame(id);
        Some(id)
    }

    /// A frame that was just added gets its node whatever the room, because the node count alone
    /// says how much of a dictionary a reader has.
    fn child(&mut self, parent: NodeId, frame: FrameId, frame_may_be_new: bool) -> Option<NodeId> {
        let link = (parent, frame);
        let known = self.children.find(self.hasher.hash_one(link), |&id| self.dictionary.node(id) == link);
        let frame_is_new = frame_may_be_new && frame.0 >= self.stored.0;
        if known.is_some() || (self.dictionary.bytes >= self.max_bytes && !frame_is_new) {
            return known.copied();
        }
        let id = self.dictionary.push_node(parent, frame);
        self.index_node(id);
        Some(id)
    }

    fn index_frame(&mut self, id: FrameId) {
        let hash = |&id: &FrameId| self.hasher.hash_one(self.dictionary.frame(id));
        self.frames.insert_unique(hash(&id), id, hash);
    }

    fn index_node(&mut self, id: NodeId) {
        let hash = |&id: &NodeId| self.hasher.hash_one(self.dictionary.node(id));
        self.children.insert_unique(hash(&id), id, hash);
    }
}
