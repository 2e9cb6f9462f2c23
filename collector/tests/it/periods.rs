//! The weights of events that come in bursts, and of programs that start many others.

use crate::support::{Recording, Running, Scratch, assert_near, run};

/// What follows the last sample of each period is never seen: under 4,700 faults.
#[track_caller]
fn assert_paging_weighed(recording: &Recording, runs: f64) {
    assert_near("the faults", recording.amount("").weight as f64 / runs / 150_000.0, 0.98, 0.05);
    assert_near("the trickle", recording.share(";trickle"), 0.02, 0.005);
}

#[test]
fn a_fixed_period_is_each_samples_weight() {
    require!(perf events);
    let scratch = Scratch::with("paging");
    run(&mut scratch.collector("--output out --event faults --period 1000 -- ./paging"));
    let recording = scratch.recording();
    assert_eq!(recording.sections[0].profile_type.name, "page-faults");
    let amount = recording.amount("");
    assert_eq!(amount.weight, amount.samples * 1000);
    assert_near("the faults", amount.weight as f64 / 150_000.0, 1.0, 0.1);
}

#[test]
fn a_frequency_weighs_a_sudden_flood_and_each_programs_start() {
    require!(perf events);
    let scratch = Scratch::with("paging");
    run(scratch
        .collector("--output out --event page-faults -- sh -c")
        .arg("./paging; sleep 3; ./paging; true"));
    let recording = scratch.recording();
    assert_paging_weighed(&recording, 2.0);
    assert!(recording.amount("").samples < 10_000, "{:?}", recording.amount(""));
    assert!(!recording.stacks.iter().any(|stack| stack.path.starts_with(";flamekeep")), "{recording:?}");
}

#[test]
fn a_frequency_weighs_a_running_process_and_its_child() {
    require!(perf events);
    let scratch = Scratch::with("paging");
    let mut shell = Running::ready(&mut scratch.script("echo ready; cat; ./paging; true"));
    let options = format!("--event page-faults --pid {}", shell.0.id());
    let mut collector = scratch.watch(&mut scratch.collector(&options));
    shell.finish();
    collector.finish();
    assert_paging_weighed(&scratch.recording(), 1.0);
}

#[test]
fn a_frequency_weighs_context_switches() {
    require!(root);
    let scratch = Scratch::with("counted");
    run(&mut scratch
        .collector("--output out --event context-switches --frequency 999 -- ./counted 0 20000 0 0"));
    assert_near("the sleeps", scratch.recording().amount("nanosleep;").weight as f64 / 20_000.0, 1.0, 0.05);
}

#[test]
fn a_parent_keeps_its_time_between_short_children() {
    require!(perf events);
    let scratch = Scratch::with("brood");
    run(&mut scratch.collector("--output out -- ./brood 1000 0 2"));
    assert_near("the parent's seconds", scratch.recording().amount(";parent").weight as f64 / 1e9, 2.0, 0.4);
}

#[test]
fn short_children_and_their_parent_keep_their_faults() {
    require!(perf events);
    let scratch = Scratch::with("brood");
    run(&mut scratch.collector("--output out --event page-faults -- ./brood 300 400 10"));
    let recording = scratch.recording();
    for (function, tolerance) in [(";parent", 0.1), (";child", 0.25)] {
        assert_near(function, recording.amount(function).weight as f64 / 120_000.0, 1.0, tolerance);
    }
}
