//! What is left of each measure once the stacks of the blamed ones are set aside.

use super::evidence::Evidence;
use super::measures::Measure;
use super::sums::{Figure, in_proportion, less};
use super::{BASE, Scope, TARGET};
use crate::{Amount, CallTree, FrameId, NodeId};

pub(super) struct Remainder<'a> {
    evidence: &'a Evidence<'a>,
    /// Each side's stacks that are not set aside, as joint nodes.
    stacks: [Vec<(NodeId, Amount)>; 2],
    left: Vec<Figure>,
}

impl<'a> Remainder<'a> {
    pub fn new(evidence: &'a Evidence<'a>) -> Self {
        let measures = &evidence.measures.list;
        Self {
            evidence,
            stacks: [BASE, TARGET].map(|side| evidence.joint.stacks(side).collect()),
            left: measures.iter().map(|measure| measure.figure).collect(),
        }
    }

    pub fn left(&self, measure: usize) -> Figure {
        self.left[measure]
    }

    /// Takes the stacks of `blamed` out of every measure.
    pub fn set_aside(&mut self, blamed: usize) {
        let Evidence { joint, measures, sums, .. } = self.evidence;
        let Measure { function, scope, .. } = measures.list[blamed];
        let inside = (scope == Scope::Total).then(|| nodes_inside(&joint.shape, function));
        let is_blamed = |node: NodeId| {
            inside.as_ref().map_or_else(|| joint.shape.frame_id(node) == function, |it| it[node.index()])
        };
        for side in [BASE, TARGET] {
            let removed = self.remove_stacks(side, is_blamed);
            if sums.intervals[side] > 0.0 {
                self.take_sampled(side, blamed, &removed);
            } else {
                for (left, removed) in self.left.iter_mut().zip(removed) {
                    left.amounts[side] = less(left.amounts[side], removed);
                }
            }
        }
    }

    /// Returns the amount of those stacks in each measure.
    fn remove_stacks(&mut self, side: usize, is_blamed: impl Fn(NodeId) -> bool) -> Vec<Amount> {
        let Evidence { joint, measures, sums, .. } = self.evidence;
        let function = |node: NodeId| joint.shape.frame_id(node).index();
        let mut removed = vec![Amount::ZERO; measures.list.len()];
        self.stacks[side].retain(|&(leaf, amount)| {
            if !is_blamed(leaf) {
                return true;
            }
            let calls = joint.shape.ancestry(leaf).filter(|call| sums.outermost[call.index()]);
            let totals = calls.filter_map(|call| measures.total_of[function(call)]);
            for measure in totals.chain(measures.own_of[function(leaf)]) {
                removed[measure] += amount;
            }
            false
        });
        removed
    }

    /// The blamed measure's amount is known, so the sample only says how other measures share in it.
    fn take_sampled(&mut self, side: usize, blamed: usize, removed: &[Amount]) {
        let Evidence { measures, sums, .. } = self.evidence;
        let Measure { function, scope, .. } = measures.list[blamed];
        let (whole, variance) = (self.left[blamed].amounts[side], self.left[blamed].variance[side]);
        let drawn = removed[blamed].weight.max(1) as f64;
        let interval = sums.intervals[side] * (whole.weight as f64 / drawn).max(1.0);
        for (index, (measure, left)) in measures.list.iter().zip(&mut self.left).enumerate() {
            let is_same_function = measure.function == function;
            if index == blamed || (is_same_function && scope == Scope::Total) {
                (left.amounts[side], left.variance[side], left.unseen[side]) = (Amount::ZERO, 0.0, 0.0);
            } else if is_same_function {
                left.amounts[side] = less(left.amounts[side], whole);
                left.variance[side] += variance;
            } else if scope == Scope::Total || measure.scope == Scope::Total {
                // Two own costs are left alone, since no stack ends in two functions.
                let taken = in_proportion(removed[index], removed[blamed], whole);
                let part = removed[index].weight as f64 / drawn;
                left.amounts[side] = less(left.amounts[side], taken);
                left.variance[side] += taken.weight as f64 * interval + part * part * variance;
                left.unseen[side] += whole.weight as f64;
            }
        }
    }
}

/// Whether each node is a call of `function` or below one.
fn nodes_inside(shape: &CallTree, function: FrameId) -> Vec<bool> {
    let mut inside = vec![false; shape.node_count()];
    for node in shape.nodes() {
        inside[node.index()] = inside[shape.parent(node).index()] || shape.frame_id(node) == function;
    }
    inside
}
