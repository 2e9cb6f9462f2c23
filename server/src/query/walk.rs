//! Passes over the stacks of one or more selections, through a view.

use flamekeep_profile::view::{HeaviestNodes, MatchingStacks, Stack, StackSample, StackSink, View, Viewer};
use flamekeep_profile::{Amount, CallTree, Frame, Rescale};
use regex::Regex;

use super::{Engine, Measured};
use crate::budget::Reservation;
use crate::clock::TimeRange;
use crate::offload::offload;
use crate::store::{Depth, Generation, Granularity, Need, Piece, Result, Selected, Totals};

/// The precision with which the snapshots of several services are brought to one scale.
const FACTOR_ONE: f64 = (1u64 << 32) as f64;

/// What an answer takes for each node of its tree, with the file or the JSON that is made of it.
pub(super) const NODE_BYTES: usize = 200;

/// The stacks that one tree is made of.
#[derive(Clone, Default)]
pub struct StackSet {
    /// Each with a factor for its weights.
    parts: Vec<(Selected, TimeRange, u128)>,
    /// For a snapshot type, the weight that all stacks are scaled to.
    level: Option<u128>,
    /// Whether samples stand for weight.
    counts_samples: bool,
    skips_earlier_weight: bool,
}

/// A viewer that is given the pieces of scans.
pub(super) struct PieceViewer {
    pub viewer: Viewer,
    generation: Option<Generation>,
}

/// What a pass has: all that it holds is charged to `memory` after each piece.
pub(super) struct Pass<Sink> {
    pub viewer: PieceViewer,
    pub sink: Sink,
    pub totals: Totals,
    pub memory: Reservation,
}

impl PieceViewer {
    pub fn new(view: View) -> Self {
        Self { viewer: Viewer::new(view), generation: None }
    }

    pub fn walk(&mut self, piece: &Piece<'_>, depth: Depth, sink: &mut impl StackSink) -> Result<()> {
        if self.generation.replace(piece.generation) != Some(piece.generation) {
            self.viewer.change_source();
        }
        piece.stacks.walk(depth, &mut self.viewer.feeding(sink))
    }

    pub fn depth(&self) -> Depth {
        depth_for(self.viewer.view())
    }
}

pub(super) fn depth_for(view: &View) -> Depth {
    if view.needs_lines() { Depth::Lines } else { Depth::Outline }
}

impl<Sink> Pass<Sink> {
    pub fn new(view: View, sink: Sink, memory: Reservation) -> Self {
        Self { viewer: PieceViewer::new(view), sink, totals: Totals::default(), memory }
    }

    /// For another pass. Returns what this one found.
    fn with<Next>(self, sink: Next) -> (Pass<Next>, (Sink, Totals)) {
        let Self { viewer, memory, .. } = self;
        (Pass { viewer, sink, totals: Totals::default(), memory }, (self.sink, self.totals))
    }
}

impl Engine {
    /// The sum of several selections of one type.
    pub async fn stack_set(&self, all: &[Measured], counts_samples: bool) -> Result<StackSet> {
        let mut set = StackSet { counts_samples, ..StackSet::default() };
        for measured in all {
            let (selected, range, mut factor) = (measured.selected.clone(), measured.coverage.range(), 1);
            if let Some(level) = measured.level.filter(|_| !counts_samples) {
                *set.level.get_or_insert(0) += level.round() as u128;
                if all.len() > 1 {
                    let sum = self.totals(&selected, range).await?.0.amount.weight;
                    factor = (FACTOR_ONE * level / sum.max(1) as f64).round() as u128;
                }
            }
            set.parts.push((selected, range, factor));
        }
        Ok(set)
    }
}

impl StackSet {
    pub(super) fn of(measured: &Measured) -> Self {
        let parts = vec![(measured.selected.clone(), measured.coverage.range(), 1)];
        Self { parts, level: measured.level.map(|level| level.round() as u128), ..Self::default() }
    }

    /// As a comparison takes it: snapshots are summed.
    pub(super) fn of_side(measured: &Measured, skips_earlier_weight: bool) -> Self {
        Self { level: None, skips_earlier_weight, ..Self::of(measured) }
    }

    /// `after_piece` says how many bytes the sink holds.
    pub(super) async fn walk<Sink: StackSink + Send + 'static>(
        &self,
        mut pass: Pass<Sink>,
        after_piece: fn(&mut Sink, &Totals) -> usize,
    ) -> Result<Pass<Sink>> {
        let Self { counts_samples, skips_earlier_weight, .. } = *self;
        let depth = pass.viewer.depth();
        for &(ref selected, range, factor) in &self.parts {
            let fold = move |pass: &mut Pass<Sink>, piece: Piece<'_>| {
                if skips_earlier_weight && piece.totals.quality.earlier_weight > 0 {
                    return Ok(());
                }
                let weighed = &mut Weighed { sink: &mut pass.sink, factor, counts_samples };
                let total = pass.totals.amount + weighed.weigh(piece.totals.amount);
                pass.totals.add(piece.totals);
                pass.totals.amount = total;
                pass.viewer.walk(&piece, depth, weighed)?;
                Ok(pass
                    .memory
                    .grow_to(after_piece(&mut pass.sink, &pass.totals) + pass.viewer.viewer.bytes())?)
            };
            (pass, _) = selected.scan(range, Granularity::whole(Need::Stacks(depth)), pass, fold).await?;
        }
        Ok(pass)
    }

    /// Turns a sum of snapshots, or any part of it, into what the instances held.
    pub(super) fn mean(&self, totals: &Totals) -> Rescale {
        Rescale::new(totals.amount.weight, self.level.unwrap_or(totals.amount.weight)).to_nearest()
    }

    fn scale_to_mean(&self, tree: &mut CallTree, totals: &Totals) {
        if self.level.is_some() {
            let mut mean = self.mean(totals);
            tree.map_amounts(|amount| Amount { weight: mean.scale(amount.weight), ..amount });
        }
    }

    /// A tree for each set, and its totals. All have at least the `max_nodes` heaviest nodes of every set, with
    /// the rest under `[trimmed]`.
    pub(super) async fn heaviest<const N: usize>(
        sets: [&Self; N],
        mut pass: Pass<()>,
        max_nodes: usize,
    ) -> Result<([(CallTree, Totals); N], Reservation)> {
        let (mut found, mut is_exact) = (Vec::new(), true);
        for set in sets {
            let mut survey = set.survey(pass.with(HeaviestNodes::new(max_nodes)).0).await?;
            let settle = move || (if N == 1 { survey.sink.settle() } else { survey.sink.is_whole() }, survey);
            let (is_settled, survey) = offload(settle).await;
            is_exact &= is_settled;
            let (next, surveyed) = survey.with(());
            pass = next;
            found.push(surveyed);
        }
        let (mut all, mut totals): (Vec<HeaviestNodes>, Vec<Totals>) = found.into_iter().unzip();
        if !is_exact {
            let recount;
            (recount, all) = offload(move || (HeaviestNodes::recount(&all), all)).await;
            for (index, set) in sets.into_iter().enumerate() {
                (pass, (all[index], totals[index])) =
                    set.walk(pass.with(recount.clone()).0, review).await?.with(());
            }
        }
        let sets = sets.map(Self::clone);
        offload(move || {
            if !is_exact {
                HeaviestNodes::settle_recounts(&mut all);
            }
            let mut trees =
                all.into_iter().map(|nodes| nodes.into_tree(&pass.viewer.viewer.names)).zip(totals);
            let trees = sets.map(|set| {
                let (mut tree, totals) = trees.next().unwrap_or_default();
                set.scale_to_mean(&mut tree, &totals);
                (tree, totals)
            });
            pass.memory
                .grow_to(NODE_BYTES * trees.iter().map(|(tree, _)| tree.node_count()).sum::<usize>())?;
            Ok((trees, pass.memory))
        })
        .await
    }

    /// It takes a second walk where cut stacks may hide heavy nodes.
    async fn survey(&self, pass: Pass<HeaviestNodes>) -> Result<Pass<HeaviestNodes>> {
        let mut pass = self.walk(pass, review).await?;
        match offload(move || (pass.sink.wants_cuts_opened(), pass)).await {
            (true, pass) => self.walk(Pass { totals: Totals::default(), ..pass }, review).await,
            (false, pass) => Ok(pass),
        }
    }

    /// Whole stacks: all of them if they fit `max_nodes`, and otherwise a sample. The totals say which.
    pub(super) async fn whole(
        &self,
        pass: Pass<()>,
        max_nodes: usize,
    ) -> Result<(CallTree, Totals, Reservation)> {
        let mut pass =
            self.walk(pass.with(StackSample::new(max_nodes)).0, |sample, _| sample.bytes()).await?;
        while let Some(sparser) = pass.sink.sparser() {
            let (next, _) = pass.with(sparser);
            pass = self.walk(next, |sample, _| sample.bytes()).await?;
        }
        self.sampled_tree(pass).await
    }

    /// As [`Self::whole`], of the stacks in which `search` finds a name, each up to the first such frame.
    pub(super) async fn matching(
        &self,
        mut pass: Pass<()>,
        search: &Regex,
        max_nodes: usize,
    ) -> Result<(CallTree, Totals, Reservation)> {
        let mut sample = StackSample::new(max_nodes);
        loop {
            let search = search.clone();
            let sink = MatchingStacks::new(move |frame: &Frame| search.is_match(&frame.name), sample);
            let Pass { viewer, sink, totals, memory } =
                self.walk(pass.with(sink).0, |sink, _| sink.sample.bytes()).await?;
            let found = Pass { viewer, sink: sink.sample, totals, memory };
            let Some(sparser) = found.sink.sparser() else { return self.sampled_tree(found).await };
            (pass, sample) = (found.with(()).0, sparser);
        }
    }

    async fn sampled_tree(&self, pass: Pass<StackSample>) -> Result<(CallTree, Totals, Reservation)> {
        let set = self.clone();
        offload(move || {
            let Pass { viewer, sink, mut totals, mut memory } = pass;
            totals.quality.thinned_weight = totals.quality.thinned_weight.max(sink.thinned_weight());
            let mut tree = sink.into_tree(&viewer.viewer.names);
            set.scale_to_mean(&mut tree, &totals);
            memory.grow_to(NODE_BYTES * tree.node_count())?;
            Ok((tree, totals, memory))
        })
        .await
    }
}

fn review(nodes: &mut HeaviestNodes, so_far: &Totals) -> usize {
    nodes.review(so_far.amount.weight);
    nodes.bytes()
}

struct Weighed<'a, Sink> {
    sink: &'a mut Sink,
    factor: u128,
    counts_samples: bool,
}

impl<Sink> Weighed<'_, Sink> {
    #[inline]
    fn weigh(&self, amount: Amount) -> Amount {
        match self {
            Self { counts_samples: true, .. } => Amount { weight: amount.samples, ..amount },
            Self { factor: 1, .. } => amount,
            Self { factor, .. } => Amount { weight: amount.weight.saturating_mul(*factor), ..amount },
        }
    }
}

impl<Sink: StackSink> StackSink for Weighed<'_, Sink> {
    const NEEDS_LEAF: bool = Sink::NEEDS_LEAF;

    #[inline(always)]
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        self.sink.add(stack, self.weigh(amount))
    }
}
