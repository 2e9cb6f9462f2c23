//! The CPU time that the kernel knows of and no sample stands for.
//!
//! A thread's time and its sample often fall in neighbouring windows. So the difference is kept as a
//! balance, and shown only once it is more than that would explain.

use flamekeep_profile::Labels;
use flamekeep_profile::counters::Counter;
use flamekeep_profile::upload::SectionHead;
use foldhash::HashMap;

use super::Tally;
use super::folded::StackLine;
use crate::sample::SampleType;

/// What is shown is at least this many samples' worth, and one part in `LEAST_PART` of its window.
const LEAST_SAMPLES: i128 = 4;
const LEAST_PART: i128 = 50;
/// Samples that once ran ahead of the kernel's figures must not hide a gap long after.
const MOST_SAMPLES_AHEAD: i128 = 16;
/// The kernel gives the time of ended children in such steps, however often we sample.
const TICK_NS: u64 = 10_000_000;

/// By service and labels.
type Balances = HashMap<(String, Labels), i128>;

#[derive(Default)]
pub struct Unattributed {
    last_window: Balances,
    this_window: Balances,
}

impl Unattributed {
    /// Forgets the profiles that the last window did not ask for.
    pub fn start_window(&mut self) {
        self.last_window = std::mem::take(&mut self.this_window);
    }

    /// The weight to add to a profile of the tally's type.
    pub fn of_profile(&mut self, head: &SectionHead, lines: &[StackLine], tally: &Tally) -> u64 {
        let sampled: u128 = lines.iter().map(|&(_, (_, weight))| u128::from(weight)).sum();
        let samples: u64 = lines.iter().map(|&(_, (samples, _))| samples).sum();
        let (known, of_a_sample) = match tally.sample_type {
            SampleType::Cpu => {
                // The counter is the second choice, since it runs on while a hypervisor has the CPU.
                let counted = if tally.has_uncharged_children { head.counters.task_clock_ns() } else { 0 };
                (head.quality.charged_ns.max(counted), tally.clock_period.max(TICK_NS))
            }
            SampleType::Cycles if samples > 0 => {
                let counted = head.counters.get(Counter::CYCLES).map_or(0, |count| count.value);
                (counted, (sampled / u128::from(samples)) as u64)
            }
            _ => return 0,
        };
        self.weight(
            (head.service.clone(), head.labels.clone()),
            known as i128,
            sampled as i128,
            of_a_sample.into(),
        )
    }

    fn weight(&mut self, series: (String, Labels), known: i128, sampled: i128, of_a_sample: i128) -> u64 {
        let balance = self.last_window.remove(&series).unwrap_or(0) + known - sampled;
        if balance > (LEAST_SAMPLES * of_a_sample).max(known / LEAST_PART) {
            return u64::try_from(balance).unwrap_or(u64::MAX);
        }
        // A gap that is always too small to show must not add up to a spike.
        let forgiven = balance.clamp(0, sampled / LEAST_PART);
        self.this_window.insert(series, (balance - forgiven).max(-MOST_SAMPLES_AHEAD * of_a_sample));
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each window is the known and the sampled weight. A sample weighs 10.
    fn shown(windows: &[(i128, i128)]) -> Vec<u64> {
        let mut unattributed = Unattributed::default();
        let weight = |&(known, sampled)| {
            unattributed.start_window();
            unattributed.weight(Default::default(), known, sampled, 10)
        };
        windows.iter().map(weight).collect()
    }

    #[test]
    fn only_a_real_gap_is_shown_and_all_of_it() {
        assert_eq!(shown(&[(1000, 1100), (1100, 1000), (1030, 1000)]), [0, 0, 0]);
        assert_eq!(shown(&[(1010, 1000); 9]), [0; 9]);
        assert_eq!(shown(&[(1000, 100), (600, 100)]), [900, 500]);
        assert_eq!(shown(&[(15, 0); 6]), [0, 0, 45, 0, 0, 45]);
    }
}
