mod blame;
mod calibration;
mod diff;
mod rollout;

use flamekeep_profile::compare::{Options, Report, compare};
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
