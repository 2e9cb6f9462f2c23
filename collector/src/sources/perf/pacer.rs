//! Chooses among fixed periods, so that one CPU's samples keep near a frequency.

use std::time::Duration;

/// Primes, so that none keeps step with a loop. Each is at most `TOLERANCE` squared times the last.
pub(super) const PERIODS: [u64; 6] = [1, 7, 61, 509, 4093, 32_749];
/// How many times faster or slower than asked the samples may come.
const TOLERANCE: f64 = 3.0;
/// The samples that a burst may take beyond that: about the page faults of a program's start.
const BURST: f64 = 96.0;
/// A pace is too slow only once this many samples have failed to come.
const MISSED: f64 = 4.0;
/// To keep a period as short as threads need it, the frequency is raised this many times, but to no more
/// than `MOST_RAISED_HERTZ`.
const RAISE: f64 = 20.0;
const MOST_RAISED_HERTZ: f64 = 2000.0;

#[derive(Clone, Copy)]
pub(super) struct Wish {
    pub hertz: u64,
    pub longest_period: u64,
}

pub(super) struct Pacer {
    /// An index of `PERIODS`.
    index: usize,
    /// Samples that may still be taken at once. Repeated bursts overdraw it, which keeps the period long.
    credit: f64,
    /// How far the samples are behind the slowest pace.
    shortfall: f64,
    judged: Duration,
}

impl Pacer {
    pub fn new(now: Duration) -> Self {
        Self { index: 0, credit: BURST, shortfall: 0.0, judged: now }
    }

    /// The index of the period to go on with, given the samples since the last call.
    pub fn index_after(&mut self, samples: u64, wish: Wish, now: Duration) -> usize {
        let seconds = now.saturating_sub(std::mem::replace(&mut self.judged, now)).as_secs_f64();
        let (samples, hertz) = (samples as f64, wish.hertz as f64);
        let asked = |index: usize| match PERIODS.get(index) {
            Some(&period) if period > wish.longest_period => {
                (hertz * RAISE).min(MOST_RAISED_HERTZ).max(hertz)
            }
            _ => hertz,
        };
        let (most, least) =
            (seconds * asked(self.index + 1) * TOLERANCE, seconds * asked(self.index) / TOLERANCE);
        // The debt is capped, so that a flood which even the longest period cannot tame is forgotten.
        self.credit = (self.credit + most - samples).clamp(-BURST, BURST);
        self.shortfall = (self.shortfall + least - samples).max(0.0);
        if self.credit < 0.0 && samples > most {
            self.index = (self.index + 1).min(PERIODS.len() - 1);
        } else if self.credit > 0.0 && self.shortfall >= MISSED {
            self.index = self.index.saturating_sub(1);
            self.shortfall = 0.0;
        }
        self.index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The samples of 20 seconds, read when 16 have come or after half a second, and the last period.
    fn simulate(hertz: u64, events_in_millisecond: impl Fn(u64) -> u64) -> (u64, u64) {
        simulate_with(Wish { hertz, longest_period: u64::MAX }, events_in_millisecond)
    }

    fn simulate_with(wish: Wish, events_in_millisecond: impl Fn(u64) -> u64) -> (u64, u64) {
        let mut pacer = Pacer::new(Duration::ZERO);
        let (mut index, mut events, mut unread, mut all) = (0, [0; PERIODS.len()], 0, 0);
        for millisecond in 1..=20_000 {
            let now = Duration::from_millis(millisecond);
            for _ in 0..events_in_millisecond(millisecond) {
                events[index] += 1;
                if events[index] % PERIODS[index] == 0 {
                    (unread, all) = (unread + 1, all + 1);
                }
                if unread == 16 {
                    index = pacer.index_after(std::mem::take(&mut unread), wish, now);
                }
            }
            if millisecond % 500 == 0 {
                index = pacer.index_after(std::mem::take(&mut unread), wish, now);
            }
        }
        (all, PERIODS[index])
    }

    #[test]
    fn a_steady_rate_is_sampled_near_the_frequency() {
        for (hertz, rate) in [(19, 1), (19, 300), (99, 1), (99, 2), (99, 17), (99, 150), (999, 5), (999, 300)]
        {
            let ratio = simulate(hertz, |_| rate).0 as f64 / (20 * hertz) as f64;
            assert!((0.33..3.3).contains(&ratio), "{rate} a millisecond at {hertz} Hz: {ratio}");
        }
    }

    #[test]
    fn a_short_period_is_granted_up_to_a_bound() {
        let period = |longest_period| simulate_with(Wish { hertz: 99, longest_period }, |_| 100).1;
        assert_eq!([1, 100, 1000, 100_000].map(period), [61, 61, 509, 509]);
    }

    #[test]
    fn rare_events_are_all_sampled() {
        assert_eq!(simulate(99, |millisecond| u64::from(millisecond % 100 == 0)), (200, 1));
    }

    #[test]
    fn repeated_bursts_keep_to_the_frequency_too() {
        for every in [300, 1000, 3000] {
            let (samples, _) = simulate(99, |millisecond| if millisecond % every < 20 { 1000 } else { 0 });
            assert!(samples < 3 * 99 * 20, "a burst each {every} ms: {samples}");
        }
    }

    #[test]
    fn the_period_shortens_again_after_a_flood() {
        assert_eq!(simulate(99, |millisecond| if millisecond < 1000 { 1000 } else { 0 }).1, 1);
    }
}
