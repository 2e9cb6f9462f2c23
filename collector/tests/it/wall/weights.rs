//! Shares and totals, against what programs have measured of themselves.

use std::collections::HashMap;

use crate::support::{Metrics, Recording, Running, Scratch, TestCgroup, assert_near, run, wait_until};

/// On a busy machine the collector gets a CPU late, and more often when a thread has just gone to sleep.
const LATE_LOOKS: f64 = 0.1;

/// With the seconds that the program says each of its functions took.
fn record(script: &str) -> (Recording, HashMap<String, f64>) {
    let scratch = Scratch::with("wall/shares");
    let options = "--wall-frequency 200 --frequency 499 --interval 1s --output out -- sh -c";
    let printed = String::from_utf8(run(scratch.collector(options).arg(script)).stdout).unwrap();
    let figures = printed.lines().filter_map(|line| line.split_once(' '));
    (
        scratch.recording(),
        figures.map(|(name, seconds)| (name.to_owned(), seconds.parse().unwrap())).collect(),
    )
}

/// How far chance may move the time of something that `threads` of them do. Looks weigh more while the machine is
/// busy, so it is worked out from their weights, as for a share of one half, and five standard deviations.
fn tolerance(recording: &Recording, main_thread: &str, threads: f64) -> f64 {
    let squares = recording
        .waits("", main_thread)
        .map(|stack| (stack.amount.weight as f64 / 1e9).powi(2) / stack.amount.samples.max(1) as f64);
    5.0 * 0.5 * threads * squares.sum::<f64>().sqrt()
}

#[test]
fn short_waits_long_waits_and_work_get_their_time() {
    require!(bpf);
    let (recording, truth) = record("exec ./shares mixed 4");
    let tolerance = tolerance(&recording, ";shares;", 2.0);
    for function in ["short_waits", "long_wait", "work", "whole_wait"] {
        assert_near(
            function,
            recording.wall_seconds("", &format!(";{function};")),
            truth[function],
            tolerance + LATE_LOOKS * truth[function],
        );
    }
    // The first thread lives throughout, so it has all the time of the windows, less the start.
    assert_near("the first thread", recording.wall_seconds("", ";shares;"), truth["main"], tolerance);
}

#[test]
fn threads_and_processes_that_end_between_looks_get_their_time() {
    require!(bpf);
    let (recording, truth) = record("exec ./shares brief 4");
    let tolerance = tolerance(&recording, ";main;", 1.0);
    for function in ["brief_thread", "brief_process"] {
        let found = recording.wall_seconds("", &format!(";{function};"));
        assert_near(function, found, truth[function], tolerance + LATE_LOOKS * truth[function]);
        assert!(found > 0.0, "{:?}", recording.wall);
    }
}

#[test]
fn a_throttled_thread_is_runnable() {
    require!(bpf);
    let cgroup = TestCgroup::throttled();
    require!(cgroup.is_some(), "the cgroup controller of CPUs");
    let (recording, truth) = record(&format!("{}; exec ./shares busy 3", cgroup.as_ref().unwrap().enter("")));
    let tolerance = tolerance(&recording, ";shares;", 1.0);
    assert!(truth["ran"] < 0.3 * truth["main"], "{truth:?}");
    assert_near("running", recording.wall_seconds("running", ";shares;"), truth["ran"], tolerance);
    assert_near(
        "runnable",
        recording.wall_seconds("runnable", ";work;"),
        truth["main"] - truth["ran"],
        tolerance,
    );
}

#[test]
fn a_crowd_of_threads_lowers_the_rate_and_keeps_its_weight() {
    require!(bpf);
    let scratch = Scratch::with("wall/shares");
    let program = Running::start(scratch.command("./shares").args(["crowd", "600", "2999"]));
    let threads = || std::fs::read_dir(format!("/proc/{}/task", program.0.id())).unwrap().count();
    wait_until("all threads have started", || threads() == 3000);
    let options = format!("--pid {} --wall-frequency 30 --metrics-listen 127.0.0.1:0", program.0.id());
    let mut collector = scratch.watch(scratch.collector(&options).stderr(std::process::Stdio::piped()));
    let metrics = Metrics::of(&mut collector);
    scratch.wait_for_windows(5);
    let hertz = metrics.figure("wall_frequency_hertz");
    assert!(hertz > 0.0 && hertz < 10.001, "{hertz} Hz");
    assert!(collector.terminate().success());

    let recording = scratch.recording();
    let mut windows = Vec::from_iter(recording.wall.iter().map(|it| (it.window.start.0, it.window.end.0)));
    windows.sort_unstable();
    let (idlers, first) = (recording.wall_seconds("", ";idler;"), recording.wall_seconds("", ";shares;"));
    assert_near("the idlers", idlers / first, 2999.0, 1e-3);
    // The first window opens before the events do, and any window may close late.
    let length = (windows.last().unwrap().1 - windows[0].0) as f64 / 1e3;
    let first_window = (windows[0].1 - windows[0].0) as f64 / 1e3;
    assert_near("a thread's life", first, length, first_window + 0.06);
}
