//! The stacks that hold a matching frame.

use super::{Stack, StackSample, StackSink};
use crate::{Amount, Frame, FrameId};

/// The sum of the stacks that hold a matching frame.
pub struct MatchingSum<Matches> {
    pub sum: Amount,
    matches: Matches,
    /// By frame.
    known: Vec<Option<bool>>,
    /// How many frames of the last stack are known not to match.
    passed: usize,
}

impl<Matches: Fn(&Frame) -> bool> MatchingSum<Matches> {
    pub fn new(matches: Matches) -> Self {
        Self { sum: Amount::ZERO, matches, known: Vec::new(), passed: 0 }
    }

    fn depth_of_first_match(&mut self, stack: &mut impl Stack) -> Option<usize> {
        self.passed = self.passed.min(stack.shared());
        loop {
            let frame = stack.get(self.passed)?;
            self.known.resize(self.known.len().max(frame.index() + 1), None);
            if *self.known[frame.index()].get_or_insert_with(|| (self.matches)(stack.frame(frame))) {
                return Some(self.passed);
            }
            self.passed += 1;
        }
    }
}

impl<Matches: Fn(&Frame) -> bool> StackSink for MatchingSum<Matches> {
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        if self.depth_of_first_match(stack).is_none() {
            return !stack.is_cut();
        }
        self.sum += amount;
        true
    }
}

/// The stacks that hold a matching frame, each ending at its first.
pub struct MatchingStacks<Matches> {
    pub sample: StackSample,
    search: MatchingSum<Matches>,
    /// How many first frames have stayed the same since the sample last saw a stack.
    shared: usize,
}

impl<Matches: Fn(&Frame) -> bool> MatchingStacks<Matches> {
    pub fn new(matches: Matches, sample: StackSample) -> Self {
        Self { sample, search: MatchingSum::new(matches), shared: 0 }
    }
}

impl<Matches: Fn(&Frame) -> bool> StackSink for MatchingStacks<Matches> {
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        self.shared = self.shared.min(stack.shared());
        let Some(depth) = self.search.depth_of_first_match(stack) else { return !stack.is_cut() };
        let shared = std::mem::replace(&mut self.shared, depth + 1);
        self.sample.add(&mut Prefix { stack, length: depth + 1, shared }, amount)
    }
}

struct Prefix<'a, Source> {
    stack: &'a mut Source,
    length: usize,
    shared: usize,
}

impl<Source: Stack> Stack for Prefix<'_, Source> {
    fn shared(&self) -> usize {
        self.shared
    }

    fn get(&mut self, depth: usize) -> Option<FrameId> {
        if depth < self.length { self.stack.get(depth) } else { None }
    }

    fn frame(&self, id: FrameId) -> &Frame {
        self.stack.frame(id)
    }

    fn is_cut(&self) -> bool {
        false
    }
}
