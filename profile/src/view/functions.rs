use crate::{Amount, CallTree, Frame, FrameId, NodeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionCost {
    pub frame: FrameId,
    /// Of the stacks that end in the function.
    pub own: Amount,
    /// Of the stacks that pass through it, each counted once however it recurses.
    pub total: Amount,
}

/// Every function that has weight, heaviest self first.
pub fn function_costs(tree: &CallTree) -> Vec<FunctionCost> {
    let totals = tree.totals();
    let mut costs: Vec<FunctionCost> = (0..tree.frames().len() as u32)
        .map(|frame| FunctionCost { frame: FrameId(frame), own: Amount::ZERO, total: Amount::ZERO })
        .collect();
    let outermost = tree.outermost_calls();
    for node in tree.nodes() {
        let cost = &mut costs[tree.frame_id(node).index()];
        cost.own += tree.self_amount(node);
        if outermost[node.index()] {
            cost.total += totals[node.index()];
        }
    }
    ranked(tree, costs)
}

/// Those of `costs` that have weight, heaviest self first. `tree` names their frames.
pub fn ranked(tree: &CallTree, mut costs: Vec<FunctionCost>) -> Vec<FunctionCost> {
    costs.retain(|cost| !cost.total.is_zero());
    costs.sort_unstable_by(|a, b| {
        let by_weight = (b.own.weight, b.total.weight).cmp(&(a.own.weight, a.total.weight));
        by_weight.then_with(|| tree.frame(a.frame).cmp(tree.frame(b.frame)))
    });
    costs
}

/// The sum of the stacks that hold a matching frame.
pub fn matching_total(tree: &CallTree, matches: impl Fn(&Frame) -> bool) -> Amount {
    matching_calls(tree, matches).into_iter().map(|(_, total)| total).sum()
}

/// The matching nodes that have no matching caller, with their totals.
pub(super) fn matching_calls(tree: &CallTree, matches: impl Fn(&Frame) -> bool) -> Vec<(NodeId, Amount)> {
    let wanted: Vec<bool> = tree.frames().map(matches).collect();
    let totals = tree.totals();
    let mut is_inside = vec![false; tree.node_count()];
    let mut calls = Vec::new();
    for node in tree.nodes() {
        let (inside, is_call) = (is_inside[tree.parent(node).index()], wanted[tree.frame_id(node).index()]);
        is_inside[node.index()] = inside || is_call;
        if is_call && !inside {
            calls.push((node, totals[node.index()]));
        }
    }
    calls
}
