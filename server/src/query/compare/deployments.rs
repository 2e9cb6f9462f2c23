use std::collections::BTreeMap;

use flamekeep_profile::{Unit, VERSION_LABEL};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{VerdictSummary, Version};
use crate::clock::{TimeRange, floor_to, seconds_in};
use crate::query::instances::{count_time_once, instance_keys};
use crate::query::rate::Meter;
use crate::query::timeline::step_times;
use crate::query::{Axis, Engine, RunningCost, Selection, Sources, round_step};
use crate::store::{Coverage, Result, Totals};

const ROLLOUT_POINTS: i64 = 120;

#[derive(Clone, Copy, Debug)]
pub struct DeploymentOptions {
    pub limit: usize,
    /// How many of the newest are compared with the one before.
    pub compared: usize,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Deployments {
    pub service: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub unit: Unit,
    pub cost_unit: String,
    /// From the first of these deployments to the last.
    pub range: Coverage,
    pub step_seconds: i64,
    /// The start of each step.
    pub times: Vec<i64>,
    /// Newest first.
    pub deployments: Vec<Deployment>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Deployment {
    pub version: String,
    /// May be before the range.
    pub first_seen: i64,
    pub last_seen: i64,
    /// Whether it still ran at the end of the range, or now if that is sooner.
    pub running: bool,
    /// Whether it is the newest of those that ran when the service was last seen.
    pub current: bool,
    pub hosts: usize,
    pub instances: usize,
    /// The mean while it ran, of all its instances together.
    pub cost: f64,
    /// The mean for each instance, while that ran.
    pub instance_cost: f64,
    /// How many of its instances ran together, on average.
    pub instances_at_once: f64,
    /// Its share of the running instances at each of `times`, from 0 to 1.
    pub rollout: Vec<f64>,
    /// Against the deployment before it.
    #[schema(required)]
    pub comparison: Option<VerdictSummary>,
}

impl Engine {
    pub async fn deployments(&self, all: &Selection, options: DeploymentOptions) -> Result<Deployments> {
        let selected = self.select(&all.with_versions()).await?;
        let versions = self.versions(all).await?;
        let first_listed = versions.len().saturating_sub(options.limit);
        let listed = &versions[first_listed..];
        let profile_type = selected.profile_type(&all.type_name);
        let meter = Meter::new(profile_type.clone(), listed.iter().map(|version| &version.totals));

        let per_series = selected.is_instance_label(VERSION_LABEL);
        let lives = listed.iter().map(|version| version.seen).reduce(TimeRange::spanning).map(|lives| {
            let from = floor_to(lives.from, selected.coverage(lives, per_series).resolution_seconds);
            TimeRange { from, to: lives.to.max(listed[listed.len() - 1].seen.from + 1).min(all.range.to) }
        });
        let range =
            selected.coverage(lives.unwrap_or(TimeRange { to: all.range.from, ..all.range }), per_series);
        // A profile belongs to the step in which it starts, so shorter steps would be empty by turns.
        let profile_ms =
            listed.iter().map(|it| it.totals.quality.duration_ms / it.totals.quality.profiles.max(1));
        let profile_seconds = (profile_ms.max().unwrap_or(0) / 1000).max(1) as i64;
        let step = round_step(range, (range.range().seconds() / profile_seconds).clamp(1, ROLLOUT_POINTS));
        let mut times = step_times(range, step);
        let mut steps = self.version_steps(&selected, range.range(), step).await?;
        count_time_once(&selected, steps.values_mut());
        let mut of_snapshots = BTreeMap::new();
        // By version and step, how long its instances ran.
        let mut exposures: BTreeMap<(&str, i64), f64> = BTreeMap::new();
        if profile_type.is_snapshot() {
            for Version { name, seen, .. } in listed {
                let matchers = all.matchers.clone().and_equal(VERSION_LABEL, name);
                let life = TimeRange { from: selected.bucket_at(seen.from, true), to: range.to.max(seen.to) };
                let measured = self.measure(&Selection { matchers, range: life, ..all.clone() }, &[]).await?;
                let runs = measured.snapshots.iter().flat_map(|snapshots| snapshots.runs());
                for (index, from, to) in runs.flat_map(|run| Axis::aligned(0, step).steps_in(run)) {
                    *exposures.entry((name, index * step)).or_default() += to - from;
                }
                of_snapshots.extend(measured.held().map(|held| (name, held)));
            }
        } else {
            exposures.extend(
                steps.iter().map(|((name, time), it)| ((&**name, *time), meter.exposure(&it.quality))),
            );
        }
        let mut running = vec![0.0; times.len()];
        for ((_, time), exposure) in &exposures {
            if let Ok(index) = times.binary_search(time) {
                running[index] += exposure;
            }
        }
        times.truncate(running.iter().rposition(|&exposure| exposure > 0.0).map_or(0, |last| last + 1));

        let current = Version::current(&versions);
        // The latest profile is sent only once it has ended.
        let end =
            Version::last_seen(&versions).max(all.range.to.min(self.store.clock().now()) - profile_seconds);
        let mut deployments = Vec::with_capacity(listed.len());
        for (index, version) in versions.iter().enumerate().skip(first_listed).rev() {
            let Version { name, first_seen, seen, totals } = version;
            let at = |&time: &i64| steps.get(&(name.clone(), time));
            let share = |(&time, &all): (&i64, &f64)| {
                exposures.get(&(name.as_str(), time)).filter(|_| all > 0.0).map_or(0.0, |own| own / all)
            };
            let seconds = seconds_in(times.iter().filter_map(|time| at(time)?.seen));
            let mut watched = Totals::default();
            times.iter().filter_map(at).for_each(|step| watched.add(step));
            let RunningCost { cost, instance_cost, instances_at_once } = match of_snapshots.get(name) {
                Some(&held) => held,
                None => self.running_cost((&selected, *seen), &watched, seconds, &meter).await?,
            };
            let comparison =
                match Version::base_of(&versions, index).filter(|_| deployments.len() < options.compared) {
                    Some(before) => self.verdict(all, [&versions[before], version]).await?,
                    None => None,
                };
            deployments.push(Deployment {
                version: name.clone(),
                first_seen: *first_seen,
                last_seen: seen.to,
                running: version.runs_at(end),
                current: current == Some(index),
                hosts: selected.host_count(&totals.series),
                instances: instance_keys(&selected, &totals.series).len(),
                cost,
                instance_cost,
                instances_at_once,
                rollout: times.iter().zip(&running).map(share).collect(),
                comparison,
            });
        }
        let mut present = Totals::default();
        versions.iter().for_each(|version| present.add(&version.totals));
        let mut warnings = Vec::from_iter(Sources::new(&selected, &present.series, all.range).warning());
        if versions.is_empty() {
            warnings.push(self.why_no_versions(all).await?);
        }
        Ok(Deployments {
            service: all.service.clone(),
            cost_unit: meter.unit(),
            type_name: profile_type.name,
            unit: profile_type.unit,
            range,
            step_seconds: step,
            times,
            warnings,
            deployments,
        })
    }

    pub async fn why_no_versions(&self, all: &Selection) -> Result<String> {
        let measured = self.measure(all, &[]).await?;
        let totals = self.started_totals(&measured).await?;
        let emptiness = self.summary(&measured, &totals).await?.warnings.into_iter().next();
        Ok(emptiness.filter(|_| totals.seen.is_none()).unwrap_or_else(|| {
            format!(
                "the profiles have no `{VERSION_LABEL}` label: send one, as in --label {VERSION_LABEL}=1.4"
            )
        }))
    }
}
