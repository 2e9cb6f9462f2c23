//! Draws and stores the verdicts on all deployments, on one server at a time.
//!
//! A writer asks for a look at a service when that gets a new version or late data. More looks follow at growing
//! intervals, since each minute adds less to what is known. So a service that deploys nothing costs next to nothing.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::time::Instant;

use flamekeep_profile::capture::captured_service;
use flamekeep_profile::compare::Verdict;
use flamekeep_profile::{ProfileType, VERSION_LABEL};
use futures_util::FutureExt;

use super::verdicts::StoredVerdict;
use super::{VerdictSummary, Version};
use crate::clock::{DAY, HOUR, MINUTE, TimeRange};
use crate::matchers::Matchers;
use crate::query::{Engine, Selection};
use crate::store::{Notice, NoticeKind, Pass, PendingVerdicts, Result, StoreError, Turn, VerdictUpdate};
use crate::tokens::Services;

/// Then other services get a look.
const VERDICTS_IN_A_LOOK: usize = 3;

const SHORTEST_WAIT: i64 = 5;
/// While data keeps arriving late, a service rests for this many times as long as its look took, up to a limit.
const REST_FACTOR: f64 = 10.0;
const LONGEST_REST: i64 = 20;

/// A service that has been silent for this long is not looked at again, and an older deployment is no news.
const RECENT_SECONDS: i64 = 2 * DAY;
/// A deployment's first minutes are its start, and say little.
const YOUNGEST_NOTIFIED: i64 = 5 * MINUTE;
/// A notice takes two looks that agree, at most this far apart.
const CONFIRM_SECONDS: i64 = 10 * MINUTE;

/// How closely a type is followed.
struct Effort {
    /// How many of the newest deployments get a verdict.
    deployments: usize,
    /// The wait for the next look, as a multiple of the time since the last news.
    wait_factor: f64,
    notifies: bool,
}

impl Effort {
    /// Only `cpu` is on the Fleet page, and an SDK sends up to ten other types.
    fn of(type_name: &str) -> Self {
        match type_name {
            ProfileType::CPU_NAME => Self { deployments: 20, wait_factor: 0.5, notifies: true },
            _ => Self { deployments: 1, wait_factor: 3.0, notifies: false },
        }
    }
}

impl Engine {
    /// Looks at some of the services that are due. One service's error does not hold up the others.
    pub async fn judge_deployments(&self) -> Pass {
        self.for_reader(Services::default()).judge_due().await.unwrap_or_else(|error| Err(error).into())
    }

    async fn judge_due(&self) -> Result<Pass> {
        let (due, idle) = (self.store.due_verdicts().await?, Pass::from(Ok(())));
        if due.is_empty() {
            return Ok(idle);
        }
        let Some(turn) = self.store.turn_at("verdicts").await? else { return Ok(idle) };
        let mut outcome = Ok(());
        for pending in &due {
            outcome = outcome.and(self.look_and_save(&turn, pending).await?);
        }
        Ok(Pass { has_more: true, outcome })
    }

    /// The inner error is the service's own. What was found before it is kept.
    async fn look_and_save(&self, turn: &Turn, pending: &PendingVerdicts) -> Result<Result<()>> {
        let started = Instant::now();
        let (changed, notices) = Default::default();
        let mut update = VerdictUpdate { changed, versions: None, notices, next_look: None, not_before: 0 };
        // One service's data must not stop the server each time that it starts.
        let outcome = AssertUnwindSafe(self.look(pending, &mut update)).catch_unwind().await;
        let outcome = outcome.unwrap_or(Err(StoreError::Interrupted));
        let rest = (REST_FACTOR * started.elapsed().as_secs_f64()).ceil() as i64;
        update.not_before = self.now() + rest.min(LONGEST_REST);
        if let Err(error) = &outcome {
            tracing::warn!(
                "cannot judge the deployments of {:?}: {error}",
                pending.service.as_deref().unwrap_or("")
            );
            update.next_look = Some(self.now() + if error.may_pass() { MINUTE } else { HOUR });
        }
        self.store.save_verdicts(turn, pending, &update).await.map(|()| outcome)
    }

    async fn look(&self, pending: &PendingVerdicts, update: &mut VerdictUpdate<StoredVerdict>) -> Result<()> {
        let Some(service) = pending.service.as_ref().filter(|name| captured_service(name).is_none()) else {
            return Ok(());
        };
        let all = Selection {
            service: service.clone(),
            type_name: pending.type_name.clone(),
            matchers: Matchers::default(),
            range: TimeRange::EVER,
            spans: None,
        };
        let (effort, now) = (Effort::of(&all.type_name), self.now());
        let versions = self.versions(&all).await?;
        update.versions = Some(versions.iter().map(|version| version.name.clone()).collect());
        let pairs = pairs_to_judge(&versions, effort.deployments);
        let Some(newest) = versions.last().filter(|_| !pairs.is_empty()) else { return Ok(()) };

        let news = pending.asked_at.max(newest.first_seen);
        let wait = (effort.wait_factor * (now - news) as f64) as i64;
        let is_live = Version::last_seen(&versions).max(news) > now - RECENT_SECONDS;
        update.next_look = is_live.then_some(now + wait.clamp(SHORTEST_WAIT, DAY));

        let targets =
            Vec::from_iter(pairs.iter().map(|[_, target]| (service.as_str(), target.name.as_str())));
        let stored = self.store.verdicts::<StoredVerdict>(&all.type_name, &targets).await?;
        for (index, (pair, known)) in pairs.into_iter().zip(stored).enumerate() {
            if update.changed.len() >= VERDICTS_IN_A_LOOK {
                update.next_look = Some(now);
                break;
            }
            let was_regressed = known.as_ref().is_some_and(is_regressed);
            // New symbols are seldom those of an old deployment.
            let stands = index > 0 && known.as_ref().is_some_and(|it| it.judgement.covers(pair));
            let new = if stands { None } else { self.verdict_to_store(&all, pair, known.as_ref()).await? };
            let mut is_changed = new.is_some();
            let Some(mut verdict) = new.or(known) else { continue };

            let (target, age) = (pair[1], now - pair[1].first_seen);
            if effort.notifies && is_regressed(&verdict) && !verdict.is_notified && age < RECENT_SECONDS {
                if was_regressed && age >= YOUNGEST_NOTIFIED {
                    update.notices.push(notice(&all, &verdict.judgement.summary, target.first_seen));
                    (verdict.is_notified, is_changed) = (true, true);
                } else {
                    update.next_look = update.next_look.map(|next| next.min(now + CONFIRM_SECONDS));
                }
            }
            if is_changed {
                update.changed.push((target.name.clone(), verdict));
            }
        }
        Ok(())
    }

    /// `None` if `known` still stands.
    async fn verdict_to_store(
        &self,
        all: &Selection,
        pair: [&Version; 2],
        known: Option<&StoredVerdict>,
    ) -> Result<Option<StoredVerdict>> {
        let Some(judgement) = self.judge_anew(all, pair, known.map(|it| &it.judgement)).await? else {
            return Ok(None);
        };
        let mut limited = None;
        if self.store.symbols_revision().await? > 0 {
            let reader = self.for_reader(Some(vec![all.service.clone()]).into());
            limited = Some(reader.draw_verdict(all, pair).await?);
        }
        Ok(Some(StoredVerdict { judgement, limited, is_notified: known.is_some_and(|it| it.is_notified) }))
    }
}

/// The current deployment, which after a rollback is an old one, and then the newest. Each follows its base.
fn pairs_to_judge(versions: &[Version], count: usize) -> Vec<[&Version; 2]> {
    let current = Version::current(versions);
    let newest = (0..versions.len()).rev().take(count).filter(|&index| Some(index) != current);
    let pair = |target: usize| Some([&versions[Version::base_of(versions, target)?], &versions[target]]);
    current.into_iter().chain(newest).filter_map(pair).collect()
}

fn is_regressed(verdict: &StoredVerdict) -> bool {
    verdict.judgement.summary.verdict == Verdict::Regressed
}

fn notice(all: &Selection, summary: &VerdictSummary, began: i64) -> Notice {
    let (base, target) = (summary.base_version.as_str(), summary.target_version.as_str());
    let map = |pairs: [(&str, &str); 3]| -> BTreeMap<String, String> {
        let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
        given.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    let function = summary.function.as_deref().unwrap_or_default();
    Notice {
        kind: NoticeKind::Deployment,
        service: all.service.clone(),
        type_name: all.type_name.clone(),
        began,
        title: format!("{}: version {target} has regressed", all.service),
        text: summary.sentence.clone(),
        labels: map([(VERSION_LABEL, target), ("base_version", base), ("function", function)]),
        page: map([("view", "compare"), ("base_version", base), ("target_version", target)]),
        details: serde_json::to_value(summary).expect("a verdict can be written as JSON"),
    }
}
