//! When windows start and end: at multiples of the interval on the wall clock, so that all hosts agree,
//! but timed on the monotonic clock, so that neither a suspend nor a change of the time stretches one.

use std::time::Duration;

use flamekeep_profile::{UnixMillis, Window};

/// How far the two clocks may disagree before the wall clock is taken to have jumped.
const SLACK_MS: i64 = 50;

pub struct OpenWindow {
    step_ms: i64,
    start: UnixMillis,
    end: UnixMillis,
    /// On the monotonic clock.
    pub opened: Duration,
    pub due: Duration,
}

impl OpenWindow {
    /// Follows on from `previous_end`, unless the wall clock has jumped since.
    pub fn open(
        interval: Duration,
        wall: UnixMillis,
        now: Duration,
        previous_end: Option<UnixMillis>,
    ) -> Self {
        let step = interval.as_millis() as i64;
        let start = previous_end
            .filter(|end| (-SLACK_MS..step + SLACK_MS).contains(&(wall.0 - end.0)))
            .unwrap_or(wall);
        let end = UnixMillis((start.0.div_euclid(step) + 1) * step);
        Self {
            step_ms: step,
            start,
            end,
            opened: now,
            due: now + Duration::from_millis((end.0 - wall.0).max(0).unsigned_abs()),
        }
    }

    /// A collector that stood still has what was counted meanwhile, so the window takes in the intervals missed.
    pub fn close(&self, now: Duration) -> Window {
        let early = self.due.saturating_sub(now).as_millis() as i64;
        let missed = now.saturating_sub(self.due).as_millis() as i64 / self.step_ms * self.step_ms;
        Window { start: self.start, end: UnixMillis(self.end.0 - early + missed).max(self.start) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_follow_on_at_multiples_and_start_afresh_after_a_jump() {
        let at = Duration::from_millis;
        let open = |wall, previous: Option<i64>| {
            OpenWindow::open(at(10_000), UnixMillis(wall), at(500), previous.map(UnixMillis))
        };
        let span = |window: Window| (window.start.0, window.end.0);

        let first = open(13_000, None);
        assert_eq!((first.due, span(first.close(at(7600)))), (at(7500), (13_000, 20_000)));
        assert_eq!(span(first.close(at(1500))), (13_000, 14_000));
        assert_eq!(span(open(20_100, Some(20_000)).close(at(10_400))), (20_000, 30_000));
        assert_eq!(span(first.close(at(32_500))), (13_000, 40_000), "after standing still");
        assert_eq!(span(open(45_000, Some(40_000)).close(at(5500))), (40_000, 50_000));

        let after_suspend = open(3_604_000, Some(20_000));
        assert_eq!(span(after_suspend.close(after_suspend.due)), (3_604_000, 3_610_000));
        let after_setting_back = open(5000, Some(20_000));
        assert_eq!((after_setting_back.due, after_setting_back.start.0), (at(5500), 5000));
    }
}
