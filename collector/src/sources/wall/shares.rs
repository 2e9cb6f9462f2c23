//! Corrects a look for the collector's own presence, by the kernel's counts of a thread's time.
//!
//! To look, the collector needs a CPU. It takes that from a running thread, or gets it just when one goes to
//! sleep. Neither matters much to a long wait, but both do to a thread that switches all the time.

use std::time::Duration;

use super::thread::{Status, Thread, Times};

/// The recent past is about this many seconds.
const MEMORY: f64 = 1.0;
/// Below this rate of waits, looks are believed.
const BRISK_HERTZ: f64 = 20.0;
/// Looks may be off by so many slots, or by so many seconds, before one is overruled. Chance alone seldom gets
/// there, and the kernel counts a wait for a CPU only when it ends.
const TOLERATED_SLOTS: f64 = 3.0;
const TOLERATED_SECONDS: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Running,
    Runnable,
    Blocked,
}

/// Of one thread.
#[derive(Default)]
pub struct Shares {
    /// At the last look that described it: when that was, its times, and its count of waits.
    last: Option<(Duration, Times, u64)>,
    /// Sums over the recent past.
    seconds: f64,
    running: f64,
    queued: f64,
    waits: f64,
    /// The seconds that it was running or queued, less those that looks have given it.
    owed: f64,
}

impl Shares {
    /// `chance` is drawn from 0 to 1.
    pub fn judge(&mut self, thread: &Thread, now: Duration, slot: Duration, chance: f64) -> Verdict {
        let earlier = self.last.replace((now, thread.times, thread.waits));
        let (then, times, waits) = earlier.unwrap_or((now, Times::default(), thread.waits));
        let running = thread.times.running_ns.saturating_sub(times.running_ns) as f64 / 1e9;
        let queued = thread.times.queued_ns.saturating_sub(times.queued_ns) as f64 / 1e9;
        let seconds = now.saturating_sub(then).as_secs_f64();
        let kept = (-seconds / MEMORY).exp();
        self.seconds = self.seconds * kept + seconds;
        self.running = self.running * kept + running;
        self.queued = self.queued * kept + queued;
        self.waits = self.waits * kept + thread.waits.saturating_sub(waits) as f64;

        let active = match thread.status {
            Status::Running => Verdict::Running,
            Status::Queued => Verdict::Runnable,
            _ if chance * (self.running + self.queued) < self.running => Verdict::Running,
            _ => Verdict::Runnable,
        };
        let mut is_blocked = thread.status.is_blocked();
        if earlier.is_some() && self.waits > BRISK_HERTZ * self.seconds {
            let slot = slot.as_secs_f64();
            let tolerated = (TOLERATED_SLOTS * slot).max(TOLERATED_SECONDS);
            self.owed += running + queued;
            is_blocked = if is_blocked { self.owed < tolerated } else { self.owed - slot < -tolerated };
            self.owed -= if is_blocked { 0.0 } else { slot };
            self.owed = self.owed.clamp(-2.0 * tolerated, 2.0 * tolerated);
        }
        if is_blocked { Verdict::Blocked } else { active }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Percentages over 1,000 looks a second apart, at a thread that runs for 30% and is queued for 10%.
    fn verdicts(waits_a_second: u64, seen: impl Fn(u64) -> Status) -> [i64; 3] {
        let (mut shares, mut counts) = (Shares::default(), [0; 3]);
        for look in 1..=1000 {
            let times = Times { running_ns: look * 300_000_000, queued_ns: look * 100_000_000, turns: look };
            let (status, waits, kernel_chain) = (seen(look), look * waits_a_second, Vec::new());
            let thread = Thread { pid: 1, tid: 1, status, times, waits, saved: None, kernel_chain };
            let chance = (look as f64 * 0.618_034).fract();
            counts[shares.judge(&thread, Duration::from_secs(look), Duration::from_secs(1), chance)
                as usize] += 1;
        }
        counts.map(|count| (f64::from(count) / 10.0).round() as i64)
    }

    #[test]
    fn a_brisk_thread_gets_its_true_shares_however_it_is_found() {
        for status in [Status::Sleeping, Status::Active] {
            let [running, runnable, blocked] = verdicts(5000, |_| status);
            assert!((29..=31).contains(&running) && (9..=11).contains(&runnable), "{running} {runnable}");
            assert_eq!(blocked, 60);
        }
    }

    #[test]
    fn looks_at_long_waits_are_believed() {
        assert_eq!(
            verdicts(2, |look| if look % 10 == 0 { Status::Running } else { Status::Sleeping }),
            [10, 0, 90]
        );
    }
}
