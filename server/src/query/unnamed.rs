//! The modules whose missing symbols hide the most weight.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use flamekeep_profile::view::{FunctionCost, FunctionSums};
use flamekeep_profile::{Amount, Frame, FrameId, FrameKind, Unit};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::costs::{CostReader, NO_CLASS};
use super::{Engine, Selection};
use crate::clock::TimeRange;
use crate::store::{Granularity, Need, Piece, Result};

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
            let (granularity, hidden) = (Granularity::whole(Need::Functions), Hidden::default());
            let (mut hidden, coverage) =
                selected.scan(of_any.range, granularity, hidden, Hidden::add).await?;
            weight = weight.saturating_add(hidden.all.weight);
            range = range.into_iter().chain([coverage.range()]).reduce(TimeRange::spanning);
            for FunctionCost { frame, own, total } in hidden.sums.take() {
                let key = hidden.keys[frame.index() - 1].clone();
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

/// One service's costs by module. A module's class is its place in `keys`, plus one.
#[derive(Default)]
struct Hidden {
    all: Amount,
    keys: Vec<Key>,
    classes: BTreeMap<Key, FrameId>,
    reader: CostReader,
    sums: FunctionSums,
}

impl Hidden {
    fn add(&mut self, piece: Piece<'_>) -> Result<()> {
        let classify = |frame: &Frame| {
            if frame.kind != FrameKind::Unnamed {
                return NO_CLASS;
            }
            let key =
                (frame.module.clone(), frame.nameable_address().map(|address| address.build_id.clone()));
            *self.classes.entry(key).or_insert_with_key(|key| {
                self.keys.push(key.clone());
                FrameId(self.keys.len() as u32)
            })
        };
        self.all += piece.totals.amount;
        self.reader.costs(&piece, classify)?.into_iter().for_each(|cost| _ = self.sums.add_cost(cost));
        Ok(())
    }
}
