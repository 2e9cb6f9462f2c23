use super::joint::{Joint, Pair};
use super::{BASE, Side, TARGET, exact};
use crate::Amount;

/// A weight for the base and one for the target, good for choosing among nodes.
pub(super) type RoughPair = [f32; 2];

/// Amounts on both sides. They are exact, but for any part that was read off a sample of the stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Figure {
    pub amounts: Pair,
    /// What that sample adds to the variance of each weight.
    pub variance: [f64; 2],
    /// The most that each weight can be off by because of stacks that were not drawn.
    pub unseen: [f64; 2],
}

/// Both sides' amounts, summed by function.
pub(super) struct Sums {
    pub own: Vec<Figure>,
    pub total: Vec<Figure>,
    pub service: Pair,
    /// The weight that a drawn stack stands for; zero for a side that has every stack.
    pub intervals: [f64; 2],
    /// By node, like the two below.
    pub outermost: Vec<bool>,
    pub node_own: Vec<RoughPair>,
    pub node_total: Vec<RoughPair>,
}

impl Sums {
    pub fn new(sides: [&Side; 2], joint: &Joint) -> Self {
        let (functions, shape) = (joint.functions.len(), &joint.shape);
        let mut sums = Self {
            own: vec![Figure::default(); functions],
            total: vec![Figure::default(); functions],
            service: Pair::default(),
            intervals: sides.map(|side| side.sampled.as_ref().map_or(0.0, |it| it.interval.max(1) as f64)),
            outermost: shape.outermost_calls(),
            node_own: vec![[0.0; 2]; shape.node_count()],
            node_total: Vec::new(),
        };
        for side in [BASE, TARGET] {
            let sampled = sides[side].sampled.as_ref();
            for (node, amount) in joint.stacks(side) {
                sums.service[side] += amount;
                sums.node_own[node.index()][side] += amount.rough_weight();
                if sampled.is_none() {
                    sums.own[shape.frame_id(node).index()].amounts[side] += amount;
                }
            }
            if let Some(sampled) = sampled {
                exact::add_own(&mut sums, joint, side, sampled);
                exact::add_totals(&mut sums, joint, side, sampled);
            } else {
                for (figure, total) in sums.total.iter_mut().zip(joint.function_totals(side, &sums.outermost))
                {
                    figure.amounts[side] = total;
                }
            }
        }
        sums.node_total = sums.node_own.clone();
        for node in shape.nodes().rev() {
            let total = sums.node_total[node.index()];
            let parent = &mut sums.node_total[shape.parent(node).index()];
            *parent = [parent[BASE] + total[BASE], parent[TARGET] + total[TARGET]];
        }
        sums
    }

    /// Whether either tree is a sample.
    pub fn is_sampled(&self) -> bool {
        self.intervals != [0.0; 2]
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

/// What is left of `amount` without `taken`, or nothing.
pub(super) fn less(amount: Amount, taken: Amount) -> Amount {
    Amount::new(amount.samples.saturating_sub(taken.samples), amount.weight.saturating_sub(taken.weight))
}

/// The same part of `exact` that `part` is of `whole`, and all of it to the unit if the two are equal.
pub(super) fn in_proportion(part: Amount, whole: Amount, exact: Amount) -> Amount {
    let scale = |part: u128, whole: u128, exact: u128| {
        if part == whole { exact } else { (exact as f64 * (part as f64 / whole as f64)) as u128 }
    };
    if part.is_zero() {
        return Amount::ZERO;
    }
    Amount::new(
        scale(part.samples, whole.samples, exact.samples),
        scale(part.weight, whole.weight, exact.weight),
    )
}
