//! Prints the smallest change that a comparison finds nine times in ten, by fleet size and duration.
//!
//!     cargo run --release -p flamekeep-profile --example detectable_change

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/compare/rollout.rs"]
mod rollout;

use flamekeep_profile::compare::{Options, Verdict, compare};
use rollout::{Design, Rollout};

const ROLLOUTS: u64 = 100;
const DURATIONS: [(&str, f64); 4] =
    [("1 minute", 60.0), ("20 minutes", 1200.0), ("2 hours", 7200.0), ("1 day", 86_400.0)];

fn main() {
    println!("| Hosts a side | {} |", DURATIONS.map(|(name, _)| name).join(" | "));
    println!("| ---{} |", " | ---".repeat(DURATIONS.len()));
    for hosts in [1, 3, 10, 100, 1000] {
        let cells = DURATIONS.map(|(_, seconds)| {
            let slices = (seconds / 10.0).min(20.0);
            let rollout = Rollout {
                hosts: [hosts; 2],
                slices: slices as usize,
                slice_seconds: seconds / slices,
                ..Rollout::typical(Design::Canary)
            };
            format!("+{:.0}%", 100.0 * smallest_rise(&rollout))
        });
        println!("| {hosts} | {} |", cells.join(" | "));
    }
}

/// Bisects on the rise of a function that has 2% of the service.
fn smallest_rise(rollout: &Rollout) -> f64 {
    let (mut missed, mut found): (f64, f64) = (0.02, 4.0);
    for _ in 0..7 {
        let rise = (missed * found).sqrt();
        let changed = rollout.clone().changing("fn10", 1.0 + rise);
        let mut misses = (0..ROLLOUTS).filter(|&seed| {
            let [base, target] = changed.run(seed);
            let report = compare(&base, &target, &Options { limit: 1, ..Options::default() }).report;
            report.verdict != Verdict::Regressed || report.functions[0].name != "fn10"
        });
        *(if misses.nth(ROLLOUTS as usize / 10).is_some() { &mut missed } else { &mut found }) = rise;
    }
    found
}
