//! Exports what configured rules measure as Prometheus metrics. Alerting is left to Prometheus.

mod config;
mod gauges;

use std::time::Duration;

use flamekeep_profile::ProfileType;
use flamekeep_profile::compare::Verdict;
use prometheus::Registry;

use crate::clock::{DAY, TimeRange, floor_to};
use crate::matchers::Matchers;
use crate::query::compare::{FleetSelection, VerdictCache};
use crate::query::{Engine, Selection};
use crate::store::{FINEST_STEP, Result};
pub use config::Rules;
use config::{DeploymentRule, FunctionRule};
use gauges::{Gauges, Published};

/// A window ends this long ago, so that its last profiles have arrived.
const SETTLING_SECONDS: i64 = 30;

/// A service that has been silent for longer has no verdict to alert on.
const SILENCE_SECONDS: i64 = DAY;

/// Never ends.
pub async fn run(rules: Option<&Rules>, engine: &Engine, verdict_cache: &VerdictCache, registry: &Registry) {
    let Some(rules) = rules else { return std::future::pending().await };
    let published = Published::new();
    registry.register(Box::new(published.clone())).expect("no other metric has these names");
    loop {
        let pass = Pass { engine, verdict_cache, gauges: Gauges::new(), now: engine.now() };
        for rule in &rules.functions {
            let to = floor_to(pass.now - SETTLING_SECONDS, FINEST_STEP);
            let range = TimeRange { from: (to - rule.window_seconds).max(0), to };
            for selection in pass.selections(&rule.name, &rule.service, &rule.matchers, range).await {
                pass.note(&rule.name, pass.function(rule, selection).await);
            }
        }
        for rule in &rules.deployments {
            let range = TimeRange { from: pass.now - SILENCE_SECONDS, to: pass.now + 1 };
            for selection in pass.selections(&rule.name, &rule.service, &rule.matchers, range).await {
                pass.note(&rule.name, pass.deployment(rule, selection).await);
            }
        }
        published.replace(&pass.gauges);
        tokio::time::sleep(Duration::from_secs(rules.interval_seconds.unsigned_abs())).await;
    }
}

struct Pass<'a> {
    engine: &'a Engine,
    verdict_cache: &'a VerdictCache,
    gauges: Gauges,
    now: i64,
}

impl Pass<'_> {
    /// The services that a rule is about. The rule counts as healthy until something fails.
    async fn selections(
        &self,
        rule: &str,
        service: &Option<String>,
        matchers: &Matchers,
        range: TimeRange,
    ) -> Vec<Selection> {
        self.gauges.healthy.with_label_values(&[rule]).set(1.0);
        let fleet = FleetSelection {
            services: Default::default(),
            type_name: ProfileType::CPU_NAME.to_owned(),
            matchers: matchers.clone(),
            range,
        };
        let mut selections =
            self.note(rule, self.engine.fleet_selections(&fleet).await).unwrap_or_default().each;
        selections.retain(|selection| service.as_ref().is_none_or(|service| *service == selection.service));
        selections
    }

    fn note<T>(&self, rule: &str, outcome: Result<T>) -> Option<T> {
        let failed = |error: &_| {
            tracing::error!("rule {rule:?}: {error}");
            self.gauges.healthy.with_label_values(&[rule]).set(0.0);
        };
        outcome.inspect_err(failed).ok()
    }

    async fn function(&self, rule: &FunctionRule, selection: Selection) -> Result<()> {
        let function = rule.function.clone();
        let (summary, weight) =
            self.engine.matching_weight(&selection, move |frame| function.is_match(&frame.name)).await?;
        let (all, weight) = (summary.total.weight, weight as f64);
        let Some(rate) = summary.rate.filter(|_| all > 0) else { return Ok(()) };
        let labels = [&rule.name, &selection.service];
        self.gauges.function_cores.with_label_values(&labels).set(weight * rate.per_weight);
        self.gauges.function_share.with_label_values(&labels).set(weight / all as f64);
        Ok(())
    }

    async fn deployment(&self, rule: &DeploymentRule, selection: Selection) -> Result<()> {
        let all = Selection { range: TimeRange { from: 0, ..selection.range }, ..selection };
        let Some(summary) = self.engine.current_verdict(&all, self.verdict_cache).await? else {
            return Ok(());
        };
        let labels = [&*rule.name, &all.service, &summary.target_version, &summary.base_version];
        self.gauges.change.with_label_values(&labels).set(summary.blamed_percent / 100.0);
        for verdict in Verdict::ALL {
            let labels = [&labels[..], &[verdict.name()]].concat();
            self.gauges.verdict.with_label_values(&labels).set(f64::from(verdict == summary.verdict));
        }
        Ok(())
    }
}
