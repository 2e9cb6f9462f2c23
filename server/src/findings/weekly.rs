//! What grew most since last week: each service's last whole day against the same day a week before.
//!
//! Unlike a finding, this is a plain difference. More traffic counts.

use std::collections::BTreeMap;

use flamekeep_profile::findings::{Function, Scale};
use flamekeep_profile::{FrameId, FrameKind};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Findings, json, parse};
use crate::clock::DAY;
use crate::query::{Engine, Subject};
use crate::store::{Result, WeeklyRow};
use crate::tokens::Services;

/// Of each service, those that changed most are kept, either way, so that chance cancels over services.
const FUNCTIONS_KEPT: usize = 50;

/// Pairs are the earlier day, then the later.
#[derive(Serialize, Deserialize)]
struct Change {
    cost_unit: String,
    cost: [f64; 2],
    /// Self costs.
    functions: Vec<(Function, [f64; 2])>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Growth {
    #[serde(rename = "type")]
    pub type_name: String,
    pub cost_unit: String,
    /// How many services had profiles on both days.
    pub service_count: usize,
    /// Those that grew, the most first.
    pub services: Vec<GrownService>,
    /// By name, over the services in which it is among the 50 whose self cost changed most.
    pub functions: Vec<GrownFunction>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct GrownService {
    pub name: String,
    /// The start of the later day, in UTC.
    pub day: i64,
    pub before: f64,
    pub after: f64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct GrownFunction {
    pub name: String,
    /// Empty where it differs between services.
    pub module: String,
    pub kind: FrameKind,
    pub before: f64,
    pub after: f64,
    pub service_count: usize,
    /// Its costs in the service in which it grew most.
    pub mostly_in: GrownService,
}

/// `None` unless both days have profiles.
pub(super) async fn change(
    engine: &Engine,
    service: &str,
    subject: &Subject,
    day: i64,
) -> Result<Option<WeeklyRow>> {
    let days = [day - 7 * DAY, day];
    let ranges = days.map(|day| (day..day + DAY, DAY));
    let read = engine.read_history(subject, engine.new_history(Scale::DAYS), &ranges).await?;
    let steps = days.map(|day| read.history.steps.get(&day).filter(|step| step.per_weight > 0.0));
    let [Some(before), Some(after)] = steps else { return Ok(None) };
    let mut costs: HashMap<FrameId, [f64; 2]> = HashMap::new();
    for (side, step) in [before, after].into_iter().enumerate() {
        step.costs().for_each(|(function, [own, _])| costs.entry(function).or_default()[side] += own);
    }
    // Steps keep their weights in single precision.
    let differs = |(_, [before, after]): &(FrameId, [f64; 2])| (after - before).abs() > before * 1e-6;
    let mut costs = Vec::from_iter(costs.into_iter().filter(differs));
    let size = |(_, [before, after]): &(FrameId, [f64; 2])| (after - before).abs();
    costs.sort_unstable_by(|a, b| size(b).total_cmp(&size(a)).then(a.0.cmp(&b.0)));
    let functions = costs
        .into_iter()
        .take(FUNCTIONS_KEPT)
        .map(|(id, costs)| (Function::of(read.names().frame(id)), costs));
    let change = Change {
        cost_unit: subject.cost_unit(),
        cost: [before.cost(), after.cost()],
        functions: functions.collect(),
    };
    let (service, type_name) = (service.to_owned(), subject.profile_type.name.clone());
    Ok(Some(WeeklyRow { service, type_name, day, change: json(&change) }))
}

impl Findings {
    /// Services that have the type in another unit than the first are left out.
    pub async fn growth(&self, among: &Services, type_name: &str, limit: usize) -> Result<Growth> {
        let rows = self.store.weekly_changes(among, type_name).await?;
        let type_name = type_name.to_owned();
        crate::offload::offload(move || sum(rows, type_name, limit)).await
    }
}

fn sum(rows: Vec<WeeklyRow>, type_name: String, limit: usize) -> Result<Growth> {
    let (mut unit, mut services, mut functions) = (None, Vec::new(), BTreeMap::new());
    let gain = |it: &GrownService| it.after - it.before;
    for row in rows {
        let change: Change = parse(&row.change)?;
        if *unit.get_or_insert_with(|| change.cost_unit.clone()) != change.cost_unit {
            continue;
        }
        let in_service = |[before, after]: [f64; 2]| GrownService {
            name: row.service.clone(),
            day: row.day,
            before,
            after,
        };
        services.push(in_service(change.cost));
        for (function, costs) in change.functions {
            let own = in_service(costs);
            let sum = functions.entry(function.name.clone()).or_insert_with(|| GrownFunction {
                name: function.name.to_string(),
                module: function.module.to_string(),
                kind: function.kind,
                before: 0.0,
                after: 0.0,
                service_count: 0,
                mostly_in: own.clone(),
            });
            (sum.before, sum.after) = (sum.before + own.before, sum.after + own.after);
            sum.service_count += 1;
            if sum.module != *function.module {
                sum.module.clear();
            }
            if gain(&own) > gain(&sum.mostly_in) {
                sum.mostly_in = own;
            }
        }
    }
    let service_count = services.len();
    services.retain(|it| gain(it) > 0.0);
    services.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    services.truncate(limit);
    let mut functions = Vec::from_iter(functions.into_values().filter(|it| it.after > it.before));
    functions.sort_by(|a, b| (b.after - b.before).total_cmp(&(a.after - a.before)));
    functions.truncate(limit);
    Ok(Growth { type_name, cost_unit: unit.unwrap_or_default(), service_count, services, functions })
}
