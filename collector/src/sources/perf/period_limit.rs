//! How long a period the threads of a process tree can bear.
//!
//! Their events are inherited, so each thread starts a whole period away from its first sample on each CPU,
//! and what it does after its last is never seen. With many threads that do little, that is most of it.

use std::time::Duration;

use foldhash::HashSet;

use super::Record;

/// The samples that a thread should get on a CPU. It then loses an eighth at most, on average.
const SAMPLES_EACH: f64 = 4.0;
const HALF_LIFE_SECONDS: f64 = 5.0;
const MOST_REMEMBERED: usize = 1 << 16;

pub(super) struct PeriodLimit {
    /// Both fade, so that they tell of the last seconds.
    events: f64,
    newcomers: f64,
    faded: Duration,
    /// Threads, each with a CPU.
    sampled: HashSet<(u32, u32)>,
}

impl PeriodLimit {
    pub fn new(now: Duration) -> Self {
        Self { events: 0.0, newcomers: 0.0, faded: now, sampled: HashSet::default() }
    }

    pub fn follow(&mut self, cpu: u32, record: &Record<'_>) {
        match record {
            Record::Fork { .. } => self.newcomers += 1.0,
            Record::Sample(sample) => {
                if self.sampled.len() >= MOST_REMEMBERED {
                    self.sampled.clear();
                }
                self.newcomers += f64::from(self.sampled.insert((sample.tid, cpu)));
                self.events += sample.period as f64;
            }
            _ => {}
        }
    }

    pub fn longest_period(&mut self, now: Duration) -> u64 {
        let seconds = now.saturating_sub(std::mem::replace(&mut self.faded, now)).as_secs_f64();
        let period =
            if self.newcomers < 1.0 { f64::MAX } else { self.events / self.newcomers / SAMPLES_EACH };
        let kept = (-seconds / HALF_LIFE_SECONDS).exp2();
        (self.events, self.newcomers) = (self.events * kept, self.newcomers * kept);
        period as u64
    }
}
