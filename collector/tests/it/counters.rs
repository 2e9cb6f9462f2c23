//! Counters against `perf stat`, and against programs whose counts are known.

use std::collections::BTreeMap;

use flamekeep_profile::HOST_SERVICE;
use flamekeep_profile::counters::{Count, Counter, Counters};

use crate::support::{
    COLLECTOR, Recording, Running, Scratch, Server, TestCgroup, assert_near, is_root, paranoia, run, succeeds,
};

pub fn counters_of(recording: &Recording, service: &str) -> Counters {
    let mut sum = Counters::default();
    let sections = recording.sections.iter().chain(&recording.of_host);
    sections.filter(|it| it.service == service).for_each(|it| sum += &it.counters);
    sum
}

#[track_caller]
pub fn assert_count(counters: &Counters, counter: Counter, expected: f64, tolerance: f64) -> Count {
    let count = counters.get(counter).unwrap_or_else(|| panic!("no {counter} in {counters:?}"));
    assert_near(&format!("{counter} over {expected}"), count.value as f64 / expected, 1.0, tolerance);
    count
}

fn check_against_perf_stat(names: &[&str]) {
    let (server, scratch) = (Server::start(), Scratch::with("counted"));
    scratch.run_beside_perf(
        &server,
        scratch.command("./counted").args(["60000", "6000", "1000", "1500", "wait"]),
        "--service shop --interval 300ms",
        &format!("stat -x , -o perf.csv -e {}", names.join(",")),
    );

    let report = std::fs::read_to_string(scratch.path("perf.csv")).unwrap();
    let line = |line: &str| {
        let [value, unit, name, ..] = line.split(',').collect::<Vec<_>>()[..] else { return None };
        let value = value.parse::<f64>().ok()? * if unit == "msec" { 1e6 } else { 1.0 };
        Some((name.trim_end_matches(":u").to_owned(), value))
    };
    let by_perf: BTreeMap<String, f64> = report.lines().filter_map(line).collect();
    let answer = server.get("counters?service=shop");
    for &name in names {
        let (ours, theirs) = (answer["counters"][name].as_f64().expect(name), by_perf[name]);
        eprintln!("{name}: {ours} by the collector, {theirs} by perf stat");
        assert_near(name, ours, theirs, 0.03 * theirs);
    }
}

#[test]
fn software_counters_agree_with_perf_stat() {
    require!(perf events);
    require!(succeeds(&["perf", "--version"]), "perf");
    let all = ["task-clock", "page-faults", "context-switches", "cpu-migrations"];
    let counts_the_kernel = is_root() || paranoia() < 2;
    check_against_perf_stat(if counts_the_kernel { &all } else { &all[..2] });
    if !counts_the_kernel {
        crate::support::skip("root to count switches and migrations too");
    }
}

#[test]
fn hardware_counters_agree_with_perf_stat() {
    require!(hardware counters);
    check_against_perf_stat(&["cycles", "instructions", "branches"]);
}

#[test]
fn a_command_is_counted_with_its_threads_and_children() {
    require!(perf events);
    let scratch = Scratch::with("counted");
    run(&mut scratch
        .collector("--interval 200ms --counters default,minor-faults -o out -- ./counted 50000 0 0 1000"));
    let counters = counters_of(&scratch.recording(), "counted");
    assert_count(&counters, Counter::TASK_CLOCK, 1e9, 0.25);
    assert_eq!(assert_count(&counters, Counter::PAGE_FAULTS, 50_000.0, 0.01).estimated, None);
    assert_count(&counters, "minor-faults".parse().unwrap(), 50_000.0, 0.01);
    let has_cycles = scratch.collector("--event cycles -o probe -- true").output().unwrap().status.success();
    assert!(has_cycles || counters.get(Counter::CYCLES).is_none(), "what the machine lacks is absent, not 0");

    run(scratch
        .collector("--interval 100ms -o out -- sh -c")
        .arg("i=0; while [ $i -lt 99999 ]; do i=$((i+1)); done; sleep 1"));
    let asleep = scratch.recording();
    assert_eq!(
        counters_of(&asleep, "sh").profiles,
        asleep.sections.len() as u128,
        "idle windows have counters too"
    );

    // It ends before its first sample.
    run(&mut scratch.collector("--frequency 1 -o out -- ./counted 2000 0 0 0"));
    assert_count(&counters_of(&scratch.recording(), "counted"), Counter::PAGE_FAULTS, 2100.0, 0.1);
    run(&mut scratch.collector("--counters off -o out -- ./counted 0 0 0 100"));
    assert_eq!(counters_of(&scratch.recording(), "counted"), Counters::default());
    let refusal = scratch.collector("--counters cycle -- true").output().unwrap();
    assert!(
        String::from_utf8_lossy(&refusal.stderr).contains("\"cycle\" is neither a raw event"),
        "{refusal:?}"
    );
}

#[test]
fn what_a_user_may_not_count_is_absent_and_not_zero() {
    require!(paranoia() == 2, "kernel.perf_event_paranoid at 2");
    let scratch = Scratch::with("counted");
    let as_user = if is_root() { "setpriv --reuid 65534 --regid 65534 --clear-groups" } else { "" };
    scratch.shell(&format!(
        "cp '{COLLECTOR}' collector; touch out; chmod 666 out; {as_user} ./collector -o out -- ./counted 9000 100 0 200"
    ));
    let counters = counters_of(&scratch.recording(), "counted");
    assert_count(&counters, Counter::PAGE_FAULTS, 9000.0, 0.03);
    assert_eq!([Counter::CONTEXT_SWITCHES, Counter::CPU_MIGRATIONS].map(|it| counters.get(it)), [None, None]);
}

#[test]
fn each_of_several_processes_keeps_its_own_counts() {
    require!(perf events);
    let scratch = Scratch::with("counted");
    let start = |service: &str, faults: &str| {
        Running::ready(
            scratch
                .command("./counted")
                .env("FLAMEKEEP_SERVICE", service)
                .args([faults, "0", "0", "400", "wait"]),
        )
    };
    let mut programs = [start("light", "8000"), start("heavy", "80000")];
    let pids = format!("--pid {},{}", programs[0].0.id(), programs[1].0.id());
    let mut collector = scratch.watch(&mut scratch.collector(&pids));
    programs.iter_mut().for_each(|program| drop(program.0.stdin.take()));
    collector.finish();
    for (service, faults) in [("light", 8000.0), ("heavy", 80_000.0)] {
        assert_count(&counters_of(&scratch.recording(), service), Counter::PAGE_FAULTS, faults, 0.02);
    }
}

#[test]
fn a_cgroup_is_counted_exactly_alone_and_by_marks_when_shared() {
    require!(root);
    let cgroup = TestCgroup::v2();
    require!(cgroup.is_some(), "cgroup v2");
    let (cgroup, scratch) = (cgroup.unwrap(), Scratch::with("counted"));
    let record = |options: &str| {
        let mut collector = scratch.watch(scratch.collector(options).arg("--cgroup").arg(&cgroup.folder));
        scratch.shell(&format!(
            "{}; FLAMEKEEP_SERVICE=paging ./counted 300000 0 0 600 & FLAMEKEEP_SERVICE=napping ./counted 30000 20000 0 600; wait",
            cgroup.enter("")
        ));
        collector.terminate();
        let recording = scratch.recording();
        std::fs::remove_file(scratch.path("out")).unwrap();
        recording
    };
    let alone = counters_of(&record("--service both"), "both");
    assert_eq!(assert_count(&alone, Counter::PAGE_FAULTS, 330_000.0, 0.01).estimated, None);

    let shared = record("");
    let [paging, napping] = ["paging", "napping"].map(|service| counters_of(&shared, service));
    assert!(assert_count(&paging, Counter::PAGE_FAULTS, 300_000.0, 0.05).estimated.is_some());
    assert_count(&napping, Counter::PAGE_FAULTS, 30_000.0, 0.25);
    assert_count(&napping, Counter::CONTEXT_SWITCHES, 20_000.0, 0.25);
    let sampled =
        shared.stacks.iter().filter(|stack| stack.service == "paging").map(|stack| stack.amount.weight);
    assert_count(&paging, Counter::TASK_CLOCK, sampled.sum::<u128>() as f64, 0.3);
}

#[test]
fn a_host_is_counted_as_a_whole_and_by_service() {
    require!(root);
    let scratch = Scratch::with("counted");
    // Nothing is read of any other process.
    let own = format!(
        "match = {{ executable = '{}' }}\nservice = 'counted-on-host'",
        scratch.path("counted").display()
    );
    std::fs::write(scratch.path("rules.toml"), format!("[[rule]]\n{own}\n[[rule]]\nignore = true\n"))
        .unwrap();
    let mut collector = scratch.watch(&mut scratch.collector("--config rules.toml --label host=h1"));
    scratch.shell("./counted 400000 0 0 1500");
    collector.terminate();
    let recording = scratch.recording();
    let [service, host] = ["counted-on-host", HOST_SERVICE].map(|service| counters_of(&recording, service));
    assert_count(&service, Counter::PAGE_FAULTS, 400_000.0, 0.1);
    let of_host = host.get(Counter::PAGE_FAULTS).unwrap();
    assert!(of_host.value >= 400_000 && of_host.estimated.is_none(), "{host:?}");
    assert!(host.task_clock_ns() as f64 > 0.8 * service.task_clock_ns() as f64, "{host:?} holds {service:?}");
    assert!(recording.of_host.iter().all(|section| section.labels["host"] == "h1"));
}
