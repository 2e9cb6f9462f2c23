//! All services side by side.

use std::time::Duration;

use flamekeep_profile::{ProfileType, Unit};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::ToSchema;

use super::{Brief, Briefs, Version};
use crate::clock::{TimeRange, floor_to};
use crate::matchers::Matchers;
use crate::query::measured::{UPLOADED_LABEL, UPLOADS_SERVICE};
use crate::query::rate::Meter;
use crate::query::timeline::step_times;
use crate::query::{Axis, ChartOptions, Engine, Line, Measured, Selection, Sources, round_step};
use crate::store::{Coverage, Result, StoreError, Totals};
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
    /// The length of the range, up to now.
    pub seconds: i64,
    /// The sum of the services' costs.
    pub cost: f64,
    /// Costliest first.
    pub services: Vec<FleetService>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FleetService {
    pub name: String,
    /// The service's `rate`, as every other route gives it for this range.
    pub cost: f64,
    /// What `cost` is a mean over: the range, less the last seconds that cannot have arrived yet.
    pub cost_range: TimeRange,
    pub sources: Sources,
    pub hosts: usize,
    pub last_seen: i64,
    /// The cost at each of `times`; null where it cannot have arrived yet.
    pub sparkline: Vec<Option<f64>>,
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

/// The services that have data in a range, costliest first.
pub(super) struct FleetTotals {
    pub profile_type: ProfileType,
    pub cost_unit: String,
    pub range: Coverage,
    pub seconds: i64,
    pub members: Vec<Member>,
    pub warnings: Vec<String>,
}

pub(super) struct Member {
    pub measured: Measured,
    pub cost: f64,
    totals: Totals,
    sources: Sources,
}

impl FleetTotals {
    pub fn cost(&self) -> f64 {
        self.members.iter().fold(0.0, |sum, member| sum + member.cost)
    }
}

impl Engine {
    pub async fn fleet(&self, fleet: &FleetSelection, briefs: Option<&Briefs>) -> Result<Fleet> {
        let totals = self.fleet_totals(fleet).await?;
        let (range, step) = (totals.range, round_step(totals.range, SPARKLINE_POINTS));
        let (times, axis) = (step_times(range, step), Axis::aligned(floor_to(range.from, step), step));
        let deadline = Instant::now() + VERDICT_TIME;
        let mut rows = Vec::new();
        for Member { measured, cost, totals, sources } in &totals.members {
            rows.push(async {
                let chart = self.chart(measured, axis, &ChartOptions::default()).await?;
                let rates =
                    measured.rates(chart.lines.first().unwrap_or(&Line::default()), axis, times.len());
                let or_idle =
                    |(rate, &time): (Option<f64>, _)| rate.or((time < measured.drawn.to).then_some(0.0));
                let sparkline = rates.into_iter().zip(&times).map(or_idle).collect();
                let all =
                    Selection { range: TimeRange { from: 0, ..fleet.range }, ..measured.selection.clone() };
                let ([previous_version, version], comparison) =
                    self.current_version(&all, briefs, Some(deadline)).await?;
                Ok::<_, StoreError>(FleetService {
                    name: all.service,
                    cost: *cost,
                    cost_range: measured.drawn,
                    sources: sources.clone(),
                    hosts: measured.selected.host_count(&totals.series),
                    last_seen: totals.seen.unwrap_or_default().to,
                    sparkline,
                    version,
                    previous_version,
                    comparison,
                })
            });
        }
        let services = stream::iter(rows).buffered(AT_ONCE).try_collect().await?;
        Ok(Fleet {
            seconds: totals.seconds,
            cost: totals.cost(),
            cost_unit: totals.cost_unit,
            type_name: totals.profile_type.name,
            unit: totals.profile_type.unit,
            range,
            step_seconds: step,
            times,
            services,
            warnings: totals.warnings,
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
            brief = brief.or_else(|| briefs.last_known(self.store.reader(), all, pair));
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
                let (type_name, mut matchers) = (type_name.clone(), matchers.clone());
                if service.name == UPLOADS_SERVICE {
                    // Files that were dropped on the page are no work of the fleet's.
                    matchers = matchers.and_equal(UPLOADED_LABEL, "");
                }
                found.each.push(Selection { service: service.name, type_name, matchers, range });
            } else {
                found
                    .warnings
                    .push(format!("{:?} is left out: it has this type in {}", service.name, known.unit));
            }
        }
        Ok(found)
    }

    pub(super) async fn fleet_totals(&self, fleet: &FleetSelection) -> Result<FleetTotals> {
        let Selections { each: selections, unit, mut warnings } = self.fleet_selections(fleet).await?;
        let nothing = self.store.select("", None, &fleet.matchers, fleet.range).await?;
        let mut profile_type = nothing.profile_type(&fleet.type_name);
        profile_type.unit = unit.unwrap_or(profile_type.unit);
        // Matchers on an instance label are answered from series, whose buckets may be coarser.
        let range = nothing.coverage(fleet.range, !fleet.matchers.is_empty());
        let members = selections
            .into_iter()
            .map(|selection| self.member(Selection { range: range.range(), ..selection }));
        let mut members: Vec<Member> =
            stream::iter(Vec::from_iter(members)).buffered(AT_ONCE).try_collect().await?;
        members.retain(|member| member.totals.seen.is_some());
        members.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        warnings.extend(members.iter().filter_map(|Member { measured, sources, .. }| {
            Some(format!("{}: {}", measured.selection.service, sources.warning()?))
        }));
        Ok(FleetTotals {
            cost_unit: Meter::new(profile_type.clone(), []).unit(),
            profile_type,
            seconds: range.range().within(TimeRange { from: 0, to: self.store.clock().now() }).seconds(),
            range,
            members,
            warnings,
        })
    }

    async fn member(&self, selection: Selection) -> Result<Member> {
        let measured = self.measure(&selection, &[]).await?;
        let (selected, range) = (&measured.selected, measured.coverage.range());
        let totals = if measured.profile_type.is_snapshot() {
            self.totals(selected, range).await?.0
        } else {
            measured.reaching.clone()
        };
        let sources = Sources::new(selected, &totals.series, range);
        Ok(Member { cost: measured.rate.as_ref().map_or(0.0, |rate| rate.value), measured, totals, sources })
    }
}
