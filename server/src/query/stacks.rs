//! Builds whole call trees from summed stacks.

use std::collections::BTreeMap;

use flamekeep_profile::{Amount, CallTree, Frame, FrameId, NodeId};

use super::sums::{Part, Stacks, Sums, sum_stacks};
use super::{Engine, Selection, Summary};
use crate::budget::Reservation;
use crate::clock::TimeRange;
use crate::offload::offload;
use crate::store::{Coverage, Dictionary, Generation, Grain, Piece, Result, Selected, Totals};

/// A node of a call tree with its index entry, and its total while a view is computed.
const TREE_NODE_BYTES: usize = 100;

/// Which frames are one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Functions,
    /// Lines of one function stay apart.
    Lines,
}

/// A call tree that counts against the memory of queries for as long as it lives.
pub struct SharedTree {
    pub tree: CallTree,
    pub memory: Reservation,
    detail: Detail,
    /// Where each dictionary's nodes are in the tree; the root for those that are not in it.
    places: BTreeMap<Generation, Vec<NodeId>>,
}

/// Some stacks, as nodes of a [`SharedTree`]. A node may be listed more than once.
#[derive(Debug, Default)]
pub struct Group {
    pub totals: Totals,
    pub stacks: Vec<(NodeId, Amount)>,
}

pub struct Answer {
    pub summary: Summary,
    pub tree: CallTree,
    /// Keep it as long as the tree.
    pub memory: Reservation,
}

impl Engine {
    pub fn empty_tree(&self, detail: Detail) -> SharedTree {
        SharedTree::new(self.memory.reservation(), detail)
    }

    /// Every stack of a selection; for a snapshot type, their mean.
    pub async fn stacks(&self, selection: &Selection, detail: Detail) -> Result<Answer> {
        let summed = self.summed(selection).await?;
        offload(move || summed.into_answer(detail)).await
    }

    /// Stacks by the key that each piece is given; a piece with none is left out. `tree` gains their
    /// nodes but not their amounts, so several scans can share it.
    pub async fn grouped_stacks<Key: Ord + Send + 'static>(
        &self,
        selected: &Selected,
        range: TimeRange,
        grain: Grain,
        tree: SharedTree,
        key: impl FnMut(&Piece<'_>) -> Option<Key> + Send + 'static,
    ) -> Result<(SharedTree, BTreeMap<Key, Group>, Coverage)> {
        let Sums { totals, parts, coverage, memory } =
            sum_stacks(selected, range, grain, tree.memory, key).await?;
        let mut tree = SharedTree { memory, ..tree };
        offload(move || {
            let stacks = tree.take_in(parts, totals.len())?;
            let groups =
                totals.into_iter().zip(stacks).map(|((key, totals), stacks)| (key, Group { totals, stacks }));
            Ok((tree, groups.collect(), coverage))
        })
        .await
    }
}

impl SharedTree {
    pub fn new(memory: Reservation, detail: Detail) -> Self {
        Self { tree: CallTree::default(), memory, detail, places: BTreeMap::new() }
    }

    /// Gains the nodes of `parts`, and returns each group's stacks as nodes of its own.
    pub(super) fn take_in(&mut self, parts: Vec<Part>, groups: usize) -> Result<Vec<Stacks>> {
        let mut all: Vec<Stacks> = vec![Vec::new(); groups];
        for Part { generation, dictionary, stacks } in parts {
            let mut places = self.places.remove(&generation).unwrap_or_default();
            self.place(&dictionary, stacks.iter().flatten().map(|&(node, _)| node), &mut places)?;
            for (all, mut new) in all.iter_mut().zip(stacks) {
                new.iter_mut().for_each(|(node, _)| *node = places[node.index()]);
                if all.is_empty() { *all = new } else { all.append(&mut new) }
            }
            self.places.insert(generation, places);
            self.memory.shrink(dictionary.bytes());
        }
        Ok(all)
    }

    fn place(
        &mut self,
        dictionary: &Dictionary,
        leaves: impl Iterator<Item = NodeId>,
        places: &mut Vec<NodeId>,
    ) -> Result<()> {
        const WANTED: NodeId = NodeId(u32::MAX);
        let unknown = (dictionary.node_count() as usize).saturating_sub(places.len());
        self.memory.grow(unknown * size_of::<NodeId>())?;
        places.resize(places.len() + unknown, NodeId::ROOT);
        let mut wanted = 0;
        for mut node in leaves {
            while node != NodeId::ROOT && places[node.index()] == NodeId::ROOT {
                places[node.index()] = WANTED;
                wanted += 1;
                node = dictionary.node(node).0;
            }
        }
        // Later dictionaries mostly repeat the nodes of the first.
        let before = self.tree.node_count();
        let expected = usize::saturating_sub(wanted, before);
        self.memory.grow(expected * TREE_NODE_BYTES)?;
        self.tree.reserve(expected);

        // In an empty tree every node is new, until two of the dictionary's frames turn out to be one.
        let mut all_are_new = before == 1 && !dictionary.may_repeat();
        let shown_as = if self.detail == Detail::Lines { Frame::clone } else { Frame::function };
        let mut frames: Vec<Option<FrameId>> = vec![None; dictionary.frame_count() as usize];
        for (first, page) in dictionary.node_pages().filter(|_| wanted > 0) {
            for (index, &(parent, frame)) in (first..).zip(page) {
                if places[index] != WANTED {
                    continue;
                }
                let frame = *frames[frame.index()].get_or_insert_with(|| {
                    let known = self.tree.frames().len();
                    let id = self.tree.intern(shown_as(dictionary.frame(frame)));
                    all_are_new &= id.index() == known;
                    id
                });
                let parent = places[parent.index()];
                places[index] = if all_are_new {
                    self.tree.append(parent, frame)
                } else {
                    self.tree.child(parent, frame)
                };
            }
        }
        Ok(self.memory.grow((self.tree.node_count() - before).saturating_sub(expected) * TREE_NODE_BYTES)?)
    }
}
