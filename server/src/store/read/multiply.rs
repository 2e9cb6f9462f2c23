//! Multiplies the weights of one member of a block.

use flamekeep_profile::{Amount, HotAddresses};

use crate::store::codec::{Member, pack, pack_addresses};
use crate::store::{PackedAddresses, PackedStacks, Result, Totals};

/// Sample counts stay as they are, since they say how sure a weight is.
pub(super) fn multiplied(
    (mut totals, stacks, addresses): (Totals, PackedStacks<'_>, PackedAddresses<'_>),
    factor: u128,
) -> Result<Member> {
    let times = |weight: u128| weight.saturating_mul(factor);
    totals.map_weights(times);
    totals.quality.snapshots = times(totals.quality.snapshots);

    let mut nodes = Vec::new();
    stacks.for_each(|node, amount| nodes.push((node, Amount { weight: times(amount.weight), ..amount })))?;
    let mut hot = HotAddresses::default();
    addresses.add_to(&mut hot, |_| true)?;
    for amount in hot.0.values_mut().flat_map(|amounts| amounts.values_mut()) {
        amount.weight = times(amount.weight);
    }
    Ok(Member { totals, stacks: pack(&nodes), addresses: pack_addresses(hot.sorted()) })
}
