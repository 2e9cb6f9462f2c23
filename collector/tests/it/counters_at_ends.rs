//! Counters where processes end, exec or go unsampled.

use flamekeep_profile::counters::Counter;
use nix::sys::signal::Signal;

use crate::counters::{assert_count, counters_of};
use crate::support::{Running, Scratch, TestCgroup, run};

#[test]
fn children_that_end_as_a_window_closes_cost_it_no_counts() {
    require!(perf events);
    let scratch = Scratch::new();
    let script = "echo ready; cat; for i in $(seq 3000); do /bin/true; done";
    let options = "--service shop --event page-faults";
    let check = || {
        let sections = scratch.recording().sections;
        let lacking = sections.iter().filter(|it| it.counters.get(Counter::PAGE_FAULTS).is_none());
        assert_eq!(lacking.count(), 0, "of {} profiles", sections.len());
    };
    run(scratch.collector(&format!("{options} --interval 100ms -o out -- sh -c")).arg(script));
    check();

    std::fs::remove_file(scratch.path("out")).unwrap();
    let mut shell = Running::ready(&mut scratch.script(script));
    let mut collector = scratch.watch(&mut scratch.collector(&format!("{options} --pid {}", shell.0.id())));
    shell.finish();
    collector.finish();
    check();
}

#[test]
fn a_process_that_ends_before_its_first_sample_keeps_its_counts() {
    require!(perf events);
    let scratch = Scratch::with("counted");
    let mut program = Running::ready(scratch.command("./counted").args(["5000", "0", "0", "0", "wait"]));
    let options = format!("--service shop --frequency 1 --pid {}", program.0.id());
    let mut collector = scratch.watch(&mut scratch.collector(&options));
    collector.signal(Signal::SIGSTOP);
    program.finish();
    collector.signal(Signal::SIGCONT);
    collector.finish();
    assert_count(&counters_of(&scratch.recording(), "shop"), Counter::PAGE_FAULTS, 5000.0, 0.05);
}

#[test]
fn an_exec_does_not_give_one_service_anothers_time() {
    require!(perf events);
    let scratch = Scratch::with("counted");
    let spin = "i=0; while [ $i -lt 400000 ]; do i=$((i+1)); done";
    run(scratch
        .collector("-o out -- sh -c")
        .arg(format!("{spin}; FLAMEKEEP_SERVICE=later exec ./counted 0 0 0 800")));
    let recording = scratch.recording();
    let sampled =
        recording.stacks.iter().filter(|stack| stack.service == "later").map(|stack| stack.amount.weight);
    assert_count(&counters_of(&recording, "later"), Counter::TASK_CLOCK, sampled.sum::<u128>() as f64, 0.2);
}

#[test]
fn a_cgroup_keeps_the_counts_of_orphans_and_of_its_last_instants() {
    require!(root);
    let cgroup = TestCgroup::v2();
    require!(cgroup.is_some(), "cgroup v2");
    let (cgroup, scratch) = (cgroup.unwrap(), Scratch::with("counted"));
    let options = "--service shop --event page-faults --period 20000";
    let mut collector = scratch.watch(scratch.collector(options).arg("--cgroup").arg(&cgroup.folder));
    let run_inside = |script: &str| scratch.shell(&format!("{}; {script}", cgroup.enter("")));
    run_inside("./counted 50000 0 0 0");
    scratch.wait_for_windows(2);
    run_inside("./counted 3000 0 0 800 &");
    collector.terminate();

    let counters = counters_of(&scratch.recording(), "shop");
    assert_eq!(assert_count(&counters, Counter::PAGE_FAULTS, 53_300.0, 0.01).estimated, None);
    let stat = std::fs::read_to_string(cgroup.folder.join("cpu.stat")).unwrap();
    let microseconds: f64 = stat.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert_count(&counters, Counter::TASK_CLOCK, microseconds * 1000.0, 0.02);
}
