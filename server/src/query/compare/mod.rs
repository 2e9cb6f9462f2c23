//! Deployments, comparisons and the fleet. The statistics are in the profile crate; this finds their input.

mod briefs;
mod deployments;
mod fleet;
mod fleet_top;
mod sides;
mod versions;

use flamekeep_profile::CallTree;
use flamekeep_profile::compare::{self, Comparison, Options};

use super::rate::Meter;
use super::{CounterReport, Engine, RunningCost, Selection, Summary};
use crate::budget::{OverBudget, Reservation};
use crate::clock::{MINUTE, floor_to};
use crate::offload::offload;
use crate::store::{Result, StoreError};
pub use briefs::{Brief, Briefs};
pub use deployments::{Deployment, DeploymentOptions, Deployments};
pub use fleet::{Fleet, FleetSelection, FleetService};
pub use fleet_top::{FleetFunction, FleetGrouping, FleetTop};
pub use versions::{Pairing, Version};

/// What the statistics take for each node of a side's tree.
const ANALYSIS_NODE_BYTES: usize = 150;

/// A comparison, with what each side held. Pairs are the base, then the target.
pub struct Compared {
    pub comparison: Comparison,
    pub sides: [SideFacts; 2],
    /// For a snapshot type these are sums; see [`SideFacts::weight_scale`].
    pub trees: [CallTree; 2],
    /// Whether the sides ran at the same time.
    pub concurrent: bool,
    /// Keep it as long as the trees.
    pub memory: Vec<Reservation>,
}

pub struct SideFacts {
    pub summary: Summary,
    pub counters: CounterReport,
    pub running: RunningCost,
    /// Turns a weight of its tree into one of its summary. It is 1 but for a snapshot type.
    pub weight_scale: f64,
    pub instances: usize,
    pub slices: usize,
}

impl Engine {
    /// For ranges that nobody asked for by name. Where their stacks are too many for the memory of
    /// queries, each side is cut down to its latest part, which is still exact.
    pub async fn compare_latest(&self, sides: &mut Pairing, options: Options) -> Result<Compared> {
        let mut is_shortened = false;
        loop {
            let seconds = sides[0].range.seconds().max(sides[1].range.seconds());
            match self.compare(sides.each_ref(), options.clone()).await {
                Err(StoreError::OverBudget(OverBudget::Always { .. })) if seconds > 4 * MINUTE => {
                    for Selection { range, .. } in &mut *sides {
                        range.from = range.from.max(floor_to(range.to - seconds / 4, MINUTE));
                    }
                    is_shortened = true;
                }
                Ok(mut compared) if is_shortened => {
                    let caveat = "Only the latest part of each deployment is compared: all of it needs more than --query-memory.";
                    compared.comparison.report.caveats.push(caveat.to_owned());
                    return Ok(compared);
                }
                outcome => return outcome,
            }
        }
    }

    /// Sets `options.cost_unit` itself.
    pub async fn compare(&self, [base, target]: [&Selection; 2], options: Options) -> Result<Compared> {
        let surveys = tokio::try_join!(self.survey(base), self.survey(target))?;
        let meter = Meter::new(surveys.1.profile_type(), [&surveys.0.totals, &surveys.1.totals]);
        let concurrent = surveys.0.overlaps(&surveys.1);
        // Slices pair up only if they are cut alike.
        let mut steps = [surveys.0.slice_seconds(), surveys.1.slice_seconds()];
        if concurrent {
            steps = [steps[0].max(steps[1]); 2];
        }
        let memory = self.memory.reservation();
        // Both run to their end, so that a failure leaves no memory taken for a next attempt.
        let (base, target) = tokio::join!(
            self.read_side(surveys.0, steps[0], &meter, memory.sibling()),
            self.read_side(surveys.1, steps[1], &meter, memory.sibling()),
        );
        let (mut base, mut target) = (base?, target?);
        for read in [&mut base, &mut target] {
            read.memory.grow(ANALYSIS_NODE_BYTES * read.side.stacks.node_count())?;
        }
        let options = Options { cost_unit: meter.unit(), ..options };
        Ok(offload(move || Compared {
            comparison: compare::compare(&base.side, &target.side, &options),
            sides: [base.facts, target.facts],
            trees: [base.side.stacks, target.side.stacks],
            concurrent,
            memory: vec![base.memory, target.memory],
        })
        .await)
    }
}
