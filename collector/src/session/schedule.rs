//! When windows start and end: at multiples of the interval on the wall clock, so that all hosts agree,
//! but timed on the monotonic clock, so that neither a suspend nor a change of the time stretches one.

use std::time::Duration;

use flamekeep_profile::{UnixMillis, Window};

/// How far the two clocks may disagree before the wall clock is taken to have jumped.
const SLACK_MS: i64 = 50;
/// Each is an upload, and all are made at once. At the usual interval this is an hour.
const MOST_OVERDUE: i64 = 360;

pub struct OpenWindow {
    step_ms: i64,
    start: UnixMillis,
    end: UnixMillis,
    /// On the monotonic clock.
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
            due: now + Duration::from_millis((end.0 - wall.0).max(0).unsigned_abs()),
        }
    }

    pub fn close(&self, now: Duration) -> Window {
        let early = self.due.saturating_sub(now).as_millis() as i64;
        Window { start: self.start, end: UnixMillis(self.end.0 - early).max(self.start) }
    }

    /// This window and those after it that have ended while the collector stood still, each with its end on
    /// the monotonic clock. There are none if it has come in time.
    pub fn overdue(&self, now: Duration) -> Vec<(Window, Duration)> {
        let late_ms = now.saturating_sub(self.due).as_millis() as i64;
        if late_ms <= (self.step_ms / 10).min(SLACK_MS) {
            return Vec::new();
        }
        let missed = late_ms / self.step_ms;
        // After a very long stop, each takes in several intervals.
        let stride = (missed / MOST_OVERDUE + 1) as usize;
        let mut start = self.start;
        let ends = (0..missed).step_by(stride).chain([missed]).map(|steps| {
            let (after_ms, end) = (steps * self.step_ms, UnixMillis(self.end.0 + steps * self.step_ms));
            let window = Window { start: std::mem::replace(&mut start, end), end };
            (window, self.due + Duration::from_millis(after_ms.unsigned_abs()))
        });
        ends.collect()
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
        assert_eq!(span(open(45_000, Some(40_000)).close(at(5500))), (40_000, 50_000));

        let after_suspend = open(3_604_000, Some(20_000));
        assert_eq!(span(after_suspend.close(after_suspend.due)), (3_604_000, 3_610_000));
        let after_setting_back = open(5000, Some(20_000));
        assert_eq!((after_setting_back.due, after_setting_back.start.0), (at(5500), 5000));
    }

    #[test]
    fn a_collector_that_stood_still_gets_each_window_that_it_missed() {
        let at = Duration::from_millis;
        let window = OpenWindow::open(at(10_000), UnixMillis(13_000), at(500), None);
        let overdue = |now| {
            let figures = |(it, due): (Window, Duration)| (it.start.0, it.end.0, due.as_millis());
            Vec::from_iter(window.overdue(at(now)).into_iter().map(figures))
        };
        assert_eq!(overdue(7540), []);
        assert_eq!(overdue(9000), [(13_000, 20_000, 7500)]);
        assert_eq!(
            overdue(32_500),
            [(13_000, 20_000, 7500), (20_000, 30_000, 17_500), (30_000, 40_000, 27_500)]
        );

        let of_a_day = overdue(86_407_500);
        assert!(of_a_day.len() <= 361 && of_a_day.windows(2).all(|pair| pair[0].1 == pair[1].0));
        assert_eq!(of_a_day.last().unwrap().1, 86_420_000);
    }
}
