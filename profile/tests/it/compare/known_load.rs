//! Small comparisons in which the load is known, as a gate in CI makes them.

use flamekeep_profile::compare::{FunctionVerdict, GateOutcome, Load, Options, Report, Verdict, compare};

use super::rollout::{DESIGNS, Design, Rollout};
use super::{assert_consistent, blamed, report_with};

const COUNTED: Load = Load::Requests { base: 3e4, target: 3e4 };

fn with_load(load: Load) -> Options {
    Options { load, ..Options::default() }
}

/// The same hosts before and after, under a load that never varies.
fn steady(hosts: usize, slices: usize, slice_seconds: f64) -> Rollout {
    let typical = Rollout::typical(Design::Replacement);
    Rollout { hosts: [hosts; 2], slices, slice_seconds, load_spread: 0.0, ..typical }
}

fn count(name: &str, rollout: &Rollout, load: Load, wanted: Verdict) -> usize {
    let right =
        (0..100).filter(|&seed| report_with(rollout, seed, &with_load(load)).verdict == wanted).count();
    println!("{name}: {} in {right} of 100", wanted.name());
    right
}

#[test]
fn plain_cases_on_few_hosts_get_plain_verdicts() {
    let ten_runs = Rollout { drift: 0.01, ..steady(1, 10, 10.0) };
    for (name, rollout, factor, load, wanted) in [
        ("3 hosts, +20%", steady(3, 10, 60.0), 1.2, COUNTED, Verdict::Regressed),
        ("3 hosts, -17%", steady(3, 10, 60.0), 1.0 / 1.2, COUNTED, Verdict::Improved),
        ("1 host, an hour, +30%", steady(1, 12, 300.0), 1.3, Load::Equal, Verdict::Regressed),
        ("1 host, an hour", steady(1, 12, 300.0), 1.0, Load::Equal, Verdict::Unchanged),
        ("10 runs, +10%", ten_runs, 1.1, Load::Runs, Verdict::Regressed),
    ] {
        assert!(count(name, &rollout.changing("main", factor), load, wanted) >= 96, "{name}");
    }
}

#[test]
fn a_known_load_raises_few_false_alarms() {
    let mut rollouts = Vec::new();
    for (design, hosts) in DESIGNS.into_iter().flat_map(|design| [1, 3].map(|hosts| (design, hosts))) {
        let typical = Rollout { hosts: [hosts; 2], slices: 12, ..Rollout::typical(design) };
        // The load differs from host to host and drifts, which the verdict must take for noise.
        rollouts.push((typical.clone(), Load::Equal));
        rollouts.push((Rollout { load_spread: 0.0, ..typical }, COUNTED));
    }
    let mut alarms = 0;
    for (index, (rollout, load)) in (0..).zip(&rollouts) {
        let verdicts = (0..50).map(|seed| report_with(rollout, 50 * index + seed, &with_load(*load)).verdict);
        alarms +=
            verdicts.filter(|verdict| matches!(verdict, Verdict::Regressed | Verdict::Improved)).count();
    }
    println!("known load: {alarms} false verdicts in 600");
    assert!(alarms <= 6, "{alarms} of 600");
}

#[test]
fn with_counts_nothing_is_scaled_away() {
    let report = report_with(&steady(3, 10, 60.0).changing("main", 1.2), 1, &with_load(COUNTED));
    let (headline, per_request) = (report.change_percent.unwrap(), report.per_request.unwrap());
    assert!(
        (headline.value - per_request.change_percent).abs() < 1e-9 && headline.contains(20.0),
        "{report:?}"
    );
    let heaviest = &report.functions[0];
    assert!((heaviest.expected - heaviest.base).abs() < 1e-9, "{heaviest:?}");
    assert_eq!((heaviest.verdict, blamed(&report)), (FunctionVerdict::Regressed, vec![]));
}

#[test]
fn a_program_that_runs_flat_out_does_not_pass_for_its_steady_total() {
    // fn1 has a fifth of the time. It triples, and a second still has only a second of work.
    let rollout = steady(1, 12, 60.0).changing("fn1", 3.0).changing("main", 1.0 / 1.4);
    let report = report_with(&rollout, 2, &with_load(Load::Equal));
    assert_eq!(
        (report.verdict, report.gate(5.0, 5.0).outcome),
        (Verdict::Inconclusive, GateOutcome::Undecided)
    );
    assert!(
        report.sentence.contains("fn1") && report.sentence.contains("compare runs"),
        "{}",
        report.sentence
    );
}

#[test]
fn a_brief_side_whose_jit_is_at_work_is_not_yet_judged() {
    let mut rollout = steady(3, 12, 10.0);
    rollout.stacks.push(("C2 CompilerThre;CompileBroker::compiler_thread_loop".to_owned(), [0.001, 0.4]));
    let [base, target] = rollout.run(3);
    let judge = |is_brief| compare(&base, &target, &Options { is_brief, ..Options::default() }).report;
    let (young, old): (Report, Report) = (judge([false, true]), judge([false, false]));
    assert_consistent(&young, &Options::default());
    assert_eq!((young.verdict, old.verdict), (Verdict::Inconclusive, Verdict::Regressed));
    assert!(young.sentence.contains("still warming up"), "{}", young.sentence);
}
