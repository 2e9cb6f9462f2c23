//! Whole stacks in bounded memory: all of them if they fit, and otherwise a sample.

use super::shape::Shape;
use super::{Stack, StackSink};
use crate::{Amount, CallTree, NodeId, Rescale};

/// Formats that spell out each stack take as much for this many frames as a tree does for a node.
const FRAMES_PER_NODE: usize = 10;

#[derive(Debug)]
pub struct StackSample {
    /// A lighter stack is drawn each time that the sum of such stacks passes a multiple of this. 0 keeps all.
    interval: u128,
    max_nodes: usize,
    /// Each node has its place in `stacks` plus one, or 0.
    shape: Shape<u32>,
    /// Each with what it was given in full, and what was drawn.
    stacks: Vec<(NodeId, [Amount; 2])>,
    path: Vec<NodeId>,
    summed_depth: usize,
    until_draw: u128,
    total: Amount,
    light: Amount,
    is_full: bool,
}

impl StackSample {
    /// Keeps every stack, unless they take more room than `max_nodes` nodes, as a tree and spelt out.
    pub fn new(max_nodes: usize) -> Self {
        Self::with_interval(0, max_nodes)
    }

    pub fn with_interval(interval: u128, max_nodes: usize) -> Self {
        let (shape, stacks, path, summed_depth, until_draw, total, light, is_full) = Default::default();
        Self { interval, max_nodes, shape, stacks, path, summed_depth, until_draw, total, light, is_full }
    }

    /// If the stacks did not fit: a sparser sample that should, for another pass over them.
    pub fn sparser(&self) -> Option<Self> {
        // Stacks share fewer of their frames in a sparse sample, hence the margin.
        let draws = (self.stacks.len() / 2).max(1) as u128;
        let interval = (self.total.weight / draws + 1).max(2 * self.interval);
        self.is_full.then(|| Self::with_interval(interval, self.max_nodes))
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// The weight that a drawn stack stands for; 0 if every stack is kept.
    pub fn interval(&self) -> u128 {
        self.interval
    }

    /// The weight that drawn stacks stand for.
    pub fn thinned_weight(&self) -> u128 {
        self.light.weight
    }

    pub fn bytes(&self) -> usize {
        self.shape.bytes() + self.stacks.capacity() * size_of::<(NodeId, [Amount; 2])>()
    }

    /// Its total is exact. `names` has the frames, and no nodes.
    pub fn into_tree(self, names: &CallTree) -> CallTree {
        let mut tree = names.clone();
        tree.reserve(self.shape.nodes.len());
        for node in &self.shape.nodes[1..] {
            tree.append(node.parent, node.frame);
        }
        let drawn: Amount = self.stacks.iter().map(|(_, [_, drawn])| *drawn).sum();
        let mut samples = Rescale::new(drawn.samples, self.light.samples);
        let mut weights = Rescale::new(drawn.weight, self.light.weight);
        for (node, [full, drawn]) in self.stacks {
            tree.add(node, full + Amount::new(samples.scale(drawn.samples), weights.scale(drawn.weight)));
        }
        tree
    }

    /// What a light stack stands for, if it is drawn.
    fn draw(&mut self, amount: Amount) -> Option<Amount> {
        self.light += amount;
        if amount.weight <= self.until_draw {
            self.until_draw -= amount.weight;
            return None;
        }
        self.until_draw += self.interval - amount.weight;
        let samples = amount.samples as f64 * self.interval as f64 / amount.weight as f64;
        Some(Amount::new(samples.round() as u128, self.interval))
    }
}

impl StackSink for StackSample {
    #[inline]
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        self.path.truncate(stack.shared());
        if stack.is_cut() && !self.is_full {
            return false;
        }
        self.total += amount;
        if self.is_full {
            return true;
        }
        let is_light = amount.weight < self.interval;
        let Some(amount) = (if is_light { self.draw(amount) } else { Some(amount) }) else { return true };
        let mut node = self.path.last().copied().unwrap_or(NodeId::ROOT);
        while let Some(frame) = stack.get(self.path.len()) {
            node = self.shape.find(node, frame).unwrap_or_else(|| self.shape.append(node, frame, 0));
            self.path.push(node);
        }
        let place = &mut self.shape.nodes[node.index()].data;
        if *place == 0 {
            self.stacks.push((node, [Amount::ZERO; 2]));
            *place = self.stacks.len() as u32;
            self.summed_depth += self.path.len();
        }
        self.stacks[*place as usize - 1].1[usize::from(is_light)] += amount;
        // One stack always fits, or no interval might do.
        self.is_full = self.shape.nodes.len() + self.summed_depth / FRAMES_PER_NODE > self.max_nodes
            && self.stacks.len() > 1;
        true
    }
}
