//! Deployments, comparisons and the fleet. The statistics are in the profile crate; this finds their input.

mod briefs;
mod deployments;
mod fleet;
mod fleet_top;
mod meter;
mod sides;
mod versions;

use flamekeep_profile::CallTree;
use flamekeep_profile::compare::{self, Comparison, Options};

use super::{CounterReport, Engine, Selection, Summary};
use crate::budget::Reservation;
use crate::offload::offload;
use crate::store::Result;
pub use briefs::{Brief, Briefs};
pub use deployments::{Deployment, DeploymentOptions, Deployments};
pub use fleet::{Fleet, FleetSelection, FleetService};
pub use fleet_top::{FleetFunction, FleetGrouping, FleetTop};
use meter::Meter;
pub(super) use meter::seconds_in;
pub use versions::{Pairing, Version};

/// What the statistics take for each node of a side's tree.
const ANALYSIS_NODE_BYTES: usize = 250;

/// A comparison, with what each side held. Pairs are the base, then the target.
pub struct Compared {
    pub comparison: Comparison,
    pub sides: [SideFacts; 2],
    /// For a snapshot type these are sums, not means; `comparison.scales` allows for that.
    pub trees: [CallTree; 2],
    /// Whether the sides ran at the same time.
    pub concurrent: bool,
    /// Keep it as long as the trees.
    pub memory: Vec<Reservation>,
}

pub struct SideFacts {
    pub summary: Summary,
    pub counters: CounterReport,
    pub cost: f64,
    pub instance_cost: f64,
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
        let (mut base, mut target) = tokio::try_join!(
            self.read_side(base, surveys.0, steps[0], &meter),
            self.read_side(target, surveys.1, steps[1], &meter),
        )?;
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
