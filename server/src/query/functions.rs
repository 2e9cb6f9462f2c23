//! Self and total weights by function, from the figures that blocks store, or from the stacks of small ones.

use flamekeep_profile::view::{self, FunctionCost, FunctionSums, Grouping, Renamed, View};
use flamekeep_profile::{Amount, CallTree, Frame, FrameId};
use hashbrown::HashSet;

use super::walk::{Pass, StackSet};
use super::{Answer, Engine, Measured, Selection, Summary};
use crate::offload::offload;
use crate::store::{Depth, Generation, Granularity, Need, Piece, Result, Totals};

/// The class of the frames that a reader does not ask about.
pub(super) const NO_CLASS: FrameId = FrameId(0);

/// Works out a piece's costs by classes of frames, such as functions, modules, or those that match a pattern.
#[derive(Default)]
pub(super) struct CostReader {
    /// Whether each class is a module.
    by_module: bool,
    generation: Option<Generation>,
    /// By the dictionary's frame id.
    classes: Vec<Option<FrameId>>,
    sums: FunctionSums,
}

impl CostReader {
    /// A stack counts once for a class, however many of its frames are in that.
    pub fn costs(
        &mut self,
        piece: &Piece<'_>,
        mut classify: impl FnMut(&Frame) -> FrameId,
    ) -> Result<Vec<FunctionCost>> {
        let Self { by_module, generation, classes, sums } = self;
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
        let mut add_up = |sums: &mut FunctionSums, costs: Vec<FunctionCost>| {
            let (mut frames, mut shared_classes) = (Vec::with_capacity(costs.len()), HashSet::new());
            for cost in costs {
                let class = class_of(cost.frame);
                if class != NO_CLASS && sums.add_cost(FunctionCost { frame: class, ..cost }) {
                    shared_classes.insert(class);
                }
                frames.push((class, cost.frame));
            }
            let sharing = frames.into_iter().filter(|(class, _)| shared_classes.contains(class));
            (sums.take(), may_overlap(sharing.map(|(class, frame)| (class, dictionary.frame(frame)))))
        };

        let stored = piece
            .stacks
            .stored_costs()?
            .map(|[functions, modules]| if *by_module { modules } else { functions });
        let exact = match stored.map(|stored| add_up(sums, stored)) {
            Some((costs, false)) => return Ok(costs),
            // Only the stacks tell how often two functions of a class are in one of them.
            Some((costs, true)) if piece.is_thinned => {
                Some((costs, add_up(sums, piece.stacks.walked_costs()?).0))
            }
            _ => None,
        };
        piece.stacks.walk(Depth::Functions, &mut Renamed(sums, class_of))?;
        let mut joint = sums.take();
        joint.retain(|cost| cost.frame != NO_CLASS);
        Ok(match exact {
            Some((exact, apart)) => without_overlap(exact, apart, joint),
            None => joint,
        })
    }

    /// The sum of the stacks that hold a matching frame.
    pub fn matching(&mut self, piece: &Piece<'_>, matches: impl Fn(&Frame) -> bool) -> Result<FunctionCost> {
        let found = self.costs(piece, |frame| FrameId(matches(frame).into()))?.pop();
        Ok(found.unwrap_or(FunctionCost { frame: NO_CLASS, own: Amount::ZERO, total: Amount::ZERO }))
    }
}

/// Whether one stack may hold two of these frames that have the same class. It cannot if they are in different
/// builds of one binary, as the addresses that each deployment leaves unnamed are.
fn may_overlap<'a>(frames: impl Iterator<Item = (FrameId, &'a Frame)>) -> bool {
    let build = |frame: &'a Frame| frame.address.as_ref().map(|address| &*address.build_id);
    let mut frames: Vec<_> = frames.map(|(class, frame)| (class, &*frame.module, build(frame))).collect();
    frames.sort_unstable();
    let are_builds = |[one, other]: &[(FrameId, &str, Option<&str>); 2]| {
        one.1 == other.1 && one.2.is_some() && one.2 != other.2
    };
    frames.array_windows().any(|pair @ [one, other]| one.0 == other.0 && !are_builds(pair))
}

/// `exact` and `apart` count a stack once for each function of a class, and `joint` once. The last two are
/// of the same thinned stacks, so they show how much that overlap is.
fn without_overlap(
    mut exact: Vec<FunctionCost>,
    mut apart: Vec<FunctionCost>,
    mut joint: Vec<FunctionCost>,
) -> Vec<FunctionCost> {
    [&mut exact, &mut apart, &mut joint]
        .into_iter()
        .for_each(|costs| costs.sort_unstable_by_key(|cost| cost.frame));
    for (apart, joint) in apart.into_iter().zip(joint) {
        if let Ok(at) = exact.binary_search_by_key(&apart.frame, |cost| cost.frame) {
            let FunctionCost { own, total, .. } = &mut exact[at];
            total.samples =
                (total.samples + joint.total.samples).saturating_sub(apart.total.samples).max(own.samples);
            total.weight =
                (total.weight + joint.total.weight).saturating_sub(apart.total.weight).max(own.weight);
        }
    }
    exact
}

impl Engine {
    /// Each function of a view, heaviest self first. The answer's tree is good only for naming them.
    pub async fn functions(&self, selection: &Selection, view: &View) -> Result<(Answer, Vec<FunctionCost>)> {
        self.measured_functions(&self.measure(selection, &[]).await?, view).await
    }

    pub(super) async fn measured_functions(
        &self,
        measured: &Measured,
        view: &View,
    ) -> Result<(Answer, Vec<FunctionCost>)> {
        let set = StackSet::of(measured);
        // On its own, inverting changes no function's cost.
        let view = View { invert: view.invert && !view.keeps_every_stack(), ..view.clone() };
        let pass = Pass::new(view.clone(), FunctionSums::default(), self.memory.reservation());
        let mut pass = if view.keeps_every_stack() && view.grouping != Grouping::Process {
            let mut reader =
                CostReader { by_module: view.grouping == Grouping::Module, ..CostReader::default() };
            let fold = move |pass: &mut Pass<FunctionSums>, piece: Piece<'_>| {
                let viewer = &mut pass.viewer.viewer;
                pass.totals.add(piece.totals);
                for cost in reader.costs(&piece, |frame| viewer.intern(frame))? {
                    pass.sink.add_cost(cost);
                }
                Ok(pass.memory.grow_to(2 * pass.sink.bytes() + viewer.bytes())?)
            };
            measured
                .selected
                .scan(measured.coverage.range(), Granularity::whole(Need::Functions), pass, fold)
                .await?
                .0
        } else {
            set.walk(pass, |sums, _| sums.bytes()).await?
        };
        let summary = self.summary(measured, &pass.totals).await?;
        let is_mean = measured.level.is_some();
        Ok(offload(move || {
            let tree: CallTree = pass.viewer.viewer.names;
            let (mut costs, mut own) = (pass.sink.take(), set.mean(&pass.totals));
            for cost in costs.iter_mut().filter(|_| is_mean) {
                let is_leaf = cost.own == cost.total;
                cost.own.weight = own.scale(cost.own.weight);
                let total = if is_leaf { 0 } else { set.mean(&pass.totals).scale(cost.total.weight) };
                cost.total.weight = total.max(cost.own.weight);
            }
            let costs = view::ranked(&tree, costs);
            (Answer { summary, tree, memory: pass.memory }, costs)
        })
        .await)
    }

    /// The weight of the stacks that hold a matching frame.
    pub async fn matching_weight(
        &self,
        selection: &Selection,
        matches: impl Fn(&Frame) -> bool + Send + 'static,
    ) -> Result<(Summary, u128)> {
        let measured = self.measure(selection, &[]).await?;
        let mut reader = CostReader::default();
        let fold = move |(totals, sum): &mut (Totals, Amount), piece: Piece<'_>| {
            totals.add(piece.totals);
            *sum += reader.matching(&piece, &matches)?.total;
            Ok(())
        };
        let (range, granularity) = (measured.coverage.range(), Granularity::whole(Need::Functions));
        let ((totals, sum), _) = measured.selected.scan(range, granularity, Default::default(), fold).await?;
        Ok((self.summary(&measured, &totals).await?, StackSet::of(&measured).mean(&totals).scale(sum.weight)))
    }
}
