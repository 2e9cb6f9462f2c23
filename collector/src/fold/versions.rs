//! The version of a service that states none: the build id of its main program.
//!
//! A service may run shells and helpers too, or a script may run one program after another. Those are
//! not deployments, so they take the version of the program that has been doing most of the work.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::discovery::{Identity, Interpreter, SHOWN_DIGITS};

/// Halves the past in about 70 windows, so a burst of helpers does not take over.
const DECAY: f64 = 0.99;
/// The samples from which a program counts as more than a step of a service's start.
const REAL_WORK: f64 = 5.0;
/// How many times its work another must do to take over from a main program that has ended.
const LEAD_OVER_ENDED: f64 = 10.0;
const MOST_SERVICES: usize = 4096;
/// At the default frequency.
const TIME_OF_A_SAMPLE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Versions {
    services: HashMap<String, Service>,
}

#[derive(Default)]
struct Service {
    programs: HashMap<String, Program>,
    main: String,
    /// One run of a command has one main program, once that is clear.
    is_settled: bool,
    /// In a command, a shell shows that other programs are yet to come.
    awaits_main: bool,
}

#[derive(Default)]
struct Program {
    samples: f64,
    build_id: Arc<str>,
    /// It has a profile in this window, so it is remembered however little it does.
    is_present: bool,
    is_in_command: bool,
}

/// What an identity did in a window, in samples. Without one, its CPU time counts as part of one.
pub fn work(samples: u64, time: Duration) -> f64 {
    if samples > 0 { samples as f64 } else { time.div_duration_f64(TIME_OF_A_SAMPLE).min(1.0) }
}

impl Versions {
    /// Takes each identity's [`work`] in one window.
    pub fn observe<'a>(&mut self, window: impl Iterator<Item = (&'a Identity, f64)>) {
        // An interpreter whose code is unknown may be the main program, and the service then has no version.
        let mut lightest_first: Vec<_> =
            window.filter(|(it, _)| !it.build_id.is_empty() || it.interpreter.is_some()).collect();
        lightest_first.sort_by(|a, b| a.1.total_cmp(&b.1).then_with(|| a.0.build_id.cmp(&b.0.build_id)));
        for (identity, samples) in lightest_first {
            let service = self.services.entry(identity.service.clone()).or_default();
            service.awaits_main |= identity.is_in_command && identity.interpreter == Some(Interpreter::Shell);
            let program = service.programs.entry(identity.program.clone()).or_default();
            program.samples += samples;
            (program.is_present, program.is_in_command) = (true, identity.is_in_command);
            if !identity.build_id.is_empty() && (samples > 0.0 || program.build_id.is_empty()) {
                program.build_id = identity.build_id.clone();
            }
        }
        let least = if self.services.len() > MOST_SERVICES { 2.0 } else { 0.1 };
        self.services.retain(|_, service| {
            if !service.is_settled {
                service.choose_main();
            }
            service.programs.retain(|name, program| {
                program.samples *= DECAY;
                let is_kept = service.is_settled && *name == service.main;
                std::mem::take(&mut program.is_present) || program.samples > least || is_kept
            });
            !service.programs.is_empty()
        });
    }

    pub fn of(&self, identity: &Identity) -> Option<String> {
        let service = self.services.get(&identity.service).filter(|it| it.is_settled || !it.awaits_main)?;
        // The old and the new build run side by side during a deploy.
        let is_main = service.main == identity.program && !identity.build_id.is_empty();
        let build_id =
            if is_main { &identity.build_id } else { &service.programs.get(&service.main)?.build_id };
        (!build_id.is_empty()).then(|| build_id.chars().take(SHOWN_DIGITS).collect())
    }
}

impl Service {
    fn choose_main(&mut self) {
        let weight = |name: &String, program: &Program| {
            let has_ended = *name == self.main && !program.is_present && program.samples >= REAL_WORK;
            program.samples * if has_ended { LEAD_OVER_ENDED } else { 1.0 }
        };
        let programs = self.programs.iter();
        let heaviest =
            programs.max_by(|a, b| weight(a.0, a.1).total_cmp(&weight(b.0, b.1)).then(a.0.cmp(b.0)));
        if let Some((name, main)) = heaviest {
            self.is_settled = main.is_in_command && main.samples >= REAL_WORK && !main.build_id.is_empty();
            self.main.clone_from(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(program: &str, build_id: &str) -> Identity {
        Identity { program: program.into(), build_id: build_id.into(), ..Identity::default() }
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

    /// The version in each window, in which one program does some work.
    fn one_after_another(windows: &[(&Identity, f64)]) -> Vec<String> {
        let mut versions = Versions::default();
        let version = |&(identity, work): &(&Identity, f64)| {
            versions.observe([(identity, work)].into_iter());
            versions.of(identity).unwrap_or_default()
        };
        windows.iter().map(version).collect()
    }

    #[test]
    fn the_steps_of_a_script_are_one_deployment() {
        let [java, python] = [process("load.jar", "aa"), process("report.py", "bb")];
        assert_eq!(one_after_another(&[(&java, 100.0), (&python, 400.0), (&python, 400.0)]), ["aa"; 3]);
        assert_eq!(one_after_another(&[(&java, 100.0), (&python, 2000.0)]), ["aa", "bb"], "it only began it");

        let shell = Identity { interpreter: Some(Interpreter::Shell), ..process("job.sh", "cc") };
        let [shell, sleep, java, python] =
            [shell, process("sleep", "dd"), java, python].map(|it| Identity { is_in_command: true, ..it });
        let run = [(&shell, 0.2), (&sleep, 1.0), (&java, 20.0), (&python, 9000.0)];
        assert_eq!(one_after_another(&run), ["", "", "aa", "aa"]);
    }

    #[test]
    fn a_helper_gives_no_version_to_an_interpreter_whose_code_is_unknown() {
        let python = Identity { interpreter: Some(Interpreter::Python), ..process("celery", "") };
        assert_eq!(one_after_another(&[(&python, 100.0), (&process("gzip", "aa"), 10.0)]), ["", ""]);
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
