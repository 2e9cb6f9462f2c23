//! The functions and libraries that cost the most over all services.

use std::sync::{Arc, Mutex};

use flamekeep_profile::view::{FunctionCost, module_of, package_of};
use flamekeep_profile::{Frame, FrameId, FrameKind, Unit};
use futures_util::{StreamExt, TryStreamExt, stream};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::FleetSelection;
use crate::offload::offload;
use crate::query::Engine;
use crate::query::costs::{ClassedBy, NO_CLASS};
use crate::store::{Coverage, Result, TextHash, lock};

/// How many services are named for each function.
const SERVICES_LISTED: usize = 10;

const SERVICES_AT_ONCE: usize = 3;

/// About what a name takes, with its sums.
const FUNCTION_BYTES: usize = 640;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FleetGrouping {
    #[default]
    Function,
    Module,
    Package,
}

/// Which of a function's costs ranks it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TopOrder)]
pub enum Order {
    #[default]
    #[serde(rename = "self")]
    Own,
    Total,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FleetTop {
    #[serde(rename = "type")]
    pub type_name: String,
    pub unit: Unit,
    pub cost_unit: String,
    pub range: Coverage,
    /// The length of the range, up to now. Costs are means over it.
    pub seconds: i64,
    /// Of the whole fleet.
    pub cost: f64,
    /// Costliest first.
    pub functions: Vec<FleetFunction>,
    pub warnings: Vec<String>,
}

/// A function is known by its name, so a library that is linked into many binaries adds up.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FleetFunction {
    pub name: String,
    /// Empty where it differs between services.
    pub module: String,
    pub kind: FrameKind,
    /// Only where there is no module, and the name tells it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub package: Option<String>,
    #[serde(rename = "self")]
    pub own: u128,
    pub total: u128,
    pub self_cost: f64,
    pub total_cost: f64,
    /// Of the whole fleet.
    pub self_percent: f64,
    pub total_percent: f64,
    pub service_count: usize,
    /// The ten in which it costs most.
    pub services: Vec<FleetShare>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FleetShare {
    pub name: String,
    pub self_cost: f64,
    pub total_cost: f64,
}

/// The names that any service has had so far. Each one's class is its place, plus one.
#[derive(Default)]
struct Names {
    /// With the module and kind that it first had. Comparing the texts would miss the processor's cache.
    classes: HashMap<TextHash, (FrameId, TextHash, FrameKind)>,
    frames: Vec<Frame>,
}

/// A function's sums over the services so far.
#[derive(Clone, Default)]
struct Sum {
    own: u128,
    total: u128,
    /// Self and total, here and below.
    costs: [f64; 2],
    service_count: usize,
    /// Costliest first, each with the service's index.
    services: Vec<([f64; 2], usize)>,
}

impl Engine {
    pub async fn fleet_top(
        &self,
        fleet: &FleetSelection,
        grouping: FleetGrouping,
        order: Order,
        limit: usize,
    ) -> Result<FleetTop> {
        let mut totals = self.fleet_totals(fleet).await?;
        let mut warnings = std::mem::take(&mut totals.warnings);
        let names = Arc::<Mutex<Names>>::default();
        let classed_by = match grouping {
            FleetGrouping::Function => ClassedBy::Function,
            FleetGrouping::Module => ClassedBy::Module,
            FleetGrouping::Package => ClassedBy::Frame,
        };
        let classify = move |names: &mut Arc<Mutex<Names>>, frame: &Frame| match grouping {
            _ if frame.kind == FrameKind::Thread => NO_CLASS,
            FleetGrouping::Function => lock(names).class_of(frame),
            FleetGrouping::Module => lock(names).class_of(&module_of(frame)),
            FleetGrouping::Package => lock(names).class_of(&package_of(frame)),
        };
        let read = |service: usize| {
            self.class_costs(&totals.members[service].measured, classed_by, names.clone(), classify)
        };
        let mut reads = stream::iter(0..totals.members.len()).map(read).buffered(SERVICES_AT_ONCE);
        let (mut sums, mut memory) = (Vec::<Sum>::new(), self.memory.reservation());
        for service in 0.. {
            let Some((found, _)) = reads.try_next().await? else { break };
            let count = lock(&names).frames.len();
            memory.grow_to(count * FUNCTION_BYTES)?;
            if found.summary.quality.thinned_weight > 0 {
                let name = &totals.members[service].measured.selection.service;
                let what = match classed_by {
                    ClassedBy::Frame => "costs of its packages",
                    _ => "totals of names that several of its functions share",
                };
                warnings.push(format!("{name}: the {what} are estimates"));
            }
            let per_weight = found.summary.rate.map_or(0.0, |rate| rate.per_weight);
            sums = offload(move || {
                sums.resize(count, Sum::default());
                for cost in found.costs.iter().filter(|cost| !cost.total.is_zero()) {
                    sums[cost.frame.index() - 1].add(service, cost, per_weight, order);
                }
                sums
            })
            .await;
        }
        drop(reads);

        let frames = std::mem::take(&mut lock(&names).frames);
        let functions = offload(move || {
            let mut functions =
                Vec::from_iter(frames.into_iter().zip(sums).filter(|(_, sum)| sum.service_count > 0));
            functions.sort_unstable_by(|(a_frame, a), (b_frame, b)| {
                let by_weight = || (b.own, b.total, &a_frame.name).cmp(&(a.own, a.total, &b_frame.name));
                order.rank(b.costs)[0].total_cmp(&order.rank(a.costs)[0]).then_with(by_weight)
            });
            functions.truncate(limit);
            functions
        });
        let cost = totals.cost();
        let percent = |part: f64| if cost > 0.0 { 100.0 * part / cost } else { 0.0 };
        let share = |([self_cost, total_cost], service): ([f64; 2], usize)| FleetShare {
            name: totals.members[service].measured.selection.service.clone(),
            self_cost,
            total_cost,
        };
        let function = |(frame, sum): (Frame, Sum)| FleetFunction {
            name: frame.name.to_string(),
            module: frame.module.to_string(),
            kind: frame.kind,
            package: frame.module.is_empty().then(|| frame.package()).flatten(),
            own: sum.own,
            total: sum.total,
            self_cost: sum.costs[0],
            total_cost: sum.costs[1],
            self_percent: percent(sum.costs[0]),
            total_percent: percent(sum.costs[1]),
            service_count: sum.service_count,
            services: sum.services.into_iter().map(share).collect(),
        };
        Ok(FleetTop {
            functions: functions.await.into_iter().map(function).collect(),
            cost_unit: totals.cost_unit,
            type_name: totals.profile_type.name,
            unit: totals.profile_type.unit,
            range: totals.range,
            seconds: totals.seconds,
            cost,
            warnings,
        })
    }
}

impl Names {
    /// Services come in any order, so what they disagree on must not depend on that.
    fn class_of(&mut self, frame: &Frame) -> FrameId {
        let [name, module] = [&frame.name, &frame.module].map(|text| TextHash::of(text.as_bytes()));
        let (class, first_module, first_kind) = self.classes.entry(name).or_insert_with(|| {
            self.frames.push(frame.function());
            (FrameId(self.frames.len() as u32), module, frame.kind)
        });
        if *first_module != module || *first_kind != frame.kind {
            let known = &mut self.frames[class.index() - 1];
            known.kind = known.kind.min(frame.kind);
            if *first_module != module {
                known.module = Arc::default();
            }
        }
        *class
    }
}

impl Order {
    /// Self and total, with the one that decides first.
    fn rank(self, [own, total]: [f64; 2]) -> [f64; 2] {
        if self == Self::Own { [own, total] } else { [total, own] }
    }
}

impl Sum {
    fn add(&mut self, service: usize, cost: &FunctionCost, per_weight: f64, order: Order) {
        let costs = [cost.own, cost.total].map(|amount| amount.weight as f64 * per_weight);
        self.own = self.own.saturating_add(cost.own.weight);
        self.total = self.total.saturating_add(cost.total.weight);
        self.costs = [self.costs[0] + costs[0], self.costs[1] + costs[1]];
        self.service_count += 1;
        if self
            .services
            .get(SERVICES_LISTED - 1)
            .is_none_or(|(least, _)| order.rank(*least) < order.rank(costs))
        {
            self.services.truncate(SERVICES_LISTED - 1);
            let place = self.services.partition_point(|(other, _)| order.rank(*other) >= order.rank(costs));
            self.services.insert(place, (costs, service));
        }
    }
}
