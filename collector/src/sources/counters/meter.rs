//! A set of counters on one thing, and the scaling of those that had to take turns.

use std::collections::BTreeMap;

use flamekeep_profile::counters::{Counter, Reading};

use crate::sources::perf::{OpenCounter, RawCount};

pub type Readings = BTreeMap<Counter, Reading>;

/// Each counter has an event for each CPU, or for each thread.
#[derive(Default)]
pub struct Meter {
    pub events: Vec<(Counter, Vec<OpenCounter>)>,
    /// Read, and not yet given to a profile.
    pub pending: Readings,
}

#[derive(Debug, PartialEq)]
struct Scaled {
    reading: Reading,
    /// How many events each one that was really counted stands for.
    factor: f64,
}

impl Meter {
    pub fn descriptors(&self) -> usize {
        self.events.iter().map(|(_, events)| events.len()).sum()
    }

    /// Adds to `pending`. Returns by how much each counter was scaled up, leaving out any that never had a turn.
    pub fn read(&mut self) -> BTreeMap<Counter, f64> {
        let mut factors = BTreeMap::new();
        for (counter, events) in &mut self.events {
            if let Some(Scaled { reading, factor }) = scale(events.iter_mut().map(OpenCounter::advance)) {
                *self.pending.entry(*counter).or_default() += reading;
                factors.insert(*counter, factor);
            }
        }
        factors
    }
}

/// Scales each part by its own turns, since CPUs differ in load. A part that had no turn is taken to be
/// like the others; `None` if none had one.
fn scale(parts: impl Iterator<Item = RawCount>) -> Option<Scaled> {
    let (mut counted, mut scaled, mut heard_ns, mut silent_ns) = (0, 0, 0, 0);
    let mut is_estimated = false;
    for RawCount { value, enabled_ns, running_ns } in parts {
        let (value, enabled_ns, running_ns) =
            (u128::from(value), u128::from(enabled_ns), u128::from(running_ns));
        let took_turns = running_ns < enabled_ns;
        is_estimated |= took_turns;
        if took_turns && running_ns == 0 {
            silent_ns += enabled_ns;
            continue;
        }
        counted += value;
        scaled += if took_turns { value * enabled_ns / running_ns } else { value };
        heard_ns += enabled_ns;
    }
    if silent_ns > 0 {
        scaled += scaled.saturating_mul(silent_ns).checked_div(heard_ns)?;
    }
    Some(Scaled {
        reading: Reading { value: u64::try_from(scaled).unwrap_or(u64::MAX), is_estimated },
        factor: if counted == 0 { 1.0 } else { scaled as f64 / counted as f64 },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each part is a value, the time enabled and the time running.
    fn scaled(parts: &[[u64; 3]]) -> Option<(u64, bool, f64)> {
        let parts =
            parts.iter().map(|&[value, enabled_ns, running_ns]| RawCount { value, enabled_ns, running_ns });
        scale(parts).map(|it| (it.reading.value, it.reading.is_estimated, it.factor))
    }

    #[test]
    fn a_counter_that_always_ran_is_exact() {
        assert_eq!(scaled(&[[7, 100, 100], [5, 30, 30]]), Some((12, false, 1.0)));
        assert_eq!(scaled(&[[u64::MAX, 9, 9]]), Some((u64::MAX, false, 1.0)));
        assert_eq!(scaled(&[[0, 0, 0]]), Some((0, false, 1.0)), "a thread that slept throughout");
    }

    #[test]
    fn a_counter_is_scaled_by_its_turns_on_each_cpu() {
        assert_eq!(scaled(&[[1000, 100, 25]]), Some((4000, true, 4.0)));
        // Scaling the sums would give 1600.
        assert_eq!(scaled(&[[1000, 100, 25], [0, 100, 100]]), Some((4000, true, 4.0)));
        // An hour of a fast CPU: the product is far beyond 64 bits.
        let hour = 3_600_000_000_000;
        assert_eq!(scaled(&[[2 * hour, hour, hour / 2]]), Some((4 * hour, true, 2.0)));
    }

    #[test]
    fn a_counter_that_never_had_a_turn_is_absent_and_not_zero() {
        assert_eq!(scaled(&[[0, 100, 0], [0, 0, 0]]), None);
        assert_eq!(scaled(&[[0, 50, 0], [300, 100, 50]]), Some((900, true, 3.0)));
    }
}
