//! One process's samples and CPU time in the open window.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::discovery::Identity;

/// A longer sleep counts as not running, or every sleeping daemon would be in every upload.
const MOST_IDLE_WINDOWS: u32 = 30;
const MOST_EARLIER: usize = 16;
/// What has less than one part in this many is taken for a wrapper of the rest.
pub const WRAPPER_FRACTION: u32 = 50;

#[derive(Default)]
pub struct Account {
    pub pid: u32,
    pub parent: u32,
    /// How much of its own time, and of its ended descendants', has been handed out.
    pub own: Duration,
    pub children: Duration,
    pub identity: Option<Arc<Identity>>,
    /// Sampled in this window.
    pub weight: u64,
    /// Run in this window. It is known only while the window closes.
    pub time: Duration,
    /// Run in the windows between this one and the last that had a sample of it.
    pub unsampled: Duration,
    /// It has left the cgroup that is profiled.
    pub is_outside: bool,
    /// The parts of `weight` that it had as something else, before an exec or a move.
    earlier: Vec<(Option<Arc<Identity>>, u64)>,
    /// For how many more windows of sleep it is reported.
    idle_windows_left: u32,
}

/// What the processes did in a window.
#[derive(Default)]
pub struct WindowUsage {
    /// A process that changed is there as each thing that it was.
    pub active: Vec<Activity>,
    /// The CPU time of all that ran, and zero for those that ran lately. Their empty profiles tell a
    /// service that works in bursts from one that is always busy.
    pub times: HashMap<Arc<Identity>, Duration>,
    /// The time that the window's samples stand for: each sampled process's, since its last sampled window.
    pub sampled_times: HashMap<Arc<Identity>, Duration>,
    /// Whether many processes have ended that nobody waited for, so that `times` falls short.
    pub has_uncharged_children: bool,
}

/// A process that ran in a window, with or without a sample.
#[derive(Default)]
pub struct Activity {
    pub pid: u32,
    /// `None` for one that is ignored.
    pub identity: Option<Arc<Identity>>,
    /// Sampled. It is 0 too for a wrapper's few instants before its exec.
    pub weight: u64,
    pub time: Duration,
}

impl Account {
    pub fn new(pid: u32, parent: u32) -> Self {
        Self { pid, parent, ..Self::default() }
    }

    pub fn sampled(&mut self, identity: Option<&Arc<Identity>>, weight: u64) {
        if self.identity.as_ref() != identity {
            self.earlier = self.parts().map(|(identity, weight)| (identity.clone(), weight)).collect();
            // A program may exec itself under new names without end.
            self.earlier.truncate(MOST_EARLIER);
        }
        // Even an equal one, which each window makes anew: the next sample then compares only pointers.
        self.identity = identity.cloned();
        self.weight = self.weight.saturating_add(weight);
    }

    /// `weight`, by what the process was at the time.
    fn parts(&self) -> impl Iterator<Item = (&Option<Arc<Identity>>, u64)> {
        let latest = self.earlier.iter().fold(self.weight, |left, (_, weight)| left.saturating_sub(*weight));
        let earlier = self.earlier.iter().map(|(identity, weight)| (identity, *weight));
        earlier.chain([(&self.identity, latest)]).filter(|&(_, weight)| weight > 0)
    }

    /// Moves the window's figures into `usage`. `identify` is asked only if it ran without a sample.
    pub fn close_window(
        &mut self,
        identify: impl FnOnce(u32) -> Option<Arc<Identity>>,
        usage: &mut WindowUsage,
    ) {
        let (pid, time) = (self.pid, std::mem::take(&mut self.time));
        if self.weight > 0 {
            let since_last_sample = time + std::mem::take(&mut self.unsampled);
            for (identity, weight) in self.parts() {
                let share = weight as f64 / self.weight as f64;
                let is_wrapper = weight < self.weight / u64::from(WRAPPER_FRACTION);
                let weight = if is_wrapper { 0 } else { weight };
                usage.add(Activity { pid, identity: identity.clone(), weight, time: time.mul_f64(share) });
                add_time(&mut usage.sampled_times, identity.as_ref(), since_last_sample.mul_f64(share));
            }
            self.earlier.clear();
            (self.weight, self.idle_windows_left) = (0, MOST_IDLE_WINDOWS);
        } else if self.is_outside {
            self.idle_windows_left = 0;
        } else if !time.is_zero() {
            self.identity = identify(pid);
            self.unsampled += time;
            self.idle_windows_left = MOST_IDLE_WINDOWS;
            usage.add(Activity { pid, identity: self.identity.clone(), weight: 0, time });
        } else if self.idle_windows_left > 0 {
            self.idle_windows_left -= 1;
            add_time(&mut usage.times, self.identity.as_ref(), Duration::ZERO);
        }
    }
}

impl WindowUsage {
    fn add(&mut self, activity: Activity) {
        add_time(&mut self.times, activity.identity.as_ref(), activity.time);
        self.active.push(activity);
    }
}

fn add_time(times: &mut HashMap<Arc<Identity>, Duration>, identity: Option<&Arc<Identity>>, time: Duration) {
    if let Some(identity) = identity {
        *times.entry(identity.clone()).or_default() += time;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_is_reported_at_once_and_the_next_sample_stands_for_all_of_it() {
        let identity = Arc::new(Identity::default());
        let mut account = Account::new(7, 1);
        let mut window = |milliseconds, weight| {
            account.sampled(Some(&identity), weight);
            account.time = Duration::from_millis(milliseconds);
            let mut usage = WindowUsage::default();
            account.close_window(|_| Some(identity.clone()), &mut usage);
            [usage.times, usage.sampled_times].map(|times| times.get(&identity).map(Duration::as_millis))
        };
        assert_eq!(window(0, 0), [None, None], "it has never run");
        for _ in 0..100 {
            assert_eq!(window(2, 0), [Some(2), None]);
        }
        assert_eq!(window(3, 1000), [Some(3), Some(203)]);
        assert_eq!(window(4, 1000), [Some(4), Some(4)]);
        for _ in 0..MOST_IDLE_WINDOWS {
            assert_eq!(window(0, 0), [Some(0), None]);
        }
        assert_eq!(window(0, 0), [None, None]);
        assert_eq!(window(5, 0), [Some(5), None]);
    }
}
