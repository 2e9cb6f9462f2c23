//! Privileges, the overhead budget, metrics, `doctor`, and errors at the start.

use std::fs;
use std::process::Stdio;

use flamekeep_profile::FrameKind;

use crate::support::{
    COLLECTOR, Metrics, MockServer, Running, Scratch, as_user, assert_near, paranoia, run, wait_until,
};

const CAPABILITIES: &str = "+perfmon,+sys_ptrace,+dac_read_search,+syslog,+checkpoint_restore,+ipc_lock";

/// With a copy of the collector that any user can run, and a rule that ignores all but the test's programs.
fn shared_scratch(user: u32) -> Scratch {
    let scratch = Scratch::with("waiting");
    let ours = regex::escape(scratch.path("waiting").canonicalize().unwrap().to_str().unwrap());
    fs::write(
        scratch.path("rules.toml"),
        format!("[[rule]]\nmatch.executable = '{ours}'\n[[rule]]\nignore = true"),
    )
    .unwrap();
    scratch.shell(&format!("ln '{COLLECTOR}' collector || cp '{COLLECTOR}' collector; chown {user} ."));
    scratch
}

#[test]
fn the_documented_capabilities_do_all_that_root_does() {
    require!(root);
    require!(paranoia() <= 2, "kernel.perf_event_paranoid at 2 or below");
    let scratch = shared_scratch(61_001);
    let mut others =
        Running::ready(&mut as_user(&scratch, 61_002, "-all", "env OTEL_SERVICE_NAME=theirs ./waiting 300"));
    let options = "./collector --config rules.toml --event cpu-clock --frequency 499";
    let mut collector = scratch.watch(&mut as_user(&scratch, 61_001, CAPABILITIES, options));
    others.finish();
    assert!(collector.terminate().success());

    let recording = scratch.recording();
    recording.assert_share(";main;in_first_thread;", 0.2);
    assert_eq!(recording.sections[0].service, "theirs");
    assert!(
        recording.stacks.iter().any(|stack| stack.frames.iter().any(|frame| frame.kind == FrameKind::Kernel))
    );
}

#[test]
fn without_privileges_the_users_own_processes_are_sampled() {
    require!(root);
    require!(paranoia() == 2, "kernel.perf_event_paranoid at 2");
    let scratch = shared_scratch(61_003);
    let start = |user, service| {
        Running::ready(as_user(&scratch, user, "-all", "./waiting 200").env("FLAMEKEEP_SERVICE", service))
    };
    let (earlier, others) = (start(61_003, "earlier"), start(61_004, "others"));
    let mut collector = scratch.watch(&mut as_user(
        &scratch,
        61_003,
        "-all",
        "./collector --config rules.toml --event cpu-clock",
    ));
    let later = start(61_003, "later");
    scratch.wait_for_windows(3);
    for mut process in [earlier, others, later] {
        process.finish();
    }
    assert!(collector.terminate().success());
    let mut services: Vec<_> =
        scratch.recording().sections.into_iter().map(|section| section.service).collect();
    services.sort();
    services.dedup();
    assert_eq!(services, ["earlier", "later"]);

    let doctor =
        run(&mut as_user(&scratch, 61_003, "-all", "./collector doctor --config rules.toml --output out"));
    let report = String::from_utf8(doctor.stdout).unwrap();
    assert!(
        report.lines().any(|line| line.starts_with("warn  whole host") && line.contains("CAP_PERFMON")),
        "{report}"
    );
}

#[test]
fn max_overhead_lowers_the_rate_and_the_total_stays_right() {
    require!(perf events);
    let (server, scratch) = (MockServer::start(|_| "200 OK"), Scratch::with("split"));
    let options = format!("--server {} --frequency 1999 --max-overhead 1 --interval 1s", server.url);
    run(scratch.collector(&options).args(["--", "sh", "-c", "./split 7000; true"]));

    let requests = server.requests();
    let uploads = || requests.iter().map(|request| &request.upload);
    let slowed: Vec<_> = uploads().filter(|upload| upload.head.collector["frequency"] != "1999").collect();
    assert!(slowed[0].head.troubles.iter().any(|trouble| trouble.contains("--max-overhead")));
    let (mut sampled, mut charged, mut at_stated_period) = (0, 0, 0);
    for upload in slowed {
        let (amount, hertz) =
            (upload.amount(""), upload.head.collector["frequency"].parse::<u128>().unwrap());
        at_stated_period += amount.samples * (1_000_000_000 / hertz);
        sampled += amount.weight;
        charged += upload.quality().charged_ns;
    }
    // A window's first samples may have been taken before the rate changed, and weigh their own period.
    assert_near("the weight at the stated periods", sampled as f64 / at_stated_period as f64, 1.0, 0.15);
    assert_near("the sampled time at the lower rates", sampled as f64 / charged as f64, 1.0, 0.15);
}

#[test]
fn metrics_are_served() {
    require!(perf events);
    let scratch = Scratch::with("split");
    let mut command =
        scratch.collector("--output out --interval 200ms --metrics-listen 127.0.0.1:0 -- sh -c");
    let mut collector = Running::ready(command.arg("./split 200; cat").stderr(Stdio::piped()));
    let metrics = Metrics::of(&mut collector);
    let figure = |name| metrics.figure(name);
    wait_until("the samples are counted", || {
        figure("samples_total") > 10.0 && figure("profiled_cpu_seconds_total") > 0.15
    });
    assert_near("the frequency", figure("frequency_hertz"), 99.0, 0.0);
    assert_near("the drops", figure("dropped_windows_total{reason=\"refused\"}"), 0.0, 0.0);
}

#[test]
fn lost_samples_are_logged() {
    require!(perf events);
    let scratch = Scratch::with("split");
    // While the collector stands still, the program takes many more samples than the rings hold.
    let script = "kill -STOP $PPID; ./split 600; kill -CONT $PPID; ./split 600";
    let output =
        run(scratch.collector("--output out --frequency 1999 --ring-memory 1KiB -- sh -c").arg(script));
    let log = String::from_utf8_lossy(&output.stderr);
    let counts = log
        .lines()
        .filter_map(|line| line.split_once("fell behind: ")?.1.split_once('.')?.0.parse::<u128>().ok());
    let (logged, lost) = (counts.sum::<u128>(), scratch.recording().quality().lost_samples);
    assert!(lost > 0 && logged >= lost, "{lost} were lost: {log}");
}

#[test]
fn variables_give_several_labels_the_output_and_a_no() {
    require!(perf events);
    let scratch = Scratch::with("split");
    run(scratch.collector("-- ./split 200").envs([
        ("FLAMEKEEP_LABEL", "host=h1,zone=a,b"),
        ("FLAMEKEEP_COLLECTOR_OUTPUT", "out"),
        ("FLAMEKEEP_OUTPUT", "graph.svg"),
        ("FLAMEKEEP_UPLOAD_BINARIES", "no"),
    ]));
    let labels = &scratch.recording().sections[0].labels;
    assert_eq!([&labels["host"], &labels["zone"]], ["h1", "a,b"]);
}

#[test]
fn doctor_gives_the_fix_for_a_token_and_a_stripped_program() {
    require!(perf events);
    let scratch = Scratch::with("waiting");
    scratch.shell("strip -o node waiting");
    let process = Running::ready(scratch.command(scratch.path("node")).arg("0"));
    let server =
        MockServer::start(
            |request| if request.headers.contains_key("authorization") { "200 OK" } else { "401 No" },
        );
    let doctor = |options| {
        let output = scratch
            .collector(&format!("doctor --server {} --pid {} {options}", server.url, process.0.id()))
            .output()
            .unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    };
    let (status, report) = doctor("");
    assert_eq!(status, Some(1));
    for fix in ["Check --token", "1 of 1 programs are stripped (node)", "--perf-basic-prof"] {
        assert!(report.contains(fix), "{report}");
    }
    assert_eq!(doctor("--token sesame").0, Some(0));
}

#[test]
fn a_bad_start_names_its_cause_and_runs_nothing() {
    require!(perf events);
    let scratch = Scratch::new();
    scratch.shell("printf '[[rule]]\\nignore = yes\\n' > bad.toml; touch file");
    for (options, cause) in [
        ("--output out --event cyles -- touch ran", "the events are auto, cycles"),
        ("--output out --label region -- touch ran", "NAME=VALUE"),
        ("--output out --interval 0 -- touch ran", "from 100ms to 1h"),
        ("--output out --period 5 -- touch ran", "in nanoseconds"),
        ("--output out --period 50000 --frequency 5 -- touch ran", "cannot be used with"),
        ("--output out --config bad.toml -- touch ran", "line 2"),
        ("--output nowhere/out -- touch ran", "cannot create nowhere/out"),
        ("--server 127.0.0.1:1 -- touch ran", "takes a URL"),
        ("--server http://127.0.0.1:1 --spool-dir file/spool -- touch ran", "--spool-dir"),
        ("--output out --pid 2147483647", "there is no process 2147483647"),
        ("--output out --cgroup no-such-cgroup", "cgroup"),
    ] {
        let output = scratch.collector(options).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && error.contains(cause) && !scratch.path("ran").exists(),
            "{options}: {error}"
        );
    }
}
