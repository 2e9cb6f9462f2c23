//! The version of a service that states none: the build id of its main executable.
//!
//! A service may run shells and helpers too. Their build ids are not deployments, so they take the
//! version of the executable that has been doing most of the service's work.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::discovery::Identity;

/// Halves the past in about 70 windows, so a burst of helpers does not take over.
const DECAY: f64 = 0.99;
const MOST_SERVICES: usize = 4096;
const SHOWN_DIGITS: usize = 12;
/// At the default frequency.
const TIME_OF_A_SAMPLE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Versions {
    services: HashMap<String, HashMap<String, Executable>>,
}

#[derive(Default)]
struct Executable {
    samples: f64,
    build_id: Arc<str>,
    /// It has a profile in this window, so it is remembered however little it does.
    is_present: bool,
}

/// What an identity did in a window, in samples. Without one, its CPU time counts as part of one.
pub fn work(samples: u64, time: Duration) -> f64 {
    if samples > 0 { samples as f64 } else { time.div_duration_f64(TIME_OF_A_SAMPLE).min(1.0) }
}

impl Versions {
    /// Takes each identity's [`work`] in one window.
    pub fn observe<'a>(&mut self, window: impl Iterator<Item = (&'a Identity, f64)>) {
        let mut lightest_first: Vec<_> =
            window.filter(|(identity, _)| !identity.build_id.is_empty()).collect();
        lightest_first.sort_by(|a, b| a.1.total_cmp(&b.1).then_with(|| a.0.build_id.cmp(&b.0.build_id)));
        for (identity, samples) in lightest_first {
            let executable = self
                .services
                .entry(identity.service.clone())
                .or_default()
                .entry(identity.executable.clone())
                .or_default();
            executable.samples += samples;
            executable.is_present = true;
            if samples > 0.0 || executable.build_id.is_empty() {
                executable.build_id = identity.build_id.clone();
            }
        }
        let least = if self.services.len() > MOST_SERVICES { 2.0 } else { 0.1 };
        self.services.retain(|_, executables| {
            executables.retain(|_, executable| {
                executable.samples *= DECAY;
                std::mem::take(&mut executable.is_present) || executable.samples > least
            });
            !executables.is_empty()
        });
    }

    pub fn of(&self, identity: &Identity) -> Option<String> {
        let executables = self.services.get(&identity.service)?.iter();
        let (name, main) =
            executables.max_by(|a, b| a.1.samples.total_cmp(&b.1.samples).then(a.0.cmp(b.0)))?;
        // The old and the new build run side by side during a deploy.
        let is_main = *name == identity.executable && !identity.build_id.is_empty();
        Some(if is_main { &identity.build_id } else { &main.build_id }.chars().take(SHOWN_DIGITS).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(executable: &str, build_id: &str) -> Identity {
        Identity { executable: executable.into(), build_id: build_id.into(), ..Identity::default() }
    }

    #[test]
    fn a_service_without_samples_keeps_one_version() {
        let (shop, shell) = (process("shop", "aa"), process("sh", "cc"));
        let mut versions = Versions::default();
        for window in 0..1000 {
            let [of_shop, of_shell] = if window % 10 == 0 { [90, 0] } else { [0, 1] }
                .map(|microseconds| work(0, Duration::from_micros(microseconds)));
            versions.observe([(&shop, of_shop), (&shell, of_shell)].into_iter());
            assert_eq!([&shop, &shell].map(|identity| versions.of(identity).unwrap()), ["aa", "aa"]);
        }
    }

    #[test]
    fn helpers_take_the_version_of_the_main_executable() {
        let (old, new, shell) = (process("shop", "aa"), process("shop", "bb"), process("sh", "cc"));
        let mut versions = Versions::default();
        versions.observe([(&old, 900.0), (&shell, 5.0)].into_iter());
        versions.observe([(&shell, 50.0)].into_iter());
        assert_eq!(versions.of(&shell).unwrap(), "aa");
        versions.observe([(&old, 100.0), (&new, 800.0)].into_iter());
        assert_eq!([&old, &new, &shell].map(|identity| versions.of(identity).unwrap()), ["aa", "bb", "bb"]);
    }
}
