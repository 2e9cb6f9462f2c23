//! Which of the significant measures are causes, and which are only their callers and callees.
//!
//! The measure whose stacks changed most for their size is blamed, and its stacks are set aside. Every
//! other must then be significant on the stacks that are left. So one slow leaf is blamed without its
//! callers, and a function that is called twice as often without its callees.

use super::evidence::Evidence;
use super::measures::Measures;
use super::quantity::is_wait_primitive;
use super::remainder::Remainder;
use super::sums::Figure;
use super::{BASE, MATERIAL_SHARE, Scope, TARGET};
use crate::FrameKind;

/// A function's total must explain this much more than one function's own cost to be blamed instead.
const TOTAL_HANDICAP: f64 = 0.9;

/// Bounds the work, which is a pass over the tree for each.
const MAX_BLAMED: usize = 100;

pub(super) struct Blamed {
    pub measure: usize,
    /// Of the stacks that no measure before it took.
    pub figure: Figure,
}

pub(super) fn blame(evidence: &Evidence) -> Vec<Blamed> {
    let Evidence { joint, measures, .. } = evidence;
    let smallest = MATERIAL_SHARE * evidence.whole_contrast(Measures::SERVICE).expected;
    let stands = |measure: usize, figure: Figure| {
        let (contrast, whole) = (evidence.contrast(measure, figure), evidence.whole_contrast(measure));
        contrast.change().abs() >= smallest
            && contrast.change() * whole.change() > 0.0
            && contrast.is_significant(evidence.level())
    };
    let is_code = |measure: usize| {
        let frame = &joint.functions[measures.list[measure].function.index()];
        let only_waits = evidence.quantity.is_waiting() && is_wait_primitive(frame);
        !only_waits && !matches!(frame.kind, FrameKind::Thread | FrameKind::Marker)
    };
    let mut candidates: Vec<usize> = (0..measures.list.len())
        .filter(|&measure| is_code(measure) && stands(measure, measures.list[measure].figure))
        .collect();
    if candidates.is_empty() {
        return Vec::new();
    }

    let depths = function_depths(evidence);
    let mut remainder = Remainder::new(evidence);
    let mut blamed: Vec<Blamed> = Vec::new();
    while blamed.len() < MAX_BLAMED {
        let merit = |measure: usize| {
            let contrast = evidence.contrast(measure, remainder.left(measure));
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
        let left = remainder.left(best);
        let rises = |measure: usize, figure: Figure| evidence.contrast(measure, figure).change() > 0.0;
        let is_same_finding = |earlier: &&mut Blamed| {
            measures.list[earlier.measure].function == measures.list[best].function
                && rises(earlier.measure, earlier.figure) == rises(best, left)
        };
        match blamed.iter_mut().find(is_same_finding) {
            Some(earlier) => {
                earlier.measure = best;
                for side in [BASE, TARGET] {
                    earlier.figure.amounts[side] += left.amounts[side];
                    earlier.figure.variance[side] += left.variance[side];
                    earlier.figure.unseen[side] += left.unseen[side];
                }
            }
            None => blamed.push(Blamed { measure: best, figure: left }),
        }
        let before: Vec<Figure> = candidates.iter().map(|&measure| remainder.left(measure)).collect();
        remainder.set_aside(best);
        let mut before = before.into_iter();
        candidates.retain(|&measure| {
            let left = remainder.left(measure);
            before.next() == Some(left) || stands(measure, left)
        });
    }
    blamed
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
