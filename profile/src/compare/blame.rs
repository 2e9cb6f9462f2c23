//! Which of the significant measures are causes, and which are only their callers and callees.
//!
//! The measure whose stacks changed most for their size is blamed, and its stacks are set aside. Every
//! other must then be significant on the stacks that are left. So one slow leaf is blamed without its
//! callers, and a function that is called twice as often without its callees.

use super::evidence::Evidence;
use super::joint::{Pair, add_pair};
use super::measures::Measures;
use super::sums::RoughPair;
use super::{BASE, MATERIAL_SHARE, Scope, TARGET};
use crate::{FrameKind, NodeId};

/// A function's total must explain this much more than one function's own cost to be blamed instead.
const TOTAL_HANDICAP: f64 = 0.9;

/// Bounds the work, which is a pass over the skeleton for each.
const MAX_BLAMED: usize = 100;

pub(super) struct Blamed {
    pub measure: usize,
    /// Of the stacks that no measure before it took.
    pub amounts: Pair,
}

pub(super) fn blame(evidence: &Evidence) -> Vec<Blamed> {
    let Evidence { joint, measures, .. } = evidence;
    let smallest = MATERIAL_SHARE * evidence.whole_contrast(Measures::SERVICE).expected;
    let stands = |measure: usize, amounts: Pair| {
        let (contrast, whole) = (evidence.contrast(measure, amounts), evidence.whole_contrast(measure));
        contrast.change().abs() >= smallest
            && contrast.change() * whole.change() > 0.0
            && contrast.is_significant(evidence.level())
    };
    let is_code = |measure: usize| {
        let kind = joint.functions[measures.list[measure].function.index()].kind;
        !matches!(kind, FrameKind::Thread | FrameKind::Marker)
    };
    let mut left: Vec<Pair> = measures.list.iter().map(|measure| measure.amounts).collect();
    let mut candidates: Vec<usize> =
        (0..left.len()).filter(|&measure| is_code(measure) && stands(measure, left[measure])).collect();
    if candidates.is_empty() {
        return Vec::new();
    }

    let depths = function_depths(evidence);
    let mut taken = vec![false; measures.skeleton.node_count()];
    let mut blamed: Vec<Blamed> = Vec::new();
    while blamed.len() < MAX_BLAMED {
        let merit = |measure: usize| {
            let contrast = evidence.contrast(measure, left[measure]);
            let handicap = if measures.list[measure].scope == Scope::Total { TOTAL_HANDICAP } else { 1.0 };
            handicap * contrast.change().powi(2) / (contrast.expected + contrast.target)
        };
        // Wrappers tie with what they wrap, and the innermost is the one to name.
        let depth = |measure: usize| depths[measures.list[measure].function.index()];
        let best = candidates
            .iter()
            .copied()
            .max_by(|&a, &b| merit(a).total_cmp(&merit(b)).then(depth(a).cmp(&depth(b))));
        let Some(best) = best else { break };
        // A function whose own cost and whose callees went the same way is one finding.
        let rises = |measure: usize, amounts: Pair| evidence.contrast(measure, amounts).change() > 0.0;
        let is_same_finding = |earlier: &&mut Blamed| {
            measures.list[earlier.measure].function == measures.list[best].function
                && rises(earlier.measure, earlier.amounts) == rises(best, left[best])
        };
        match blamed.iter_mut().find(is_same_finding) {
            Some(earlier) => {
                earlier.measure = best;
                add_pair(&mut earlier.amounts, left[best]);
            }
            None => blamed.push(Blamed { measure: best, amounts: left[best] }),
        }
        let before = left.clone();
        set_aside(measures, best, &mut taken, &mut left);
        candidates.retain(|&measure| left[measure] == before[measure] || stands(measure, left[measure]));
    }
    blamed
}

/// Takes the stacks of `blamed` out of every measure's amounts.
fn set_aside(measures: &Measures, blamed: usize, taken: &mut [bool], left: &mut [Pair]) {
    let skeleton = &measures.skeleton;
    let mut covered = vec![false; skeleton.node_count()];
    let mut removed = vec![Pair::default(); skeleton.node_count()];
    for node in skeleton.nodes() {
        covered[node.index()] =
            covered[skeleton.parent(node).index()] || skeleton.frame_id(node).index() == blamed;
        if covered[node.index()] && !std::mem::replace(&mut taken[node.index()], true) {
            removed[node.index()] = measures.skeleton_amounts[node.index()];
        }
    }
    for node in skeleton.nodes().rev() {
        let amounts = removed[node.index()];
        add_pair(&mut removed[skeleton.parent(node).index()], amounts);
        for (left, amount) in left[skeleton.frame_id(node).index()].iter_mut().zip(amounts) {
            left.samples = left.samples.saturating_sub(amount.samples);
            left.weight = left.weight.saturating_sub(amount.weight);
        }
    }
}

/// How near the root each function comes.
fn function_depths(evidence: &Evidence) -> Vec<u32> {
    let shape = &evidence.joint.shape;
    let mut node_depths = vec![0; shape.node_count()];
    let mut depths = vec![u32::MAX; evidence.joint.functions.len()];
    for node in shape.nodes() {
        node_depths[node.index()] = node_depths[shape.parent(node).index()] + 1;
        let depth = &mut depths[shape.frame_id(node).index()];
        *depth = node_depths[node.index()].min(*depth);
    }
    depths
}

/// For each measure, the call at which it changed most in the direction of its whole change.
pub(super) fn telling_calls(evidence: &Evidence) -> Vec<NodeId> {
    let Evidence { joint, measures, sums, common, .. } = evidence;
    let change = |pair: RoughPair| f64::from(pair[TARGET]) - common.scale * f64::from(pair[BASE]);
    let directions: Vec<f64> =
        (0..measures.list.len()).map(|measure| evidence.whole_contrast(measure).change().signum()).collect();
    let mut best = vec![(f64::NEG_INFINITY, NodeId::ROOT); measures.list.len()];
    for node in joint.shape.nodes() {
        let function = joint.shape.frame_id(node).index();
        let own = (measures.own_of[function], &sums.node_own);
        for (measure, weights) in [own, (measures.total_of[function], &sums.node_total)] {
            let Some(measure) = measure else { continue };
            let along = change(weights[node.index()]) * directions[measure];
            if along > best[measure].0 {
                best[measure] = (along, node);
            }
        }
    }
    best.into_iter().map(|(_, node)| node).collect()
}
