//! Adds up members of blocks by the block that they go to. It is all CPU work.

use std::collections::BTreeMap;

use crate::clock::{MINUTE, floor_to};
use crate::store::codec::{Block, EncodedBlock, Member, pack, sum_addresses};
use crate::store::damage::BlockPlace;
use crate::store::read::rows::Row;
use crate::store::tiers::{Chain, Horizons, Tier};
use crate::store::{Generation, PackedStacks, Result, SeriesId, StackSums, StoreError, Totals};

/// Past this many bytes of parts, they are summed, so that memory follows distinct stacks.
const SUM_AT_BYTES: usize = 16 << 20;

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

/// What is summed into one member of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemberKey {
    /// `None` in a cohort's block.
    pub series: Option<SeriesId>,
    /// A rate spreads a member's weight over all of its windows, so unlike ones stay apart: by how far
    /// they reach past the bucket, and by how often their length doubles [`USUAL_WINDOW_SECONDS`].
    overrun_minutes: i64,
    doublings: u32,
    /// Comparisons leave out such profiles, with their stacks.
    has_earlier_weight: bool,
}

#[derive(Default)]
pub struct Parts {
    pub totals: Totals,
    pub stacks: Vec<Vec<u8>>,
    pub addresses: Vec<Vec<u8>>,
}

#[derive(Default)]
pub struct Merger {
    pub members: BTreeMap<(Target, MemberKey), Parts>,
    /// The rows that could not be read, each with the cause.
    pub left_out: Vec<(BlockPlace, String)>,
    /// Those of which only the hot addresses could not. Their weight is in the sums.
    pub without_addresses: Vec<(BlockPlace, String)>,
    unsummed_bytes: usize,
    sums: StackSums,
}

impl Merger {
    /// Adds each row to the finest tier of each of `chains` that is still written at its time.
    pub fn add_rows(&mut self, rows: &[Row], chains: &[Chain], horizons: &Horizons) -> Result<()> {
        for row in rows {
            let tiers: Vec<Tier> =
                chains.iter().filter_map(|chain| horizons.finest_at(chain, row.bucket)).collect();
            if let Err(error) = self.add_row(row, &tiers) {
                self.left_out.push((row.place(), error.into_damage()?));
            }
            if self.unsummed_bytes > SUM_AT_BYTES {
                self.sum()?;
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
        for (totals, stacks, addresses) in block.members().collect::<Result<Vec<_>>>()? {
            for &tier in tiers {
                let series = totals.series.first().filter(|_| tier.is_per_series());
                let target = Target {
                    tier,
                    owner_id: series.map_or(row.owner_id, |series| tier.owner_of(series)),
                    bucket: floor_to(row.bucket, tier.step()),
                    generation: Generation(row.generation),
                };
                self.add(target, series, &totals, stacks.0.to_vec(), addresses.0.to_vec());
            }
        }
        Ok(())
    }

    pub fn add(
        &mut self,
        target: Target,
        series: Option<SeriesId>,
        totals: &Totals,
        stacks: Vec<u8>,
        addresses: Vec<u8>,
    ) {
        let overrun = totals.seen.map_or(0, |seen| seen.to - 1 - target.bucket - target.tier.step());
        let lengths = totals.window_seconds().min(LONG_WINDOW_SECONDS) / USUAL_WINDOW_SECONDS;
        let doublings = (lengths.ceil() as u32).next_power_of_two().ilog2();
        let key = MemberKey {
            series,
            overrun_minutes: overrun.max(0) / MINUTE,
            doublings,
            has_earlier_weight: totals.quality.earlier_weight > 0,
        };
        let parts = self.members.entry((target, key)).or_default();
        parts.totals.add(totals);
        self.unsummed_bytes += stacks.len() + size_of::<Vec<u8>>();
        parts.stacks.push(stacks);
        if !addresses.is_empty() {
            self.unsummed_bytes += addresses.len() + size_of::<Vec<u8>>();
            parts.addresses.push(addresses);
        }
    }

    /// Leaves each member one part.
    pub fn sum(&mut self) -> Result<()> {
        for parts in self.members.values_mut().filter(|parts| parts.stacks.len() > 1) {
            parts.stacks.drain(..).try_for_each(|stacks| self.sums.add_packed(PackedStacks(&stacks)))?;
            let mut packed = pack(&self.sums.drain());
            packed.shrink_to_fit();
            parts.stacks.push(packed);
            sum_addresses(&mut parts.addresses)?;
        }
        self.unsummed_bytes = 0;
        Ok(())
    }

    pub fn into_blocks(mut self) -> Result<Vec<(Target, EncodedBlock)>> {
        self.sum()?;
        let mut blocks: BTreeMap<Target, Vec<Member>> = BTreeMap::new();
        for ((target, _), Parts { totals, mut stacks, mut addresses }) in self.members {
            blocks.entry(target).or_default().push(Member {
                totals,
                stacks: stacks.pop().unwrap_or_default(),
                addresses: addresses.pop().unwrap_or_default(),
            });
        }
        let encode = |(target, members): (Target, Vec<Member>)| {
            (target, EncodedBlock::compressed(target.bucket, &members))
        };
        Ok(blocks.into_iter().map(encode).collect())
    }
}
