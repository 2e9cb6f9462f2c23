//! Pyroscope's flame graph: a list of bars for each depth, left to right. A bar is its distance from
//! the one before, its total and its self weight, once for each side, and then its name.
//!
//! ```text
//! a 1, a;b 3, a;c 2, d 4    names: total a b c d
//! [0,10,0,0]  [0,6,1,1, 0,4,4,4]  [1,3,3,2, 0,2,2,3]
//! ```

use indexmap::IndexSet;

use super::querier::{FlameGraph, Level};
use crate::formats::FormatError;
use crate::view::{heaviest_nodes, pre_order};
use crate::{Amount, CallTree, Frame, NodeId};

/// One call tree that holds the stacks of one or two answers.
pub struct Sides {
    /// Its amounts are those of all sides together.
    pub tree: CallTree,
    /// Each side's self weights, by node.
    weights: Vec<Vec<u128>>,
}

impl Sides {
    pub fn one(tree: CallTree) -> Self {
        let mut weights = vec![0; tree.node_count()];
        tree.stacks().for_each(|(node, amount)| weights[node.index()] = amount.weight);
        Self { tree, weights: vec![weights] }
    }

    pub fn two(left: CallTree, right: &CallTree) -> Self {
        let Self { mut tree, mut weights } = Self::one(left);
        let places = tree.merge(right);
        weights[0].resize(tree.node_count(), 0);
        weights.push(vec![0; tree.node_count()]);
        right.stacks().for_each(|(node, amount)| weights[1][places[node.index()].index()] += amount.weight);
        Self { tree, weights }
    }

    /// Keeps the `max_nodes` heaviest nodes. What a node loses becomes its child `other`.
    pub fn pruned(self, max_nodes: usize) -> Self {
        let totals = self.tree.totals();
        let weight = |node: NodeId| Some(totals[node.index()].weight).filter(|&weight| weight > 0);
        let placeholder = Frame::trimmed();
        let rank = |node: NodeId| weight(node).filter(|_| *self.tree.frame_at(node) != placeholder);
        let mut is_kept = vec![false; totals.len()];
        for node in heaviest_nodes(&self.tree, max_nodes.saturating_add(1), rank) {
            is_kept[node.index()] = true;
        }
        is_kept[NodeId::ROOT.index()] = true;

        let mut tree = CallTree::default();
        let mut places = vec![NodeId::ROOT];
        let other = tree.intern(Frame::marker("other"));
        for node in self.tree.nodes() {
            let parent = self.tree.parent(node).index();
            places.push(if is_kept[node.index()] {
                let frame = tree.intern(self.tree.frame_at(node).clone());
                tree.child(places[parent], frame)
            } else if is_kept[parent] && weight(node).is_some() {
                tree.child(places[parent], other)
            } else {
                places[parent]
            });
        }
        self.tree.stacks().for_each(|(node, amount)| tree.add(places[node.index()], amount));
        let moved = |old: &Vec<u128>| {
            let mut new = vec![0; tree.node_count()];
            old.iter().zip(&places).for_each(|(weight, place)| new[place.index()] += weight);
            new
        };
        Self { weights: self.weights.iter().map(moved).collect(), tree }
    }

    /// `None` where there is no weight, since Grafana cannot draw an empty graph.
    pub fn flame_graph(self, max_nodes: usize) -> Result<Option<FlameGraph>, FormatError> {
        let Amount { weight: total, .. } = self.tree.total();
        let total = i64::try_from(total).map_err(|_| {
            FormatError::too_large(
                "the total passes this protocol's 63 bits: narrow the range or the selector",
            )
        })?;
        if total == 0 {
            return Ok(None);
        }
        let Self { tree, weights } = self.pruned(max_nodes);
        let mut sides: Vec<Side> = weights.iter().map(|weights| Side::new(&tree, weights)).collect();
        let mut names = IndexSet::<&str>::from(["total"]);
        let mut levels: Vec<Level> = Vec::new();
        let mut depths = vec![0; tree.node_count()];
        for (node, _) in pre_order(&tree, tree.nodes().collect()) {
            let mut name = 0;
            if node != NodeId::ROOT {
                depths[node.index()] = depths[tree.parent(node).index()] + 1;
                name = names.insert_full(&tree.frame_at(node).name).0;
            }
            let depth = depths[node.index()];
            levels.resize_with(levels.len().max(depth + 1), Level::default);
            let figures = sides.iter_mut().flat_map(|side| side.place(node, depth));
            levels[depth].values.extend(figures.chain([name as i64]));
        }
        let (left_ticks, right_ticks) = match &sides[..] {
            [left, right] => (left.totals[0], right.totals[0]),
            _ => (0, 0),
        };
        let max_self = sides.iter().flat_map(|side| &side.own).copied().max().unwrap_or(0);
        let names = names.into_iter().map(str::to_owned).collect();
        Ok(Some(FlameGraph { names, levels, total, max_self, left_ticks, right_ticks }))
    }
}

/// Lays out one side's bars, which it is given in pre-order.
struct Side {
    own: Vec<i64>,
    totals: Vec<i64>,
    /// Where the next bar begins: a node's self weight lies before its children.
    position: i64,
    /// Where the last bar of each depth ends.
    ends: Vec<i64>,
}

impl Side {
    fn new(tree: &CallTree, weights: &[u128]) -> Self {
        let own: Vec<i64> = weights.iter().map(|&weight| weight as i64).collect();
        let mut totals = own.clone();
        for node in tree.nodes().rev() {
            totals[tree.parent(node).index()] += totals[node.index()];
        }
        Self { own, totals, position: 0, ends: Vec::new() }
    }

    fn place(&mut self, node: NodeId, depth: usize) -> [i64; 3] {
        let (own, total) = (self.own[node.index()], self.totals[node.index()]);
        self.ends.resize(self.ends.len().max(depth + 1), 0);
        let gap = self.position - std::mem::replace(&mut self.ends[depth], self.position + total);
        self.position += own;
        [gap, total, own]
    }
}
