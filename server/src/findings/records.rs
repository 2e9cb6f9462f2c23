//! One service's findings while the watcher works on them: which are new, which the same, and which are over.

use flamekeep_profile::findings::{Baseline, Resource, Scale, Series, Shape, Standing};
use serde::{Deserialize, Serialize};

use super::{Finding, FindingState, Report, json, parse};
use crate::clock::{DAY, HOUR};
use crate::query::Subject;
use crate::store::{FindingRow, Result, Seen};
use crate::tokens::random_bytes;

/// A finding is resolved once its type has had no profiles for this long.
pub const LONGEST_SILENCE: i64 = 7 * DAY;

/// A size is renewed once it is off by more than this part.
const RESIZE: f64 = 0.25;

#[derive(Clone, Serialize, Deserialize)]
struct Tracking {
    baseline: Baseline,
    is_waiting: bool,
    /// Of the look that found it.
    step_seconds: i64,
    end: i64,
    /// By the server's clock.
    found_at: i64,
    is_notified: bool,
}

#[derive(Clone)]
struct Record {
    finding: Finding,
    tracking: Tracking,
    is_stored: bool,
    is_changed: bool,
}

/// A cause that a look has shown.
pub struct Sighting {
    pub began: i64,
    pub report: Report,
    pub baseline: Baseline,
}

#[derive(Clone)]
pub struct Records {
    service: String,
    now: i64,
    all: Vec<Record>,
    withdrawn: Vec<String>,
}

impl Records {
    pub fn new(service: &str, rows: &[FindingRow], now: i64) -> Result<Self> {
        let record = |row: &FindingRow| {
            Ok(Record {
                finding: Finding::of(row)?,
                tracking: parse(&row.tracking)?,
                is_stored: true,
                is_changed: false,
            })
        };
        let all = rows.iter().map(record).collect::<Result<_>>()?;
        Ok(Self { service: service.to_owned(), now, all, withdrawn: Vec::new() })
    }

    /// Of those that can explain a rise in this look, dismissed or not. An older jump is in all of its steps.
    pub fn baselines(
        &self,
        subject: &Subject,
        (scale, end): (Scale, i64),
    ) -> impl Iterator<Item = &Baseline> {
        let start = scale.window(end).start;
        let still_rises = move |it: &Finding| it.report.shape == Shape::Growth || it.began + DAY > start;
        self.all
            .iter()
            .filter(move |it| it.is_unresolved_of(subject) && still_rises(&it.finding))
            .map(|it| &it.tracking.baseline)
    }

    /// Most rollbacks come within a day.
    pub fn has_young(&self) -> bool {
        self.all.iter().any(|it| it.finding.resolved.is_none() && it.finding.began > self.now - DAY)
    }

    /// Resolves those whose cost has returned, and renews the sizes of the others.
    pub fn follow(&mut self, subject: &Subject, series: &Series<'_>, (scale, end): (Scale, i64)) {
        for Record { finding, tracking, is_changed, .. } in
            self.all.iter_mut().filter(|it| it.is_unresolved_of(subject))
        {
            // Long steps end a while ago, and older looks know nothing of today.
            let is_current = end + scale.step_seconds > finding.last_seen;
            match series.standing(&tracking.baseline, finding.began).filter(|_| is_current) {
                None => continue,
                Some(Standing::Returned { at }) => (finding.resolved, finding.last_seen) = (Some(at), at),
                Some(Standing::Raised(factor)) => {
                    finding.last_seen = end.max(finding.last_seen);
                    // A jump grows while it is rolled out. A later one is another finding.
                    let may_grow = finding.report.shape == Shape::Growth || end < finding.began + DAY;
                    if may_grow && factor > 1.0 + RESIZE {
                        finding.report.resize(factor);
                        tracking.baseline.resize(factor);
                        tracking.end = end;
                    }
                }
            }
            *is_changed = true;
        }
    }

    pub fn add(&mut self, subject: &Subject, sighting: Sighting, (scale, end): (Scale, i64)) {
        let is_same = |it: &&mut Record| {
            it.finding.type_name == subject.profile_type.name && it.is_same(&sighting, scale, end)
        };
        if let Some(known) = self.all.iter_mut().find(is_same) {
            return known.renew(sighting, scale, end);
        }
        let Sighting { began, report, baseline } = sighting;
        let resource = subject.watched.resource;
        let shares_cause = |it: &Record| {
            let (other, slack) =
                (&it.finding.report, HOUR + 2 * scale.step_seconds.max(it.tracking.step_seconds));
            it.finding.resolved.is_none()
                && it.finding.type_name != subject.profile_type.name
                && (it.finding.began - began).abs() <= slack
                && (report.path.contains(&other.function) || other.path.contains(&report.function))
        };
        // Time shows in several types. CPU time says most, and of the others the first to be found will do.
        let is_time = |it: &Record| it.tracking.is_waiting || it.finding.report.cost_unit == "cores";
        if resource == Resource::Waiting && self.all.iter().any(|it| is_time(it) && shares_cause(it)) {
            return;
        }
        let is_replaced =
            |it: &mut Record| resource == Resource::Cpu && it.tracking.is_waiting && shares_cause(it);
        let replaced = Vec::from_iter(self.all.extract_if(.., is_replaced));
        let tracking = Tracking {
            baseline,
            is_waiting: resource == Resource::Waiting,
            step_seconds: scale.step_seconds,
            end,
            found_at: self.now,
            is_notified: replaced.iter().any(|it| it.tracking.is_notified),
        };
        self.withdrawn.extend(replaced.into_iter().map(|it| it.finding.id));
        let finding = Finding {
            id: random_bytes()[..6].iter().map(|byte| format!("{byte:02x}")).collect(),
            service: self.service.clone(),
            type_name: subject.profile_type.name.clone(),
            state: FindingState::Open,
            began,
            last_seen: end,
            resolved: None,
            report,
        };
        self.all.push(Record { finding, tracking, is_stored: false, is_changed: true });
    }

    /// Takes the subjects that had profiles within [`LONGEST_SILENCE`].
    pub fn resolve_silent(&mut self, heard: &[Subject]) {
        for record in self.all.iter_mut().filter(|it| it.finding.resolved.is_none()) {
            if record.tracking.found_at < self.now - LONGEST_SILENCE
                && !heard.iter().any(|it| record.is_unresolved_of(it))
            {
                (record.finding.resolved, record.is_changed) = (Some(record.finding.last_seen), true);
            }
        }
    }

    /// What has to be stored.
    pub fn into_seen(self) -> Seen {
        let mut seen = Seen { withdrawn: self.withdrawn, ..Seen::default() };
        for Record { finding, mut tracking, is_stored, .. } in self.all.into_iter().filter(|it| it.is_changed)
        {
            // In old history, what came and went within a day was an incident.
            if !is_stored && finding.resolved.is_some_and(|resolved| resolved < finding.began + DAY) {
                continue;
            }
            let is_current = finding.resolved.is_none() && finding.last_seen > self.now - 2 * DAY;
            if is_current && finding.state == FindingState::Open && !tracking.is_notified {
                seen.notices.push(finding.notice());
                tracking.is_notified = true;
            }
            let Finding { id, service, type_name, state, began, last_seen, resolved, report } = finding;
            let (is_dismissed, report, tracking) =
                (state == FindingState::Dismissed, json(&report), json(&tracking));
            seen.findings.push(FindingRow {
                id,
                service,
                type_name,
                began,
                last_seen,
                resolved,
                is_dismissed,
                report,
                tracking,
            });
        }
        seen
    }
}

impl Record {
    fn is_unresolved_of(&self, subject: &Subject) -> bool {
        self.finding.resolved.is_none() && self.finding.type_name == subject.profile_type.name
    }

    fn is_same(&self, sighting: &Sighting, scale: Scale, end: i64) -> bool {
        let Self { finding, tracking, .. } = self;
        // A growth's steps look like jumps, but dismissing it does not excuse a later one.
        let is_growth = finding.report.shape == Shape::Growth
            && (sighting.report.shape == Shape::Growth || finding.state != FindingState::Dismissed);
        tracking.baseline.function == sighting.baseline.function
            && finding.began < end
            && match finding.resolved {
                // What is back within a day has not been mended.
                Some(resolved) => sighting.began < resolved + DAY,
                None => {
                    is_growth || sighting.began < tracking.end.max(finding.began + DAY) + scale.step_seconds
                }
            }
    }

    fn renew(&mut self, sighting: Sighting, scale: Scale, end: i64) {
        let Self { finding, tracking, .. } = self;
        let is_back = finding.resolved.is_some_and(|resolved| end - scale.step_seconds >= resolved);
        // The same rise again, with more steps behind it.
        let is_better = finding.resolved.is_none()
            && end >= tracking.end
            && scale.step_seconds == tracking.step_seconds
            && (sighting.began - finding.began).abs() <= 3 * scale.step_seconds;
        if !is_back && !is_better {
            return;
        }
        if is_better {
            finding.began = sighting.began;
        }
        if finding.state == FindingState::Resolved {
            finding.state = FindingState::Open;
        }
        (finding.resolved, finding.last_seen) = (None, end.max(finding.last_seen));
        (finding.report, tracking.baseline, tracking.end) = (sighting.report, sighting.baseline, end);
        self.is_changed = true;
    }
}
