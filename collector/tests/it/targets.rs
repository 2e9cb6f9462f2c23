//! Commands, running processes and cgroups.

use nix::sys::signal::Signal;

use crate::support::{Running, Scratch, TestCgroup, assert_near};

#[test]
fn a_command_keeps_its_arguments_environment_and_status() {
    require!(perf events);
    let scratch = Scratch::new();
    let script = r#"printf '%s|' "$0" "$1" "$GREETING" "$(ulimit -n)"; exit 42"#;
    let mut collector = scratch.collector("--output out -- sh -c");
    let output = collector.args([script, "--pid", "two words"]).env("GREETING", "hello").output().unwrap();
    let limit = scratch.shell("ulimit -n");
    assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("--pid|two words|hello|{}|", limit.trim()));
    assert_eq!(output.status.code(), Some(42));

    let missing = scratch.collector("--output out -- ./nowhere").output().unwrap();
    assert_eq!(missing.status.code(), Some(127));
    assert!(String::from_utf8_lossy(&missing.stderr).contains("cannot run \"./nowhere\""));
}

#[test]
fn a_command_does_not_get_the_token() {
    require!(perf events);
    let scratch = Scratch::new();
    let mut collector = scratch.collector("--output out -- printenv FLAMEKEEP_TOKEN");
    assert_eq!(collector.env("FLAMEKEEP_TOKEN", "secret").output().unwrap().status.code(), Some(1));
}

#[test]
fn the_windows_between_two_bursts_are_reported_too() {
    require!(perf events);
    let scratch = Scratch::new();
    let bursts = "import time\nfor pause in 1.5, 0:\n sum(range(5_000_000))\n time.sleep(pause)";
    let mut collector = scratch.collector("--output out --interval 200ms --service bursts -- python3 -c");
    assert!(collector.arg(bursts).status().unwrap().success());
    let windows: Vec<_> = scratch.recording().sections.iter().map(|head| head.window).collect();
    let gaps: i64 = windows.windows(2).map(|pair| pair[1].start.0 - pair[0].end.0).sum();
    assert!(windows.len() > 1 && gaps < 500, "{windows:?}");
}

#[test]
fn a_name_that_the_server_would_refuse_is_mended() {
    require!(perf events);
    let scratch = Scratch::with("split");
    let mut collector = scratch.collector("--output out -- ./split 300");
    assert!(collector.env("OTEL_RESOURCE_ATTRIBUTES", "service.name=a%00b").status().unwrap().success());
    assert_eq!(scratch.recording().stacks[0].service, "a\u{fffd}b");
}

#[test]
fn sigterm_reaches_the_command_and_the_last_window_is_kept() {
    require!(perf events);
    let scratch = Scratch::with("split");
    let mut collector = Running::ready(
        scratch.collector("--output out --interval 1h -- sh -c").arg("./split 300; exec sleep 100"),
    );
    assert_eq!(collector.terminate().code(), Some(128 + 15));
    scratch.recording().assert_share(";sixty;", 0.4);
}

#[test]
fn running_processes_are_sampled_with_old_threads_and_new_children() {
    require!(perf events);
    let scratch = Scratch::with("waiting");
    let start = || Running::ready(scratch.command(scratch.path("waiting")).arg("300"));
    let mut processes = [start(), start()];
    let options = format!("--frequency 199 --pid {} --pid {}", processes[0].0.id(), processes[1].0.id());
    let mut collector = scratch.watch(&mut scratch.collector(&options));
    processes.iter_mut().for_each(|process| assert!(process.finish().success()));
    assert!(collector.finish().success(), "it ends with the last of them");

    let recording = scratch.recording();
    for function in [";main;in_first_thread;", ";in_old_thread;", ";main;in_child;"] {
        assert_near(function, recording.amount(function).weight as f64 / 0.6e9, 1.0, 0.2);
    }
    let mut windows: Vec<_> = recording.sections.iter().map(|section| section.window).collect();
    windows.pop();
    assert!(
        windows.iter().filter(|window| window.end.0 % 200 == 0).count() >= windows.len() - 1,
        "{windows:?}"
    );
}

#[test]
fn a_cgroup_is_sampled_with_those_below_it_and_nothing_else() {
    let cgroup = TestCgroup::v2();
    require!(cgroup.is_some(), "root and cgroup v2");
    let (cgroup, scratch) = (cgroup.unwrap(), Scratch::with("split"));
    let mut collector =
        scratch.watch(scratch.collector("--service shop --frequency 199 --cgroup").arg(&cgroup.folder));
    scratch
        .shell(&format!("cp split outsider; ./outsider 300 & {}; ./split 1000; wait", cgroup.enter("below")));
    assert!(collector.terminate().success());

    let recording = scratch.recording();
    assert_eq!(recording.share(";outsider;"), 0.0);
    assert_near("the time", recording.amount(";split;").weight as f64 / 1e9, 1.0, 0.15);
    assert_near("the coverage", recording.coverage(), 1.0, 0.15);
}

#[test]
fn a_cgroup_that_a_restart_makes_anew_is_found_again() {
    let cgroup = TestCgroup::v2();
    require!(cgroup.is_some(), "root and cgroup v2");
    let (cgroup, scratch) = (cgroup.unwrap(), Scratch::with("split"));
    let mut collector = scratch.watch(scratch.collector("--cgroup").arg(&cgroup.folder));
    std::fs::remove_dir(&cgroup.folder).unwrap();
    let enter = cgroup.enter("");
    scratch.wait_for_windows(3);
    scratch.shell(&format!("{enter}; ./split 300"));
    assert!(collector.terminate().success());
    scratch.recording().assert_share(";main;sixty;", 0.4);
}

#[test]
fn samples_lost_while_the_collector_stood_still_are_counted() {
    require!(perf events);
    let scratch = Scratch::with("split");
    let script = "echo ready; read line; ./split 600; read line; ./split 600";
    let mut collector = Running::ready(
        scratch.collector("--output out --interval 1h --ring-memory 1MiB -- sh -c").arg(script),
    );
    collector.signal(Signal::SIGSTOP);
    std::io::Write::write_all(collector.0.stdin.as_mut().unwrap(), b"\n").unwrap();
    collector.line();
    collector.signal(Signal::SIGCONT);
    std::io::Write::write_all(collector.0.stdin.as_mut().unwrap(), b"\n").unwrap();
    assert!(collector.finish().success());

    let recording = scratch.recording();
    let (taken, lost) = (recording.amount("").samples, recording.quality().lost_samples);
    assert!(lost > 0, "{recording:?}");
    assert!(taken + lost < 140 && recording.coverage() < 0.9, "{taken} taken, {lost} lost");
}
