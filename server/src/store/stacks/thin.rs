//! Keeps fewer of a sorted list's light stacks, without bias.
//!
//! Neighbours that together weigh no more than a limit form a group. One of them is drawn, with odds by its
//! weight, and gets the amount of all. So totals stay exact, and a node of the tree can be wrong only through
//! the groups at its two ends: by less than twice the limit.

use flamekeep_profile::Amount;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(super) struct Thinner {
    limit: u128,
    seed: u64,
    drawn: Vec<u8>,
    group: Amount,
    count: usize,
    /// Of the groups that had more than one stack.
    pub thinned_weight: u128,
}

impl Thinner {
    /// A limit of 0 keeps every stack.
    pub fn new(limit: u128, seed: u64) -> Self {
        Self { limit, seed, drawn: Vec::new(), group: Amount::ZERO, count: 0, thinned_weight: 0 }
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], amount: Amount, keep: &mut impl FnMut(&[u8], Amount)) {
        if (self.group + amount).weight > self.limit {
            self.flush(keep);
        }
        if amount.weight >= self.limit {
            self.flush(keep);
            return keep(key, amount);
        }
        self.group += amount;
        self.count += 1;
        let chance = || (xxh3_64_with_seed(key, self.seed) >> 40) as f32 / (1 << 24) as f32;
        if self.count == 1 || chance() * self.group.rough_weight() < amount.rough_weight() {
            self.drawn.clear();
            self.drawn.extend_from_slice(key);
        }
    }

    #[inline]
    pub fn flush(&mut self, keep: &mut impl FnMut(&[u8], Amount)) {
        if self.count > 0 {
            self.thinned_weight += if self.count > 1 { self.group.weight } else { 0 };
            self.count = 0;
            keep(&self.drawn, std::mem::take(&mut self.group));
        }
    }
}
