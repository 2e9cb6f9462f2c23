//! All services side by side.

use std::collections::BTreeMap;
use std::time::Duration;

use flamekeep_profile::{ProfileType, Unit};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::ToSchema;

use super::meter::{Meter, seconds_in};
use super::{Brief, Briefs, Version};
use crate::clock::{TimeRange, ceil_to, floor_to};
use crate::matchers::Matchers;
use crate::query::{Engine, Selection, round_step};
use crate::store::{Coverage, FINEST_STEP, Grain, Piece, Result, StoreError, Totals};
use crate::tokens::Services;

const SPARKLINE_POINTS: i64 = 60;

/// How many services are read at a time.
const AT_ONCE: usize = 4;

/// After this, a service gets the verdict that is remembered, if any. The next request goes on from there.
const VERDICT_TIME: Duration = Duration::from_secs(2);

/// A [`Selection`] of each of many services.
#[derive(Clone, Debug)]
pub struct FleetSelection {
    pub services: Services,
    pub type_name: String,
    pub matchers: Matchers,
    pub range: TimeRange,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Fleet {
    #[serde(rename = "type")]
    pub type_name: String,
    pub unit: Unit,
    pub cost_unit: String,
    pub range: Coverage,
    pub step_seconds: i64,
    /// The start of each step.
    pub times: Vec<i64>,
    /// The part of the range in which any service was seen.
    pub seconds: i64,
    /// Costs are means over those seconds, so they add up to this.
    pub cost: f64,
    /// Costliest first.
    pub services: Vec<FleetService>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FleetService {
    pub name: String,
    pub cost: f64,
    pub hosts: usize,
    pub last_seen: i64,
    /// The cost at each of `times`.
    pub sparkline: Vec<f64>,
    /// The newest version that still runs.
    #[schema(required)]
    pub version: Option<String>,
    /// The version before it. Where there is one and `comparison` is null, the verdict is still to come.
    #[schema(required)]
    pub previous_version: Option<String>,
    /// `version` against the one before. In a large fleet it can take a few requests to appear.
    #[schema(required)]
    pub comparison: Option<Brief>,
}

/// One for each service that has the type. Those that give it another unit than the first does are
/// left out, since units are never summed.
#[derive(Default)]
pub struct Selections {
    pub each: Vec<Selection>,
    unit: Option<Unit>,
    warnings: Vec<String>,
}

/// The services that have data, and the totals of each.
pub(super) struct Census {
    pub profile_type: ProfileType,
    pub meter: Meter,
    pub range: Coverage,
    pub members: Vec<Member>,
    pub warnings: Vec<String>,
    step: i64,
    /// In which any service was seen.
    pub seconds: i64,
}

pub(super) struct Member {
    pub selection: Selection,
    pub totals: Totals,
    steps: BTreeMap<i64, Totals>,
    hosts: usize,
}

impl Census {
    pub fn per_weight(&self, member: &Member) -> f64 {
        self.meter.per_weight(&member.totals.quality, self.seconds as f64)
    }

    pub fn cost_of(&self, member: &Member) -> f64 {
        member.totals.amount.weight as f64 * self.per_weight(member)
    }

    pub fn cost(&self) -> f64 {
        self.members.iter().fold(0.0, |sum, member| sum + self.cost_of(member))
    }

    fn sparkline(&self, member: &Member, times: &[i64]) -> Vec<f64> {
        let seen = member.totals.seen.unwrap_or_default();
        let mut costs = vec![0.0; times.len()];
        for (index, time) in times.iter().enumerate() {
            let Some(totals) = member.steps.get(time) else { continue };
            // A profile belongs to the step in which it starts, and a longer one is spread over its own.
            let length = (totals.quality.duration_ms / totals.quality.profiles.max(1) / 1000) as i64;
            let steps = ((length + self.step / 2) / self.step).max(1);
            // The steps at either end of the data are partly empty, and would show as a dip.
            let seconds = (seen.to.min(time + steps * self.step) - seen.from.max(*time)).max(FINEST_STEP);
            let cost = totals.amount.weight as f64 * self.meter.per_weight(&totals.quality, seconds as f64);
            costs[index..].iter_mut().take(steps as usize).for_each(|sum| *sum += cost);
        }
        costs
    }
}

impl Engine {
    pub async fn fleet(&self, fleet: &FleetSelection, briefs: Option<&Briefs>) -> Result<Fleet> {
        let census = self.census(fleet).await?;
        let Census { range, step, .. } = census;
        let times: Vec<i64> = (floor_to(range.from, step)..range.to).step_by(step as usize).collect();
        let deadline = Instant::now() + VERDICT_TIME;
        let mut rows = Vec::new();
        for member in &census.members {
            rows.push(async {
                let all =
                    Selection { range: TimeRange { from: 0, ..fleet.range }, ..member.selection.clone() };
                let ([previous_version, version], comparison) =
                    self.current_version(&all, briefs, Some(deadline)).await?;
                Ok::<_, StoreError>(FleetService {
                    name: all.service,
                    cost: census.cost_of(member),
                    hosts: member.hosts,
                    last_seen: member.totals.seen.unwrap_or_default().to,
                    sparkline: census.sparkline(member, &times),
                    version,
                    previous_version,
                    comparison,
                })
            });
        }
        let services = stream::iter(rows).buffered(AT_ONCE).try_collect().await?;
        Ok(Fleet {
            seconds: census.seconds,
            cost: census.cost(),
            cost_unit: census.meter.unit(),
            type_name: census.profile_type.name,
            unit: census.profile_type.unit,
            range,
            step_seconds: step,
            times,
            services,
            warnings: census.warnings,
        })
    }

    /// The newest version that still runs, after the one before it, and with `briefs` its verdict. None is
    /// drawn after `deadline`.
    pub async fn current_version(
        &self,
        all: &Selection,
        briefs: Option<&Briefs>,
        deadline: Option<Instant>,
    ) -> Result<([Option<String>; 2], Option<Brief>)> {
        let versions = self.versions(all).await?;
        let Some(current) = Version::current(&versions) else { return Ok(([None, None], None)) };
        let (before, mut brief) = (Version::base_of(&versions, current), None);
        if let (Some(briefs), Some(before)) = (briefs, before) {
            let pair = [&versions[before], &versions[current]];
            let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
            if !is_late {
                // One service that is too large to compare must not take the others' rows with it.
                match briefs.get(self, all, pair).await {
                    Err(StoreError::OverBudget(_)) if deadline.is_some() => {}
                    drawn => brief = Some(drawn?),
                }
            }
            brief = brief.or_else(|| briefs.last_known(all, pair));
        }
        let names = [before, Some(current)].map(|index| Some(versions[index?].name.clone()));
        Ok((names, brief))
    }

    pub async fn fleet_selections(&self, fleet: &FleetSelection) -> Result<Selections> {
        let FleetSelection { services, type_name, matchers, range } = fleet.clone();
        let mut found = Selections::default();
        for service in self.store.services(&services, range).await? {
            let Some(known) = service.types.iter().find(|known| known.name == type_name) else { continue };
            if known.unit == *found.unit.get_or_insert(known.unit) {
                let (type_name, matchers) = (type_name.clone(), matchers.clone());
                found.each.push(Selection { service: service.name, type_name, matchers, range });
            } else {
                found
                    .warnings
                    .push(format!("{:?} is left out: it has this type in {}", service.name, known.unit));
            }
        }
        Ok(found)
    }

    pub(super) async fn census(&self, fleet: &FleetSelection) -> Result<Census> {
        let Selections { each: selections, unit, warnings } = self.fleet_selections(fleet).await?;
        let nothing = self.store.select("", None, &fleet.matchers, fleet.range).await?;
        let mut profile_type = nothing.profile_type(&fleet.type_name);
        profile_type.unit = unit.unwrap_or(profile_type.unit);
        // Matchers on an instance label are answered from series, whose buckets may be coarser.
        let range = nothing.coverage(fleet.range, !fleet.matchers.is_empty());
        let step = round_step(range, SPARKLINE_POINTS);
        let members = selections
            .into_iter()
            .map(|selection| self.member(Selection { range: range.range(), ..selection }, step));
        let mut members: Vec<Member> =
            stream::iter(Vec::from_iter(members)).buffered(AT_ONCE).try_collect().await?;
        members.retain(|member| member.totals.seen.is_some());

        // A profile of no duration is taken to fill its bucket.
        let seen = |totals: &Totals| {
            let seen = totals.seen?;
            let buckets =
                TimeRange { from: floor_to(seen.from, FINEST_STEP), to: ceil_to(seen.to, FINEST_STEP) };
            Some(if totals.quality.duration_ms == 0 { buckets } else { seen })
        };
        let seconds = seconds_in(members.iter().flat_map(|member| member.steps.values()).filter_map(seen));
        let meter = Meter::new(profile_type.clone(), []);
        let mut census = Census { profile_type, meter, range, members: Vec::new(), warnings, step, seconds };
        members.sort_by(|a, b| census.cost_of(b).total_cmp(&census.cost_of(a)));
        census.members = members;
        Ok(census)
    }

    async fn member(&self, selection: Selection, step: i64) -> Result<Member> {
        let selected = self.select(&selection).await?;
        let grain = Grain { slice_seconds: step, ..Grain::TOTALS };
        let start = move |piece: &Piece<'_>| Some(floor_to(piece.bucket, step));
        let (steps, _) = self.grouped_totals(&selected, selection.range, grain, start).await?;
        let mut totals = Totals::default();
        steps.values().for_each(|step| totals.add(step));
        Ok(Member { hosts: selected.host_count(&totals.series), selection, totals, steps })
    }
}
