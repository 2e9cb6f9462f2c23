//! The default event on a processor that counts cycles. Nothing here needs the server.

use std::fs::{self, File};

use flamekeep_profile::counters::Counter;

use crate::counters::{assert_count, counters_of};
use crate::stacks::assert_whole;
use crate::support::{
    COLLECTOR, Recording, Running, Scratch, TestCgroup, as_user, assert_near, paranoia, run,
};

#[track_caller]
fn assert_split(recording: &Recording) {
    assert!(recording.sections.iter().all(|it| it.profile_type.name == "cycles"), "{recording:?}");
    assert_whole(recording);
    for (part, expected) in [(";main;sixty;", 0.6), (";second_thread;thirty;", 0.3), (";main;ten;", 0.1)] {
        assert_near(part, recording.share(part), expected, 0.05);
    }
    assert_all_sampled(recording, "split", 0.05);
}

/// The samples' periods add up to what a second event has counted.
#[track_caller]
fn assert_all_sampled(recording: &Recording, service: &str, tolerance: f64) {
    let stacks = recording.stacks.iter().filter(|stack| stack.service == service);
    let sampled: u128 = stacks.map(|stack| stack.amount.weight).sum();
    assert_count(&counters_of(recording, service), Counter::CYCLES, sampled as f64, tolerance);
}

/// Has perf count on a process until its own input ends.
fn perf_stat(scratch: &Scratch, events: &str, program: &Running) -> Running {
    let options = format!("-x , -o perf.csv -e {events} -p {}", program.0.id());
    Running::ready(&mut scratch.script(&format!("exec perf stat {options} -- sh -c 'echo ready; cat'")))
}

#[test]
fn cycles_are_the_default_and_give_a_known_split_and_its_time() {
    require!(hardware counters);
    let scratch = Scratch::with("split");
    let mut collector = scratch.collector("--frequency 299 --interval 500ms -o out -- ./split 2000");
    let printed = run(collector.env_remove("FLAMEKEEP_EVENT")).stdout;
    let nanoseconds: f64 = String::from_utf8(printed).unwrap().trim().parse().unwrap();
    let recording = scratch.recording();
    assert_split(&recording);
    assert_near("the charged time", recording.quality().charged_ns as f64 / nanoseconds, 1.0, 0.02);
}

#[test]
fn a_user_without_privileges_gets_the_same_split() {
    require!(hardware counters);
    require!(root);
    require!(paranoia() == 2, "kernel.perf_event_paranoid at 2");
    let scratch = Scratch::with("split");
    scratch.shell(&format!("ln '{COLLECTOR}' collector || cp '{COLLECTOR}' collector; chown 61009 ."));
    run(&mut as_user(&scratch, 61_009, "-all", "./collector --frequency 299 -o out -- ./split 2000"));
    assert_split(&scratch.recording());
}

/// Arm takes the request, and samples as it always does. The period is out of step with the scheduler.
#[test]
fn precise_sampling_at_a_fixed_period_gives_the_same_split() {
    require!(hardware counters);
    let scratch = Scratch::with("split");
    let options = "--event cycles --period 7300000 --hot-addresses precise -o out -- ./split 2000";
    run(&mut scratch.collector(options));
    let recording = scratch.recording();
    assert_split(&recording);
    assert_eq!(recording.amount("").weight, recording.amount("").samples * 7_300_000);
}

#[test]
fn short_threads_keep_their_cycles() {
    require!(hardware counters);
    require!(root);
    let scratch = Scratch::with("shortlived");
    run(&mut scratch.collector("--event cycles --frequency 199 -o out -- ./shortlived threads 1500 2"));
    let recording = scratch.recording();
    recording.assert_share(";brief;", 0.75);
    assert_all_sampled(&recording, "shortlived", 0.15);
}

#[test]
fn services_in_one_cgroup_keep_their_own_cycles() {
    require!(hardware counters);
    let cgroup = TestCgroup::v2();
    require!(cgroup.is_some(), "root and cgroup v2");
    let (cgroup, scratch) = (cgroup.unwrap(), Scratch::with("split"));
    let mut collector =
        scratch.watch(scratch.collector("--event cycles").arg("--cgroup").arg(&cgroup.folder));
    scratch.shell(&format!(
        "{}; FLAMEKEEP_SERVICE=heavy ./split 2000; FLAMEKEEP_SERVICE=light ./split 1000",
        cgroup.enter("")
    ));
    collector.terminate();
    let recording = scratch.recording();
    assert_all_sampled(&recording, "heavy", 0.2);
    assert_all_sampled(&recording, "light", 0.4);
}

#[test]
fn cycles_and_instructions_are_counted_as_perf_stat_counts_them() {
    require!(hardware counters);
    let scratch = Scratch::with("counted");
    let mut program = Running::ready(scratch.command("./counted").args(["5000", "500", "0", "1000", "wait"]));
    let mut perf = perf_stat(&scratch, "cycles,instructions", &program);
    let mut collector = scratch.watch(&mut scratch.collector(&format!("--pid {}", program.0.id())));
    program.finish();
    perf.finish();
    collector.finish();

    let counters = counters_of(&scratch.recording(), "counted");
    let report = fs::read_to_string(scratch.path("perf.csv")).unwrap();
    for counter in [Counter::CYCLES, Counter::INSTRUCTIONS] {
        // Where cores are of two kinds, each has a line.
        let lines = report.lines().filter(|line| line.contains(&counter.to_string()));
        let by_perf: f64 = lines.filter_map(|line| line.split(',').next()?.parse::<f64>().ok()).sum();
        assert_count(&counters, counter, by_perf, 0.03);
    }
}

#[test]
fn counters_that_another_program_holds_are_missed_and_then_taken() {
    require!(hardware counters);
    let scratch = Scratch::with("awkward");
    let program = Running::start(scratch.command("./awkward").args(["realigned", "600000"]));
    // Pinned, and more than any processor has. They are held only while this program runs.
    let mut perf = perf_stat(&scratch, &["cycles:D"; 40].join(","), &program);
    let mut collector = scratch.collector(&format!("--event cycles --pid {}", program.0.id()));
    let mut collector = scratch.watch(collector.stderr(File::create(scratch.path("log")).unwrap()));
    let is_logged = || fs::read_to_string(scratch.path("log")).unwrap().contains("another program holds");
    crate::support::wait_until("the collector has noticed", is_logged);
    perf.finish();
    scratch.wait_for_windows(5);
    collector.terminate();
    scratch.recording().assert_share(";main;realigned;bottom;", 0.9);
}
