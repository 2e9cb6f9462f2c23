//! Scales the weights of one member of a block.

use flamekeep_profile::{Amount, HotAddresses, Rescale};

use crate::store::codec::{Member, pack, pack_addresses};
use crate::store::{PackedAddresses, PackedStacks, Result, Totals};

/// `kept` is the share of its time that counts, and `factor` how many snapshots each of its own stands for.
/// Sample counts stay as they are, since they say how sure a weight is.
pub(super) fn scaled(
    (mut totals, stacks, addresses): (Totals, PackedStacks<'_>, PackedAddresses<'_>),
    kept: f64,
    factor: u128,
) -> Result<Member> {
    let share = |figure: u128| if kept < 1.0 { (figure as f64 * kept).round() as u128 } else { figure };
    let weight = totals.amount.weight;
    let rescale = || Rescale::new(weight, share(weight).saturating_mul(factor));
    totals.map_weights(|weight| rescale().scale(weight));
    totals.quality.duration_ms = share(totals.quality.duration_ms);
    totals.quality.snapshots = totals.quality.snapshots.saturating_mul(factor);

    let (mut nodes, mut of_stacks) = (Vec::new(), rescale());
    stacks.for_each(|node, it| nodes.push((node, Amount { weight: of_stacks.scale(it.weight), ..it })))?;
    let (mut hot, mut of_addresses) = (HotAddresses::default(), rescale());
    addresses.add_to(&mut hot, |_| true)?;
    for amount in hot.0.values_mut().flat_map(|amounts| amounts.values_mut()) {
        amount.weight = of_addresses.scale(amount.weight);
    }
    Ok(Member { totals, stacks: pack(&nodes), addresses: pack_addresses(hot.sorted()) })
}
