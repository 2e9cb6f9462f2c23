//! The functions and libraries that cost the most over all services.

use std::sync::Arc;

use flamekeep_profile::view::Grouping;
use flamekeep_profile::{Frame, FrameKind, Unit};
use futures_util::{StreamExt, TryStreamExt, stream};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::FleetSelection;
use super::fleet::Member;
use crate::offload::offload;
use crate::query::{Answer, Engine, View};
use crate::store::{Coverage, Result};

/// How many services are named for each function.
const SERVICES_LISTED: usize = 10;

const SERVICES_AT_ONCE: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FleetGrouping {
    #[default]
    Function,
    Module,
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
    /// Costliest self first.
    pub functions: Vec<FleetFunction>,
    pub warnings: Vec<String>,
}

/// A function is known by its name, so a library that is linked into many binaries adds up.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct FleetFunction {
    pub name: String,
    /// Empty where it differs between services.
    pub module: String,
    pub kind: FrameKind,
    #[serde(rename = "self")]
    pub own: u128,
    pub total: u128,
    pub self_cost: f64,
    pub total_cost: f64,
    /// Of the whole fleet.
    pub self_percent: f64,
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

/// A function, with its self and total weight in one service.
type Weights = Vec<(Frame, u128, u128)>;

impl Engine {
    pub async fn fleet_top(
        &self,
        fleet: &FleetSelection,
        grouping: FleetGrouping,
        limit: usize,
    ) -> Result<FleetTop> {
        let totals = self.fleet_totals(fleet).await?;
        let reads: Vec<_> =
            totals.members.iter().map(|member| self.function_weights(member, grouping)).collect();
        let mut reads = stream::iter(reads).buffered(SERVICES_AT_ONCE);
        let mut by_name: HashMap<Arc<str>, FleetFunction> = HashMap::new();
        let mut memory = self.memory.reservation();
        for member in &totals.members {
            let Some((weights, per_weight)) = reads.try_next().await? else { break };
            for (frame, own, total) in weights {
                let function = by_name.entry(frame.name.clone()).or_insert_with(|| FleetFunction {
                    module: frame.module.to_string(),
                    kind: frame.kind,
                    ..FleetFunction::default()
                });
                function.add(&member.measured.selection.service, &frame, [own, total], per_weight);
            }
            memory.grow_to(by_name.len() * 4 * size_of::<FleetFunction>())?;
        }
        drop(reads);

        let cost = totals.cost();
        let mut functions: Vec<(Arc<str>, FleetFunction)> = by_name.into_iter().collect();
        let functions = offload(move || {
            functions.sort_unstable_by(|(a_name, a), (b_name, b)| {
                b.self_cost
                    .total_cmp(&a.self_cost)
                    .then((b.own, b.total, a_name).cmp(&(a.own, a.total, b_name)))
            });
            functions.truncate(limit);
            functions
        });
        let functions = functions.await;
        let finish = |(name, mut function): (Arc<str>, FleetFunction)| {
            function.keep_costliest_services();
            let self_percent = if cost > 0.0 { 100.0 * function.self_cost / cost } else { 0.0 };
            FleetFunction { name: name.to_string(), self_percent, ..function }
        };
        Ok(FleetTop {
            cost_unit: totals.cost_unit,
            type_name: totals.profile_type.name,
            unit: totals.profile_type.unit,
            range: totals.range,
            seconds: totals.seconds,
            cost,
            functions: functions.into_iter().map(finish).collect(),
            warnings: totals.warnings,
        })
    }

    /// With what turns each weight into a cost.
    async fn function_weights(&self, member: &Member, grouping: FleetGrouping) -> Result<(Weights, f64)> {
        let grouping = if grouping == FleetGrouping::Module { Grouping::Module } else { Grouping::Function };
        let (Answer { summary, tree, .. }, costs) =
            self.measured_functions(&member.measured, &View { grouping, ..View::default() }).await?;
        let costs = costs.into_iter().filter(|cost| tree.frame(cost.frame).kind != FrameKind::Thread);
        let weights = costs.map(|cost| (tree.frame(cost.frame).clone(), cost.own.weight, cost.total.weight));
        Ok((weights.collect(), summary.rate.map_or(0.0, |rate| rate.per_weight)))
    }
}

impl FleetFunction {
    fn add(&mut self, service: &str, frame: &Frame, [own, total]: [u128; 2], per_weight: f64) {
        if self.module != *frame.module {
            self.module.clear();
        }
        if self.services.last().is_none_or(|share| share.name != service) {
            if self.services.len() >= 2 * SERVICES_LISTED {
                self.keep_costliest_services();
            }
            self.services.push(FleetShare { name: service.to_owned(), self_cost: 0.0, total_cost: 0.0 });
            self.service_count += 1;
        }
        let (self_cost, total_cost) = (own as f64 * per_weight, total as f64 * per_weight);
        self.own = self.own.saturating_add(own);
        self.total = self.total.saturating_add(total);
        self.self_cost += self_cost;
        self.total_cost += total_cost;
        if let Some(share) = self.services.last_mut() {
            share.self_cost += self_cost;
            share.total_cost += total_cost;
        }
    }

    fn keep_costliest_services(&mut self) {
        self.services
            .sort_by(|a, b| b.self_cost.total_cmp(&a.self_cost).then(b.total_cost.total_cmp(&a.total_cost)));
        self.services.truncate(SERVICES_LISTED);
    }
}
