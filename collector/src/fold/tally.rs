//! What a session has counted over a window, beside the samples.

use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::Quality;
use flamekeep_profile::counters::Reading;
use foldhash::HashMap;

use crate::discovery::Identity;
use crate::sample::SampleType;
use crate::sources::counters::Readings;
use crate::sources::scrape::ScrapedOf;

#[derive(Default)]
pub struct Tally {
    /// The type of the profiles that carry these figures.
    pub sample_type: SampleType,
    pub by_identity: HashMap<Arc<Identity>, Quality>,
    pub counted: Vec<(Arc<Identity>, Readings)>,
    /// The CPU time of each that gets a profile, with or without a sample.
    pub times: HashMap<Arc<Identity>, Duration>,
    /// The weight of each one's samples.
    pub weights: HashMap<Arc<Identity>, u64>,
    /// What the profile of a service that slept says of each counter.
    pub zeros: Readings,
    pub lost_samples: u64,
    /// Whether time can have gone unsampled, other than by chance.
    pub has_gaps: bool,
    /// Whether the kernel can have dropped samples without a word, which it does where they run BPF.
    pub has_silent_drops: bool,
    /// Whether processes have ended whose time the kernel has charged to nobody.
    pub has_uncharged_children: bool,
    /// Whether the processes were not chosen, but are all that a host or a user has.
    pub is_of_host: bool,
    /// Whether the samples of `sample_type` were taken only for the stacks of running threads.
    pub is_only_wall: bool,
    /// The nanoseconds that a sample of a clock weighs.
    pub clock_period: u64,
    /// Sentences for the log and the Fleet page.
    pub troubles: Vec<String>,
    /// It is added last, so `absorb` and `split` pass over it.
    pub scraped: Vec<ScrapedOf>,
}

/// A part of the time that a tally covers.
pub struct Span {
    pub length: Duration,
    pub weights: HashMap<Arc<Identity>, u64>,
}

impl Tally {
    pub fn cpu_time(&self) -> Duration {
        self.times.values().sum()
    }

    /// Adds that of an earlier part of the same window.
    pub fn absorb(&mut self, earlier: Self) {
        for (identity, quality) in earlier.by_identity {
            *self.by_identity.entry(identity).or_default() += &quality;
        }
        for (identity, time) in earlier.times {
            *self.times.entry(identity).or_default() += time;
        }
        self.counted.extend(earlier.counted);
        self.troubles.extend(earlier.troubles);
        self.lost_samples += earlier.lost_samples;
        self.has_gaps |= earlier.has_gaps;
        self.has_silent_drops |= earlier.has_silent_drops;
        self.has_uncharged_children |= earlier.has_uncharged_children;
    }

    /// Clocks and counters are read only once after a stall, so the samples have to say when the work was
    /// done. Gives a tally for each span. Their figures add up to this one's exactly.
    pub fn split(self, spans: &[Span]) -> Vec<Self> {
        let Self {
            sample_type,
            has_gaps,
            has_silent_drops,
            has_uncharged_children,
            is_of_host,
            is_only_wall,
            clock_period,
            ..
        } = self;
        let empty = || Self {
            sample_type,
            has_gaps,
            has_silent_drops,
            has_uncharged_children,
            is_of_host,
            is_only_wall,
            clock_period,
            zeros: self.zeros.clone(),
            troubles: self.troubles.clone(),
            ..Self::default()
        };
        let mut parts: Vec<Self> = spans.iter().map(|_| empty()).collect();
        for (identity, time) in &self.times {
            for (part, time) in parts.iter_mut().zip(divide(time.as_nanos(), &self.shares(identity, spans))) {
                part.times.insert(identity.clone(), Duration::from_nanos(time as u64));
            }
        }
        for (identity, quality) in &self.by_identity {
            let shares = self.shares(identity, spans);
            let figures = divide(quality.charged_ns, &shares).zip(divide(quality.throttles, &shares));
            for (part, (charged_ns, throttles)) in parts.iter_mut().zip(figures) {
                part.by_identity
                    .insert(identity.clone(), Quality { charged_ns, throttles, ..Quality::default() });
            }
        }
        for (identity, readings) in &self.counted {
            let shares = self.shares(identity, spans);
            let mut divided = vec![Readings::new(); spans.len()];
            for (&counter, reading) in readings {
                for (readings, value) in divided.iter_mut().zip(divide(reading.value.into(), &shares)) {
                    readings.insert(counter, Reading { value: value as u64, ..*reading });
                }
            }
            parts.iter_mut().zip(divided).for_each(|(part, it)| part.counted.push((identity.clone(), it)));
        }
        // Lost samples are shared out like those that came, so they need a profile that has some.
        let with_samples = spans.iter().rposition(|span| span.weights.values().any(|&weight| weight > 0));
        parts[with_samples.unwrap_or(0)].lost_samples = self.lost_samples;
        parts
    }

    /// How much of an identity's work each span gets, in any unit.
    fn shares(&self, identity: &Identity, spans: &[Span]) -> Vec<f64> {
        let weights: Vec<f64> =
            spans.iter().map(|span| span.weights.get(identity).map_or(0.0, |&it| it as f64)).collect();
        let lengths: Vec<f64> = spans.iter().map(|span| span.length.as_secs_f64()).collect();
        let time = self.times.get(identity).map_or(0.0, |time| time.as_nanos() as f64);
        match self.sample_type {
            _ if weights.iter().all(|&weight| weight == 0.0) => lengths,
            SampleType::Cpu => level_up(&weights, &lengths, time),
            _ if self.has_gaps => lengths,
            _ => weights,
        }
    }
}

/// Gives each span its sampled time, and the rest of `total` to those with the lowest rates, until they are
/// level. A steady program whose later samples found the ring full then comes out steady.
fn level_up(sampled: &[f64], lengths: &[f64], total: f64) -> Vec<f64> {
    if total <= sampled.iter().sum() {
        return sampled.to_vec();
    }
    let spans = || sampled.iter().copied().zip(lengths.iter().copied());
    let mut rate = total / lengths.iter().sum::<f64>();
    loop {
        let is_above = |&(time, length): &(f64, f64)| time > rate * length;
        let left = total - spans().filter(is_above).map(|(time, _)| time).sum::<f64>();
        let lower = left / spans().filter(|it| !is_above(it)).map(|(_, length)| length).sum::<f64>();
        if lower < rate {
            rate = lower;
        } else {
            return spans().map(|(time, length)| time.max(rate * length)).collect();
        }
    }
}

/// Parts of `whole` that add up to it.
fn divide(whole: u128, shares: &[f64]) -> impl Iterator<Item = u128> {
    let all: f64 = shares.iter().sum();
    let (mut share_so_far, mut given) = (0.0, 0);
    shares.iter().enumerate().map(move |(index, share)| {
        share_so_far += share;
        let due = if index + 1 == shares.len() {
            whole
        } else {
            whole.min((whole as f64 * share_so_far / all).round() as u128)
        };
        due - std::mem::replace(&mut given, due)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of spans of 10, 10, 10 and 5 seconds.
    fn split(sample_type: SampleType, milliseconds: u64, sampled_milliseconds: [u64; 4]) -> Vec<u128> {
        let identity = Arc::new(Identity::default());
        let span = |(seconds, sampled): (u64, u64)| Span {
            length: Duration::from_secs(seconds),
            weights: HashMap::from_iter([(identity.clone(), sampled * 1_000_000)]),
        };
        let spans: Vec<Span> = [10, 10, 10, 5].into_iter().zip(sampled_milliseconds).map(span).collect();
        let times = HashMap::from_iter([(identity.clone(), Duration::from_millis(milliseconds))]);
        let parts = Tally { sample_type, times, ..Tally::default() }.split(&spans);
        assert_eq!(parts.iter().map(Tally::cpu_time).sum::<Duration>(), Duration::from_millis(milliseconds));
        parts.iter().map(|part| part.cpu_time().as_millis()).collect()
    }

    #[test]
    fn time_follows_the_samples_and_what_they_lack_is_levelled() {
        assert_eq!(split(SampleType::Cpu, 900, [0, 1000, 0, 0]), [0, 900, 0, 0]);
        assert_eq!(split(SampleType::Cpu, 1750, [500, 140, 0, 0]), [500, 500, 500, 250]);
        assert_eq!(split(SampleType::Cpu, 1250, [0, 1000, 0, 0]), [100, 1000, 100, 50]);
        assert_eq!(split(SampleType::Cpu, 7, [0; 4]), [2, 2, 2, 1]);
        assert_eq!(split(SampleType::Cycles, 400, [30, 0, 10, 0]), [300, 0, 100, 0]);
    }
}
