mod blame;
mod calibration;
mod diff;
mod diverse;
mod rollout;
mod sampled;

use flamekeep_profile::compare::{FunctionChange, Options, Report, compare};
use rollout::Rollout;

fn report(rollout: &Rollout, seed: u64) -> Report {
    report_with(rollout, seed, &Options::default())
}

fn report_with(rollout: &Rollout, seed: u64, options: &Options) -> Report {
    let [base, target] = rollout.run(seed);
    compare(&base, &target, options).report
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
