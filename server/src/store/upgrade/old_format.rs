//! Stacks as release 0.1.0 stored them: nodes of a dictionary that held a whole call tree.

use flamekeep_profile::upload::decode_frame;
use flamekeep_profile::{Amount, Frame, FrameId};

use crate::store::codec::{Block, Cursor, EncodedBlock, Member, open};
use crate::store::dictionary::Interner;
use crate::store::stacks::{PackedStacks, StackSorter, merge};
use crate::store::{Dictionary, Result, StoreError};

/// An old dictionary. A node or a frame that it has lost is `[damaged]`.
pub struct OldDictionary {
    frames: Vec<Option<Frame>>,
    /// Each node's parent and frame.
    nodes: Vec<Option<(u32, u32)>>,
    /// Of the nodes that have been met: the function in the new dictionary, and the part of a key.
    placed: Vec<Option<(FrameId, (u32, u32))>>,
    /// Whether a stack has needed what is lost.
    pub has_lost_names: bool,
}

impl OldDictionary {
    pub fn new(chunks: &[Vec<u8>]) -> Self {
        let mut old =
            Self { frames: Vec::new(), nodes: Vec::new(), placed: Vec::new(), has_lost_names: false };
        // A damaged one leaves a gap.
        chunks.iter().for_each(|chunk| _ = old.add_chunk(chunk));
        old.placed = vec![None; old.nodes.len()];
        old
    }

    /// Varints: the first frame's id and the number of frames, the same for nodes, and a flag; then each
    /// frame's text, each node's distance from its parent, and each node's frame.
    fn add_chunk(&mut self, sealed: &[u8]) -> Result<()> {
        let content = open(sealed)?;
        let mut cursor = Cursor(&content);
        let (first_frame, frame_count): (u32, u32) = (cursor.number()?, cursor.number()?);
        let (first_node, node_count, _may_repeat): (u32, u32, u8) =
            (cursor.number()?, cursor.number()?, cursor.number()?);
        self.frames.resize(first_frame as usize, None);
        for _ in 0..frame_count {
            self.frames.push(Some(decode_frame(cursor.slice()?)));
        }
        let distances: Vec<u32> = (0..node_count).map(|_| cursor.number()).collect::<Result<_>>()?;
        self.nodes.resize(first_node as usize, None);
        for (node, distance) in (first_node..).zip(distances) {
            let parent = node.checked_sub(distance).filter(|&parent| parent < node);
            self.nodes.push(parent.zip(Some(cursor.number()?)));
        }
        Ok(())
    }

    /// The stacks of each member of a row.
    pub fn convert(&mut self, stacks: &[u8], interner: &mut Interner) -> Result<Vec<PackedStacks>> {
        let content = open(stacks)?;
        let (mut cursor, mut members) = (Cursor(&content), Vec::new());
        while !cursor.0.is_empty() {
            members.push(self.convert_member(cursor.slice()?, interner)?);
        }
        Ok(members)
    }

    /// Varints: the highest node plus one; the period, or 0; then by ascending node, twice the step from the
    /// last node plus a flag, the samples if flagged (else 1), and the weight if there is no period.
    fn convert_member(&mut self, packed: &[u8], interner: &mut Interner) -> Result<PackedStacks> {
        let (mut cursor, mut sorter) = (Cursor(packed), StackSorter::default());
        let (_bound, period) = if packed.is_empty() { (0, 0) } else { (cursor.wide()?, cursor.wide()?) };
        let (mut node, mut frames) = (0_u32, Vec::new());
        while !cursor.0.is_empty() {
            let head: u64 = cursor.number()?;
            node = node.wrapping_add((head >> 1) as u32);
            let samples = if head & 1 == 0 { 1 } else { cursor.wide()? };
            let weight = if period == 0 { cursor.wide()? } else { samples.wrapping_mul(period) };
            self.spell(node, interner, &mut frames);
            sorter.push(frames.iter().map(|&(_, part)| part), Amount::new(samples, weight));
        }
        Ok(sorter.finish(interner.link_count()))
    }

    /// Leaves in `frames` the stack's nodes, root first, each with its part of a key.
    fn spell(&mut self, leaf: u32, interner: &mut Interner, frames: &mut Vec<(u32, (u32, u32))>) {
        let link = |node: u32| self.nodes.get(node as usize).copied().flatten();
        frames.clear();
        let ancestry = std::iter::successors(Some(leaf), |&node| Some(link(node)?.0));
        frames.extend(ancestry.take_while(|&node| node != 0).map(|node| (node, (0, 0))));
        frames.reverse();
        let mut caller = Dictionary::ROOT;
        for (node, part) in frames {
            let known = self.placed.get(*node as usize).copied().flatten();
            (caller, *part) = known.unwrap_or_else(|| {
                let frame = link(*node).and_then(|(_, frame)| self.frames.get(frame as usize)?.clone());
                self.has_lost_names |= frame.is_none();
                let (function, number) =
                    interner.place_frame(&frame.unwrap_or_else(|| Frame::marker("[damaged]")));
                (function, (interner.rank(caller, function), number))
            });
            if let Some(placed) = self.placed.get_mut(*node as usize) {
                *placed = Some((caller, *part));
            }
        }
    }
}

/// The new `stacks` and `pages` of a row. Its other columns have not changed their format.
pub fn encode(totals: &[u8], members: Vec<PackedStacks>, dictionary: &Dictionary) -> Result<EncodedBlock> {
    if Block::open(0, totals, None, None)?.members().count() != members.len() {
        return Err(StoreError::damaged("a block's totals and stacks differ"));
    }
    let finish = |mut stacks: PackedStacks| {
        if stacks.lacks_outline() {
            stacks = merge(&[&stacks], None)?.0;
        }
        let stacks = if stacks.is_large() { stacks.counted(dictionary)? } else { stacks };
        Ok(Member { stacks, ..Member::default() })
    };
    Ok(EncodedBlock::compressed(0, &members.into_iter().map(finish).collect::<Result<Vec<_>>>()?))
}
