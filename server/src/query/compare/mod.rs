//! Deployments, comparisons and the fleet. The statistics are in the profile crate; this finds their input.

mod deployments;
mod fleet;
mod fleet_top;
mod judging;
mod replicates;
mod sides;
mod verdicts;
mod versions;

use flamekeep_profile::compare::{self, Comparison, Options};

use super::rate::Meter;
use super::{CounterReport, Engine, RunningCost, Selection, StackSet, Summary};
use crate::offload::offload;
use crate::store::Result;
pub use deployments::{Deployment, DeploymentOptions, Deployments};
pub use fleet::{Fleet, FleetSelection, FleetService};
pub use fleet_top::{FleetFunction, FleetGrouping, FleetTop, Order};
pub use verdicts::{Judgement, VerdictSummary};
pub use versions::{Pairing, Version};

/// A comparison, with what each side held. Pairs are the base, then the target.
pub struct Compared {
    pub comparison: Comparison,
    pub sides: [SideFacts; 2],
    /// For a snapshot type these are sums; see [`SideFacts::weight_scale`].
    pub stacks: [StackSet; 2],
    /// Whether the sides ran at the same time.
    pub concurrent: bool,
}

pub struct SideFacts {
    pub summary: Summary,
    pub counters: CounterReport,
    pub running: RunningCost,
    /// Turns a weight of its stacks into one of its summary. It is 1 but for a snapshot type.
    pub weight_scale: f64,
    pub instances: usize,
    pub slices: usize,
}

impl Engine {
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
        let (base, target) = tokio::try_join!(
            self.read_side(surveys.0, steps[0], &meter, memory.sibling()),
            self.read_side(surveys.1, steps[1], &meter, memory.sibling()),
        )?;
        let options = Options { cost_unit: meter.unit(), ..options };
        Ok(offload(move || {
            let _memory = [base.memory, target.memory];
            let comparison = compare::compare(&base.side, &target.side, &options);
            Compared {
                comparison,
                sides: [base.facts, target.facts],
                stacks: [base.stacks, target.stacks],
                concurrent,
            }
        })
        .await)
    }
}
