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
/// How many times its work another must do to take over from a main program that has ended, or is trivial.
const LEAD: u32 = 10;
/// A command's main program that has had less CPU time may yet turn out to be a step of its start.
const TRIVIAL_TIME: Duration = Duration::from_secs(1);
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
    /// It does not decay.
    time: Duration,
    build_id: Arc<str>,
    /// It has a profile in this window, so it is remembered however little it does.
    is_present: bool,
    is_in_command: bool,
}

/// What an identity did in a window.
#[derive(Clone, Copy)]
pub struct Work {
    samples: f64,
    time: Duration,
}

impl Work {
    /// Without a sample, the time may be that of ended children, and counts as part of one sample.
    pub fn new(samples: u64, time: Duration) -> Self {
        if samples > 0 {
            return Self { samples: samples as f64, time };
        }
        let time = time.min(TIME_OF_A_SAMPLE);
        Self { samples: time.div_duration_f64(TIME_OF_A_SAMPLE), time }
    }
}

impl Versions {
    /// Takes each identity's work in one window.
    pub fn observe<'a>(&mut self, window: impl Iterator<Item = (&'a Identity, Work)>) {
        // An interpreter whose code is unknown may be the main program, and the service then has no version.
        let mut lightest_first: Vec<_> =
            window.filter(|(it, _)| !it.build_id.is_empty() || it.interpreter.is_some()).collect();
        lightest_first.sort_by(|a, b| {
            a.1.samples.total_cmp(&b.1.samples).then_with(|| a.0.build_id.cmp(&b.0.build_id))
        });
        for (identity, Work { samples, time }) in lightest_first {
            let service = self.services.entry(identity.service.clone()).or_default();
            service.awaits_main |= identity.is_in_command && identity.interpreter == Some(Interpreter::Shell);
            let program = service.programs.entry(identity.program.clone()).or_default();
            program.samples += samples;
            program.time += time;
            (program.is_present, program.is_in_command) = (true, identity.is_in_command);
            if !identity.build_id.is_empty() && (samples > 0.0 || program.build_id.is_empty()) {
                program.build_id = identity.build_id.clone();
            }
        }
        let least = if self.services.len() > MOST_SERVICES { 2.0 } else { 0.1 };
        self.services.retain(|_, service| {
            if service.is_settled {
                service.replace_trivial_main();
            } else {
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
            program.samples * if has_ended { LEAD.into() } else { 1.0 }
        };
        let programs = self.programs.iter();
        let heaviest =
            programs.max_by(|a, b| weight(a.0, a.1).total_cmp(&weight(b.0, b.1)).then(a.0.cmp(b.0)));
        if let Some((name, main)) = heaviest {
            self.is_settled = main.is_in_command && main.samples >= REAL_WORK && !main.build_id.is_empty();
            self.main.clone_from(name);
        }
    }

    fn replace_trivial_main(&mut self) {
        let Some(main) = self.programs.get(&self.main).filter(|it| it.time < TRIVIAL_TIME) else { return };
        let least = main.time.max(TIME_OF_A_SAMPLE.mul_f64(REAL_WORK)) * LEAD;
        let rivals = self.programs.iter().filter(|(_, it)| it.is_present && it.time >= least);
        if let Some((name, rival)) = rivals.max_by_key(|&(name, it)| (it.time, name)) {
            self.is_settled = !rival.build_id.is_empty();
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

    fn work(samples: f64) -> Work {
        Work { samples, time: TIME_OF_A_SAMPLE.mul_f64(samples) }
    }

    #[test]
    fn a_service_without_samples_keeps_one_version() {
        let (shop, shell) = (process("shop", "aa"), process("sh", "cc"));
        let mut versions = Versions::default();
        for window in 0..1000 {
            let [of_shop, of_shell] = if window % 10 == 0 { [90, 0] } else { [0, 1] }
                .map(|microseconds| Work::new(0, Duration::from_micros(microseconds)));
            versions.observe([(&shop, of_shop), (&shell, of_shell)].into_iter());
            assert_eq!([&shop, &shell].map(|identity| versions.of(identity).unwrap()), ["aa", "aa"]);
        }
    }

    /// The version in each window, in which one program does some work.
    fn one_after_another(windows: &[(&Identity, f64)]) -> Vec<String> {
        let mut versions = Versions::default();
        let version = |&(identity, samples): &(&Identity, f64)| {
            versions.observe([(identity, work(samples))].into_iter());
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
        let run = [(&shell, 0.2), (&sleep, 1.0), (&java, 200.0), (&python, 9000.0)];
        assert_eq!(one_after_another(&run), ["", "", "aa", "aa"]);
    }

    #[test]
    fn a_trivial_step_of_a_commands_start_gives_way_at_any_frequency() {
        let [tar, shop, gzip] = [process("tar", "aa"), process("shop", "bb"), process("gzip", "cc")]
            .map(|it| Identity { is_in_command: true, ..it });
        for hertz in [100, 10_000] {
            let mut versions = Versions::default();
            let run = [(&tar, 60), (&shop, 0), (&shop, 400), (&shop, 400), (&shop, 400), (&gzip, 90_000)];
            let seen = run.map(|(identity, milliseconds)| {
                let work = Work::new(milliseconds * hertz / 1000, Duration::from_millis(milliseconds));
                versions.observe([(identity, work)].into_iter());
                versions.of(identity).unwrap()
            });
            assert_eq!(seen, ["aa", "aa", "aa", "bb", "bb", "bb"], "{hertz} Hz");
        }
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
        versions.observe([(&old, work(900.0)), (&shell, work(5.0))].into_iter());
        versions.observe([(&shell, work(50.0))].into_iter());
        assert_eq!(versions.of(&shell).unwrap(), "aa");
        versions.observe([(&old, work(100.0)), (&new, work(800.0))].into_iter());
        assert_eq!([&old, &new, &shell].map(|identity| versions.of(identity).unwrap()), ["aa", "bb", "bb"]);
    }
}
