//! The modules whose missing symbols hide the most weight.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use flamekeep_profile::{Amount, FrameId, FrameKind, NodeId, Unit};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::sums::{Part, sum_stacks};
use super::{Engine, Selection};
use crate::clock::TimeRange;
use crate::offload::offload;
use crate::store::{Grain, Result};

const SERVICES_LISTED: usize = 10;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UnnamedModules {
    #[serde(rename = "type")]
    pub type_name: String,
    pub unit: Unit,
    pub range: TimeRange,
    /// Of all stacks, named or not.
    pub weight: u128,
    /// Heaviest self first.
    pub modules: Vec<UnnamedModule>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct UnnamedModule {
    pub module: String,
    /// Null where the frames have none, so that no upload can name them.
    #[schema(required)]
    pub build_id: Option<String>,
    /// The weight of the stacks that end in one of its unnamed frames.
    #[serde(rename = "self")]
    pub own: u128,
    /// The weight of the stacks that pass through one.
    pub total: u128,
    /// Some of those in which it runs.
    pub services: Vec<String>,
}

/// A module, and its build id if that is of use.
type Key = (Arc<str>, Option<Arc<str>>);

impl Engine {
    /// `of_any` is asked of each of `services`. Those whose type has another unit than the first's are left out.
    pub async fn unnamed_modules(
        &self,
        services: &[String],
        of_any: &Selection,
        limit: usize,
    ) -> Result<UnnamedModules> {
        let (mut modules, mut weight) = (BTreeMap::<Key, UnnamedModule>::new(), 0_u128);
        let (mut unit, mut range) = (None, None);
        for service in services {
            let selected =
                self.select_all_sources(&Selection { service: service.clone(), ..of_any.clone() }).await?;
            let own_unit = selected.profile_type(&of_any.type_name).unit;
            if selected.is_empty() || *unit.get_or_insert(own_unit) != own_unit {
                continue;
            }
            let memory = self.memory.reservation();
            let sums = sum_stacks(&selected, of_any.range, Grain::STACKS, memory, |_| Some(())).await?;
            weight =
                sums.totals.values().fold(weight, |sum, totals| sum.saturating_add(totals.amount.weight));
            range = range.into_iter().chain([sums.coverage.range()]).reduce(TimeRange::spanning);
            let found: Vec<_> = offload(move || sums.parts.iter().flat_map(hidden_in).collect()).await;
            for (key, [own, total]) in found {
                let module = modules.entry(key).or_default();
                module.own = module.own.saturating_add(own.weight);
                module.total = module.total.saturating_add(total.weight);
                if module.services.len() < SERVICES_LISTED && !module.services.contains(service) {
                    module.services.push(service.clone());
                }
            }
        }
        let finish = |((module, build_id), sums): (Key, _)| UnnamedModule {
            module: module.to_string(),
            build_id: build_id.map(|id| id.to_string()),
            ..sums
        };
        let mut modules: Vec<UnnamedModule> = modules.into_iter().map(finish).collect();
        modules.sort_by_key(|module| Reverse((module.own, module.total)));
        modules.truncate(limit);
        Ok(UnnamedModules {
            type_name: of_any.type_name.clone(),
            unit: unit.unwrap_or(Unit::Nanoseconds),
            range: range.unwrap_or(of_any.range),
            weight,
            modules,
        })
    }
}

/// Each module's self and total.
fn hidden_in(Part { dictionary, stacks, .. }: &Part) -> Vec<(Key, [Amount; 2])> {
    let mut numbers: BTreeMap<Key, usize> = BTreeMap::new();
    let number_of = |frame| {
        let frame =
            Some(dictionary.frame(FrameId(frame))).filter(|frame| frame.kind == FrameKind::Unnamed)?;
        let next = numbers.len();
        let key = (frame.module.clone(), frame.nameable_address().map(|address| address.build_id.clone()));
        Some(*numbers.entry(key).or_insert(next))
    };
    let modules: Vec<Option<usize>> = (0..dictionary.frame_count()).map(number_of).collect();
    let mut sums = vec![[Amount::ZERO; 2]; numbers.len()];
    // The last stack that each module was charged for, so that it counts once in each.
    let mut charged_for = vec![NodeId::ROOT; numbers.len()];
    for &(leaf, amount) in stacks.iter().flatten().filter(|_| !numbers.is_empty()) {
        let mut node = leaf;
        while node != NodeId::ROOT {
            let (parent, frame) = dictionary.node(node);
            if let Some(module) = modules[frame.index()] {
                sums[module][0] += if node == leaf { amount } else { Amount::ZERO };
                if std::mem::replace(&mut charged_for[module], leaf) != leaf {
                    sums[module][1] += amount;
                }
            }
            node = parent;
        }
    }
    numbers
        .into_iter()
        .map(|(key, number)| (key, sums[number]))
        .filter(|(_, [_, total])| !total.is_zero())
        .collect()
}
