//! Adds up members of blocks by the block that they go to. It is all CPU work.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::finish::thinning;
use super::sum::Sum;
use crate::clock::{MINUTE, floor_to};
use crate::store::codec::{Block, Member};
use crate::store::damage::BlockPlace;
use crate::store::read::rows::Row;
use crate::store::tiers::{Chain, Horizons, Tier};
use crate::store::{FINEST_STEP, Generation, Result, SeriesId, StoreError};

/// Past this many bytes of parts, they are summed, so that memory follows distinct stacks.
const SUM_AT_BYTES: usize = 32 << 20;

/// Ten seconds, with room for a late one.
const USUAL_WINDOW_SECONDS: f64 = 12.0;
const LONG_WINDOW_SECONDS: f64 = 300.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub tier: Tier,
    pub owner_id: i32,
    pub bucket: i64,
    pub generation: Generation,
}

impl Target {
    /// Whether it keeps less detail, since only queries that pick instances read it. Snapshots are read by
    /// instance whenever instances take them at different rates.
    pub fn is_coarse(self, sum: &Sum) -> bool {
        self.tier.is_per_series() && self.tier.step() > FINEST_STEP && !sum.has_snapshots()
    }
}

/// What is summed into one member of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemberKey {
    /// `None` in the block of a cohort or a type.
    series: Option<SeriesId>,
    /// A rate spreads a member's weight over all of its windows, so unlike ones stay apart: by how far
    /// they reach past the bucket, and by how often their length doubles [`USUAL_WINDOW_SECONDS`].
    overrun_minutes: i64,
    doublings: u32,
    /// Comparisons leave out such profiles, with their stacks.
    has_earlier_weight: bool,
}

#[derive(Default)]
pub struct Merger {
    pub members: BTreeMap<(Target, MemberKey), Sum>,
    /// The rows that could not be read, each with the cause.
    pub left_out: Vec<(BlockPlace, String)>,
    /// Those of which only the hot addresses could not. Their weight is in the sums.
    pub without_addresses: Vec<(BlockPlace, String)>,
    /// For daily blocks of cohorts: the owner of each one's type. A cohort that has expired has none.
    pub type_owners: HashMap<i32, i32>,
    /// Those that are known so far.
    pub diverse_days: BTreeSet<i64>,
    unsummed_bytes: usize,
}

impl Merger {
    /// Adds each row to the finest tier of each of `chains` that is still written at its time.
    pub fn add_rows(&mut self, rows: Vec<Row>, chains: &[Chain], horizons: &Horizons) -> Result<()> {
        for row in rows {
            let tiers: Vec<Tier> =
                chains.iter().filter_map(|chain| horizons.finest_at(chain, row.bucket)).collect();
            // A row that no tier takes has expired, and need not be readable.
            if !tiers.is_empty()
                && let Err(error) = self.add_row(&row, &tiers)
            {
                self.left_out.push((row.place(), error.into_damage()?));
            }
            if self.unsummed_bytes > SUM_AT_BYTES {
                self.unsummed_bytes = 0;
                for (&(target, _), sum) in &mut self.members {
                    let is_coarse = target.is_coarse(sum);
                    sum.compact(|stacks| thinning(target, is_coarse, stacks, &mut self.diverse_days))?;
                }
            }
        }
        Ok(())
    }

    /// Adds all of it, or nothing.
    fn add_row(&mut self, row: &Row, tiers: &[Tier]) -> Result<()> {
        let block = row.open().or_else(|error| {
            let block = Block::open(row.bucket, &row.totals, row.stacks.as_deref(), None)?;
            self.without_addresses.push((row.place(), error.into_damage()?));
            Ok::<_, StoreError>(block)
        })?;
        for member in block.whole_members(row.pages.as_deref())? {
            for (&tier, member) in tiers.iter().zip(std::iter::repeat_n(member, tiers.len())) {
                let series = member.totals.series.first().filter(|_| tier.is_per_series());
                let owner_id = if tier.is_per_type() && row.place().tier == Some(Tier::Cohort1d) {
                    self.type_owners.get(&row.owner_id).copied()
                } else {
                    Some(series.map_or(row.owner_id, |series| tier.owner_of(series)))
                };
                if let Some(owner_id) = owner_id {
                    let (bucket, generation) =
                        (floor_to(row.bucket, tier.step()), Generation(row.generation));
                    self.add(Target { tier, owner_id, bucket, generation }, series, member);
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, target: Target, series: Option<SeriesId>, mut member: Member) {
        let totals = &member.totals;
        let overrun = totals.seen.map_or(0, |seen| seen.to - 1 - target.bucket - target.tier.step());
        let lengths = totals.window_seconds().min(LONG_WINDOW_SECONDS) / USUAL_WINDOW_SECONDS;
        let mut key = MemberKey {
            series,
            overrun_minutes: overrun.max(0) / MINUTE,
            doublings: (lengths.ceil() as u32).next_power_of_two().ilog2(),
            has_earlier_weight: totals.quality.earlier_weight > 0,
        };
        if target.tier.is_per_type() {
            // Neither rates nor annotations read these tiers.
            (key.overrun_minutes, key.doublings, member.addresses) = Default::default();
        }
        self.unsummed_bytes += member.stacks.size() + member.addresses.len();
        self.members.entry((target, key)).or_default().add(member);
    }
}
