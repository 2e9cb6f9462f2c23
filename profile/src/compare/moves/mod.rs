//! Cost that only changed its name.
//!
//! Take the functions that one side alone has, and fold them into their callers. A rename or an
//! inlining then leaves no trace, while new work still shows.

mod by_functions;
mod by_stacks;
mod neighbours;

use std::collections::BTreeMap;

use super::contrast::Periods;
use super::joint::{Joint, Owner, Pair};
use super::sums::Sums;
use super::{BASE, MATERIAL_SHARE, Presence, TARGET};
use crate::{FrameId, NodeId};

/// A function counts as absent from a side that has less than this part of its cost on the other.
/// Inlining often spares a call site or two.
const ABSENT: f64 = 0.05;

pub(super) struct Move {
    pub function: FrameId,
    pub presence: Presence,
    /// Where its cost went, or came from.
    pub counterpart: FrameId,
    /// Whether the counterpart is this function under a new name, not a caller.
    pub is_rename: bool,
    /// The function's heaviest call.
    pub node: NodeId,
}

/// `scale` brings base weights to the target's load.
pub(super) fn find(joint: &Joint, sums: &Sums, periods: Periods, scale: f64) -> Vec<Move> {
    let one_sided: BTreeMap<FrameId, Presence> = (0..joint.functions.len() as u32)
        .map(FrameId)
        .filter(|function| sums.share(sums.total[function.index()].amounts) >= MATERIAL_SHARE)
        .filter_map(|function| Some((function, one_sided(sums.total[function.index()].amounts, scale)?)))
        .collect();
    if one_sided.is_empty() {
        return Vec::new();
    }
    if sums.is_sampled() {
        by_functions::find(joint, sums, periods, scale, &one_sided)
    } else {
        by_stacks::find(joint, sums, scale, &one_sided)
    }
}

/// The tree in which renamed functions have their new names, and inlined ones are part of their callers.
pub(super) fn undo<'a>(joint: &Joint<'a>, moves: &[Move]) -> Joint<'a> {
    let mut owners: Vec<Owner> = (0..joint.functions.len() as u32).map(FrameId).map(Owner::itself).collect();
    for moved in moves {
        owners[moved.function.index()] = Owner { function: moved.counterpart, is_caller: !moved.is_rename };
    }
    joint.rewrite(|function| owners[function.index()])
}

fn one_sided(total: Pair, scale: f64) -> Option<Presence> {
    let (expected, target) = (scale * total[BASE].weight as f64, total[TARGET].weight as f64);
    if target < ABSENT * expected {
        Some(Presence::Gone)
    } else {
        (expected < ABSENT * target).then_some(Presence::New)
    }
}
