//! A member's hot addresses.
//!
//! Packed, they are varints: the period, if every weight is its samples times one period, else 0; then
//! for each code its build id, module and process (each empty if it is the last code's, else with its
//! length plus one), twice the number of its addresses plus whether they are exact; and for each address
//! in ascending order, twice the step from the last plus a flag, the samples if the flag says that they
//! are not 1, and the weight if there is no period.

use std::cmp::Reverse;
use std::sync::Arc;

use flamekeep_profile::{Amount, Code, HotAddresses};

use super::bytes::{Cursor, common_period, put};
use crate::store::{Result, StoreError};

/// What one member keeps, the heaviest first. The stacks still hold the weight of the rest.
pub const MAX_ADDRESSES: usize = 16_384;
pub const MAX_CODES: usize = 256;

pub type SortedAddresses<'a> = Vec<(&'a Code, Vec<(u64, Amount)>)>;

/// Takes what [`HotAddresses::sorted`] gives. Empty for no addresses.
pub fn pack_addresses(codes: SortedAddresses<'_>) -> Vec<u8> {
    pack_heaviest(codes, MAX_ADDRESSES)
}

fn pack_heaviest(mut codes: SortedAddresses<'_>, most: usize) -> Vec<u8> {
    keep_heaviest(&mut codes, most);
    let amounts = || codes.iter().flat_map(|(_, entries)| entries).map(|&(_, amount)| amount);
    if amounts().next().is_none() {
        return Vec::new();
    }
    let period = common_period(amounts());

    let mut out = Vec::new();
    put(&mut out, period);
    let mut last_names = [""; 3];
    for (code, entries) in codes.iter().filter(|(_, entries)| !entries.is_empty()) {
        let names = [&*code.build_id, &code.module, &code.process];
        for (name, last) in names.into_iter().zip(std::mem::replace(&mut last_names, names)) {
            let text = if name == last { None } else { Some(name.as_bytes()) };
            put(&mut out, text.map_or(0, |text| text.len() as u64 + 1));
            out.extend_from_slice(text.unwrap_or_default());
        }
        put(&mut out, (entries.len() as u64) << 1 | u64::from(code.is_exact));
        let mut previous = 0;
        for &(address, amount) in entries {
            put(&mut out, u128::from(address - previous) << 1 | u128::from(amount.samples != 1));
            previous = address;
            if amount.samples != 1 {
                put(&mut out, amount.samples);
            }
            if period == 0 {
                put(&mut out, amount.weight);
            }
        }
    }
    out
}

fn keep_heaviest(codes: &mut SortedAddresses<'_>, most: usize) {
    if codes.len() > MAX_CODES {
        codes.sort_by_cached_key(|(_, entries)| {
            Reverse(entries.iter().map(|&(_, amount)| amount).sum::<Amount>().weight)
        });
        codes.truncate(MAX_CODES);
        codes.sort_unstable_by_key(|&(code, _)| code);
    }
    if codes.iter().map(|(_, entries)| entries.len()).sum::<usize>() <= most {
        return;
    }
    // Many addresses have one sample each. A hash decides among those, so that no function is favoured.
    let rank = |code: usize, &(address, amount): &(u64, Amount)| {
        (Reverse(amount.weight), address.wrapping_mul(0x9e37_79b9_7f4a_7c15), code)
    };
    let mut ranks: Vec<_> = (codes.iter().enumerate())
        .flat_map(|(code, (_, entries))| entries.iter().map(move |entry| rank(code, entry)))
        .collect();
    let first_dropped = *ranks.select_nth_unstable(most).1;
    for (code, (_, entries)) in codes.iter_mut().enumerate() {
        entries.retain(|entry| rank(code, entry) < first_dropped);
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PackedAddresses<'a>(pub &'a [u8]);

impl PackedAddresses<'_> {
    /// Adds those of the codes that are `wanted`.
    pub fn add_to(self, sums: &mut HotAddresses, mut wanted: impl FnMut(&Code) -> bool) -> Result<()> {
        let mut cursor = Cursor(self.0);
        let period = if self.0.is_empty() { 0 } else { cursor.wide()? };
        let mut code = Code::default();
        while !cursor.0.is_empty() {
            for name in [&mut code.build_id, &mut code.module, &mut code.process] {
                if let Some(length) = cursor.number::<usize>()?.checked_sub(1) {
                    let text =
                        cursor.0.split_off(..length).ok_or(StoreError::damaged("a name is cut off"))?;
                    *name = Arc::from(String::from_utf8_lossy(text));
                }
            }
            let head: u64 = cursor.number()?;
            code.is_exact = head & 1 == 1;
            let mut amounts = wanted(&code).then(|| sums.of(code.clone()));
            let mut address = 0u64;
            for _ in 0..head >> 1 {
                let step = cursor.wide()?;
                address = address.wrapping_add((step >> 1) as u64);
                let samples = if step & 1 == 0 { 1 } else { cursor.wide()? };
                let weight = if period == 0 { cursor.wide()? } else { samples.wrapping_mul(period) };
                if let Some(amounts) = &mut amounts {
                    *amounts.entry(address).or_default() += Amount::new(samples, weight);
                }
            }
        }
        Ok(())
    }
}

/// Leaves at most one part, with the `most` heaviest addresses.
pub fn sum_addresses(parts: &mut Vec<Vec<u8>>, most: usize) -> Result<()> {
    // An address takes at least a byte.
    if parts.len() > 1 || parts.first().is_some_and(|only| only.len() > most) {
        let mut sums = HotAddresses::default();
        parts.drain(..).try_for_each(|part| PackedAddresses(&part).add_to(&mut sums, |_| true))?;
        parts.push(pack_heaviest(sums.sorted(), most));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn code(number: usize) -> Code {
        let name = |modulus: usize| ["", "a", "bc"][number / modulus % 3].into();
        let process = format!("p{}", number / 18).into();
        Code { build_id: name(2), module: name(6), process, is_exact: number % 2 == 1 }
    }

    fn round_trip(addresses: &HotAddresses) -> HotAddresses {
        let mut read = HotAddresses::default();
        PackedAddresses(&pack_addresses(addresses.sorted())).add_to(&mut read, |_| true).unwrap();
        read
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(300) })]

        #[test]
        fn packing_keeps_every_amount(
            entries in prop::collection::vec((0..40usize, any::<u64>(), 0..4u128, 0..1u128 << 100), 0..30),
            period in prop::option::of(0..1u128 << 70),
        ) {
            let mut addresses = HotAddresses::default();
            for (number, address, samples, weight) in entries {
                let amount = Amount::new(samples, period.map_or(weight, |period| samples * period));
                addresses.of(code(number)).insert(address, amount);
            }
            assert_eq!(round_trip(&addresses), addresses);
        }
    }

    #[test]
    fn a_sum_of_one_part_or_many_keeps_the_heaviest() {
        let mut addresses = HotAddresses::default();
        addresses.of(code(0)).extend((1..=5).map(|address| (address, Amount::new(1, address.into()))));
        for count in [1, 2] {
            let (mut parts, mut kept) =
                (vec![pack_addresses(addresses.sorted()); count], HotAddresses::default());
            sum_addresses(&mut parts, 1).unwrap();
            PackedAddresses(&parts.concat()).add_to(&mut kept, |_| true).unwrap();
            assert_eq!((kept.count(), kept.0[&code(0)][&5].samples), (1, count as u128));
        }
    }

    #[test]
    fn past_the_bounds_the_heaviest_are_kept() {
        let mut addresses = HotAddresses::default();
        for number in 0..2 * MAX_CODES {
            let amounts = addresses.of(code(number));
            amounts.extend((1..200).map(|address| (address, Amount::new(1, 1))));
            amounts.insert(0, Amount::new(1, 2 + number as u128));
        }
        let kept = round_trip(&addresses);
        assert_eq!((kept.0.len(), kept.count()), (MAX_CODES, MAX_ADDRESSES));
        for number in MAX_CODES..2 * MAX_CODES {
            assert_eq!(kept.0[&code(number)][&0].weight, 2 + number as u128);
        }
    }
}
