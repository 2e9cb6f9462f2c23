//! `--max-overhead`: lowers the rate when the collector costs too much, and raises it again.
//!
//! Each sample weighs its own period, so a change of rate changes no total.

use crate::session::Usage;

/// Aiming below the budget keeps the rate from changing at every window.
const AIM: f64 = 0.8;
const MOST_SLOWDOWN: f64 = 1000.0;
const CALM_WINDOWS_BEFORE_RAISING: u32 = 6;

pub struct Governor {
    /// A fraction of the profiled CPU time.
    budget: f64,
    pub slowdown: f64,
    calm_windows: u32,
    is_warm: bool,
}

impl Governor {
    pub fn new(percent: f64) -> Self {
        Self { budget: percent / 100.0, slowdown: 1.0, calm_windows: 0, is_warm: false }
    }

    /// By how much the configured rate is to be slowed from now on.
    pub fn slowdown_after(&mut self, usage: &Usage) -> f64 {
        // The first window pays for loading symbols, which no rate would have saved.
        if !std::mem::replace(&mut self.is_warm, true) {
            return self.slowdown;
        }
        // Nor would any rate save the fixed costs of an idle host, so at least one CPU counts as profiled.
        let used = usage.own.as_secs_f64() / (self.budget * usage.profiled.max(usage.elapsed).as_secs_f64());
        self.calm_windows = if used < AIM / 2.0 { self.calm_windows + 1 } else { 0 };
        if used > 1.0 {
            self.slowdown = (self.slowdown * (used / AIM).min(8.0)).min(MOST_SLOWDOWN);
        } else if self.calm_windows >= CALM_WINDOWS_BEFORE_RAISING {
            self.slowdown = (self.slowdown / 2.0).max(1.0);
            self.calm_windows = 0;
        }
        self.slowdown
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_rate_falls_to_the_budget_and_recovers() {
        let mut governor = Governor::new(0.5);
        let mut slowdown = 1.0;
        let mut settle = |percent_at_full_rate: f64| {
            for _ in 0..30 {
                let own = Duration::from_secs_f64(40.0 * percent_at_full_rate / 100.0 / slowdown);
                let usage =
                    Usage { own, profiled: Duration::from_secs(40), elapsed: Duration::from_secs(10) };
                slowdown = governor.slowdown_after(&usage);
            }
            slowdown
        };
        assert_eq!(settle(0.45), 1.0);
        assert!((0.3..=0.5).contains(&(3.0 / settle(3.0))));
        assert_eq!(settle(0.1), 1.0);
    }
}
