//! Sums by function.

use super::{Stack, StackSink, add_tree};
use crate::{Amount, CallTree, FrameId};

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
    let mut sums = FunctionSums::default();
    add_tree(tree, &mut sums);
    ranked(tree, sums.take())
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

/// Adds up stacks, and costs that were added up before.
#[derive(Debug, Default)]
pub struct FunctionSums {
    /// By frame: its place in `costs` plus one, or 0; and whether it is on the path.
    places: Vec<(u32, bool)>,
    costs: Vec<FunctionCost>,
    path: Vec<Call>,
}

/// A frame of the last stack. Its total is handed to its caller when a stack comes that does not share it.
#[derive(Debug)]
struct Call {
    frame: FrameId,
    is_outermost: bool,
    total: Amount,
}

impl FunctionSums {
    /// Returns whether the function had a cost already.
    pub fn add_cost(&mut self, FunctionCost { frame, own, total }: FunctionCost) -> bool {
        let known = self.costs.len();
        let cost = self.cost(frame);
        cost.own += own;
        cost.total += total;
        self.costs.len() == known
    }

    /// In no particular order. It is then empty.
    pub fn take(&mut self) -> Vec<FunctionCost> {
        self.return_to(0);
        self.costs.iter().for_each(|cost| self.places[cost.frame.index()].0 = 0);
        std::mem::take(&mut self.costs)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.places.as_slice()) + self.costs.capacity() * size_of::<FunctionCost>()
    }

    #[inline]
    fn place(&mut self, frame: FrameId) -> &mut (u32, bool) {
        if self.places.len() <= frame.index() {
            self.places.resize(frame.index() + 1, (0, false));
        }
        &mut self.places[frame.index()]
    }

    #[inline]
    fn cost(&mut self, frame: FrameId) -> &mut FunctionCost {
        if self.place(frame).0 == 0 {
            self.costs.push(FunctionCost { frame, own: Amount::ZERO, total: Amount::ZERO });
            self.places[frame.index()].0 = self.costs.len() as u32;
        }
        &mut self.costs[self.places[frame.index()].0 as usize - 1]
    }

    #[inline]
    fn return_to(&mut self, depth: usize) {
        let mut below = Amount::ZERO;
        while self.path.len() > depth
            && let Some(call) = self.path.pop()
        {
            below += call.total;
            if call.is_outermost {
                self.cost(call.frame).total += below;
                self.places[call.frame.index()].1 = false;
            }
        }
        if let Some(caller) = self.path.last_mut() {
            caller.total += below;
        }
    }
}

impl StackSink for FunctionSums {
    const NEEDS_LEAF: bool = true;

    #[inline]
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        self.return_to(stack.shared());
        if stack.is_cut() {
            return false;
        }
        while let Some(frame) = stack.get(self.path.len()) {
            let is_outermost = !std::mem::replace(&mut self.place(frame).1, true);
            self.path.push(Call { frame, is_outermost, total: Amount::ZERO });
        }
        if let Some(last) = self.path.last_mut() {
            last.total += amount;
            let leaf = stack.leaf().unwrap_or(last.frame);
            if self.place(leaf).1 {
                self.cost(leaf).own += amount;
            }
        }
        true
    }
}
