use super::joint::{Joint, Pair};
use super::{BASE, TARGET};
use crate::NodeId;

/// A weight for the base and one for the target, good for choosing among nodes.
pub(super) type RoughPair = [f32; 2];

/// A joint tree's amounts, summed by function.
pub(super) struct Sums {
    pub own: Vec<Pair>,
    pub total: Vec<Pair>,
    pub service: Pair,
    /// By node, like the two below.
    pub outermost: Vec<bool>,
    pub node_own: Vec<RoughPair>,
    pub node_total: Vec<RoughPair>,
}

impl Sums {
    pub fn new(joint: &Joint) -> Self {
        let (functions, nodes) = (joint.functions.len(), joint.shape.node_count());
        let mut sums = Self {
            own: vec![Pair::default(); functions],
            total: vec![Pair::default(); functions],
            service: Pair::default(),
            outermost: joint.shape.outermost_calls(),
            node_own: vec![[0.0; 2]; nodes],
            node_total: vec![[0.0; 2]; nodes],
        };
        for side in [BASE, TARGET] {
            for (node, amount) in joint.stacks(side) {
                sums.own[joint.shape.frame_id(node).index()][side] += amount;
                sums.node_own[node.index()][side] += amount.rough_weight();
            }
            let (tree, placed) = (joint.sides[side], &joint.placed[side]);
            let totals = tree.totals();
            sums.service[side] = totals[NodeId::ROOT.index()];
            for (index, (&node, total)) in (0..).map(NodeId).zip(placed.iter().zip(totals)) {
                // A call that was folded into its caller is in that one's total already.
                if index != NodeId::ROOT && node == placed[tree.parent(index).index()] {
                    continue;
                }
                sums.node_total[node.index()][side] += total.rough_weight();
                if sums.outermost[node.index()] {
                    sums.total[joint.shape.frame_id(node).index()][side] += total;
                }
            }
        }
        sums
    }

    /// The larger of the shares that `pair` has of its two sides.
    pub fn share(&self, pair: Pair) -> f64 {
        self.share_of(pair.map(|amount| amount.weight as f64))
    }

    pub fn share_of(&self, weights: [f64; 2]) -> f64 {
        let share = |side: usize| weights[side] / self.service[side].weight.max(1) as f64;
        share(BASE).max(share(TARGET))
    }
}
