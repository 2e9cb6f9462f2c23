//! Deployments, comparisons and the fleet. The statistics are in the profile crate; this finds their input.

mod deployments;
mod fleet;
mod fleet_top;
mod instances;
mod judging;
mod pairing;
mod replicates;
mod sides;
mod survey;
mod verdicts;
mod versions;
mod warm_up;

use flamekeep_profile::ProfileType;
use flamekeep_profile::compare::{self, Comparison, Load, Options};

use super::rate::Meter;
use super::{CounterReport, Engine, RunningCost, Selection, StackSet, Summary};
use crate::clock::HOUR;
use crate::offload::offload;
use crate::store::Result;
pub use deployments::{Deployment, DeploymentOptions, Deployments};
pub use fleet::{Fleet, FleetSelection, FleetService};
pub use fleet_top::{FleetFunction, FleetGrouping, FleetTop, Order};
pub use pairing::Pairing;
use sides::Slicing;
use survey::{RUN_LABEL, Survey};
pub use verdicts::{Judgement, VerdictSummary};
pub use versions::Version;
use warm_up::LONGEST_WARM_UP;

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
    /// Those that were asked for, and any that the comparison added.
    pub matchers: String,
    pub summary: Summary,
    pub counters: CounterReport,
    pub running: RunningCost,
    /// Turns a weight of its stacks into one of its summary. It is 1 but for a snapshot type.
    pub weight_scale: f64,
    pub instances: usize,
    pub slices: usize,
}

impl Engine {
    /// Sets what `options` says of the profiles itself.
    pub async fn compare(&self, [base, target]: [&Selection; 2], options: Options) -> Result<Compared> {
        let is_snapshot = ProfileType::of_event(&target.type_name).is_snapshot();
        let by_run = options.load == Load::Runs && !is_snapshot;
        // Sides that only time tells apart must not grow into each other.
        let may_grow = base.matchers.to_string() != target.matchers.to_string();
        let surveys: [Survey; 2] =
            tokio::try_join!(self.survey(base, by_run, may_grow), self.survey(target, by_run, may_grow))?
                .into();
        let (profile_type, concurrent) = (surveys[1].profile_type(), surveys[0].overlaps(&surveys[1]));
        let steps = surveys.each_ref().map(|survey| survey.slice_seconds());
        // Slices pair up only if they are cut alike.
        let slicings = match (by_run, concurrent) {
            (true, true) => [Slicing::Runs { first: 0 }; 2],
            (true, false) => [0, 1 << 32].map(|first| Slicing::Runs { first }),
            (false, true) => [Slicing::Seconds(steps[0].max(steps[1])); 2],
            (false, false) => steps.map(Slicing::Seconds),
        };
        let meter = if by_run {
            Meter::per_run(profile_type.clone())
        } else {
            Meter::new(profile_type.clone(), surveys.iter().map(|survey| &survey.totals))
        };
        // A run's warm-up is part of its cost.
        let is_brief =
            surveys.each_ref().map(|survey| !by_run && survey.active().seconds() < LONGEST_WARM_UP);
        let options = Options { cost_unit: meter.unit(), profile_type, is_brief, ..options };
        let ([base, target], memory) = (surveys, self.memory.reservation());
        let (base, target) = tokio::try_join!(
            self.read_side(base, slicings[0], &meter, memory.sibling()),
            self.read_side(target, slicings[1], &meter, memory.sibling()),
        )?;
        Ok(offload(move || {
            let _memory = [base.memory, target.memory];
            let mut comparison = compare::compare(&base.side, &target.side, &options);
            comparison.report.caveats.extend(caveat([&base.facts, &target.facts], by_run));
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

/// Why a side has too few slices, where the statistics cannot know.
fn caveat(sides: [&SideFacts; 2], by_run: bool) -> Option<String> {
    let thin = sides.into_iter().find(|side| side.slices < 2)?;
    if by_run {
        return Some(format!(
            "Each side needs several runs, each with its own value of the label `{RUN_LABEL}`."
        ));
    }
    (thin.slices == 1 && thin.summary.range.resolution_seconds >= HOUR).then(|| {
        "Data of this age is kept only by the hour or day, so a side's profiles count as one.".to_owned()
    })
}
