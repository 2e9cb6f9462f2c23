//! Turns frames into what a stack's key holds of them, for a writer that does not hold the dictionary itself.

use flamekeep_profile::upload::{StackLine, decode_frame, encode_frame};
use flamekeep_profile::{Amount, CallTree, Frame, FrameId, NodeId};
use hashbrown::HashMap;

use super::text_hash::TextHash;
use super::{Dictionary, LINK_BYTES, frame_bytes};
use crate::store::Result;
use crate::store::codec::{Chunk, EncodedChunk, Link};
use crate::store::stacks::{PackedStacks, StackSorter};

/// A frame's function, and its number within that.
type Place = (FrameId, u32);

/// The indexes of a dictionary.
#[derive(Debug)]
pub struct Interner {
    by_text: HashMap<TextHash, Place>,
    /// Spares the frames of a tree from being spelt.
    by_fields: HashMap<TextHash, Place>,
    functions: HashMap<TextHash, FrameId>,
    /// By caller and callee.
    ranks: HashMap<(FrameId, FrameId), u32>,
    list_lengths: Vec<u32>,
    /// What is not in the database yet. It begins where the database ends.
    added: Chunk,
    dictionary_bytes: usize,
    scratch: Vec<u8>,
}

/// Packs any of the stacks of a tree whose frames are in the dictionary.
pub struct TreeKeys<'t> {
    tree: &'t CallTree,
    /// Each node's function, and its part of a key.
    nodes: Vec<(FrameId, (u32, u32))>,
    link_count: u32,
}

impl TreeKeys<'_> {
    pub fn pack(&self, stacks: impl Iterator<Item = (NodeId, Amount)>) -> PackedStacks {
        let (mut sorter, mut leaf_first) = (StackSorter::default(), Vec::new());
        for (leaf, amount) in stacks {
            leaf_first.clear();
            leaf_first.extend(self.tree.ancestry(leaf).map(|node| self.nodes[node.index()].1));
            sorter.push(leaf_first.iter().rev().copied(), amount);
        }
        sorter.finish(self.link_count)
    }
}

impl Default for Interner {
    fn default() -> Self {
        let (by_text, by_fields, functions, ranks, list_lengths, dictionary_bytes, scratch) =
            Default::default();
        let added = Chunk { first_frame: Dictionary::FIRST_FRAME, ..Chunk::default() };
        Self { by_text, by_fields, functions, ranks, list_lengths, added, dictionary_bytes, scratch }
    }
}

impl Interner {
    pub fn link_count(&self) -> u32 {
        self.added.end_link()
    }

    pub fn dictionary_bytes(&self) -> usize {
        self.dictionary_bytes
    }

    /// Its own memory.
    pub fn bytes(&self) -> usize {
        self.by_text.allocation_size()
            + self.by_fields.allocation_size()
            + self.functions.allocation_size()
            + self.ranks.allocation_size()
            + size_of_val(self.list_lengths.as_slice())
    }

    /// Takes in what others have committed.
    pub fn catch_up(&mut self, chunks: &[Chunk]) -> Result<()> {
        for chunk in chunks {
            let (frames, links) = chunk.beyond(self.added.first_frame, self.added.first_link)?;
            let first = self.added.first_frame;
            let later: HashMap<FrameId, Place> = (links.iter().filter(|link| link.list % 2 == 1))
                .map(|link| (link.frame, (FrameId(link.list / 2), link.place + 1)))
                .collect();
            for (id, text) in (first..).map(FrameId).zip(frames) {
                self.by_text.insert(TextHash::of(text), later.get(&id).copied().unwrap_or((id, 0)));
                if !later.contains_key(&id) {
                    let function = self.function_hash(&decode_frame(text));
                    self.functions.insert(function, id);
                }
                self.dictionary_bytes += frame_bytes(text);
            }
            for link in links {
                self.lengthen(link.list);
                if link.list % 2 == 0 {
                    self.ranks.insert((FrameId(link.list / 2), link.frame), link.place);
                }
            }
            self.added.first_frame += frames.len() as u32;
            self.added.first_link += links.len() as u32;
        }
        Ok(())
    }

    /// What was added since the last call. Unless it is committed, the interner must be dropped.
    pub fn take_additions(&mut self) -> Option<EncodedChunk> {
        let next = Chunk {
            first_frame: self.added.end_frame(),
            first_link: self.added.end_link(),
            ..Chunk::default()
        };
        let added = std::mem::replace(&mut self.added, next);
        (!added.links.is_empty()).then(|| added.encode())
    }

    /// A collector sorts its lines, so most of a line's frames are those of the one before.
    pub fn pack_lines<'a>(&mut self, lines: impl Iterator<Item = StackLine<'a>>) -> PackedStacks {
        let mut sorter = StackSorter::default();
        // Of each frame of the last line: where its text ends, its function, and its part of the key.
        let mut path: Vec<(usize, FrameId, (u32, u32))> = Vec::new();
        let mut last: &[u8] = &[];
        for line in lines.filter(|line| !line.amount.is_zero()) {
            let is_shared = |end: usize| {
                line.text.get(..end) == Some(&last[..end])
                    && line.text.get(end).is_none_or(|&next| next == b';')
            };
            path.truncate(path.partition_point(|&(end, ..)| is_shared(end)));
            let known = path.last().map_or(0, |&(end, ..)| end);
            for text in (StackLine { text: &line.text[known..], ..line }).frames() {
                let (function, number) = self.place_text(text);
                let rank = self.rank(path.last().map_or(Dictionary::ROOT, |caller| caller.1), function);
                path.push((
                    text.as_ptr_range().end.addr() - line.text.as_ptr().addr(),
                    function,
                    (rank, number),
                ));
            }
            sorter.push(path.iter().map(|frame| frame.2), line.amount);
            last = line.text;
        }
        sorter.finish(self.link_count())
    }

    /// `map` may change each stack's amount.
    pub fn pack_tree(&mut self, tree: &CallTree, mut map: impl FnMut(Amount) -> Amount) -> PackedStacks {
        self.keys_of(tree).pack(tree.stacks().map(|(leaf, amount)| (leaf, map(amount))))
    }

    pub fn keys_of<'t>(&mut self, tree: &'t CallTree) -> TreeKeys<'t> {
        let mut places: Vec<Option<Place>> = vec![None; tree.frames().len()];
        let mut nodes = Vec::with_capacity(tree.node_count());
        nodes.push((Dictionary::ROOT, (0, 0)));
        for node in tree.nodes() {
            let (function, number) = *places[tree.frame_id(node).index()]
                .get_or_insert_with(|| self.place_frame(tree.frame_at(node)));
            let rank = self.rank(nodes[tree.parent(node).index()].0, function);
            nodes.push((function, (rank, number)));
        }
        TreeKeys { tree, nodes, link_count: self.link_count() }
    }

    /// A frame that is new must then be given to [`Self::rank`]: the number of links alone says how much of
    /// a dictionary a reader has.
    pub fn place_frame(&mut self, frame: &Frame) -> Place {
        let fields = TextHash::of_fields(frame, &mut self.scratch);
        self.by_fields.get(&fields).copied().unwrap_or_else(|| {
            let place = self.add_frame(frame);
            self.by_fields.insert(fields, place);
            place
        })
    }

    /// Of `callee` among the callees of `caller`.
    #[inline]
    pub fn rank(&mut self, caller: FrameId, callee: FrameId) -> u32 {
        self.ranks.get(&(caller, callee)).copied().unwrap_or_else(|| {
            let rank = self.link(Link::callees_of(caller), callee);
            self.ranks.insert((caller, callee), rank);
            rank
        })
    }

    #[inline]
    fn place_text(&mut self, text: &[u8]) -> Place {
        self.by_text.get(&TextHash::of(text)).copied().unwrap_or_else(|| self.add_frame(&decode_frame(text)))
    }

    #[cold]
    fn add_frame(&mut self, frame: &Frame) -> Place {
        let text = encode_frame(frame).into_bytes();
        let hash = TextHash::of(&text);
        if let Some(&place) = self.by_text.get(&hash) {
            return place;
        }
        let (id, function) = (FrameId(self.added.end_frame()), self.function_hash(frame));
        let function = *self.functions.entry(function).or_insert(id);
        let place = (function, if function == id { 0 } else { self.link(Link::frames_of(function), id) + 1 });
        self.by_text.insert(hash, place);
        self.dictionary_bytes += frame_bytes(&text);
        self.added.frames.push(text);
        place
    }

    /// An address that symbols may name one day is a function of its own, since nobody knows yet whose it is.
    fn function_hash(&mut self, frame: &Frame) -> TextHash {
        let identity = (frame.kind, &frame.name, &frame.module, frame.nameable_address());
        TextHash::of_fields(&identity, &mut self.scratch)
    }

    fn link(&mut self, list: u32, frame: FrameId) -> u32 {
        let place = self.lengthen(list);
        self.added.links.push(Link { list, place, frame });
        place
    }

    /// Returns the list's former length.
    fn lengthen(&mut self, list: u32) -> u32 {
        self.dictionary_bytes += LINK_BYTES;
        self.list_lengths.resize(self.list_lengths.len().max(list as usize + 1), 0);
        self.list_lengths[list as usize] += 1;
        self.list_lengths[list as usize] - 1
    }
}
