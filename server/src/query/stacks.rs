//! Sums stored stacks into call trees.

use std::collections::BTreeMap;

use flamekeep_profile::{Amount, CallTree, Frame, NodeId, Rescale};

use super::{Engine, Selection, Summary};
use crate::budget::Reservation;
use crate::clock::TimeRange;
use crate::offload::offload;
use crate::store::{
    Coverage, Dictionary, Generation, Grain, PackedStacks, Piece, Result, Selected, StackSums, Totals,
};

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
        SharedTree { tree: CallTree::default(), memory: self.memory.reservation(), detail }
    }

    /// Every stack of a selection; for a snapshot type, their mean.
    pub async fn stacks(&self, selection: &Selection, detail: Detail) -> Result<Answer> {
        let selected = self.select(selection).await?;
        let whole =
            self.grouped_stacks(&selected, selection.range, Grain::STACKS, self.empty_tree(detail), |_| {
                Some(())
            });
        let (SharedTree { mut tree, memory, .. }, mut groups, coverage) = whole.await?;
        let Group { totals, stacks } = groups.remove(&()).unwrap_or_default();
        let summary = self.summary(selection, &selected, &totals, coverage).await?;
        let shown_weight = summary.total.weight;
        let tree = offload(move || {
            stacks.into_iter().for_each(|(node, amount)| tree.add(node, amount));
            if shown_weight != totals.amount.weight {
                let mut mean = Rescale::new(totals.amount.weight, shown_weight);
                tree.map_amounts(|amount| Amount { weight: mean.scale(amount.weight), ..amount });
            }
            tree
        })
        .await;
        Ok(Answer { summary, tree, memory })
    }

    /// Stacks by the key that each piece is given; a piece with none is left out. `tree` gains their
    /// nodes but not their amounts, so several scans can share it.
    pub async fn grouped_stacks<Key: Ord + Send + 'static>(
        &self,
        selected: &Selected,
        range: TimeRange,
        grain: Grain,
        tree: SharedTree,
        mut key: impl FnMut(&Piece<'_>) -> Option<Key> + Send + 'static,
    ) -> Result<(SharedTree, BTreeMap<Key, Group>, Coverage)> {
        let sums = Sums { groups: BTreeMap::new(), dictionaries: BTreeMap::new(), bytes: 0, shared: tree };
        let fold = move |sums: &mut Sums<Key>, piece: Piece<'_>| {
            key(&piece).map_or(Ok(()), |key| sums.add(key, &piece))
        };
        let (sums, coverage) = selected.scan(range, Grain { with_stacks: true, ..grain }, sums, fold).await?;
        offload(move || sums.into_groups().map(|(tree, groups)| (tree, groups, coverage))).await
    }
}

struct Sums<Key> {
    groups: BTreeMap<Key, (Totals, BTreeMap<Generation, Pile>)>,
    dictionaries: BTreeMap<Generation, Dictionary>,
    /// What the piles have of the tree's reservation. With a second one, a query that can never fit
    /// would take its own memory for that of others, and be told to try again.
    bytes: usize,
    shared: SharedTree,
}

/// One group's stacks in one dictionary. Sums take memory by the size of the dictionary, so parts
/// are left packed until they would take as much.
#[derive(Default)]
struct Pile {
    parts: Vec<Vec<u8>>,
    part_bytes: usize,
    sums: Option<StackSums>,
}

impl Pile {
    fn add(&mut self, stacks: PackedStacks<'_>, node_count: usize) -> Result<()> {
        if self.sums.is_none() && self.part_bytes + stacks.0.len() < node_count {
            self.part_bytes += stacks.0.len() + size_of::<Vec<u8>>();
            self.parts.push(stacks.0.to_vec());
            return Ok(());
        }
        self.sums.get_or_insert_default().add_packed(stacks)
    }

    fn bytes(&self) -> usize {
        self.part_bytes + self.sums.as_ref().map_or(0, StackSums::bytes)
    }

    fn into_stacks(mut self, spare: &mut StackSums) -> Result<Vec<(NodeId, Amount)>> {
        let sums = self.sums.as_mut().unwrap_or(spare);
        self.parts.iter().try_for_each(|part| sums.add_packed(PackedStacks(part)))?;
        let stacks = sums.iter().collect();
        spare.clear();
        Ok(stacks)
    }
}

impl<Key: Ord> Sums<Key> {
    fn add(&mut self, key: Key, piece: &Piece<'_>) -> Result<()> {
        let known = self.dictionaries.entry(piece.generation).or_default();
        if known.node_count() < piece.dictionary.node_count() {
            *known = piece.dictionary.clone();
        }
        let (totals, piles) = self.groups.entry(key).or_default();
        totals.add(piece.totals);
        let pile = piles.entry(piece.generation).or_default();
        let before = pile.bytes();
        pile.add(piece.stacks, known.node_count() as usize)?;
        let growth = pile.bytes() - before;
        self.bytes += growth;
        Ok(self.shared.memory.grow(growth)?)
    }

    fn into_groups(mut self) -> Result<(SharedTree, BTreeMap<Key, Group>)> {
        let mut shared = self.shared;
        let shown_as = if shared.detail == Detail::Lines { Frame::clone } else { Frame::function };
        let mut stacks: Vec<Vec<(NodeId, Amount)>> = vec![Vec::new(); self.groups.len()];
        let mut spare = StackSums::default();
        for (generation, dictionary) in &self.dictionaries {
            let mut summed = Vec::with_capacity(stacks.len());
            for (_, piles) in self.groups.values_mut() {
                let of_group = piles.remove(generation).unwrap_or_default().into_stacks(&mut spare)?;
                shared.memory.grow(size_of_val(of_group.as_slice()))?;
                summed.push(of_group);
            }
            let (is_reached, count) = dictionary.reach(summed.iter().flatten().map(|&(node, _)| node));
            // Later dictionaries mostly repeat the nodes of the first.
            let (before, expected) =
                (shared.tree.node_count(), count.saturating_sub(shared.tree.node_count()));
            shared.memory.grow(expected * TREE_NODE_BYTES)?;
            shared.tree.reserve(expected);
            let places = dictionary.copy_into(&mut shared.tree, &is_reached, shown_as);
            shared
                .memory
                .grow((shared.tree.node_count() - before).saturating_sub(expected) * TREE_NODE_BYTES)?;
            for (all, mut new) in stacks.iter_mut().zip(summed) {
                new.iter_mut().for_each(|(node, _)| *node = places[node.index()]);
                if all.is_empty() { *all = new } else { all.append(&mut new) }
            }
        }
        shared.memory.shrink(self.bytes);
        let groups = self.groups.into_iter().zip(stacks);
        Ok((shared, groups.map(|((key, (totals, _)), stacks)| (key, Group { totals, stacks })).collect()))
    }
}
