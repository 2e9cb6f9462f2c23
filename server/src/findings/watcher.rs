//! Visits the services that have new profiles, one at a time.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flamekeep_profile::findings::{Memo, Scale};
use futures_util::FutureExt;
use hashbrown::{HashMap, HashSet};
use prometheus::HistogramTimer;
use tokio::sync::Mutex;

use super::records::{LONGEST_SILENCE, Records};
use super::schedule::{LastVisit, Plan};
use super::{MOST_READ, look, weekly};
use crate::clock::{DAY, HOUR, MINUTE, TimeRange, floor_to};
use crate::metrics::Metrics;
use crate::query::Engine;
use crate::store::{FindingFilter, Pass, Result, ServiceId, Store, StoreError, Turn, Watch};
use crate::tokens::Services;

/// After this, a pass asks again what is due, so that long looks do not hold up the glances.
const LONGEST_PASS: Duration = Duration::from_secs(20);

/// How long a service is left alone after an error that may pass, and after one that will not.
const RETRY_SECONDS: [i64; 2] = [MINUTE, HOUR];

pub struct Watcher {
    store: Store,
    engine: Engine,
    metrics: Arc<Metrics>,
    memories: Mutex<HashMap<ServiceId, Memory>>,
}

/// It only saves work, so another server can take over without it.
#[derive(Default)]
struct Memory {
    last: LastVisit,
    /// By type.
    memos: HashMap<String, Memo>,
    retry_at: i64,
}

impl Watcher {
    pub fn new(store: Store, engine: Engine, metrics: Arc<Metrics>) -> Self {
        Self { store, engine, metrics, memories: Mutex::default() }
    }

    /// Does nothing while another server has the turn. One service's error does not hold up the others.
    pub async fn pass(&self) -> Pass {
        self.visit_all().await.unwrap_or_else(|error| Err(error).into())
    }

    async fn visit_all(&self) -> Result<Pass> {
        let (mut memories, mut pass) = (self.memories.lock().await, Pass::from(Ok(())));
        let Some(turn) = self.store.turn_at("findings").await? else {
            memories.clear();
            return Ok(pass);
        };
        let (watches, now, started) = (self.store.watches().await?, self.store.clock().now(), Instant::now());
        let existing: HashSet<ServiceId> = watches.iter().map(|watch| watch.service).collect();
        memories.retain(|service, _| existing.contains(service));
        let mut due = Vec::from_iter(watches.iter().filter_map(|watch| {
            let memory = memories.entry(watch.service).or_default();
            Some((watch, Plan::new(watch, memory.last, now)))
                .filter(|it| !it.1.is_empty() && now >= memory.retry_at)
        }));
        due.sort_by_key(|(watch, plan)| (plan.late.is_none(), plan.is_round, watch.looked_at));
        for (watch, plan) in due {
            if started.elapsed() > LONGEST_PASS {
                pass.has_more = true;
                break;
            }
            // It is put back only if all was stored, or rises would count as judged that were not.
            let memory = memories.remove(&watch.service).unwrap_or_default();
            // One service's data must not stop the server each time that it starts.
            let visit = self.visit(&turn, watch, plan, memory, &mut pass);
            let visited = AssertUnwindSafe(visit).catch_unwind().await;
            let memory = visited.unwrap_or(Err(StoreError::Interrupted)).unwrap_or_else(|error| {
                let retry_at = now + RETRY_SECONDS[usize::from(!error.may_pass())];
                pass.outcome = Err(error);
                Memory { retry_at, ..Memory::default() }
            });
            memories.insert(watch.service, memory);
        }
        Ok(pass)
    }

    async fn visit(
        &self,
        turn: &Turn,
        watch: &Watch,
        mut plan: Plan,
        mut memory: Memory,
        pass: &mut Pass,
    ) -> Result<Memory> {
        // Whoever may read this service may see its findings, so they name only what such a reader is shown.
        let services = Services::from(Some(vec![watch.name.clone()]));
        let (engine, now) = (self.engine.for_reader(services.clone()), self.store.clock().now());
        let mut prompted = Vec::new();
        if let Some(end) = plan.glance_end {
            prompted = self.glance(&engine, watch, end, &mut memory, pass).await?;
        }
        // A look that only a glance calls for is only at the types that called for it.
        let extra = plan.glance_end.map(|end| (Scale::MINUTES, end));
        let extra = extra.filter(|look| !prompted.is_empty() && !plan.looks.contains(look));
        plan.looks.extend(extra);
        if plan.looks.is_empty() && !plan.is_round && plan.late.is_none() {
            return Ok(memory);
        }

        let oldest = plan.late.map_or(now, |late| late.buckets.from) - Scale::DAYS.window_seconds() - DAY;
        let filter = FindingFilter {
            services: &services,
            type_name: None,
            state: None,
            range: TimeRange { from: oldest, ..TimeRange::EVER },
            with_tracking: true,
            limit: MOST_READ,
        };
        let mut records = Records::new(&watch.name, &self.store.findings(filter).await?, now)?;
        for &(scale, end) in &plan.looks {
            let _timer = self.timer(scale.name);
            let range = TimeRange { from: scale.window(end).start - 8 * DAY, to: end };
            for subject in engine.subjects(&watch.name, range).await? {
                let name = &subject.profile_type.name;
                if extra == Some((scale, end)) && !prompted.contains(name) {
                    continue;
                }
                let mut memo = memory.memos.remove(name).unwrap_or_default();
                if plan.late.is_some() {
                    memo.forget(scale);
                }
                let looked = look::look(&engine, &subject, (records.clone(), memo), (scale, end)).await;
                if let Some((updated, memo)) = unless_damaged(looked, pass)? {
                    records = updated;
                    memory.memos.insert(name.clone(), memo);
                }
            }
        }
        let mut changes = Vec::new();
        if plan.is_round || plan.looks.iter().any(|(scale, _)| *scale != Scale::MINUTES) {
            let _timer = self.timer("week");
            let day = floor_to(now, DAY) - DAY;
            let heard =
                engine.subjects(&watch.name, TimeRange { from: day - LONGEST_SILENCE, to: now }).await?;
            records.resolve_silent(&heard);
            if watch.buckets.from < day - 6 * DAY {
                for subject in &heard {
                    let change = weekly::change(&engine, &watch.name, subject, day).await;
                    changes.extend(unless_damaged(change, pass)?.flatten());
                }
            }
        }
        memory.last.has_young_finding = records.has_young();
        let mut seen = records.into_seen();
        (seen.looked_at, seen.late, seen.weekly) = (plan.is_round.then_some(now), plan.late, changes);
        if plan.is_round || plan.late.is_some() || !seen.findings.is_empty() {
            self.store.save_seen(turn, watch.service, &seen).await?;
        }
        Ok(memory)
    }

    /// Returns the types that call for a look.
    async fn glance(
        &self,
        engine: &Engine,
        watch: &Watch,
        end: i64,
        memory: &mut Memory,
        pass: &mut Pass,
    ) -> Result<Vec<String>> {
        let (_timer, mut prompted) = (self.timer("glance"), Vec::new());
        (memory.last.glance_end, memory.last.was_unusual) = (end, false);
        if end - watch.buckets.from < Scale::MINUTES.least_seconds() {
            return Ok(prompted);
        }
        for subject in engine.subjects(&watch.name, TimeRange { from: end - HOUR, to: end }).await? {
            let memo = memory.memos.entry_ref(&subject.profile_type.name).or_default();
            if unless_damaged(look::glance(engine, &subject, memo, end).await, pass)? == Some(true) {
                prompted.push(subject.profile_type.name);
            }
            memory.last.was_unusual |= memo.is_unusual();
        }
        Ok(prompted)
    }

    fn timer(&self, look: &str) -> HistogramTimer {
        self.metrics.look_seconds.with_label_values(&[look]).start_timer()
    }
}

/// A damaged block stays in a look's range for up to weeks, so it must not keep the other looks from being stored.
fn unless_damaged<T>(result: Result<T>, pass: &mut Pass) -> Result<Option<T>> {
    match result {
        Err(damage @ StoreError::Damaged(_)) => {
            pass.outcome = Err(damage);
            Ok(None)
        }
        result => result.map(Some),
    }
}
