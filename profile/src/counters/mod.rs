//! What `perf stat` shows, as sums that add up and roll up with the profiles that carry them.

mod name;
mod rates;
#[cfg(test)]
mod tests;

use std::ops::AddAssign;

pub use name::{Counter, usual_event_name};
pub use rates::RateUnit;

/// The counters of some profiles. One that no profile counted is absent, which is not zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// How many of the profiles carried counters.
    pub profiles: u128,
    /// By ascending counter.
    counts: Vec<(Counter, Count)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub value: u128,
    /// How much of `value` was scaled up or sampled, not read off a counter. An estimate can be 0.
    pub estimated: Option<u128>,
    /// The task-clock of the profiles that counted it. Where only some hosts can, rates go by this.
    pub covered_ns: u128,
}

/// What one profile says of one counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub value: u64,
    pub is_estimated: bool,
}

impl Reading {
    pub fn exact(value: u64) -> Self {
        Self { value, is_estimated: false }
    }
}

impl AddAssign for Reading {
    fn add_assign(&mut self, other: Self) {
        self.value = self.value.saturating_add(other.value);
        self.is_estimated = self.is_estimated || other.is_estimated;
    }
}

impl Counters {
    /// In one profile.
    pub const MOST: usize = 32;
    /// In a sum. Only raw events can be so many, and those with the highest codes are left out.
    const MOST_SUMMED: usize = 256;

    /// Those of one profile. Readings of one counter add up.
    pub fn of(readings: impl IntoIterator<Item = (Counter, Reading)>) -> Self {
        let mut counters = Self::default();
        for (counter, Reading { value, is_estimated }) in readings {
            let value = u128::from(value);
            counters.add(counter, Count { value, estimated: is_estimated.then_some(value), covered_ns: 0 });
            counters.profiles = 1;
        }
        let covered_ns = counters.task_clock_ns();
        counters.counts.iter_mut().for_each(|(_, count)| count.covered_ns = covered_ns);
        counters
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Counter, Count)> {
        self.counts.iter().copied()
    }

    pub fn get(&self, counter: Counter) -> Option<Count> {
        self.position(counter).ok().map(|at| self.counts[at].1)
    }

    pub fn task_clock_ns(&self) -> u128 {
        self.get(Counter::TASK_CLOCK).map_or(0, |count| count.value)
    }

    pub fn add(&mut self, counter: Counter, count: Count) {
        match self.position(counter) {
            Ok(at) => {
                let sum = &mut self.counts[at].1;
                sum.value = sum.value.saturating_add(count.value);
                sum.estimated = sum.estimated.into_iter().chain(count.estimated).reduce(u128::saturating_add);
                sum.covered_ns = sum.covered_ns.saturating_add(count.covered_ns);
            }
            Err(at) => {
                self.counts.insert(at, (counter, count));
                self.counts.truncate(Self::MOST_SUMMED);
            }
        }
    }

    fn position(&self, counter: Counter) -> Result<usize, usize> {
        self.counts.binary_search_by_key(&counter, |entry| entry.0)
    }
}

impl AddAssign<&Counters> for Counters {
    fn add_assign(&mut self, other: &Self) {
        self.profiles = self.profiles.saturating_add(other.profiles);
        other.iter().for_each(|(counter, count)| self.add(counter, count));
    }
}
