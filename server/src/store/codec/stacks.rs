//! Stacks as dictionary nodes with their amounts.
//!
//! Packed, they are varints: the highest node plus one; the period, if every weight is its samples
//! times one period, else 0; then for each stack by ascending node, twice the step from the last
//! node plus a flag, the samples if the flag says that they are not 1, and the weight if there is no
//! period. The usual stack of an upload takes one byte.

use flamekeep_profile::{Amount, NodeId};

use super::bytes::{Cursor, put};
use crate::store::{Result, StoreError};

/// Takes distinct nodes in ascending order.
pub fn pack(stacks: &[(NodeId, Amount)]) -> Vec<u8> {
    let Some(&(last, first_amount)) = stacks.last() else { return Vec::new() };
    let period = first_amount.weight.checked_div(first_amount.samples).unwrap_or(0);
    let is_constant =
        stacks.iter().all(|(_, amount)| amount.samples.checked_mul(period) == Some(amount.weight));
    let period = if is_constant { period } else { 0 };

    let mut out = Vec::with_capacity(16 + 3 * stacks.len());
    put(&mut out, last.0 + 1);
    put(&mut out, period);
    let mut previous = 0;
    for &(node, amount) in stacks {
        put(&mut out, u64::from(node.0 - previous) << 1 | u64::from(amount.samples != 1));
        previous = node.0;
        if amount.samples != 1 {
            put(&mut out, amount.samples);
        }
        if period == 0 {
            put(&mut out, amount.weight);
        }
    }
    out
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PackedStacks<'a>(pub &'a [u8]);

impl PackedStacks<'_> {
    /// How many nodes a dictionary must have to name all of these.
    pub fn node_bound(self) -> Result<u32> {
        if self.0.is_empty() { Ok(0) } else { Cursor(self.0).number() }
    }

    /// Every node given to `visit` is below [`Self::node_bound`].
    #[inline]
    pub fn for_each(self, mut visit: impl FnMut(NodeId, Amount)) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut cursor = Cursor(self.0);
        let (bound, period): (u32, u128) = (cursor.number()?, cursor.wide()?);
        let mut node = 0u64;
        while !cursor.0.is_empty() {
            let head = cursor.wide()? as u64;
            node += head >> 1;
            if node >= bound.into() {
                return Err(StoreError::damaged("a stack lies beyond its block's bound"));
            }
            let samples = if head & 1 == 0 { 1 } else { cursor.wide()? };
            // `pack` has checked the product.
            let weight = if period == 0 { cursor.wide()? } else { samples.wrapping_mul(period) };
            visit(NodeId(node as u32), Amount::new(samples, weight));
        }
        Ok(())
    }
}

/// Adds up stacks of one dictionary. It costs four bytes a node of the dictionary, plus what it
/// holds, and is meant to be drained and used again.
#[derive(Debug, Default)]
pub struct StackSums {
    /// By node: its place in `nodes` and `amounts`, plus one.
    places: Vec<u32>,
    nodes: Vec<NodeId>,
    amounts: Vec<Amount>,
}

impl StackSums {
    pub fn add_packed(&mut self, stacks: PackedStacks<'_>) -> Result<()> {
        let bound = stacks.node_bound()? as usize;
        self.places.resize(self.places.len().max(bound), 0);
        stacks.for_each(|node, amount| match self.places[node.index()] {
            0 => {
                self.nodes.push(node);
                self.amounts.push(amount);
                self.places[node.index()] = self.nodes.len() as u32;
            }
            place => self.amounts[place as usize - 1] += amount,
        })
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, Amount)> + Clone {
        self.nodes.iter().copied().zip(self.amounts.iter().copied())
    }

    pub fn clear(&mut self) {
        self.nodes.drain(..).for_each(|node| self.places[node.index()] = 0);
        self.amounts.clear();
    }

    /// Empties the sums into a list by ascending node.
    pub fn drain(&mut self) -> Vec<(NodeId, Amount)> {
        self.nodes.sort();
        let amount = |node: NodeId| self.amounts[self.places[node.index()] as usize - 1];
        let stacks = self.nodes.iter().map(|&node| (node, amount(node))).collect();
        self.clear();
        stacks
    }

    pub fn bytes(&self) -> usize {
        4 * (self.places.capacity() + self.nodes.capacity()) + size_of::<Amount>() * self.amounts.capacity()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(300) })]

        #[test]
        fn packing_keeps_every_amount(
            stacks in prop::collection::btree_map(0..70_000u32, (0..4u128, 0..1u128 << 100), 0..20),
            period in prop::option::of(0..1u128 << 70),
        ) {
            let amount = |(samples, weight)| Amount::new(samples, period.map_or(weight, |period| samples * period));
            let stacks: Vec<_> = stacks.into_iter().map(|(node, figures)| (NodeId(node), amount(figures))).collect();
            let mut sums = StackSums::default();
            sums.add_packed(PackedStacks(&pack(&stacks))).unwrap();
            assert_eq!(sums.drain(), stacks);
        }
    }
}
