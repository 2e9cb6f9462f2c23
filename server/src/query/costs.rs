//! A piece's self and total weights, from the figures that its block stores, or from the stacks of a small one.

use flamekeep_profile::view::{FunctionCost, FunctionSums, Renamed};
use flamekeep_profile::{Amount, Frame, FrameId, is_build_id};
use hashbrown::HashSet;

use crate::store::{Depth, Figures, Generation, Need, Piece, Result};

/// The class of the frames that a reader does not ask about.
pub(super) const NO_CLASS: FrameId = FrameId(0);

/// What a frame's class may depend on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum ClassedBy {
    #[default]
    Function,
    Module,
    /// Also its file, of which the stored figures know nothing.
    Frame,
}

impl ClassedBy {
    pub fn need(self) -> Need {
        if self == Self::Frame { Need::Stacks(Depth::Lines) } else { Need::Functions }
    }
}

/// Works out a piece's costs by classes of frames, such as functions, modules, or those that match a pattern.
#[derive(Default)]
pub(super) struct CostReader {
    /// Of the pieces so far whose totals it had to estimate from thinned stacks.
    pub thinned_weight: u128,
    classed_by: ClassedBy,
    generation: Option<Generation>,
    /// By the dictionary's frame id.
    classes: Vec<Option<FrameId>>,
    sums: FunctionSums,
}

impl CostReader {
    pub fn new(classed_by: ClassedBy) -> Self {
        Self { classed_by, ..Self::default() }
    }

    /// A stack counts once for a class, however many of its frames are in that.
    pub fn costs(
        &mut self,
        piece: &Piece<'_>,
        mut classify: impl FnMut(&Frame) -> FrameId,
    ) -> Result<Vec<FunctionCost>> {
        let Self { thinned_weight, classed_by, generation, classes, sums } = self;
        if generation.replace(piece.generation) != Some(piece.generation) {
            classes.clear();
        }
        let dictionary = piece.stacks.dictionary;
        let mut class_of = |frame: FrameId| {
            classes.get(frame.index()).copied().flatten().unwrap_or_else(|| {
                classes.resize(classes.len().max(frame.index() + 1), None);
                *classes[frame.index()].insert(classify(dictionary.frame(frame)))
            })
        };
        let pick = |figures: Figures| {
            if *classed_by == ClassedBy::Module { figures.modules } else { figures.functions }
        };

        let mut summed = None;
        let has_figures = *classed_by != ClassedBy::Frame;
        if has_figures && let Some(figures) = piece.stacks.figures()? {
            let (mixes_builds, stored) = (figures.mixes_builds, pick(figures));
            let (costs, shared) = add_up(sums, &stored, &mut class_of);
            if shared.is_empty() {
                return Ok(costs);
            }
            let classed = stored.iter().map(|cost| (class_of(cost.frame), dictionary.frame(cost.frame)));
            if !may_overlap(classed.filter(|(class, _)| shared.contains(class)), mixes_builds) {
                return Ok(costs);
            }
            summed = Some(costs);
        }
        // Only the stacks tell how often two functions of a class are in one of them.
        let depth = if has_figures { Depth::Functions } else { Depth::Lines };
        piece.stacks.walk(depth, &mut Renamed(sums, &mut class_of))?;
        let mut joint = sums.take();
        joint.retain(|cost| cost.frame != NO_CLASS);
        let Some(summed) = summed.filter(|_| piece.thinned_weight > 0) else { return Ok(joint) };
        *thinned_weight += piece.thinned_weight;
        let (apart, _) = add_up(sums, &pick(piece.stacks.walked_figures()?), class_of);
        Ok(without_overlap([summed, apart, joint], piece.totals.amount))
    }

    /// The sum of the stacks that hold a matching frame.
    pub fn matching(&mut self, piece: &Piece<'_>, matches: impl Fn(&Frame) -> bool) -> Result<FunctionCost> {
        let found = self.costs(piece, |frame| FrameId(matches(frame).into()))?.pop();
        Ok(found.unwrap_or(FunctionCost { frame: NO_CLASS, own: Amount::ZERO, total: Amount::ZERO }))
    }
}

/// With the classes that have several of the costs.
fn add_up(
    sums: &mut FunctionSums,
    costs: &[FunctionCost],
    mut class_of: impl FnMut(FrameId) -> FrameId,
) -> (Vec<FunctionCost>, HashSet<FrameId>) {
    let mut shared = HashSet::new();
    for &cost in costs {
        let class = class_of(cost.frame);
        if class != NO_CLASS && sums.add_cost(FunctionCost { frame: class, ..cost }) {
            shared.insert(class);
        }
    }
    (sums.take(), shared)
}

/// Whether one stack may hold two of these frames that have the same class. Each deployment leaves addresses of
/// another build of a binary unnamed, and a stack seldom holds two builds.
fn may_overlap<'a>(frames: impl Iterator<Item = (FrameId, &'a Frame)>, mixes_builds: bool) -> bool {
    let build = |frame: &'a Frame| Some(&*frame.address.as_ref()?.build_id).filter(|id| is_build_id(id));
    let mut frames: Vec<_> = frames.map(|(class, frame)| (class, &*frame.module, build(frame))).collect();
    frames.sort_unstable();
    let are_apart = |[one, other]: &[(FrameId, &str, Option<&str>); 2]| {
        !mixes_builds && one.1 == other.1 && one.2.is_some() && one.2 != other.2
    };
    frames.array_windows().any(|pair @ [one, other]| one.0 == other.0 && !are_apart(pair))
}

/// `exact` and `apart` count a stack once for each function of a class, and `joint` once. The last two are
/// of the same thinned stacks, so they show how much that overlap is.
fn without_overlap(mut lists: [Vec<FunctionCost>; 3], all: Amount) -> Vec<FunctionCost> {
    lists.iter_mut().for_each(|costs| costs.sort_unstable_by_key(|cost| cost.frame));
    let [mut exact, apart, joint] = lists;
    for (apart, joint) in apart.iter().zip(joint) {
        if let Ok(at) = exact.binary_search_by_key(&apart.frame, |cost| cost.frame) {
            let FunctionCost { own, total, .. } = &mut exact[at];
            let overlap = apart.total.weight.saturating_sub(joint.total.weight);
            let estimate = |of: fn(Amount) -> u128| {
                let less_overlap = (of(*total) + of(joint.total)).saturating_sub(of(apart.total));
                // An overlap that outweighs the stacks themselves has the larger error.
                let best = if overlap > joint.total.weight { of(joint.total) } else { less_overlap };
                best.min(of(all)).max(of(*own))
            };
            *total = Amount::new(estimate(|it| it.samples), estimate(|it| it.weight));
        }
    }
    exact
}
