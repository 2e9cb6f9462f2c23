//! All services side by side.

mod totals;

use std::time::Duration;

use flamekeep_profile::Unit;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::ToSchema;

use super::{VerdictSummary, Version};
use crate::clock::{TimeRange, floor_to};
use crate::matchers::Matchers;
use crate::query::timeline::step_times;
use crate::query::{Axis, ChartOptions, Engine, Line, Measured, Selection, Sources, round_step};
use crate::store::{Coverage, Result, StoreError};
use crate::tokens::Services;
use totals::Member;

const SPARKLINE_POINTS: i64 = 60;

/// How long a request with matchers spends on verdicts of its own, for the costliest services.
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
    /// `version` against the one before. It is worked out in the background, a few seconds after a new
    /// version's first profile. With `match`, a request draws those that it can in two seconds, costliest first.
    #[schema(required)]
    pub comparison: Option<VerdictSummary>,
}

/// A service's row before its verdict.
struct FleetRow {
    service: FleetService,
    /// The service over all time, and its previous and current versions.
    to_compare: Option<Box<(Selection, [Version; 2])>>,
}

impl Engine {
    pub async fn fleet(&self, fleet: &FleetSelection, with_verdicts: bool) -> Result<Fleet> {
        let totals =
            self.map_fleet(fleet, |member, range| self.fleet_row(member, range, fleet.range.to)).await?;
        let (cost, range) = (totals.cost(), totals.range);
        let verdicts =
            if with_verdicts { self.fleet_verdicts(fleet, &totals.members).await? } else { Vec::new() };
        let mut services = Vec::from_iter(totals.members.into_iter().map(|row| row.service));
        for (service, verdict) in services.iter_mut().zip(verdicts) {
            let can_change = self.can_change(service.last_seen);
            service.comparison = verdict.map(|verdict| VerdictSummary { can_change, ..verdict });
        }
        let step = round_step(range, SPARKLINE_POINTS);
        Ok(Fleet {
            seconds: totals.seconds,
            cost,
            cost_unit: totals.cost_unit,
            type_name: totals.profile_type.name,
            unit: totals.profile_type.unit,
            range,
            step_seconds: step,
            times: step_times(range, step),
            services,
            warnings: totals.warnings,
        })
    }

    /// Its versions are those from before `end`.
    async fn fleet_row(&self, member: Member, range: Coverage, end: i64) -> Result<FleetRow> {
        let Member { measured, cost, totals, sources } = member;
        let all = Selection { range: TimeRange { from: 0, to: end }, ..measured.selection.clone() };
        let (sparkline, versions) = tokio::try_join!(self.sparkline(&measured, range), self.versions(&all))?;
        let pair = Version::current_pair(&versions);
        let service = FleetService {
            name: all.service.clone(),
            cost,
            cost_range: measured.drawn,
            sources,
            hosts: measured.selected.host_count(&totals.series),
            last_seen: totals.seen.unwrap_or_default().to,
            sparkline,
            version: Version::current(&versions).map(|current| versions[current].name.clone()),
            previous_version: pair.map(|[before, _]| before.name.clone()),
            comparison: None,
        };
        Ok(FleetRow { service, to_compare: pair.map(|pair| Box::new((all, pair.map(Version::clone)))) })
    }

    async fn sparkline(&self, measured: &Measured, range: Coverage) -> Result<Vec<Option<f64>>> {
        let step = round_step(range, SPARKLINE_POINTS);
        let (times, axis) = (step_times(range, step), Axis::aligned(floor_to(range.from, step), step));
        let chart = self.chart(measured, axis, &ChartOptions::default()).await?;
        let rates = measured.rates(chart.lines.first().unwrap_or(&Line::default()), axis, times.len());
        let or_idle = |(rate, time): (Option<f64>, i64)| rate.or((time < measured.drawn.to).then_some(0.0));
        Ok(rates.into_iter().zip(times).map(or_idle).collect())
    }

    /// Each row's verdict, in their order.
    async fn fleet_verdicts(
        &self,
        fleet: &FleetSelection,
        rows: &[FleetRow],
    ) -> Result<Vec<Option<VerdictSummary>>> {
        if fleet.matchers.is_empty() {
            let wanted = rows.iter().map(|row| {
                let (all, pair) = row.to_compare.as_deref()?;
                Some((all.service.as_str(), pair.each_ref().map(|version| version.name.as_str())))
            });
            return self.stored_verdicts(&fleet.type_name, &Vec::from_iter(wanted)).await;
        }
        // Stored verdicts are of whole services.
        let (deadline, mut verdicts) = (Instant::now() + VERDICT_TIME, Vec::new());
        for row in rows {
            verdicts.push(match row.to_compare.as_deref().filter(|_| Instant::now() <= deadline) {
                Some((all, pair)) => match self.draw_verdict(all, pair.each_ref()).await {
                    // One service that is too large to compare must not take the others' rows with it.
                    Err(StoreError::OverBudget(_)) => None,
                    drawn => Some(drawn?),
                },
                None => None,
            });
        }
        Ok(verdicts)
    }
}
