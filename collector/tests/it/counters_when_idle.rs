//! A nearly idle service has few samples or none. Its counts still come in the windows in which it ran.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use flamekeep_profile::counters::Counter;
use flamekeep_profile::upload::SectionHead;
use nix::sys::signal::Signal;

use crate::counters::{assert_count, counters_of};
use crate::support::{Recording, Running, Scratch, Server, TestCgroup, assert_near, run};

/// 8 seconds, which are more windows of 200 ms than a process that sleeps on a host is reported for.
const TICKS: [&str; 3] = ["160", "50", "5"];
const SECONDS: f64 = 8.0;
const FAULTS: f64 = 800.0;
/// The first sample would come after a second of CPU time.
const UNSAMPLED: &str = "--frequency 1";

fn ticking(scratch: &Scratch) -> Running {
    Running::ready(scratch.command("./ticking").env("FLAMEKEEP_SERVICE", "idle").args(TICKS))
}

/// Lets it tick. Returns the nanoseconds that this took by its own clock.
fn tick(program: &mut Running) -> f64 {
    assert!(program.finish().success());
    program.line().parse().unwrap()
}

/// A collector of the whole host that reads nothing of other tests' processes.
fn on_host(scratch: &Scratch, options: &str) -> Command {
    let ours = regex::escape(scratch.path("").canonicalize().unwrap().to_str().unwrap());
    let rules = format!("[[rule]]\nmatch.executable = '{ours}/.*'\n[[rule]]\nignore = true\n");
    std::fs::write(scratch.path("rules.toml"), rules).unwrap();
    scratch.collector(&format!("--config rules.toml {options}"))
}

fn enter(cgroup: &TestCgroup, program: &Running) {
    std::fs::write(cgroup.folder.join("cgroup.procs"), program.0.id().to_string()).unwrap();
}

/// The service's profiles, which follow each other without a gap in one series, and the seconds in them.
#[track_caller]
fn unbroken_series<'a>(recording: &'a Recording, service: &str) -> (Vec<&'a SectionHead>, f64) {
    let series: Vec<&SectionHead> = recording.sections.iter().filter(|it| it.service == service).collect();
    assert!(series.windows(2).all(|pair| pair[0].window.end == pair[1].window.start), "{series:?}");
    let labels: BTreeSet<_> = series.iter().map(|it| &it.labels).collect();
    assert!(labels.len() == 1 && series[0].labels.contains_key("version"), "{labels:?}");
    let seconds = series.iter().map(|it| it.window.duration_ms() as f64 / 1000.0).sum();
    (series, seconds)
}

/// All of the ticks' time has windows, and the counts are spread over them.
#[track_caller]
fn assert_steady(recording: &Recording, service: &str, counter: Counter) {
    let (series, _) = unbroken_series(recording, service);
    let count = |head: &SectionHead| head.counters.get(counter).map_or(0.0, |count| count.value as f64);
    let seconds = |head: &SectionHead| head.window.duration_ms() as f64 / 1000.0;
    let mean = series.iter().map(|it| count(it)).sum::<f64>() / SECONDS;
    let near_mean = series.iter().filter(|it| (0.2..3.0).contains(&(count(it) / seconds(it) / mean)));
    let counts: Vec<f64> = series.iter().map(|it| count(it)).collect();
    assert!(near_mean.map(|it| seconds(it)).sum::<f64>() > 0.75 * SECONDS, "{counter}: {counts:?}");
}

/// By a counter of perf's, which leaves out part of each switch that the process's own clock has.
#[track_caller]
fn assert_counted_exactly(recording: &Recording, nanoseconds: f64, other_faults: f64) {
    assert_steady(recording, "idle", Counter::TASK_CLOCK);
    assert_steady(recording, "idle", Counter::PAGE_FAULTS);
    let counters = counters_of(recording, "idle");
    assert_eq!(assert_count(&counters, Counter::PAGE_FAULTS, FAULTS + other_faults, 0.05).estimated, None);
    assert_count(&counters, Counter::TASK_CLOCK, nanoseconds, 0.6);
}

#[test]
fn a_nearly_idle_command_is_counted_in_every_window() {
    require!(perf events);
    let scratch = Scratch::with("ticking");
    let options = format!("{UNSAMPLED} --service idle --interval 200ms -o out -- ./ticking");
    let nanoseconds = tick(&mut Running::ready(scratch.collector(&options).args(TICKS)));
    assert_counted_exactly(&scratch.recording(), nanoseconds, 70.0);
}

#[test]
fn a_nearly_idle_process_has_the_mean_that_perf_stat_gives() {
    require!(perf events);
    require!(crate::support::succeeds(&["perf", "--version"]), "perf");
    let (server, scratch) = (Server::start(), Scratch::with("ticking"));
    scratch.run_beside_perf(
        &server,
        scratch.command("./ticking").args(TICKS),
        &format!("{UNSAMPLED} --service idle --interval 200ms"),
        "stat -x , -o perf.csv -e task-clock",
    );
    let report = std::fs::read_to_string(scratch.path("perf.csv")).unwrap();
    // The fourth field is the time that the counter ran, which for this one is its value in nanoseconds.
    let nanoseconds: f64 = report.lines().find_map(|line| line.split(',').nth(3)?.parse().ok()).unwrap();
    let answer = server.get("counters?service=idle");
    assert_near("task-clock", answer["counters"]["task-clock"].as_f64().unwrap() / nanoseconds, 1.0, 0.03);
    let elapsed = answer["elapsed_seconds"].as_f64().unwrap();
    assert!(elapsed >= SECONDS, "the counts of {SECONDS} s are divided by {elapsed} s");
}

#[test]
fn a_named_process_is_reported_however_long_it_sleeps_and_through_a_stall() {
    require!(perf events);
    let scratch = Scratch::with("ticking");
    let mut program = ticking(&scratch);
    let mut collector =
        scratch.watch(&mut scratch.collector(&format!("{UNSAMPLED} --pid {}", program.0.id())));
    scratch.wait_for_windows(35);
    collector.signal(Signal::SIGSTOP);
    std::thread::sleep(Duration::from_secs(1));
    collector.signal(Signal::SIGCONT);
    let nanoseconds = tick(&mut program);
    collector.finish();

    let recording = scratch.recording();
    assert_counted_exactly(&recording, nanoseconds, 0.0);
    let (_, seconds) = unbroken_series(&recording, "idle");
    assert!(seconds >= 7.0 + 1.0 + SECONDS - 0.4, "{seconds} s");
}

#[test]
fn a_nearly_idle_process_that_enters_a_cgroup_is_counted_in_every_window() {
    let cgroup = TestCgroup::v2();
    require!(cgroup.is_some(), "root and cgroup v2");
    let (cgroup, scratch) = (cgroup.unwrap(), Scratch::with("ticking"));
    let mut collector = scratch.watch(scratch.collector(UNSAMPLED).arg("--cgroup").arg(&cgroup.folder));
    let mut program = ticking(&scratch);
    enter(&cgroup, &program);
    scratch.wait_for_windows(2);
    let nanoseconds = tick(&mut program);
    collector.terminate();
    assert_counted_exactly(&scratch.recording(), nanoseconds, 0.0);
}

#[test]
fn nearly_idle_services_in_one_cgroup_keep_their_own_time_until_they_leave() {
    let (cgroup, elsewhere) = (TestCgroup::v2(), TestCgroup::v2());
    require!(cgroup.is_some(), "root and cgroup v2");
    let (cgroup, elsewhere, scratch) = (cgroup.unwrap(), elsewhere.unwrap(), Scratch::with("ticking"));
    let mut programs = [("light", "5"), ("heavy", "30"), ("gone", "5")].map(|(service, faults)| {
        let arguments = [TICKS[0], TICKS[1], faults];
        Running::ready(scratch.command("./ticking").env("FLAMEKEEP_SERVICE", service).args(arguments))
    });
    programs.iter().for_each(|program| enter(&cgroup, program));
    let mut collector = scratch.watch(scratch.collector(UNSAMPLED).arg("--cgroup").arg(&cgroup.folder));
    enter(&elsewhere, &programs[2]);
    scratch.wait_for_windows(2);
    programs.iter_mut().for_each(|program| drop(program.0.stdin.take()));
    let [light, heavy, _] = programs.each_mut().map(tick);
    collector.terminate();

    let recording = scratch.recording();
    for (service, nanoseconds) in [("light", light), ("heavy", heavy)] {
        assert_steady(&recording, service, Counter::TASK_CLOCK);
        assert_count(&counters_of(&recording, service), Counter::TASK_CLOCK, nanoseconds, 0.2);
    }
    assert_eq!(counters_of(&recording, "gone").task_clock_ns(), 0);
}

#[test]
fn on_a_host_a_nearly_idle_service_is_in_every_window_and_a_sleeping_one_in_none() {
    require!(root);
    let scratch = Scratch::with("ticking");
    let _asleep = Running::ready(scratch.command("./ticking").env("FLAMEKEEP_SERVICE", "asleep").args(TICKS));
    let mut program = ticking(&scratch);
    let mut collector = scratch.watch(&mut on_host(&scratch, UNSAMPLED));
    let nanoseconds = tick(&mut program);
    collector.terminate();

    let recording = scratch.recording();
    assert_steady(&recording, "idle", Counter::TASK_CLOCK);
    let counters = counters_of(&recording, "idle");
    assert_count(&counters, Counter::TASK_CLOCK, nanoseconds, 0.1);
    assert_eq!(recording.quality().charged_ns, counters.task_clock_ns());
    assert!(recording.sections.iter().all(|section| section.service == "idle"));
}

#[test]
fn on_a_host_short_children_count_once_whether_sampled_or_not() {
    require!(root);
    let scratch = Scratch::with("ticking");
    scratch.shell("cp /bin/bash shell");
    let mut collector = scratch.watch(&mut on_host(&scratch, "--service jobs"));
    let script = "for i in {1..100}; do ./ticking 1 100 500 >/dev/null; done; times; read -t 1 <> <(:) || :";
    let times = run(scratch.command("./shell").env("LC_ALL", "C").args(["-c", script])).stdout;
    collector.terminate();

    // The shell's and its children's, in user space and in the kernel, each as `0m0.012s`.
    let seconds = |word: &str| word[2..word.len() - 1].parse::<f64>().unwrap();
    let seconds: f64 = String::from_utf8(times).unwrap().split_whitespace().map(seconds).sum();
    let counted = counters_of(&scratch.recording(), "jobs").task_clock_ns() as f64 / 1e9;
    // The kernel's record is in ticks, and samples may be a tenth of a second ahead of it.
    assert!((seconds - 0.04..seconds + 0.12).contains(&counted), "{counted} s, and truly {seconds} s");
}

#[test]
fn on_a_host_an_orphans_time_is_not_counted_again_for_its_new_parent() {
    require!(root);
    let scratch = Scratch::with("counted");
    scratch.shell("cp /usr/bin/python3 reaper");
    let mut collector = scratch.watch(&mut on_host(&scratch, "--service jobs"));
    // 36 is PR_SET_CHILD_SUBREAPER. It looks at its children's time again when one more has ended.
    let script = "import ctypes, os, time\nctypes.CDLL(None).prctl(36, 1, 0, 0, 0)\n\
        os.system('./counted 0 0 0 1000 &')\nos.wait()\ntime.sleep(1)\n\
        os.system('true')\ntime.sleep(1)\nprint(sum(os.times()[:4]))";
    let printed = run(scratch.command("./reaper").args(["-c", script])).stdout;
    collector.terminate();
    let seconds: f64 = String::from_utf8(printed).unwrap().trim().parse().unwrap();
    assert_count(&counters_of(&scratch.recording(), "jobs"), Counter::TASK_CLOCK, seconds * 1e9, 0.15);
}
