//! A member's part of the column `totals`, which is all that a timeline reads.
//!
//! It is the series (twice the id of a lone one; else twice the number of series groups plus one, and each group
//! with a bit mask), the samples, the weight, the first start from the bucket, the length to the last end, a bit
//! mask of quality figures, those figures, and any counters.

use flamekeep_profile::counters::Counters;
use flamekeep_profile::{Amount, Quality};

use super::bytes::{Cursor, put, put_signed};
use super::counters;
use crate::clock::TimeRange;
use crate::store::ids::SERIES_GROUP_SIZE;
use crate::store::{Result, SeriesId};

/// In the mask of quality figures, says that counters follow them. It is the last bit of a two-byte varint.
const HAS_COUNTERS: u64 = 1 << 13;
const _: () = assert!(1 << Quality::NAMES.len() <= HAS_COUNTERS, "a further figure has to skip that bit");

/// All that is known of some profiles without their stacks. It adds up as they do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub amount: Amount,
    pub quality: Quality,
    pub counters: Counters,
    /// From the first window's start to the last one's end; `None` for no profiles.
    pub seen: Option<TimeRange>,
    pub series: SeriesSet,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        self.amount += other.amount;
        self.quality += &other.quality;
        self.counters += &other.counters;
        self.seen = self.seen.into_iter().chain(other.seen).reduce(TimeRange::spanning);
        self.series.add(&other.series);
    }

    /// Changes the weight, and the quality figures that are parts of it.
    pub fn map_weights(&mut self, map: impl Fn(u128) -> u128) {
        let Quality {
            truncated_weight, unnamed_weight, other_weight, earlier_weight, thinned_weight, ..
        } = &mut self.quality;
        for weight in [
            &mut self.amount.weight,
            truncated_weight,
            unnamed_weight,
            other_weight,
            earlier_weight,
            thinned_weight,
        ] {
            *weight = map(*weight);
        }
    }

    /// The weight that arose within the profiles' windows.
    pub fn timed_weight(&self) -> u128 {
        self.amount.weight.saturating_sub(self.quality.earlier_weight)
    }

    /// The mean length of the profiles' windows.
    pub fn window_seconds(&self) -> f64 {
        self.quality.duration_ms as f64 / 1000.0 / self.quality.profiles.max(1) as f64
    }

    pub(super) fn encode(&self, bucket: i64, out: &mut Vec<u8>) {
        self.series.encode(out);
        put(out, self.amount.samples);
        put(out, self.amount.weight);
        let seen = self.seen.unwrap_or(TimeRange { from: bucket, to: bucket });
        put_signed(out, seen.from - bucket);
        put_signed(out, seen.seconds());
        let figures = self.quality.figures();
        let present: u64 = (0..).zip(figures).map(|(bit, figure)| u64::from(figure > 0) << bit).sum();
        put(out, present | if self.counters.is_empty() { 0 } else { HAS_COUNTERS });
        figures.into_iter().filter(|&figure| figure > 0).for_each(|figure| put(out, figure));
        if !self.counters.is_empty() {
            counters::encode(&self.counters, out);
        }
    }

    pub(in crate::store) fn decode(bucket: i64, cursor: &mut Cursor<'_>) -> Result<Self> {
        let series = SeriesSet::decode(cursor)?;
        let amount = Amount::new(cursor.wide()?, cursor.wide()?);
        let from = bucket.saturating_add(cursor.signed()?);
        let seen = Some(TimeRange { from, to: from.saturating_add(cursor.signed()?) });
        let mut quality = Quality::default();
        let mut figures = quality.figures_mut();
        let mask: u64 = cursor.number()?;
        let mut present = mask & !HAS_COUNTERS;
        while present != 0 {
            let figure = cursor.wide()?;
            // A later release may have more figures.
            if let Some(known) = figures.get_mut(present.trailing_zeros() as usize) {
                **known = figure;
            }
            present &= present - 1;
        }
        let counters = if mask & HAS_COUNTERS == 0 { Counters::default() } else { counters::decode(cursor)? };
        Ok(Self { amount, quality, counters, seen, series })
    }
}

/// A bit mask for each series group, by ascending series group: a thousand hosts take 200 bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SeriesSet(Vec<(i32, u32)>);

impl FromIterator<SeriesId> for SeriesSet {
    fn from_iter<Ids: IntoIterator<Item = SeriesId>>(ids: Ids) -> Self {
        let mut set = Self::default();
        ids.into_iter().for_each(|id| set.add(&Self::of(id)));
        set
    }
}

impl SeriesSet {
    pub fn of(series: SeriesId) -> Self {
        Self(vec![(series.group(), 1 << (series.0 % SERIES_GROUP_SIZE))])
    }

    pub fn add(&mut self, other: &Self) {
        for &(group, mask) in &other.0 {
            match self.0.binary_search_by_key(&group, |entry| entry.0) {
                Ok(at) => self.0[at].1 |= mask,
                Err(at) => self.0.insert(at, (group, mask)),
            }
        }
    }

    pub fn contains(&self, series: SeriesId) -> bool {
        let at = self.0.binary_search_by_key(&series.group(), |entry| entry.0);
        at.is_ok_and(|at| self.0[at].1 >> (series.0 % SERIES_GROUP_SIZE) & 1 == 1)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        let (few, many) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        few.0.iter().any(|&(group, mask)| {
            many.0.binary_search_by_key(&group, |entry| entry.0).is_ok_and(|at| many.0[at].1 & mask != 0)
        })
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|(_, mask)| mask.count_ones() as usize).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = SeriesId> {
        self.0.iter().flat_map(|&(group, mask)| {
            (0..SERIES_GROUP_SIZE)
                .filter(move |bit| mask >> bit & 1 == 1)
                .map(move |bit| SeriesId(group * SERIES_GROUP_SIZE + bit))
        })
    }

    pub fn first(&self) -> Option<SeriesId> {
        self.0
            .first()
            .map(|&(group, mask)| SeriesId(group * SERIES_GROUP_SIZE + mask.trailing_zeros() as i32))
    }

    /// A lone series is twice its id; otherwise twice the number of series groups plus one, then those.
    fn encode(&self, out: &mut Vec<u8>) {
        if let ([(_, mask)], Some(series)) = (self.0.as_slice(), self.first())
            && mask.is_power_of_two()
        {
            return put(out, (series.0 as u64) << 1);
        }
        put(out, (self.0.len() as u64) << 1 | 1);
        for &(group, mask) in &self.0 {
            put(out, group as u32);
            put(out, mask);
        }
    }

    fn decode(cursor: &mut Cursor<'_>) -> Result<Self> {
        let head: u32 = cursor.number()?;
        if head & 1 == 0 {
            return Ok(Self::of(SeriesId((head >> 1) as i32)));
        }
        (0..head >> 1).map(|_| Ok((cursor.number()?, cursor.number()?))).collect::<Result<_>>().map(Self)
    }
}
