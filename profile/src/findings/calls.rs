//! Sums of the stacks before and after some rises: by call, and by which of the suspects a stack holds.

use hashbrown::{HashMap, HashSet};

use crate::view::{Stack, StackSink};
use crate::{Amount, FrameId, Labels};

/// Stands for the caller of a root, and for what a function spends in itself.
pub(super) const NO_FUNCTION: FrameId = FrameId(u32::MAX);

/// Before, then after.
pub(super) type Pair = [f64; 2];

/// Its sums are means over the steps of a side, at the usual load.
#[derive(Default)]
pub struct Calls {
    suspects: HashSet<FrameId>,
    /// By caller and callee.
    pub(super) edges: HashMap<[FrameId; 2], Pair>,
    /// Sets of suspects. Each is an earlier set and one more; the first is empty.
    pub(super) sets: Vec<(usize, FrameId)>,
    set_ids: HashMap<(usize, FrameId), usize>,
    /// By set and leaf.
    pub(super) leaves: HashMap<(usize, FrameId), Pair>,
    /// For each set of labels, by set.
    pub(super) cohorts: Vec<(Labels, HashMap<usize, Pair>)>,
    /// By caller and suspect: the heaviest path to that call afterwards.
    pub(super) paths: HashMap<[FrameId; 2], (f64, Vec<FrameId>)>,
    /// The last stack: each frame, the set up to it, and the cost that its caller has yet to get.
    stack: Vec<(FrameId, usize, f64)>,
    side: usize,
    per_weight: f64,
    cohort: usize,
}

impl Calls {
    pub(super) fn new(suspects: HashSet<FrameId>) -> Self {
        Self { suspects, sets: vec![(0, NO_FUNCTION)], ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        let paths = self.paths.len() * 512;
        paths + 64 * (self.edges.len() + self.leaves.len() + self.sets.len() * self.cohorts.len())
    }

    /// For the stacks that follow.
    pub(super) fn begin(&mut self, side: usize, per_weight: f64, labels: &Labels) {
        self.return_to(0);
        (self.side, self.per_weight) = (side, per_weight);
        self.cohort = self.cohorts.iter().position(|(known, _)| known == labels).unwrap_or_else(|| {
            self.cohorts.push((labels.clone(), HashMap::new()));
            self.cohorts.len() - 1
        });
    }

    pub(super) fn members(&self, mut set: usize) -> impl Iterator<Item = FrameId> {
        std::iter::from_fn(move || {
            let (rest, function) = (set > 0).then(|| self.sets[set])?;
            set = rest;
            Some(function)
        })
    }

    pub(super) fn return_to(&mut self, depth: usize) {
        while self.stack.len() > depth
            && let Some((callee, _, cost)) = self.stack.pop()
        {
            let caller = self.stack.last_mut().map_or(NO_FUNCTION, |(caller, _, below)| {
                *below += cost;
                *caller
            });
            if caller == callee {
                continue;
            }
            self.edges.entry([caller, callee]).or_default()[self.side] += cost;
            if self.side == 1 && self.suspects.contains(&callee) {
                let heaviest = self.paths.entry([caller, callee]).or_default();
                if cost > heaviest.0 {
                    *heaviest = (cost, self.stack.iter().map(|call| call.0).chain([callee]).collect());
                }
            }
        }
    }

    fn set_with(&mut self, set: usize, function: FrameId) -> usize {
        if !self.suspects.contains(&function) {
            return set;
        }
        if let Some(&known) = self.set_ids.get(&(set, function)) {
            return known;
        }
        let mut larger = set;
        if !self.members(set).any(|member| member == function) {
            larger = self.sets.len();
            self.sets.push((set, function));
        }
        self.set_ids.insert((set, function), larger);
        larger
    }
}

impl StackSink for Calls {
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        self.return_to(stack.shared());
        if stack.is_cut() {
            return false;
        }
        while let Some(function) = stack.get(self.stack.len()) {
            let set = self.set_with(self.stack.last().map_or(0, |call| call.1), function);
            self.stack.push((function, set, 0.0));
        }
        let cost = f64::from(amount.rough_weight()) * self.per_weight;
        if let Some((leaf, set, below)) = self.stack.last_mut() {
            *below += cost;
            self.edges.entry([*leaf, NO_FUNCTION]).or_default()[self.side] += cost;
            self.leaves.entry((*set, *leaf)).or_default()[self.side] += cost;
            self.cohorts[self.cohort].1.entry(*set).or_default()[self.side] += cost;
        }
        true
    }
}
