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
const MOST_DEVIATIONS: f64 = 5.0;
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
        if !tally.has_gaps {
            return beyond_chance(known, sampled, of_a_sample);
        }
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

/// Where whole CPUs are sampled, chance decides whose time a sample meets, and a balance would drift by it.
fn beyond_chance(known: u128, sampled: u128, of_a_sample: u64) -> u64 {
    let (missing, of_a_sample) = (known.saturating_sub(sampled) as f64, of_a_sample as f64);
    let by_chance = MOST_DEVIATIONS * (known as f64 * of_a_sample).sqrt();
    if missing > by_chance.max(known as f64 / LEAST_PART as f64) { missing as u64 } else { 0 }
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
    fn on_whole_cpus_a_gap_must_be_more_than_chance_explains() {
        let shown = [(200, 0), (10_000, 8_500), (10_000, 8_000), (10_000, 12_000)];
        assert_eq!(shown.map(|(known, sampled)| beyond_chance(known, sampled, 10)), [0, 0, 2000, 0]);
    }

    #[test]
    fn only_a_real_gap_is_shown_and_all_of_it() {
        assert_eq!(shown(&[(1000, 1100), (1100, 1000), (1030, 1000)]), [0, 0, 0]);
        assert_eq!(shown(&[(1010, 1000); 9]), [0; 9]);
        assert_eq!(shown(&[(1000, 100), (600, 100)]), [900, 500]);
        assert_eq!(shown(&[(15, 0); 6]), [0, 0, 45, 0, 0, 45]);
    }
}
