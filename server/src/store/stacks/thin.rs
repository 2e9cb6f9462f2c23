//! Keeps fewer of a sorted list's light stacks, without bias, by systematic sampling.
//!
//! The light stacks' weights are laid end to end, and cut into groups of one interval each. The stack that lies
//! at a random offset in a group gets the amount of all of it. So totals stay exact. All groups have the same
//! offset, so a node of the tree, which is a run of stacks, is wrong by less than one interval.

use flamekeep_profile::{Amount, Rescale};
use xxhash_rust::xxh3::xxh3_64;

/// A group that takes more memory than this ends early.
const MOST_WAITING_BYTES: usize = 4 << 20;

pub(super) struct Thinner {
    interval: u128,
    /// As a share of a group, in 32 bits.
    offset: u128,
    group: Amount,
    /// From the group's first stack on. Heavy ones wait too, so that keys stay in order.
    waiting: Vec<Waiting>,
    keys: Vec<u8>,
    /// Of the groups that had more than one stack.
    pub thinned_weight: u128,
}

struct Waiting {
    key_length: usize,
    /// How much of the group's weight is its own.
    in_group: u128,
    kept: Amount,
}

impl Thinner {
    /// An interval of 0 keeps every stack.
    pub fn new(interval: u128, seed: u128) -> Self {
        let offset = (xxh3_64(&seed.to_le_bytes()) >> 32).into();
        Self {
            interval,
            offset,
            group: Amount::ZERO,
            waiting: Vec::new(),
            keys: Vec::new(),
            thinned_weight: 0,
        }
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], amount: Amount, keep: &mut impl FnMut(&[u8], Amount)) {
        let room = self.interval - self.group.weight;
        if amount.weight == 0 || amount.weight >= self.interval {
            if self.waiting.is_empty() {
                return keep(key, amount);
            }
            self.wait(key, Amount::ZERO, amount);
        } else if amount.weight <= room {
            self.wait(key, amount, Amount::ZERO);
        } else {
            // The rest of it begins the next group.
            let samples = Rescale::new(amount.weight, amount.samples).scale(room);
            self.wait(key, Amount::new(samples, room), Amount::ZERO);
            self.draw();
            let kept = self.waiting.pop().map_or(Amount::ZERO, |last| last.kept);
            self.release(keep);
            self.wait(key, Amount::new(amount.samples - samples, amount.weight - room), kept);
        }
        let bytes = self.keys.len() + size_of_val(self.waiting.as_slice());
        if self.group.weight == self.interval || bytes > MOST_WAITING_BYTES {
            self.flush(keep);
        }
    }

    pub fn flush(&mut self, keep: &mut impl FnMut(&[u8], Amount)) {
        self.draw();
        self.release(keep);
    }

    #[inline]
    fn wait(&mut self, key: &[u8], in_group: Amount, kept: Amount) {
        self.group += in_group;
        self.keys.extend_from_slice(key);
        self.waiting.push(Waiting { key_length: key.len(), in_group: in_group.weight, kept });
    }

    fn draw(&mut self) {
        let group = std::mem::take(&mut self.group);
        let (position, mut passed) = (Rescale::new(1 << 32, group.weight).scale(self.offset), 0);
        let drawn = self.waiting.iter_mut().find(|stack| {
            passed += stack.in_group;
            passed > position
        });
        if let Some(drawn) = drawn {
            drawn.kept += group;
            self.thinned_weight += if drawn.in_group < group.weight { group.weight } else { 0 };
        }
    }

    fn release(&mut self, keep: &mut impl FnMut(&[u8], Amount)) {
        let mut start = 0;
        for Waiting { key_length, kept, .. } in self.waiting.drain(..) {
            if !kept.is_zero() {
                keep(&self.keys[start..start + key_length], kept);
            }
            start += key_length;
        }
        self.keys.clear();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// What each stack is left with.
    fn thin(amounts: &[Amount], interval: u128, seed: u128) -> Vec<Amount> {
        let (mut thinner, mut kept, mut next) =
            (Thinner::new(interval, seed), vec![Amount::ZERO; amounts.len()], 0);
        let mut keep = |key: &[u8], amount| {
            assert!(std::mem::replace(&mut next, key[0] + 1) <= key[0], "keys ascend");
            kept[usize::from(key[0])] = amount;
        };
        (0..).zip(amounts).for_each(|(key, &amount)| thinner.push(&[key], amount, &mut keep));
        thinner.flush(&mut keep);
        kept
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(500) })]

        #[test]
        fn no_run_of_stacks_is_off_by_an_interval(
            amounts in prop::collection::vec((0..4u128, 0..30u128), 0..40),
            interval in 1..40u128,
            shift in prop_oneof![Just(0), Just(100)],
            seed: u128,
        ) {
            let amounts = Vec::from_iter(amounts.iter().map(|&(samples, weight)| Amount::new(samples, weight << shift)));
            let kept = thin(&amounts, interval << shift, seed);
            let sum = |amounts: &[Amount]| amounts.iter().copied().sum::<Amount>();
            assert_eq!(sum(&kept), sum(&amounts));
            for (start, end) in (0..=amounts.len()).flat_map(|end| (0..end).map(move |start| (start, end))) {
                assert!(sum(&kept[start..end]).weight.abs_diff(sum(&amounts[start..end]).weight) < interval << shift);
            }
        }
    }

    #[test]
    fn each_stack_keeps_its_weight_on_average() {
        let amounts = [3, 9, 25, 1, 8, 4, 2].map(|weight| Amount::new(1, weight));
        let mut sums = [0; 7];
        for seed in 0..10_000 {
            sums.iter_mut().zip(thin(&amounts, 10, seed)).for_each(|(sum, kept)| *sum += kept.weight);
        }
        // One draw is off by at most 5, so this is four standard errors.
        assert!(
            sums.iter().zip(amounts).all(|(sum, it)| sum.abs_diff(10_000 * it.weight) < 2000),
            "{sums:?}"
        );
    }
}
