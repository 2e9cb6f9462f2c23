use crate::store::Totals;

/// How the weight of some profiles lies over time, if each one's is spread evenly over its window.
///
/// A sum knows only its first start and its last end. Where its instances begin their windows at
/// different phases, its weight rises and falls over as long as those differ, and is level between.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub from: f64,
    pub to: f64,
    ramp: f64,
}

impl Spread {
    pub fn of(totals: &Totals) -> Option<Self> {
        let seen = totals.seen.filter(|seen| !seen.is_empty())?;
        let length = seen.seconds() as f64;
        let per_series = totals.quality.duration_ms as f64 / 1000.0 / totals.series.count().max(1) as f64;
        let ramp = (length - per_series).min(totals.window_seconds()).clamp(0.0, length / 2.0);
        Some(Self { from: seen.from as f64, to: seen.to as f64, ramp })
    }

    /// The part of the weight, from 0 to 1, that lies between two times.
    pub fn share(self, from: f64, to: f64) -> f64 {
        ((self.before(to) - self.before(from)) / (self.to - self.from - self.ramp)).max(0.0)
    }

    /// The area up to `time`, where the level part is 1 high.
    fn before(self, time: f64) -> f64 {
        let time = time.clamp(self.from, self.to);
        let (passed, left) = (time - self.from, self.to - time);
        if passed < self.ramp {
            passed * passed / (2.0 * self.ramp)
        } else if left < self.ramp {
            self.to - self.from - self.ramp - left * left / (2.0 * self.ramp)
        } else {
            passed - self.ramp / 2.0
        }
    }
}

#[cfg(test)]
mod tests {
    use flamekeep_profile::Quality;

    use super::*;
    use crate::clock::TimeRange;
    use crate::store::SeriesId;

    fn spread(to: i64, series: i32, profiles: u128, window_ms: u128) -> Spread {
        let totals = Totals {
            quality: Quality { profiles, duration_ms: profiles * window_ms, ..Quality::default() },
            seen: Some(TimeRange { from: 0, to }),
            series: (0..series).map(SeriesId).collect(),
            ..Totals::default()
        };
        Spread::of(&totals).unwrap()
    }

    #[test]
    fn one_window_is_level() {
        let minute = spread(60, 1, 1, 60_000);
        assert_eq!(
            [(-5.0, 15.0), (15.0, 45.0), (60.0, 90.0)].map(|(a, b)| minute.share(a, b)),
            [0.25, 0.5, 0.0]
        );
    }

    #[test]
    fn hosts_at_every_phase_pass_half_a_window_on_to_the_next_bucket() {
        let five_minutes = spread(360, 60, 300, 60_000);
        assert_eq!(five_minutes.share(300.0, 600.0), 0.1);
        assert_eq!(five_minutes.share(0.0, 360.0), 1.0);
    }
}
