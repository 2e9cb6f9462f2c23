//! Which nodes to keep, and whether they need another pass.

use std::cmp::Reverse;

use super::{Growth, HeaviestNodes, Marks, rough};
use crate::NodeId;
use crate::view::shape::Node;

/// A node must be in the answer if it weighs this many times the heaviest for which there is no room.
const CLEARLY_HEAVY: f64 = 1.5;
const NEARLY_HEAVY: f64 = 1.3;

impl HeaviestNodes {
    /// Call this between the sources of a survey, with the weight of all so far. Once it has met cut stacks, it
    /// drops its light nodes, and has its heavy ones refuse cut stacks, which mostly spares a second pass.
    pub fn review(&mut self, weight_so_far: u128) {
        if matches!(self.growth, Growth::None) || weight_so_far / 2 <= self.reviewed_weight {
            return;
        }
        self.reviewed_weight = weight_so_far;
        if self.sums.iter().all(|sums| sums.cut.is_none()) {
            return;
        }
        let totals = self.totals();
        let (_, least) = heaviest(&totals, self.max_nodes);
        for (node, &total) in self.shape.nodes.iter_mut().zip(&totals) {
            node.data.opens_cuts |= total >= NEARLY_HEAVY * least;
        }
        let count = self.candidates().max(self.room() / 5);
        if totals.len() > count {
            self.keep(&heaviest(&totals, count).0);
            self.draw_from_now_on();
        }
    }

    /// After a survey. If cut stacks may hide heavy nodes, it gets ready for another survey, which opens those.
    pub fn wants_cuts_opened(&mut self) -> bool {
        let heaviest_cut = self.sums.iter().filter_map(|sums| sums.cut).reduce(f32::max);
        let Some(heaviest_cut) = heaviest_cut else { return false };
        let totals = self.totals();
        let (_, least) = heaviest(&totals, self.max_nodes);
        if f64::from(heaviest_cut) <= CLEARLY_HEAVY * least && least > 0.0 {
            return false;
        }
        let mut next = Self::new(self.max_nodes);
        next.copy_heaviest(self, &totals, least);
        *self = next;
        true
    }

    /// Whether every stack has all of its nodes.
    pub fn is_whole(&self) -> bool {
        self.sums.iter().all(|sums| sums.rest.is_zero())
    }

    /// After a survey. If its clearly heavy nodes are exact, it keeps the heaviest exact nodes and says so.
    pub fn settle(&mut self) -> bool {
        let (mut totals, is_exact) = (self.totals(), self.exact_nodes());
        let inexact = totals.iter_mut().zip(&is_exact).filter(|(_, is_exact)| !**is_exact);
        let heaviest_inexact = inexact.map(|(total, _)| std::mem::take(total)).fold(0.0, f64::max);
        let (mut kept, least) = heaviest(&totals, self.max_nodes);
        if heaviest_inexact > CLEARLY_HEAVY * least {
            return false;
        }
        kept.iter_mut().zip(is_exact).for_each(|(kept, is_exact)| *kept &= is_exact);
        self.keep(&kept);
        true
    }

    /// For a pass that counts on the heaviest nodes of all the surveys, and makes no others.
    pub fn recount(surveys: &[Self]) -> Self {
        let mut count = Self { growth: Growth::None, ..Self::new(0) };
        for survey in surveys {
            let totals = survey.totals();
            count.copy_heaviest(survey, &totals, heaviest(&totals, survey.max_nodes).1);
        }
        count
    }

    /// After passes with copies of one recount: leaves them the nodes that are exact in all.
    pub fn settle_recounts(counts: &mut [Self]) {
        let both =
            |one: Vec<bool>, other: Vec<bool>| one.into_iter().zip(other).map(|(a, b)| a && b).collect();
        let is_exact = counts.iter().map(Self::exact_nodes).reduce(both).unwrap_or_default();
        counts.iter_mut().for_each(|count| count.keep(&is_exact));
    }

    /// By node, roughly.
    pub(super) fn totals(&self) -> Vec<f64> {
        let nodes = &self.shape.nodes;
        let weights: Vec<f64> = self.sums.iter().map(|sums| rough(sums.own + sums.rest)).collect();
        let mut totals: Vec<f64> = nodes.iter().map(|node| weights[node.data.sums as usize]).collect();
        for (index, node) in nodes.iter().enumerate().skip(1).rev() {
            totals[node.parent.index()] += totals[index];
        }
        totals
    }

    /// Whether each node has had all of its stacks, and knows which of them end in it.
    fn exact_nodes(&self) -> Vec<bool> {
        let mut is_exact = vec![true; self.shape.nodes.len()];
        for (index, Node { parent, data, .. }) in self.shape.nodes.iter().enumerate() {
            is_exact[index] =
                is_exact[parent.index()] && !data.is_late && self.sums[data.sums as usize].cut.is_none();
        }
        is_exact
    }

    /// The copies of the nodes that weigh `opens_from` or more open the cut stacks that end in them.
    fn copy_heaviest(&mut self, survey: &Self, totals: &[f64], opens_from: f64) {
        let (kept, _) = heaviest(totals, survey.candidates());
        let mut places = vec![NodeId::ROOT; kept.len()];
        for (index, node) in survey.shape.nodes.iter().enumerate().skip(1).filter(|&(index, _)| kept[index]) {
            let parent = places[node.parent.index()];
            let known = self.shape.find(parent, node.frame);
            places[index] = known.unwrap_or_else(|| self.shape.append(parent, node.frame, Marks::default()));
            self.shape.nodes[places[index].index()].data.opens_cuts |= totals[index] >= opens_from;
        }
    }
}

/// Whether each node is the root or among the `count` heaviest, and the weight of the heaviest that is not.
/// A tie goes to the lower id, so each one's ancestors are among them.
pub(super) fn heaviest(totals: &[f64], count: usize) -> (Vec<bool>, f64) {
    if totals.len() <= count + 1 {
        return (vec![true; totals.len()], 0.0);
    }
    // The bits of floats that are not negative sort as the floats do.
    let mut weights: Vec<u64> = totals[1..].iter().map(|total| total.to_bits()).collect();
    let (heavier, &mut least, _) = weights.select_nth_unstable_by_key(count, |&bits| Reverse(bits));
    let mut ties = heavier.iter().filter(|&&bits| bits == least).count();
    let mut is_kept =
        |bits: u64| bits > least || (bits == least && ties.checked_sub(1).map(|left| ties = left).is_some());
    let others = totals[1..].iter().map(|total| is_kept(total.to_bits()));
    (std::iter::once(true).chain(others).collect(), f64::from_bits(least))
}
