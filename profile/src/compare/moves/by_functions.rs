//! Finds moves where a tree is a sample. Two samples seldom hold the same stack, so the sample only names
//! a function's callers and callees, and their exact figures say whether its cost is still there.

use std::collections::BTreeMap;

use super::Move;
use super::neighbours::{self, Neighbours};
use crate::compare::contrast::{Excess, Periods};
use crate::compare::joint::Joint;
use crate::compare::paths::largest;
use crate::compare::sums::{Figure, Sums};
use crate::compare::{BASE, Presence, TARGET};
use crate::{FrameId, FrameKind, NodeId};

/// Two functions cost alike if their own costs, and their totals, differ by less than this part of the total.
const ALIKE: f64 = 0.2;

/// Where fewer pairs of drawn stacks than this should share a caller, it proves nothing that they do not.
const TELLING_PAIRS: f64 = 5.0;

pub(super) fn find(
    joint: &Joint,
    sums: &Sums,
    periods: Periods,
    scale: f64,
    one_sided: &BTreeMap<FrameId, Presence>,
) -> Vec<Move> {
    let (all, folded_own) = neighbours::read(joint, sums, one_sided);
    let finder = Finder { joint, sums, periods, scales: [scale, 1.0], folded_own };
    let is_offset: Vec<bool> = all.iter().map(|it| finder.is_offset(it)).collect();
    let partners = finder.renames(&all, &is_offset);
    let mut moves = Vec::new();
    for (index, it) in all.iter().enumerate() {
        let callers = it.callers.iter().map(|(&caller, &(weight, node))| ((caller, node), weight));
        let (caller, node) = largest(callers).unwrap_or((FrameId(0), NodeId::ROOT));
        let (counterpart, is_rename) = match partners[index] {
            Some(new) if it.presence == Presence::Gone => (all[new].function, true),
            None if is_offset[index] => (caller, false),
            _ => continue,
        };
        moves.push(Move { function: it.function, presence: it.presence, counterpart, is_rename, node });
    }
    moves
}

struct Finder<'a> {
    joint: &'a Joint<'a>,
    sums: &'a Sums,
    periods: Periods,
    /// Bring each side's weights to the target's load.
    scales: [f64; 2],
    folded_own: Vec<[f64; 2]>,
}

/// The functions of the other side that one might be renamed to or from.
#[derive(Clone, Copy, Default)]
struct Matches {
    count: usize,
    last: usize,
}

impl Finder<'_> {
    fn weights(&self, figure: &Figure) -> [f64; 2] {
        [BASE, TARGET].map(|side| self.scales[side] * figure.amounts[side].weight as f64)
    }

    /// The share of the function's stacks that a neighbour has, going by all but one of those drawn there.
    /// Counting that one too would overstate the share of each neighbour that happened to be drawn.
    fn share(&self, it: &Neighbours, weight: f64) -> f64 {
        let interval = self.sums.intervals[it.side];
        if weight > interval { ((weight - interval) / (it.weight - interval).max(1.0)).min(1.0) } else { 0.0 }
    }

    /// Whether the other side has at least half of the function's cost in the same places.
    fn is_offset(&self, it: &Neighbours) -> bool {
        let (here, there) = (it.side, 1 - it.side);
        let cost = self.weights(&self.sums.total[it.function.index()])[here];
        // A least-squares fit of what each neighbour makes up for, to the function's cost at that neighbour.
        let offset = |parts: &BTreeMap<FrameId, f64>, figures: &[Figure], is_own: bool| {
            let (mut made_up, mut due, mut variance) = (0.0, 0.0, 0.0);
            for (neighbour, &weight) in parts {
                let figure = &figures[neighbour.index()];
                let exact = self.weights(figure);
                let part = cost * self.share(it, weight);
                let elsewhere = if is_own {
                    let folded = self.folded_own[neighbour.index()];
                    self.scales[there] * folded[there] - self.scales[here] * (folded[here] - weight)
                } else {
                    // A callee's total includes the calls from this function.
                    part
                };
                // A heavy neighbour's own noise would drown the function.
                let say = weight / (exact[BASE] + exact[TARGET] + cost).powi(2);
                made_up += say * (exact[there] - exact[here] + elsewhere);
                due += say * part;
                let contrast = self.periods.contrast(figure.amounts, self.scales[BASE], Excess::default());
                variance += say * say * contrast.change_variance();
            }
            // New work that is folded into many callers is lost among them, so chance must not do it.
            let least = if is_own { 3.0 * variance.sqrt() } else { 0.0 };
            if due > 0.0 && made_up > least { parts.values().sum::<f64>() * made_up / due } else { 0.0 }
        };
        offset(&it.own, &self.sums.own, true) + offset(&it.callees, &self.sums.total, false) > it.weight / 2.0
    }

    /// For each function, its other name: the only one of the other side that has the same callers, or
    /// the only such one that costs alike.
    fn renames(&self, all: &[Neighbours], is_offset: &[bool]) -> Vec<Option<usize>> {
        let is_thread = |it: &Neighbours| self.joint.functions[it.function.index()].kind == FrameKind::Thread;
        let costs: Vec<[f64; 2]> = (all.iter())
            .map(|it| {
                [&self.sums.own, &self.sums.total].map(|of| self.weights(&of[it.function.index()])[it.side])
            })
            .collect();
        let shares: Vec<Vec<(FrameId, f64)>> = (all.iter())
            .map(|it| {
                it.callers.iter().map(|(&caller, call)| (caller, call.0 / it.weight.max(1.0))).collect()
            })
            .collect();
        // The chance that two stacks of a function have the same caller.
        let repeats: Vec<f64> = (all.iter())
            .map(|it| {
                it.callers.values().map(|call| call.0 / it.weight.max(1.0) * self.share(it, call.0)).sum()
            })
            .collect();
        let drawn = |it: &Neighbours| it.weight / self.sums.intervals[it.side].max(1.0);
        let (gone, new): (Vec<usize>, Vec<usize>) =
            (0..all.len()).partition(|&index| all[index].side == BASE);

        let mut by_callers = vec![Matches::default(); all.len()];
        let mut by_cost = by_callers.clone();
        let record = |matches: &mut [Matches], old: usize, new: usize| {
            for (one, last) in [(old, new), (new, old)] {
                matches[one] = Matches { count: matches[one].count + 1, last };
            }
        };
        let mut old_shares = vec![0.0; self.joint.functions.len()];
        for &old in &gone {
            shares[old].iter().for_each(|&(caller, share)| old_shares[caller.index()] = share);
            for &new in new.iter().filter(|&&new| is_thread(&all[new]) == is_thread(&all[old])) {
                let shared: f64 =
                    shares[new].iter().map(|&(caller, share)| share * old_shares[caller.index()]).sum();
                let expected = (repeats[old] + repeats[new]) / 2.0;
                if shared > expected / 2.0 {
                    record(&mut by_callers, old, new);
                }
                let margin = ALIKE * costs[old][1].max(costs[new][1]);
                let costs_alike = (0..2).all(|scope| (costs[old][scope] - costs[new][scope]).abs() < margin);
                if costs_alike
                    && (shared > expected / 4.0
                        || drawn(&all[old]) * drawn(&all[new]) * expected < TELLING_PAIRS)
                {
                    record(&mut by_cost, old, new);
                }
            }
            shares[old].iter().for_each(|&(caller, _)| old_shares[caller.index()] = 0.0);
        }

        let only = |matches: &[Matches], old: usize| {
            let Matches { count, last } = matches[old];
            (count == 1 && matches[last].count == 1).then_some(last)
        };
        let mut partners = vec![None; all.len()];
        for &old in &gone {
            let replacement = only(&by_callers, old)
                .filter(|&new| (is_offset[old] || is_offset[new]) && only(&by_cost, new).is_none());
            if let Some(new) = only(&by_cost, old).or(replacement) {
                (partners[old], partners[new]) = (Some(new), Some(old));
            }
        }
        partners
    }
}
