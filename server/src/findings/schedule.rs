//! When a service is looked at, and at which times of it.

use flamekeep_profile::findings::Scale;
use xxhash_rust::xxh3::xxh3_64;

use crate::clock::{MINUTE, ceil_to, floor_to};
use crate::store::{LateRange, Watch};

/// How long after its end a step is rolled up.
const ROLLUP_SECONDS: i64 = 45;

const GLANCE_SECONDS: i64 = 10 * MINUTE;

/// How often the minutes are looked at while a finding is young.
const EAGER_SECONDS: i64 = 30 * MINUTE;

/// Late data is looked at once no more has come for the first time, or has kept coming for the second.
const LATE_WAIT_SECONDS: [i64; 2] = [10, 2 * MINUTE];

/// What a watcher remembers of its last visit to a service.
#[derive(Clone, Copy, Default)]
pub struct LastVisit {
    /// The end of the step that it glanced at.
    pub glance_end: i64,
    pub was_unusual: bool,
    pub has_young_finding: bool,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// The end of the newest step, if a glance at it is to say whether to look at the minutes.
    pub glance_end: Option<i64>,
    /// Each with its end, oldest first.
    pub looks: Vec<(Scale, i64)>,
    /// Whether the hours and days have had their turn.
    pub is_round: bool,
    pub late: Option<LateRange>,
}

impl Plan {
    pub fn new(watch: &Watch, last: LastVisit, now: i64) -> Self {
        let newest = |scale: Scale| {
            floor_to(now - ROLLUP_SECONDS, scale.step_seconds)
                .min(ceil_to(watch.buckets.to, scale.step_seconds))
        };
        // Each service has times of its own, so that the work is spread out.
        let phase = (xxh3_64(watch.name.as_bytes()) >> 32) as i64;
        let has_passed = |seconds: i64, [from, to]: [i64; 2]| {
            floor_to(from + phase, seconds) < floor_to(to + phase, seconds)
        };
        let [quiet, longest] = LATE_WAIT_SECONDS;
        let late = watch.late.filter(|late| now >= late.noted.to + quiet || now >= late.noted.from + longest);
        if watch.late.is_some() && late.is_none() && watch.looked_at.is_none() {
            return Self::default();
        }
        let mut plan = Self { late, ..Self::default() };

        let (minutes, end) = (Scale::MINUTES, newest(Scale::MINUTES));
        let (is_first, since_glance) = (watch.looked_at.is_none(), [last.glance_end, end]);
        if is_first
            || (end > last.glance_end && (last.was_unusual || has_passed(GLANCE_SECONDS, since_glance)))
        {
            plan.glance_end = Some(end);
            let interval = if last.has_young_finding { EAGER_SECONDS } else { minutes.interval_seconds };
            plan.looks.extend((is_first || has_passed(interval, since_glance)).then_some((minutes, end)));
        }
        if let Some(late) = late {
            plan.looks.push((minutes, end.min(ceil_to(late.buckets.to, minutes.step_seconds))));
        }
        for scale in [Scale::HOURS, Scale::DAYS] {
            let (end, half) = (newest(scale), scale.window_seconds() / 2);
            let is_due = watch.looked_at.is_none_or(|time| has_passed(scale.interval_seconds, [time, now]));
            plan.is_round |= is_due;
            let has_news =
                watch.looked_at.is_none_or(|time| end > time - scale.interval_seconds - scale.step_seconds);
            // A few late steps change nothing at this scale.
            let late = late.map(|late| late.buckets).filter(|late| late.from < end - 2 * scale.step_seconds);
            if let Some(late) = late {
                let last = end.min(ceil_to(late.to, scale.step_seconds) + half);
                let ends = (0..).map(|count| last - count * half).take_while(|&end| end > late.from);
                plan.looks.extend(ends.map(|end| (scale, end)));
            }
            plan.looks.extend((late.is_some() || (is_due && has_news)).then_some((scale, end)));
        }
        plan.looks.retain(|(scale, end)| end - watch.buckets.from >= scale.least_seconds());
        plan.looks.sort_by_key(|(scale, end)| (*end, scale.step_seconds));
        plan.looks.dedup();
        plan
    }

    pub fn is_empty(&self) -> bool {
        self.glance_end.is_none() && !self.is_round && self.late.is_none()
    }
}
