use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::joint::{Joint, Pair, add_pair};
use super::matching::module_stem;
use super::{BASE, CommonCause, Comparison, FunctionChange, TARGET};
use crate::view::{Grouping, Inlined, View, heaviest_nodes, pre_order};
use crate::{Amount, CallTree, Frame, FrameId};

/// The level for a node that a blamed function calls or is called by. The blame has paid for testing many.
const RELATED_LEVEL: f64 = 0.01;

/// Two sides as one tree, in pre-order with siblings by name. The first node is the root.
#[derive(Clone, Debug)]
pub struct DiffTree {
    pub frames: Vec<Frame>,
    pub nodes: Vec<DiffNode>,
}

/// Pairs hold the base's figure, then the target's.
#[derive(Clone, Copy, Debug)]
pub struct DiffNode {
    pub parent: u32,
    pub frame: u32,
    pub total: [Amount; 2],
    pub own: [u128; 2],
    /// The weight of the children that were left out.
    pub trimmed: [u128; 2],
    /// Whether the node changed beyond noise, after allowing for traffic.
    pub significant: bool,
    /// Whether it is a call of a function that the comparison blames.
    pub blamed: bool,
}

impl Comparison {
    /// The base's and the target's name of each renamed thread. A thread is often named after its binary,
    /// and two roots would keep the sides apart.
    pub fn renamed_threads(&self) -> &[[Arc<str>; 2]] {
        &self.renamed_threads
    }

    /// Takes the compared trees, or the same `view` of both.
    pub fn diff(&self, trees: [&CallTree; 2], view: &View, max_nodes: usize) -> DiffTree {
        let joint = Joint::new(trees);
        let mut totals = vec![Pair::default(); joint.shape.node_count()];
        let mut own = vec![[0u128; 2]; joint.shape.node_count()];
        for side in [BASE, TARGET] {
            for (node, amount) in joint.stacks(side) {
                totals[node.index()][side] += amount;
                own[node.index()][side] = totals[node.index()][side].weight;
            }
        }
        for node in joint.shape.nodes().rev() {
            let total = totals[node.index()];
            add_pair(&mut totals[joint.shape.parent(node).index()], total);
        }
        let is_placeholder: Vec<bool> = joint.functions.iter().map(|it| *it == Frame::trimmed()).collect();
        let kept = heaviest_nodes(&joint.shape, max_nodes, |node| {
            let total = totals[node.index()];
            let expected = (self.scales.adjusted * total[BASE].weight as f64) as u128;
            (total != Pair::default() && !is_placeholder[joint.shape.frame_id(node).index()])
                .then_some(expected.max(total[TARGET].weight))
        });
        let mut frames: IndexSet<FrameId, RandomState> = IndexSet::default();
        let mut nodes: Vec<DiffNode> = Vec::with_capacity(kept.len() + 1);
        for (node, parent) in pre_order(&joint.shape, kept) {
            let (total, own) = (totals[node.index()], own[node.index()]);
            if let Some(parent) = nodes.get_mut(parent) {
                parent.trimmed =
                    [BASE, TARGET].map(|side| parent.trimmed[side].saturating_sub(total[side].weight));
            }
            nodes.push(DiffNode {
                parent: parent as u32,
                frame: frames.insert_full(joint.shape.frame_id(node)).0 as u32,
                total,
                own,
                trimmed: [BASE, TARGET].map(|side| total[side].weight - own[side]),
                significant: false,
                blamed: false,
            });
        }
        let frames = frames.into_iter().map(|function| joint.functions[function.index()].clone()).collect();
        let mut tree = DiffTree { frames, nodes };
        self.mark(&mut tree, view);
        tree
    }

    /// Colour follows the verdict: a node is marked only if it changed and is tied to a blamed function.
    fn mark(&self, tree: &mut DiffTree, view: &View) {
        let by_function = view.grouping == Grouping::Function;
        let found: Vec<&FunctionChange> =
            self.report.functions.iter().filter(|function| function.significant).collect();
        let is_of = |function: &FunctionChange, frame: &Frame| {
            let is_alone = || tree.frames.iter().filter(|other| other.name == frame.name).count() == 1;
            function.name == *frame.name
                && (module_stem(&function.module) == module_stem(&frame.module) || is_alone())
        };
        let blame_of: Vec<Option<&FunctionChange>> = (tree.frames.iter())
            .map(|frame| found.iter().copied().find(|function| by_function && is_of(function, frame)))
            .collect();
        let contrast =
            |node: &DiffNode| self.periods.contrast(node.total, self.scales.adjusted, self.typical_excess);

        // For each node, the direction of the nearest blamed call at or above it, and those below it.
        let mut above = vec![0.0; tree.nodes.len()];
        let mut below = vec![[false; 2]; tree.nodes.len()];
        for (index, node) in tree.nodes.iter_mut().enumerate() {
            above[index] = above[node.parent as usize];
            let Some(function) = blame_of[node.frame as usize] else { continue };
            let direction = function.change.value.signum();
            let half_as_much = function.change.value.abs() / (function.expected + function.target) / 2.0;
            let takes_part = |base: u128, target: u128| {
                let (expected, target) = (self.scales.adjusted * base as f64, target as f64);
                direction * (target - expected) > half_as_much * (target + expected)
            };
            let contrast = contrast(node);
            node.blamed = takes_part(node.own[BASE], node.own[TARGET])
                || takes_part(node.total[BASE].weight, node.total[TARGET].weight)
                || (direction * contrast.change() > 0.0 && contrast.is_significant(RELATED_LEVEL));
            if node.blamed {
                above[index] = direction;
                below[index][usize::from(direction > 0.0)] = true;
            }
        }

        let is_slowdown =
            self.report.common.is_some_and(|common| common.significant && common.cause == CommonCause::Code);
        let may_hide_blamed = !by_function || view.inlined == Inlined::Fold;
        let judges_all = is_slowdown || (may_hide_blamed && !found.is_empty());
        let strict_level = RELATED_LEVEL / tree.nodes.len() as f64;
        for (index, node) in tree.nodes.iter_mut().enumerate().rev() {
            let (contrast, parent) = (contrast(node), node.parent as usize);
            let is_related =
                above[index] * contrast.change() > 0.0 || below[index][usize::from(contrast.change() > 0.0)];
            node.significant = node.blamed
                || (is_related && contrast.is_significant(RELATED_LEVEL))
                || (judges_all && contrast.is_significant(strict_level));
            below[parent] = [0, 1].map(|rising| below[parent][rising] || below[index][rising]);
        }
    }
}
