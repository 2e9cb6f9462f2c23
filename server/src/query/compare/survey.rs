//! What totals alone say of a side of a comparison, and how to cut it up.

use flamekeep_profile::ProfileType;

use crate::clock::{DAY, HOUR, TimeRange, ceil_to, floor_to};
use crate::query::{Engine, Measured, Selection};
use crate::store::{Coverage, FINEST_STEP, Result, SERIES_GROUP_SIZE, STEPS, Selected, Totals};

/// Tells apart the runs of a benchmark.
pub(super) const RUN_LABEL: &str = "run";

const WALL_TYPE: &str = "wall";
/// What a thread of a wall profile was doing.
const STATE_LABEL: &str = "state";
const IDLE_STATE: &str = "idle";

/// Fewer slices would say too little about drift, and more would not repay their reading.
const MIN_SLICES: i64 = 6;
const MAX_SLICES: i64 = 24;

/// All functions pool what the instances show, so a few are enough for a fleet of any size.
pub(super) const INSTANCES_READ: usize = 12;

/// Bounds the ten-second profiles that are unpacked to read those instances.
const MAX_FINE_PROFILES: usize = 4000;

pub(super) struct Survey {
    pub measured: Measured,
    pub totals: Totals,
    /// For a wall profile: its threads in any state, which tell how long it was watched.
    pub all_states: Option<Selected>,
}

impl Engine {
    /// With `may_grow`, the range takes in the whole hour or day in which it starts, if no less is kept.
    pub(super) async fn survey(&self, asked: &Selection, by_run: bool, may_grow: bool) -> Result<Survey> {
        let (mut selection, is_wall) = (asked.clone(), asked.type_name == WALL_TYPE);
        if by_run {
            selection.matchers = selection.matchers.and_present(RUN_LABEL);
        }
        // Idle threads lose whatever time the others gain, which would hide any change.
        if is_wall && !selection.matchers.names(STATE_LABEL) {
            selection.matchers = selection.matchers.and_not_equal(STATE_LABEL, IDLE_STATE);
        }
        let mut measured = self.measure(&selection, &[]).await?;
        let grown = from_whole_bucket(selection.range, measured.coverage);
        if may_grow && grown != selection.range {
            selection.range = grown;
            measured = self.measure(&selection, &[]).await?;
        }
        let totals = self.started_totals(&measured).await?;
        selection.matchers = selection.matchers.partition(|label| label == STATE_LABEL).1;
        let all_states = if is_wall && !by_run { Some(self.select(&selection).await?) } else { None };
        Ok(Survey { measured, totals, all_states })
    }
}

/// A bucket counts only if it starts in a range. Among hourly ones, a short deployment would have none.
pub(super) fn from_whole_bucket(range: TimeRange, coverage: Coverage) -> TimeRange {
    let is_coarse = coverage.resolution_seconds >= HOUR && !range.is_empty();
    TimeRange {
        from: if is_coarse { floor_to(range.from, coverage.resolution_seconds) } else { range.from },
        ..range
    }
}

impl Survey {
    pub fn profile_type(&self) -> ProfileType {
        self.measured.profile_type.clone()
    }

    /// Whether the two share at least half of the shorter one's time.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (Some(one), Some(other)) = (self.totals.seen, other.totals.seen) else { return false };
        let shared = one.to.min(other.to) - one.from.max(other.from);
        shared > 0 && 2 * shared >= one.seconds().min(other.seconds())
    }

    /// A multiple of the coarsest buckets that give enough slices of the time in which there is data.
    pub fn slice_seconds(&self) -> i64 {
        let seconds = self.active().seconds().max(1);
        let coarsest = STEPS.into_iter().rfind(|step| seconds >= MIN_SLICES * step).unwrap_or(FINEST_STEP);
        let bucket = coarsest.max(self.measured.coverage.resolution_seconds);
        ceil_to(ceil_to(seconds, MAX_SLICES) / MAX_SLICES, bucket)
    }

    /// The buckets from the first data to the last.
    pub fn active(&self) -> TimeRange {
        let Coverage { from, to, resolution_seconds } = self.measured.coverage;
        let seen = self.totals.seen.unwrap_or(self.measured.coverage.range());
        TimeRange {
            from: floor_to(seen.from, resolution_seconds).max(from),
            to: seen.to.max(seen.from + 1).min(to),
        }
    }

    /// The middle of the side, cut so that it takes few blocks to read by instance.
    pub fn instance_range(&self, instances: usize) -> TimeRange {
        let active = self.active();
        let middle = |step: i64, most: i64| {
            let (from, to) = (ceil_to(active.from, step), floor_to(active.to, step));
            let spare = floor_to((to - from - most * step).max(0) / 2, step);
            Some(TimeRange { from: from + spare, to: to.min(from + spare + most * step) })
                .filter(|it| !it.is_empty())
        };
        // A row holds a whole group of series, so a large fleet costs more for each instance that is read.
        let unpacked = instances.clamp(1, INSTANCES_READ * SERIES_GROUP_SIZE as usize);
        let buckets = (MAX_FINE_PROFILES / unpacked) as i64;
        let fine =
            || (active.seconds() > buckets * FINEST_STEP).then(|| middle(FINEST_STEP, buckets)).flatten();
        middle(DAY, 1).or_else(|| middle(HOUR, 2)).or_else(fine).unwrap_or(active)
    }
}
