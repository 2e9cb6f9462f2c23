//! Which functions that both sides have call, and are called by, each function that one side alone has.

use std::collections::BTreeMap;

use crate::compare::joint::Joint;
use crate::compare::sums::Sums;
use crate::compare::{BASE, Presence, TARGET};
use crate::{FrameId, NodeId};

/// Weights in the tree of the side that has the function. Other one-sided functions are skipped.
pub(super) struct Neighbours {
    pub function: FrameId,
    pub presence: Presence,
    pub side: usize,
    /// Of all its stacks.
    pub weight: f64,
    /// Those stacks by caller, with the heaviest call from each.
    pub callers: BTreeMap<FrameId, (f64, NodeId)>,
    /// The same stacks again: those that go on, by callee, and the others by caller.
    pub callees: BTreeMap<FrameId, f64>,
    pub own: BTreeMap<FrameId, f64>,
}

/// Also returns, for each function, the own weight that it would get by folding.
pub(super) fn read(
    joint: &Joint,
    sums: &Sums,
    one_sided: &BTreeMap<FrameId, Presence>,
) -> (Vec<Neighbours>, Vec<[f64; 2]>) {
    let shape = &joint.shape;
    let mut positions = vec![None; joint.functions.len()];
    let mut all = Vec::new();
    for (&function, &presence) in one_sided {
        positions[function.index()] = Some(all.len());
        let side = if presence == Presence::Gone { BASE } else { TARGET };
        let (callers, callees, own) = Default::default();
        all.push(Neighbours { function, presence, side, weight: 0.0, callers, callees, own });
    }
    let position = |node: NodeId| positions[shape.frame_id(node).index()];
    // The one-sided functions from a node up to the first that is not.
    let run = |node: NodeId| {
        let calls = shape.ancestry(node).map_while(|call| Some((call, position(call)?)));
        calls.filter(|(call, _)| sums.outermost[call.index()]).map(|(_, position)| position)
    };

    let mut folded_own = vec![[0.0; 2]; joint.functions.len()];
    let mut nearest_kept = vec![FrameId(0); shape.node_count()];
    for node in shape.nodes() {
        let (parent, total) = (shape.parent(node), sums.node_total[node.index()]);
        let Some(index) = position(node) else {
            nearest_kept[node.index()] = shape.frame_id(node);
            for index in run(parent) {
                let it = &mut all[index];
                *it.callees.entry(shape.frame_id(node)).or_default() += f64::from(total[it.side]);
            }
            continue;
        };
        let caller = nearest_kept[parent.index()];
        nearest_kept[node.index()] = caller;
        if sums.outermost[node.index()] {
            let it = &mut all[index];
            let (weight, heaviest) = it.callers.entry(caller).or_insert((0.0, node));
            *weight += f64::from(total[it.side]);
            it.weight += f64::from(total[it.side]);
            if total[it.side] > sums.node_total[heaviest.index()][it.side] {
                *heaviest = node;
            }
        }
        let own = sums.node_own[node.index()].map(f64::from);
        if own != [0.0; 2] {
            for side in [BASE, TARGET] {
                folded_own[caller.index()][side] += own[side];
            }
            for index in run(node) {
                let it = &mut all[index];
                *it.own.entry(caller).or_default() += own[it.side];
            }
        }
    }
    (all, folded_own)
}
