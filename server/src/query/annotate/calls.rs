//! What stacks say about one function: where it ran, and the lines that its frames state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flamekeep_profile::view::{Stack, StackSink, is_inlined};
use flamekeep_profile::{Amount, Frame, FrameId};
use hashbrown::HashMap;

use super::Question;

/// By file and line. Line 0 has the frames that state none.
pub type FrameLines = BTreeMap<(Arc<str>, u32), LineCost>;

#[derive(Clone, Copy, Default)]
pub struct LineCost {
    pub own: Amount,
    /// Of the stacks that pass through the line, each counted once however it recurses.
    pub total: Amount,
    /// The number of the last stack that `total` has.
    last_stack: u64,
}

/// Sums of the stacks that hold the function.
#[derive(Default)]
pub struct CallSums {
    pub lines: FrameLines,
    pub own: Amount,
    pub total: Amount,
    /// Of `total`: the stacks in which every call of it was inlined.
    pub only_inlined: Amount,
    /// What ran in its code, and is the own weight of functions that were inlined there.
    pub of_inlined_callees: Amount,
    /// The other functions in whose code it ran.
    pub inlined_into: BTreeSet<Arc<str>>,
    stacks: u64,
}

/// Takes the stacks of one piece.
pub struct Calls<'a> {
    question: &'a Question,
    sums: &'a mut CallSums,
    /// Each frame of the function, with the stacks that were sampled in the code of that very call.
    pub frames: HashMap<FrameId, Amount>,
    /// The last stack, and the depths at which the function is in it.
    path: Vec<FrameId>,
    depths: Vec<usize>,
}

impl<'a> Calls<'a> {
    pub fn new(question: &'a Question, sums: &'a mut CallSums) -> Self {
        Self { question, sums, frames: HashMap::new(), path: Vec::new(), depths: Vec::new() }
    }

    fn follow(&mut self, stack: &mut impl Stack) {
        self.path.truncate(stack.shared());
        self.depths.truncate(self.depths.partition_point(|&depth| depth < self.path.len()));
        while let Some(frame) = stack.get(self.path.len()) {
            if self.question.function.matches(stack.frame(frame)) {
                self.depths.push(self.path.len());
            }
            self.path.push(frame);
        }
    }
}

impl StackSink for Calls<'_> {
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        self.follow(stack);
        let Self { question, sums, frames, path, depths } = self;
        let frame_at = |depth: usize| stack.frame(path[depth]);
        if depths.is_empty() || question.process.as_ref().is_some_and(|name| *frame_at(0).name != **name) {
            return true;
        }
        let leaf = path.len() - 1;
        // The sampled instruction belongs to the innermost real call, and to each call inlined below that.
        let running = (1..=leaf).rfind(|&depth| !is_inlined(frame_at(depth))).unwrap_or(0);
        sums.stacks += 1;
        for &depth in depths.iter() {
            let line = sums.lines.entry(place_of(frame_at(depth))).or_default();
            if std::mem::replace(&mut line.last_stack, sums.stacks) != sums.stacks {
                line.total += amount;
            }
            if depth == leaf {
                line.own += amount;
            }
            *frames.entry(path[depth]).or_default() += if depth >= running { amount } else { Amount::ZERO };
        }
        let (is_leaf, is_running) = (depths.contains(&leaf), depths.iter().any(|&depth| depth >= running));
        if is_running && !depths.contains(&running) {
            sums.inlined_into.insert(frame_at(running).name.clone());
        }
        for (sum, holds) in [
            (&mut sums.total, true),
            (&mut sums.own, is_leaf),
            (&mut sums.only_inlined, depths.iter().all(|&depth| is_inlined(frame_at(depth)))),
            (&mut sums.of_inlined_callees, is_running && !is_leaf),
        ] {
            if holds {
                *sum += amount;
            }
        }
        true
    }
}

fn place_of(frame: &Frame) -> (Arc<str>, u32) {
    frame.source.as_ref().map_or_else(Default::default, |source| (source.file.clone(), source.line))
}
