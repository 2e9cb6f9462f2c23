//! Which rollups exist, and which of them answer for a range.

use xxhash_rust::xxh3::xxh3_64;

use super::SeriesId;
use crate::clock::{DAY, HOUR, MINUTE, TimeRange, ceil_to, floor_to};

/// The lengths of buckets in seconds, finest first.
pub const STEPS: [i64; 4] = [10, 5 * MINUTE, HOUR, DAY];
pub const FINEST_STEP: i64 = STEPS[0];

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Tier {
    Cohort10s = 0,
    Cohort5m = 1,
    Cohort1h = 2,
    Cohort1d = 3,
    /// Its blocks belong to a series group, and have a member for each series.
    Series10s = 4,
    Series1h = 5,
    Series1d = 6,
    /// Its blocks are sums over all the cohorts of a type. Only scans of stacks read these three.
    Type2d = 7,
    Type8d = 8,
    Type32d = 9,
}

/// Tiers that roll up into each other, finest first. Each chain holds all of the data once.
pub type Chain = &'static [Tier];

impl Tier {
    pub const COHORT_CHAIN: Chain = &[Self::Cohort10s, Self::Cohort5m, Self::Cohort1h, Self::Cohort1d];
    pub const SERIES_CHAIN: Chain = &[Self::Series10s, Self::Series1h, Self::Series1d];
    /// The cohorts' tiers, and those that they are summed on into.
    pub const TYPE_CHAIN: Chain = &[
        Self::Cohort10s,
        Self::Cohort5m,
        Self::Cohort1h,
        Self::Cohort1d,
        Self::Type2d,
        Self::Type8d,
        Self::Type32d,
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::TYPE_CHAIN.iter().chain(Self::SERIES_CHAIN).copied()
    }

    pub fn from_stored(number: i16) -> Option<Self> {
        Self::all().find(|tier| *tier as i16 == number)
    }

    pub const fn name(self) -> &'static str {
        [
            "cohort_10s",
            "cohort_5m",
            "cohort_1h",
            "cohort_1d",
            "series_10s",
            "series_1h",
            "series_1d",
            "type_2d",
            "type_8d",
            "type_32d",
        ][self as usize]
    }

    /// Whose retention it shares, among [`STEPS`].
    const fn level(self) -> usize {
        [0, 1, 2, 3, 0, 2, 3, 3, 3, 3][self as usize]
    }

    pub const fn step(self) -> i64 {
        match self {
            Self::Type2d => 2 * DAY,
            Self::Type8d => 8 * DAY,
            Self::Type32d => 32 * DAY,
            _ => STEPS[self.level()],
        }
    }

    /// A fraction of the default retention, since a partition stays until all of it has expired.
    pub const fn partition_seconds(self) -> i64 {
        [12 * HOUR, 3 * DAY, 16 * DAY, 64 * DAY][self.level()]
    }

    pub fn is_per_series(self) -> bool {
        Self::SERIES_CHAIN.contains(&self)
    }

    pub fn is_per_type(self) -> bool {
        matches!(self, Self::Type2d | Self::Type8d | Self::Type32d)
    }

    /// The owner of a type's blocks. It is stored, so it must never change.
    pub fn owner_of_type(name: &str) -> i32 {
        (xxh3_64(name.as_bytes()) >> 33) as i32
    }

    /// The owner of a series' blocks in a per-series tier.
    pub fn owner_of(self, series: SeriesId) -> i32 {
        if self == Self::Series10s { series.group() } else { series.0 }
    }

    pub fn coarser(self) -> Chain {
        &self.and_coarser()[1..]
    }

    pub fn and_coarser(self) -> Chain {
        let chain = if self.is_per_series() { Self::SERIES_CHAIN } else { Self::TYPE_CHAIN };
        &chain[chain.partition_point(|tier| *tier < self)..]
    }
}

/// For each of [`STEPS`], the time before which its tiers answer for nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Horizons(pub [i64; 4]);

/// The part of a range that an answer really covers.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, utoipa::ToSchema,
)]
pub struct Coverage {
    pub from: i64,
    pub to: i64,
    /// The finest buckets that are still kept at `from`.
    pub resolution_seconds: i64,
}

impl Coverage {
    pub const fn range(self) -> TimeRange {
        TimeRange { from: self.from, to: self.to }
    }
}

/// What to read of one tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub tier: Tier,
    pub range: TimeRange,
    /// A coarser tier answers for the range, but for the blocks that have not reached it yet.
    pub only_pending: bool,
}

impl Horizons {
    /// A horizon lies on a bucket boundary of the next coarser tiers, so that these can take over.
    pub const fn alignment(step: i64) -> i64 {
        if step < HOUR { HOUR } else { DAY }
    }

    pub const fn of(&self, tier: Tier) -> i64 {
        self.0[tier.level()]
    }

    pub const fn oldest(&self) -> i64 {
        self.of(Tier::Cohort1d)
    }

    /// The finest of `tiers` that still keeps `time`.
    pub fn finest_at(&self, tiers: Chain, time: i64) -> Option<Tier> {
        tiers.iter().copied().find(|&tier| self.of(tier) <= time)
    }

    /// A bucket counts when its start lies in the range, so both ends round up.
    pub fn cover(&self, chain: Chain, range: TimeRange) -> Coverage {
        let edge = |time: i64| {
            let time = time.max(self.oldest());
            let step = self.finest_at(chain, time).map_or(DAY, Tier::step);
            (ceil_to(time, step), step)
        };
        let (from, resolution_seconds) = edge(range.from);
        Coverage { from, to: edge(range.to).0.max(from), resolution_seconds }
    }
}

/// The coarsest buckets inside the range that divide `slice_seconds`, and finer ones at its edges.
pub fn tile(chain: Chain, coverage: Coverage, slice_seconds: i64) -> Vec<Span> {
    let is_usable =
        |tier: &&Tier| slice_seconds % tier.step() == 0 || tier.step() <= coverage.resolution_seconds;
    let mut spans = Vec::new();
    let mut done: Option<TimeRange> = None;
    for &tier in chain.iter().rev().filter(is_usable) {
        let whole =
            TimeRange { from: ceil_to(coverage.from, tier.step()), to: floor_to(coverage.to, tier.step()) };
        let mut read = |from, to, only_pending| {
            if from < to {
                spans.push(Span { tier, range: TimeRange { from, to }, only_pending });
            }
        };
        match done {
            Some(done) => {
                read(whole.from, done.from, false);
                read(done.from, done.to, true);
                read(done.to, whole.to, false);
            }
            None => read(whole.from, whole.to, false),
        }
        done = Some(whole).filter(|whole| !whole.is_empty());
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    const HORIZONS: Horizons = Horizons([98 * DAY, 86 * DAY, 10 * DAY, 2 * DAY]);

    #[test]
    fn edges_round_up_to_the_finest_tier_that_is_kept() {
        let range = TimeRange { from: 90 * DAY + 1, to: 99 * DAY + 1 };
        let covered = |from, resolution_seconds| Coverage { from, to: 99 * DAY + 10, resolution_seconds };
        assert_eq!(HORIZONS.cover(Tier::COHORT_CHAIN, range), covered(90 * DAY + 300, 300));
        assert_eq!(HORIZONS.cover(Tier::SERIES_CHAIN, range), covered(90 * DAY + HOUR, HOUR));
        assert_eq!(HORIZONS.cover(Tier::COHORT_CHAIN, TimeRange { from: 0, ..range }), covered(2 * DAY, DAY));
    }

    #[test]
    fn the_middle_is_read_coarse_and_the_edges_fine() {
        let coverage = Coverage { from: HOUR - 10, to: 3 * HOUR + 20, resolution_seconds: 10 };
        let spans: Vec<_> = tile(Tier::SERIES_CHAIN, coverage, DAY)
            .iter()
            .map(|span| (span.tier, span.range.from, span.range.to, span.only_pending))
            .collect();
        let expected = [
            (Tier::Series1h, HOUR, 3 * HOUR, false),
            (Tier::Series10s, HOUR - 10, HOUR, false),
            (Tier::Series10s, HOUR, 3 * HOUR, true),
            (Tier::Series10s, 3 * HOUR, 3 * HOUR + 20, false),
        ];
        assert_eq!(spans, expected);
    }
}
