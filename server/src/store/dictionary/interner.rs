//! Gives stacks their nodes, for a writer that does not hold the dictionary itself.

use flamekeep_profile::upload::{StackLine, decode_frame, encode_frame};
use flamekeep_profile::{Amount, CallTree, Frame, FrameId, NodeId};
use hashbrown::HashMap;

use super::recent::Recent;
use super::{NODE_BYTES, TextHash, frame_bytes};
use crate::store::Result;
use crate::store::codec::{Chunk, EncodedChunk};

/// Where a stack went.
#[derive(Clone, Copy, Debug)]
pub enum Placed {
    Whole(NodeId),
    /// There was no room for all of it; this is its longest known prefix.
    Prefix(NodeId),
}

/// By how many bytes a dictionary may grow.
#[derive(Clone, Copy, Debug, Default)]
pub struct Room {
    pub for_any: usize,
    /// For stacks that their profile has more than one sample of. A long tail seldom has, so this
    /// is left for new code that matters.
    pub for_recurring: usize,
}

impl Room {
    pub const UNLIMITED: Self = Self { for_any: usize::MAX, for_recurring: usize::MAX };
}

/// The indexes of a dictionary. Short of memory, it forgets the nodes of rare stacks. Such a stack
/// gets new nodes if it comes again, and readers merge the two.
#[derive(Debug)]
pub struct Interner {
    frames: HashMap<TextHash, FrameId>,
    children: Recent<(NodeId, FrameId)>,
    /// Spares a known stack all work on its frames.
    stacks: Recent<TextHash>,
    /// What is not in the database yet. It begins where the database ends.
    added: Chunk,
    dictionary_bytes: usize,
    /// The sizes of the dictionary at which its room is used up.
    limits: Room,
}

impl Default for Interner {
    fn default() -> Self {
        let (frames, children, stacks, limits) = Default::default();
        let added = Chunk { first_node: 1, ..Chunk::default() };
        Self { frames, children, stacks, added, dictionary_bytes: 0, limits }
    }
}

impl Interner {
    pub fn node_count(&self) -> u32 {
        self.added.end_node()
    }

    pub fn dictionary_bytes(&self) -> usize {
        self.dictionary_bytes
    }

    /// Its own memory.
    pub fn bytes(&self) -> usize {
        self.frames.allocation_size() + self.forgettable_bytes()
    }

    /// Takes in what others have committed, and remembers as much of it as fits `max_bytes`.
    pub fn catch_up(&mut self, chunk: &Chunk, max_bytes: usize) -> Result<()> {
        let (frames, nodes) = chunk.beyond(self.added.first_frame, self.added.first_node)?;
        for text in frames {
            self.frames.insert(TextHash::of(text), FrameId(self.added.first_frame));
            self.added.first_frame += 1;
            self.dictionary_bytes += frame_bytes(text);
        }
        if self.forgettable_bytes() < max_bytes {
            (self.added.first_node..)
                .zip(nodes)
                .for_each(|(id, &link)| self.children.insert(link, NodeId(id)));
        } else {
            self.added.may_repeat = true;
        }
        self.added.first_node += nodes.len() as u32;
        self.dictionary_bytes += nodes.len() * NODE_BYTES;
        Ok(())
    }

    pub fn allow(&mut self, room: Room) {
        let [for_any, for_recurring] =
            [room.for_any, room.for_recurring].map(|room| self.dictionary_bytes.saturating_add(room));
        self.limits = Room { for_any, for_recurring };
    }

    /// What was added since the last call. Unless it is committed, the interner must be dropped.
    pub fn take_additions(&mut self) -> Option<EncodedChunk> {
        let next = Chunk {
            first_frame: self.added.end_frame(),
            first_node: self.added.end_node(),
            may_repeat: self.added.may_repeat,
            ..Chunk::default()
        };
        let added = std::mem::replace(&mut self.added, next);
        (!added.nodes.is_empty()).then(|| added.encode())
    }

    /// Past `max_bytes`, forgets what has not come again lately.
    pub fn keep_to(&mut self, max_bytes: usize) {
        if self.forgettable_bytes() > max_bytes {
            self.added.may_repeat |= self.children.forget_unused();
            self.stacks.forget_unused();
        }
    }

    pub fn place_line(&mut self, hash: TextHash, line: StackLine<'_>) -> Placed {
        if let Some(node) = self.stacks.get(hash) {
            return Placed::Whole(node);
        }
        let (limit, known_nodes) = (self.limit(recurs(line.amount)), self.node_count());
        let mut node = NodeId::ROOT;
        for text in line.frames() {
            let mut id = self.frames.get(&TextHash::of(text)).copied();
            match self.child(node, &mut id, || encode_frame(&decode_frame(text)), limit) {
                Some(child) => node = child,
                None => return Placed::Prefix(node),
            }
        }
        // Most stacks of a long tail never come a second time.
        if node.0 < known_nodes {
            self.stacks.insert(hash, node);
        }
        Placed::Whole(node)
    }

    /// Where each of the tree's nodes went, by its index.
    pub fn place_tree(&mut self, tree: &CallTree) -> Vec<Placed> {
        let mut is_recurring = vec![false; tree.node_count()];
        for (mut node, _) in tree.stacks().filter(|&(_, amount)| recurs(amount)) {
            while !std::mem::replace(&mut is_recurring[node.index()], true) {
                node = tree.parent(node);
            }
        }
        let mut frames = vec![None; tree.frames().len()];
        let mut places = Vec::with_capacity(tree.node_count());
        places.push(Placed::Whole(NodeId::ROOT));
        for node in tree.nodes() {
            let (parent, id) = (places[tree.parent(node).index()], &mut frames[tree.frame_id(node).index()]);
            places.push(self.place_under(parent, tree.frame_at(node), id, is_recurring[node.index()]));
        }
        places
    }

    /// `id` remembers the frame's id between calls.
    pub fn place_under(
        &mut self,
        parent: Placed,
        frame: &Frame,
        id: &mut Option<FrameId>,
        is_recurring: bool,
    ) -> Placed {
        let Placed::Whole(parent) = parent else { return parent };
        let child = self.child(parent, id, || encode_frame(frame), self.limit(is_recurring));
        child.map_or(Placed::Prefix(parent), Placed::Whole)
    }

    /// The nodes to charge, distinct and ascending.
    pub fn leaves(&mut self, stacks: &[(Placed, Amount)]) -> Vec<(NodeId, Amount)> {
        let mut other = None;
        let mut leaf = |placed| match placed {
            Placed::Whole(node) => node,
            // There is always room for `[other]`.
            Placed::Prefix(prefix) => {
                self.child(prefix, &mut other, || encode_frame(&Frame::other()), usize::MAX).unwrap_or(prefix)
            }
        };
        // Sorting indices moves a sixth of the bytes that sorting amounts would.
        let mut order: Vec<u64> =
            (0..).zip(stacks).map(|(index, &(placed, _))| u64::from(leaf(placed).0) << 32 | index).collect();
        order.sort_unstable();
        let amount = |key: &u64| stacks[*key as u32 as usize].1;
        let mut leaves = Vec::with_capacity(order.len());
        for same in order.chunk_by(|a, b| a >> 32 == b >> 32) {
            leaves.push((NodeId((same[0] >> 32) as u32), same.iter().map(amount).sum()));
        }
        leaves
    }

    fn forgettable_bytes(&self) -> usize {
        self.children.bytes() + self.stacks.bytes()
    }

    fn limit(&self, is_recurring: bool) -> usize {
        if is_recurring { self.limits.for_recurring } else { self.limits.for_any }
    }

    #[inline]
    fn child(
        &mut self,
        parent: NodeId,
        frame: &mut Option<FrameId>,
        text: impl FnOnce() -> String,
        limit: usize,
    ) -> Option<NodeId> {
        // Asked once, so that a new frame always gets its node: the node count alone says how much of
        // a dictionary a reader has.
        let has_room = self.dictionary_bytes < limit;
        *frame = frame.or_else(|| self.frame(text().into_bytes(), has_room));
        let link = (parent, (*frame)?);
        self.children.get(link).or_else(|| {
            let node = has_room.then(|| NodeId(self.node_count()))?;
            self.children.insert(link, node);
            self.added.nodes.push(link);
            self.dictionary_bytes += NODE_BYTES;
            Some(node)
        })
    }

    fn frame(&mut self, text: Vec<u8>, has_room: bool) -> Option<FrameId> {
        let hash = TextHash::of(&text);
        self.frames.get(&hash).copied().or_else(|| {
            let id = has_room.then(|| FrameId(self.added.end_frame()))?;
            self.frames.insert(hash, id);
            self.dictionary_bytes += frame_bytes(&text);
            self.added.frames.push(text);
            Some(id)
        })
    }
}

/// A type that counts no samples has zero of them.
fn recurs(amount: Amount) -> bool {
    amount.samples != 1
}
