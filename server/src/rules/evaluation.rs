//! One pass over the rules.

use flamekeep_profile::ProfileType;
use flamekeep_profile::compare::Verdict;
use hashbrown::HashMap;

use super::Rules;
use super::config::{DeploymentRule, FunctionRule};
use super::gauges::Gauges;
use crate::clock::{DAY, TimeRange, floor_to};
use crate::matchers::Matchers;
use crate::query::compare::{FleetSelection, Judgement, VerdictSummary, Version};
use crate::query::{Engine, Selection};
use crate::store::{FINEST_STEP, Result};

/// A window ends this long ago, so that its last profiles have arrived.
const SETTLING_SECONDS: i64 = 30;

/// A service that has been silent for longer has no verdict to alert on.
const SILENCE_SECONDS: i64 = DAY;

/// By rule and service. Stored verdicts are of whole services, so a rule with matchers draws its own.
pub(super) type Judgements = HashMap<[String; 2], Judgement>;

pub(super) struct Evaluation<'a> {
    engine: &'a Engine,
    gauges: Gauges,
    now: i64,
    earlier: Judgements,
    judgements: Judgements,
}

impl<'a> Evaluation<'a> {
    pub fn new(engine: &'a Engine, earlier: Judgements) -> Self {
        Self { engine, gauges: Gauges::new(), now: engine.now(), earlier, judgements: Judgements::new() }
    }

    /// The metrics as text, and what the next pass can use again.
    pub async fn run(mut self, rules: &Rules) -> (String, Judgements) {
        for rule in &rules.functions {
            let to = floor_to(self.now - SETTLING_SECONDS, FINEST_STEP);
            let range = TimeRange { from: (to - rule.window_seconds).max(0), to };
            for selection in self.selections(&rule.name, &rule.service, &rule.matchers, range).await {
                self.note(&rule.name, self.function(rule, selection).await);
            }
        }
        for rule in &rules.deployments {
            self.deployments(rule).await;
        }
        (self.gauges.text(), self.judgements)
    }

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

    async fn deployments(&mut self, rule: &DeploymentRule) {
        let range = TimeRange { from: self.now - SILENCE_SECONDS, to: self.now + 1 };
        let mut services = self.selections(&rule.name, &rule.service, &rule.matchers, range).await;
        services.iter_mut().for_each(|all| all.range.from = 0);
        if rule.matchers.is_empty()
            && let Ok(verdicts) = self.engine.current_verdicts(&services).await
        {
            return services.iter().zip(verdicts).for_each(|(all, it)| self.export(rule, all, it));
        }
        // One at a time, so that a service which cannot be read takes no other's metrics with it.
        for all in &services {
            let verdict = self.current_verdict(rule, all).await;
            self.export(rule, all, self.note(&rule.name, verdict).flatten());
        }
    }

    async fn current_verdict(
        &mut self,
        rule: &DeploymentRule,
        all: &Selection,
    ) -> Result<Option<VerdictSummary>> {
        if all.matchers.is_empty() {
            return Ok(self.engine.current_verdicts(std::slice::from_ref(all)).await?.pop().flatten());
        }
        let versions = self.engine.versions(all).await?;
        let Some(pair) = Version::current_pair(&versions) else { return Ok(None) };
        let key = [rule.name.clone(), all.service.clone()];
        let known = self.earlier.remove(&key);
        let judgement = self.engine.judge_anew(all, pair, known.as_ref()).await?.or(known);
        self.judgements.extend(judgement.clone().map(|judgement| (key, judgement)));
        Ok(judgement.map(|judgement| judgement.summary))
    }

    fn export(&self, rule: &DeploymentRule, all: &Selection, summary: Option<VerdictSummary>) {
        let Some(summary) = summary else { return };
        let labels = [&*rule.name, &all.service, &summary.target_version, &summary.base_version];
        self.gauges.change.with_label_values(&labels).set(summary.blamed_percent / 100.0);
        for verdict in Verdict::ALL {
            let labels = [&labels[..], &[verdict.name()]].concat();
            self.gauges.verdict.with_label_values(&labels).set(f64::from(verdict == summary.verdict));
        }
    }
}
