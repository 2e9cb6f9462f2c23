//! The sums of a side whose tree is a sample. They are the exact figures that came with it, and the tree
//! only supplies what no figure of a single frame can tell.

use std::collections::BTreeSet;

use super::Sampled;
use super::joint::Joint;
use super::sums::{Sums, in_proportion, less};
use crate::view::function_costs;
use crate::{Amount, FrameId};

pub(super) fn add_own(sums: &mut Sums, joint: &Joint, side: usize, sampled: &Sampled) {
    let (tree, owners) = (joint.sides[side], &joint.owners[side]);
    let mut own_weights = vec![0.0; owners.len()];
    for cost in &sampled.functions {
        own_weights[cost.frame.index()] = cost.own.weight as f64;
        sums.own[owners[cost.frame.index()].function.index()].amounts[side] += cost.own;
    }
    if owners.iter().all(|owner| !owner.is_caller) {
        return;
    }
    // An inlined function's owner is its main caller. The sample says how much its other callers get.
    let mut calls: BTreeSet<(usize, FrameId)> = BTreeSet::new();
    for call in tree.nodes().filter(|&call| owners[tree.frame_id(call).index()].is_caller) {
        let (frame, amount) = (tree.frame_id(call), tree.self_amount(call));
        let owner = owners[frame.index()].function.index();
        let caller = joint.shape.frame_id(joint.placed[side][call.index()]).index();
        if calls.insert((caller, frame)) {
            sums.own[caller].unseen[side] += own_weights[frame.index()];
        }
        if caller != owner {
            sums.own[caller].amounts[side] += amount;
            sums.own[owner].amounts[side] = less(sums.own[owner].amounts[side], amount);
            for function in [caller, owner] {
                sums.own[function].variance[side] += amount.weight as f64 * sums.intervals[side];
            }
        }
    }
}

pub(super) fn add_totals(sums: &mut Sums, joint: &Joint, side: usize, sampled: &Sampled) {
    let owners = &joint.owners[side];
    let mut heaviest = vec![Amount::ZERO; joint.functions.len()];
    let mut has_merged = false;
    for cost in &sampled.functions {
        let owner = owners[cost.frame.index()];
        if !owner.is_caller {
            let function = owner.function.index();
            sums.total[function].amounts[side] += cost.total;
            has_merged |= !heaviest[function].is_zero();
            if cost.total.weight > heaviest[function].weight {
                heaviest[function] = cost.total;
            }
        }
    }
    if !has_merged {
        return;
    }
    // Frames that count as one function may call each other. The sample says how much was counted twice.
    let mut apart = vec![Amount::ZERO; joint.functions.len()];
    for cost in function_costs(joint.sides[side]) {
        let owner = owners[cost.frame.index()];
        if !owner.is_caller {
            apart[owner.function.index()] += cost.total;
        }
    }
    for (function, together) in joint.function_totals(side, &sums.outermost).into_iter().enumerate() {
        let twice = apart[function].weight.saturating_sub(together.weight);
        let figure = &mut sums.total[function];
        figure.unseen[side] = less(figure.amounts[side], heaviest[function]).weight as f64;
        if twice > 0 {
            let once = in_proportion(together, apart[function], figure.amounts[side]);
            figure.amounts[side] =
                if once.weight > heaviest[function].weight { once } else { heaviest[function] };
            figure.variance[side] = twice as f64 * sums.intervals[side];
        }
    }
}
