//! When to look, and how much time each look stands for.
//!
//! A window is cut into slots, and each has one look at a random moment. So no timer of a program keeps step
//! with the looks, and a change of rate changes no total.

use std::time::Duration;

/// At the rate that was asked for, a look may list so many threads, and read so many for each CPU.
const LISTED_AT_FULL_RATE: f64 = 1000.0;
const READ_FOR_EACH_CPU: f64 = 10.0;
const FEWEST_CPUS: usize = 10;
/// Whatever a look's time goes to, such as the threads of other processes, each look a second may take this
/// share of one core for each CPU, and all together the second.
const CORES_FOR_EACH_CPU: f64 = 0.001;
const MOST_CORES: f64 = 0.1;
/// The first slots are short, and double, so that a short command is seen.
const FIRST_SLOT: Duration = Duration::from_millis(20);

pub struct Schedule {
    asked_period: Duration,
    period: Duration,
    /// For `--max-overhead`.
    pub least_slowdown: f64,
    cpus: usize,
    began: Option<Duration>,
    /// All on the monotonic clock. The slot is that of the next look.
    slot_start: Duration,
    slot_end: Duration,
    window_end: Duration,
    pub due: Duration,
    /// Earlier time has been given to looks.
    weighed_until: Duration,
    has_looked: bool,
}

/// What a look has taken.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub listed: usize,
    pub read: usize,
    pub cpu_time: Duration,
}

impl Schedule {
    pub fn new(hertz: f64, cpus: usize) -> Self {
        let period = Duration::from_secs_f64(hertz.recip());
        let (began, slot_start, slot_end, window_end, weighed_until, has_looked) = Default::default();
        let (asked_period, due) = (period, Duration::MAX);
        Self {
            asked_period,
            period,
            least_slowdown: 1.0,
            cpus,
            began,
            slot_start,
            slot_end,
            window_end,
            due,
            weighed_until,
            has_looked,
        }
    }

    pub fn frequency(&self) -> f64 {
        self.period.as_secs_f64().recip()
    }

    pub fn open_window(&mut self, now: Duration, end: Duration) {
        self.began.get_or_insert(now);
        self.window_end = end;
        self.plan(now);
    }

    /// The time that the look before this one has yet to be given, and how long this one's slot is.
    pub fn begin_look(&mut self, now: Duration) -> (Duration, Duration) {
        self.slot_end = self.slot_end.max(now);
        (self.weigh_until(self.slot_start), self.slot_end - self.slot_start)
    }

    pub fn end_look(&mut self, Effort { listed, read, cpu_time }: Effort) {
        let by_listing = listed as f64 / LISTED_AT_FULL_RATE;
        // The first look reads every thread, which no later one needs to.
        let (read, cpu_time) = if self.has_looked { (read, cpu_time) } else { Default::default() };
        let cpus = self.cpus.max(FEWEST_CPUS) as f64;
        let by_reading = read as f64 / (READ_FOR_EACH_CPU * cpus);
        let cores = MOST_CORES.min(CORES_FOR_EACH_CPU * cpus / self.asked_period.as_secs_f64());
        let slowdown = by_listing.max(by_reading).max(self.least_slowdown);
        self.period = self.asked_period.mul_f64(slowdown).max(cpu_time.div_f64(cores));
        self.has_looked = true;
        self.plan(self.slot_end);
    }

    /// The time up to `end` that the latest look has yet to be given.
    pub fn weigh_until(&mut self, end: Duration) -> Duration {
        let start = self.weighed_until.max(self.began.unwrap_or(end));
        self.weighed_until = start.max(end);
        end.saturating_sub(start)
    }

    fn plan(&mut self, start: Duration) {
        let is_crowded = self.period > self.asked_period;
        let age = start.saturating_sub(self.began.unwrap_or(start)).max(FIRST_SLOT);
        let period = if is_crowded { self.period } else { self.period.min(age) };
        let left = self.window_end.saturating_sub(start);
        let length = left / left.div_duration_f64(period).round().max(1.0) as u32;
        (self.slot_start, self.slot_end) = (start, start + length);
        self.due = if length.is_zero() { Duration::MAX } else { start + length.mul_f64(rand::random()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: Duration = Duration::from_secs(10);

    /// The moment and the weight of each look, in seconds.
    fn looks(windows: u32, effort: Effort) -> Vec<(f64, f64)> {
        let (mut schedule, mut looks) = (Schedule::new(1.0, 2), vec![(0.0, 0.0)]);
        for end in (1..=windows).map(|window| WINDOW * window) {
            schedule.open_window(end - WINDOW, end);
            while schedule.due <= end {
                let now = schedule.due;
                looks.last_mut().unwrap().1 += schedule.begin_look(now).0.as_secs_f64();
                looks.push((now.as_secs_f64(), 0.0));
                schedule.end_look(effort);
            }
            looks.last_mut().unwrap().1 += schedule.weigh_until(end).as_secs_f64();
        }
        looks.split_off(1)
    }

    #[test]
    fn the_rate_falls_with_the_effort_and_the_weights_still_add_up() {
        let crowd = |listed, read, milliseconds| Effort {
            listed,
            read,
            cpu_time: Duration::from_millis(milliseconds),
        };
        for (effort, in_a_window) in [
            (crowd(900, 90, 5), 10),
            (crowd(2000, 0, 1), 5),
            (crowd(900, 500, 20), 2),
            (crowd(10, 10, 50), 2),
            (crowd(90_000, 0, 50), 1),
        ] {
            let looks = looks(20, effort);
            assert_eq!(looks.iter().filter(|(at, _)| *at >= 100.0).count(), 10 * in_a_window);
            assert!((looks.iter().map(|(_, weight)| weight).sum::<f64>() - 200.0).abs() < 1e-6);
        }
    }

    #[test]
    fn a_timer_of_the_same_period_gets_its_share() {
        let looks = looks(2000, Effort::default());
        let in_first_quarter: f64 = looks.iter().filter(|(at, _)| at.fract() < 0.25).map(|it| it.1).sum();
        // Six standard deviations.
        assert!((in_first_quarter / 20_000.0 - 0.25).abs() < 0.019, "{in_first_quarter}");
    }
}
