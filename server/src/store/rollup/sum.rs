//! The parts of one member of a new block, and how they become one.

use crate::store::codec::{MAX_ADDRESSES, Member, sum_addresses};
use crate::store::stacks::{PackedStacks, Thinning, merge};
use crate::store::{Dictionary, Result, Totals};

/// Any more would outweigh the stacks of a service whose stacks repeat.
const COARSE_ADDRESSES: usize = 4096;

#[derive(Default)]
pub struct Sum {
    totals: Totals,
    /// Those that have function figures, and may have been thinned; and the others.
    counted: Vec<PackedStacks>,
    uncounted: Vec<PackedStacks>,
    addresses: Vec<Vec<u8>>,
}

impl Sum {
    pub fn add(&mut self, Member { totals, stacks, addresses }: Member) {
        self.totals.add(&totals);
        if !totals.amount.is_zero() {
            if stacks.has_figures() { &mut self.counted } else { &mut self.uncounted }.push(stacks);
        }
        self.addresses.extend(Some(addresses).filter(|addresses| !addresses.is_empty()));
    }

    pub fn has_snapshots(&self) -> bool {
        self.totals.quality.snapshots > 0
    }

    /// Makes it smaller while parts are still coming. Its errors add to those of [`Self::finish`], so it thins less.
    pub fn compact(&mut self, mut thinning: impl FnMut(u64) -> Option<Thinning>) -> Result<()> {
        if self.counted.len() > 1 {
            self.join_counted(|stacks| thinning(stacks).map(|it| Thinning { share: 4 * it.share, ..it }))?;
        }
        self.join_uncounted()?;
        sum_addresses(&mut self.addresses, MAX_ADDRESSES)
    }

    /// Call this before [`Self::needed_links`].
    pub fn join_uncounted(&mut self) -> Result<()> {
        if self.uncounted.len() > 1 || self.uncounted.iter().any(PackedStacks::lacks_outline) {
            self.uncounted = vec![merge(&Vec::from_iter(&self.uncounted), None)?.0];
        }
        Ok(())
    }

    /// How many links a dictionary must have for [`Self::finish`], if that needs one.
    pub fn needed_links(&self) -> Option<u32> {
        let uncounted = self.uncounted.first().filter(|it| it.is_large() || !self.counted.is_empty())?;
        Some(uncounted.index.link_count)
    }

    /// `dictionary` is `None` if it is damaged. `thinning` is asked with the number of distinct stacks, or with
    /// less than that.
    pub fn finish(
        mut self,
        dictionary: Option<&Dictionary>,
        is_coarse: bool,
        thinning: impl FnMut(u64) -> Option<Thinning>,
    ) -> Result<Member> {
        if self.needed_links().is_some()
            && let Some(stacks) = self.uncounted.pop_if(|_| dictionary.is_some() || !self.counted.is_empty())
        {
            // The other parts' figures must not be lost for want of these names.
            self.counted.push(stacks.counted(dictionary.unwrap_or(&Dictionary::default()))?);
        }
        self.join_counted(thinning)?;
        sum_addresses(&mut self.addresses, if is_coarse { COARSE_ADDRESSES } else { MAX_ADDRESSES })?;
        let stacks = self.counted.pop().or(self.uncounted.pop()).unwrap_or_default();
        Ok(Member { totals: self.totals, stacks, addresses: self.addresses.pop().unwrap_or_default() })
    }

    /// `sizes` has each part's number of stacks, and its weight.
    fn is_worth_thinning(&self, sizes: &[(u64, u128)], share: u128) -> bool {
        let Totals { amount, quality, .. } = &self.totals;
        // Each thinning adds an error, so late data does not cause one until there is much of it.
        let is_mostly_thinned = quality.thinned_weight > 0
            && sizes.iter().any(|&(_, weight)| weight >= amount.weight / 3 * 2)
            && sizes.iter().map(|&(count, _)| u128::from(count)).sum::<u128>() <= 2 * share;
        // No stack is light enough while there are fewer samples than shares.
        !is_mostly_thinned && !(1..share).contains(&amount.samples)
    }

    fn join_counted(&mut self, mut thinning: impl FnMut(u64) -> Option<Thinning>) -> Result<()> {
        let mut asked = None;
        // It takes a second merge only where the sum is the first to show how diverse the service is.
        while !self.counted.is_empty() && asked.is_none() {
            let sizes: Vec<(u64, u128)> =
                self.counted.iter().map(PackedStacks::measure).collect::<Result<_>>()?;
            asked = thinning(sizes.iter().map(|size| size.0).max().unwrap_or(0));
            let useful = asked.filter(|it| self.is_worth_thinning(&sizes, it.share));
            if self.counted.len() == 1 && useful.is_none() {
                break;
            }
            let (sum, thinned) = merge(&Vec::from_iter(&self.counted), useful)?;
            self.counted = vec![sum];
            self.totals.quality.thinned_weight = self.totals.quality.thinned_weight.max(thinned);
        }
        Ok(())
    }
}
