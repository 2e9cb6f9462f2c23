//! Reads what the statistics need of a side's stacks: function figures by group, and a tree of bounded size.

use std::collections::BTreeMap;

use flamekeep_profile::compare::Sampled;
use flamekeep_profile::view::{FunctionSums, Stack, StackSample, StackSink, View};
use flamekeep_profile::{Amount, CallTree};

use crate::budget::Reservation;
use crate::query::costs::CostReader;
use crate::query::rate::Meter;
use crate::query::walk::PieceViewer;
use crate::store::{Depth, Piece, Result, Totals};

/// A side's tree has every stack if that takes no more nodes than this.
const WHOLE_NODES: usize = 130_000;
/// Otherwise it has about this many stacks.
const SAMPLED_STACKS: u128 = 4096;
/// Or fewer, if they are so deep that they would take more nodes than this.
const SAMPLED_NODES: usize = 250_000;
/// What the statistics take for each node of a side's tree.
const ANALYSIS_NODE_BYTES: usize = 200;

/// A slice of time, or an instance.
#[derive(Default)]
pub(super) struct Group {
    pub totals: Totals,
    pub functions: FunctionSums,
}

pub(super) struct SideReader {
    pub slices: BTreeMap<u64, Group>,
    pub instances: BTreeMap<u64, Group>,
    viewer: PieceViewer,
    costs: CostReader,
    trees: Trees,
    /// The most that one stack of the pieces stood for.
    stored_interval: u128,
    group_bytes: usize,
    memory: Reservation,
}

/// Which of the two will serve is known only at the end.
struct Trees {
    whole: Option<StackSample>,
    sample: StackSample,
}

impl StackSink for Trees {
    #[inline]
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        self.whole.take_if(|whole| !whole.add(stack, amount) || whole.is_full());
        self.sample.add(stack, amount)
    }
}

impl SideReader {
    /// `weight` is about that of the side.
    pub fn new(weight: u128, memory: Reservation) -> Self {
        Self::with_sample(StackSample::with_interval(weight / SAMPLED_STACKS + 1, SAMPLED_NODES), memory)
    }

    /// For another scan, if the sample did not fit.
    pub fn sparser(&self) -> Option<Self> {
        let sample = self.trees.sample.sparser().filter(|_| self.trees.whole.is_none())?;
        Some(Self::with_sample(sample, self.memory.sibling()))
    }

    fn with_sample(sample: StackSample, memory: Reservation) -> Self {
        let trees = Trees { whole: Some(StackSample::new(WHOLE_NODES)), sample };
        let (slices, instances, costs, stored_interval, group_bytes) = Default::default();
        Self {
            slices,
            instances,
            viewer: PieceViewer::new(View::default()),
            costs,
            trees,
            stored_interval,
            group_bytes,
            memory,
        }
    }

    pub fn add_to_slice(&mut self, key: u64, piece: &Piece<'_>) -> Result<()> {
        let interval = piece.stacks.sample_interval(piece.totals.amount.weight);
        if interval > 0 || piece.thinned_weight > 0 {
            (self.trees.whole, self.stored_interval) = (None, self.stored_interval.max(interval));
        }
        self.viewer.walk(piece, Depth::Sample, &mut self.trees)?;
        self.add(|reader| reader.slices.entry(key).or_default(), piece)
    }

    pub fn add_to_instance(&mut self, key: u64, piece: &Piece<'_>) -> Result<()> {
        self.add(|reader| reader.instances.entry(key).or_default(), piece)
    }

    fn add(&mut self, group: impl FnOnce(&mut Self) -> &mut Group, piece: &Piece<'_>) -> Result<()> {
        let costs = self.costs.costs(piece, |frame| self.viewer.viewer.intern(frame))?;
        let Group { totals, functions } = group(self);
        let before = functions.bytes();
        totals.add(piece.totals);
        costs.into_iter().for_each(|cost| _ = functions.add_cost(cost));
        let grown = functions.bytes() - before;
        self.group_bytes += grown;
        Ok(self.memory.grow_to(self.group_bytes + self.viewer.viewer.bytes() + self.trees.sample.bytes())?)
    }

    /// `all` has the sums of the slices.
    pub fn into_tree(mut self, mut all: FunctionSums) -> Result<(CallTree, Option<Sampled>, Reservation)> {
        let Trees { whole, sample } = self.trees;
        let interval = sample.interval().max(self.stored_interval);
        let sampled = whole.is_none().then(|| Sampled { interval, functions: all.take() });
        let tree = whole.unwrap_or(sample).into_tree(&self.viewer.viewer.names);
        self.memory.grow(ANALYSIS_NODE_BYTES * tree.node_count())?;
        Ok((tree, sampled, self.memory))
    }
}

/// What a process gathered before its first upload has no time to be set against.
pub(super) fn counts_towards(meter: &Meter) -> impl Fn(&Piece<'_>) -> bool + Copy + use<> {
    let is_per_second = meter.is_per_second();
    move |piece| !is_per_second || piece.totals.quality.earlier_weight == 0
}
