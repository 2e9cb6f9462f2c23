//! A selection's self and total weights by function.

use flamekeep_profile::view::{self, FunctionCost, FunctionSums, Grouping, View, Viewer};
use flamekeep_profile::{Frame, FrameId};

use super::costs::{ClassedBy, CostReader};
use super::walk::{Pass, StackSet};
use super::{Answer, Engine, Measured, Selection, Summary};
use crate::budget::Reservation;
use crate::offload::offload;
use crate::store::{Granularity, Piece, Result, Totals};

/// With a class's name and its row of the answer, its sums take about this many times as much.
const BYTES_FOR_EACH_SUMMED: usize = 6;

pub(super) struct ClassCosts {
    pub summary: Summary,
    /// In no order.
    pub costs: Vec<FunctionCost>,
    memory: Reservation,
}

impl Engine {
    /// Each function of a view, heaviest self first. The answer's tree is good only for naming them.
    pub async fn functions(&self, selection: &Selection, view: &View) -> Result<(Answer, Vec<FunctionCost>)> {
        let measured = self.measure(selection, &[]).await?;
        // On its own, inverting changes no function's cost.
        let view = View { invert: view.invert && !view.keeps_every_stack(), ..view.clone() };
        let has_figures =
            view.keeps_every_stack() && view.grouping != Grouping::Process && !view.needs_lines();
        let (found, viewer) = if has_figures {
            let classed_by =
                if view.grouping == Grouping::Module { ClassedBy::Module } else { ClassedBy::Function };
            self.class_costs(&measured, classed_by, Viewer::new(view), Viewer::intern).await?
        } else {
            let pass = Pass::new(view, FunctionSums::default(), self.memory.reservation());
            let pass = StackSet::of(&measured).walk(pass, |sums, _| sums.bytes()).await?;
            (self.summed_costs(&measured, pass.sink, pass.totals, pass.memory).await?, pass.viewer.viewer)
        };
        let ClassCosts { summary, costs, memory } = found;
        Ok(offload(move || {
            let costs = view::ranked(&viewer.names, costs);
            (Answer { summary, tree: viewer.names, memory }, costs)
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
        let classify = move |(): &mut (), frame: &Frame| FrameId(matches(frame).into());
        let (found, ()) = self.class_costs(&measured, ClassedBy::Function, (), classify).await?;
        Ok((found.summary, found.costs.first().map_or(0, |cost| cost.total.weight)))
    }

    /// A stack counts once for a class, however many of its frames are in that.
    pub(super) async fn class_costs<Classes: Send + 'static>(
        &self,
        measured: &Measured,
        classed_by: ClassedBy,
        classes: Classes,
        classify: impl Fn(&mut Classes, &Frame) -> FrameId + Send + 'static,
    ) -> Result<(ClassCosts, Classes)> {
        let mut reader = CostReader::new(classed_by);
        let state = (classes, FunctionSums::default(), Totals::default(), self.memory.reservation());
        let fold = move |state: &mut (Classes, FunctionSums, Totals, Reservation), piece: Piece<'_>| {
            let (classes, sums, totals, memory) = state;
            for cost in reader.costs(&piece, |frame| classify(classes, frame))? {
                sums.add_cost(cost);
            }
            totals.add(piece.totals);
            totals.quality.thinned_weight += std::mem::take(&mut reader.thinned_weight);
            Ok(memory.grow_to(BYTES_FOR_EACH_SUMMED * sums.bytes())?)
        };
        let (range, granularity) = (measured.coverage.range(), Granularity::whole(classed_by.need()));
        let ((classes, sums, totals, memory), _) =
            measured.selected.scan(range, granularity, state, fold).await?;
        Ok((self.summed_costs(measured, sums, totals, memory).await?, classes))
    }

    async fn summed_costs(
        &self,
        measured: &Measured,
        mut sums: FunctionSums,
        totals: Totals,
        memory: Reservation,
    ) -> Result<ClassCosts> {
        let (mut costs, mean) = (sums.take(), StackSet::of(measured).mean(&totals));
        let mut own = mean.clone();
        for cost in costs.iter_mut().filter(|_| measured.level.is_some()) {
            let is_leaf = cost.own == cost.total;
            cost.own.weight = own.scale(cost.own.weight);
            let total = if is_leaf { 0 } else { mean.clone().scale(cost.total.weight) };
            cost.total.weight = total.max(cost.own.weight);
        }
        Ok(ClassCosts { summary: self.summary(measured, &totals).await?, costs, memory })
    }
}
