mod blame;
mod calibration;
mod diff;
mod diverse;
mod known_load;
mod quantities;
mod rollout;
mod sampled;

use flamekeep_profile::compare::{
    FunctionChange, GateOutcome, Options, Report, Verdict, compare, percent_text,
};
use rollout::Rollout;

fn report(rollout: &Rollout, seed: u64) -> Report {
    report_with(rollout, seed, &Options::default())
}

fn report_with(rollout: &Rollout, seed: u64, options: &Options) -> Report {
    let [base, target] = rollout.run(seed);
    let report = compare(&base, &target, options).report;
    assert_consistent(&report, options);
    report
}

/// The verdict, the sentence, the figure and the gate say the same.
fn assert_consistent(report: &Report, options: &Options) {
    let Some(change) = report.change_percent else { return };
    let (tolerance, sentence) = (options.tolerance_percent, &report.sentence);
    let (low, high) = (change.low.unwrap_or(f64::MIN), change.high.unwrap_or(f64::MAX));
    let gate = report.gate(tolerance, tolerance).outcome;
    let size = &percent_text(change.value)[1..];
    let says = |word: &str| sentence.contains(&format!("{size} {word} than")) || change.value >= 900.0;
    let holds = match report.verdict {
        Verdict::Regressed => {
            low > 0.0 && says("more") && (gate == GateOutcome::Failed) == (change.value > tolerance)
        }
        Verdict::Improved => high < 0.0 && says("less") && gate != GateOutcome::Failed,
        Verdict::Unchanged => -tolerance <= low && high <= tolerance && gate == GateOutcome::Passed,
        Verdict::Inconclusive => change.contains(0.0) && gate != GateOutcome::Failed,
    };
    assert!(holds && sentence.to_lowercase().starts_with(report.verdict.name()), "{gate:?}: {report:#?}");
    assert!(gate != GateOutcome::Passed || high <= tolerance, "{report:#?}");
}

/// The functions that changed beyond noise, in order.
fn blamed(report: &Report) -> Vec<&str> {
    report.functions.iter().filter(|function| function.significant).map(|function| &*function.name).collect()
}

fn row<'a>(report: &'a Report, name: &str) -> &'a FunctionChange {
    report
        .functions
        .iter()
        .find(|function| function.name == name)
        .unwrap_or_else(|| panic!("no {name}: {report:#?}"))
}
