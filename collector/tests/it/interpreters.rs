//! The service and version of real interpreters, and of daemons that set their title.

use std::collections::BTreeSet;
use std::fs;

use crate::support::{Running, Scratch, run, source, succeeds};

/// Each as `SERVICE VERSION`, of the profiles that have a version.
fn deployments(scratch: &Scratch) -> BTreeSet<String> {
    let text = zstd::decode_all(&fs::read(scratch.path("out")).unwrap()[..]).unwrap();
    assert!(!String::from_utf8(text).unwrap().contains("hunter2"));
    let sections = scratch.recording().sections;
    sections.iter().filter_map(|it| Some(format!("{} {}", it.service, it.labels.get("version")?))).collect()
}

fn deployment(scratch: &Scratch, service: &str, file: &str) -> String {
    format!("{service} {}", &scratch.shell(&format!("sha256sum {file}"))[..12])
}

fn with_programs() -> Scratch {
    let scratch = Scratch::new();
    scratch.shell(&format!("cp '{}'.py '{0}'.js .", source("orders")));
    scratch
}

/// A unit or a container around the tests would name their processes.
fn is_named_by_cgroup() -> bool {
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap();
    regex::Regex::new(r"[a-z]\.service|[0-9a-f]{64}").unwrap().is_match(&cgroups)
}

#[test]
fn each_interpreter_is_named_after_its_program_and_sends_no_other_argument() {
    require!(perf events);
    require!(succeeds(&["node", "--version"]) && succeeds(&["javac", "-version"]), "Node.js and a JDK");
    let scratch = with_programs();
    scratch.shell(&format!("javac -d . '{}'; jar cfe shop-1.4.jar Orders *.class", source("Orders.java")));
    for (command, service, file) in [
        ("/usr/bin/python3 -X hunter2 orders.py 200 hunter2", "orders.py", "orders.py"),
        ("/usr/bin/python3 -m orders 200 hunter2", "orders", "orders.py"),
        ("node -C hunter2 orders.js 200 hunter2", "orders.js", "orders.js"),
        ("java -Dkey=hunter2 -jar shop-1.4.jar 200 hunter2", "shop.jar", "shop-1.4.jar"),
        ("java -cp hunter2:. Orders 200 hunter2", "Orders", "Orders.class"),
    ] {
        let expected = BTreeSet::from([deployment(&scratch, service, file)]);
        scratch.record(&command.split(' ').collect::<Vec<_>>());
        assert_eq!(deployments(&scratch), expected, "{command}");
        if is_named_by_cgroup() {
            continue;
        }
        let mut shell = Running::ready(&mut scratch.script(&format!("echo ready; cat; exec {command}")));
        let mut collector = scratch.watch(&mut scratch.collector(&format!("--pid {}", shell.0.id())));
        assert!(shell.finish().success() && collector.finish().success());
        assert!(deployments(&scratch).is_superset(&expected), "{command}: {:?}", deployments(&scratch));
        fs::remove_file(scratch.path("out")).unwrap();
    }
    let recording = scratch.record(&["/usr/bin/python3", "-c", "hunter2 = sum(range(20_000_000))"]);
    assert_eq!((&*recording.sections[0].service, deployments(&scratch)), ("python3", BTreeSet::new()));
}

#[test]
fn a_jvm_that_is_first_seen_in_the_folder_of_its_counters_gets_its_version() {
    require!(perf events);
    let scratch = Scratch::new();
    scratch.shell(&format!(
        "cc -o java '{}'; mkdir hsperfdata_user; echo 1 > shop.jar",
        source("starting_jvm.c")
    ));
    let mut jvm = Running::ready(scratch.command("./java").args(["-jar", "shop.jar"]));
    let mut collector =
        scratch.watch(&mut scratch.collector(&format!("--service shop --pid {}", jvm.0.id())));
    scratch.wait_for_windows(2);
    assert!(jvm.finish().success() && collector.finish().success());
    assert_eq!(deployments(&scratch), [deployment(&scratch, "shop", "shop.jar")].into());
}

#[test]
fn a_changed_script_is_a_deployment_and_the_steps_of_a_shell_script_are_not() {
    require!(perf events);
    require!(succeeds(&["node", "--version"]), "Node.js");
    let scratch = with_programs();
    fs::write(scratch.path("job.sh"), "sleep 0.3\nnode orders.js 600\n/usr/bin/python3 orders.py 1500\n")
        .unwrap();
    for _ in 0..2 {
        scratch.shell("echo // >> orders.js");
        run(&mut scratch.collector("--interval 200ms --output out -- sh job.sh"));
        assert_eq!(deployments(&scratch), [deployment(&scratch, "job.sh", "orders.js")].into());
    }
}

#[test]
fn a_daemon_that_set_its_title_before_we_came_keeps_its_name() {
    // Yama may keep other users out of a process's memory.
    require!(root);
    require!(succeeds(&["/usr/bin/perl", "-v"]), "Perl");
    let scratch = Scratch::new();
    scratch.shell(&format!("install '{}' .", source("titled.pl")));
    for (variable, service) in [("OTEL_SERVICE_NAME", "shop"), ("OTHER", "titled.pl")] {
        if variable == "OTHER" && is_named_by_cgroup() {
            continue;
        }
        let mut daemon = Running::start(
            scratch.command("./titled.pl").arg("hunter2").envs([(variable, "shop"), ("KEY", "hunter2")]),
        );
        let worker = daemon.line();
        let shown = fs::read(format!("/proc/{}/environ", daemon.0.id())).unwrap();
        assert!(!shown.contains(&b'='), "the title has overwritten it");
        let mut collector = scratch.watch(&mut scratch.collector(&format!("--pid {worker}")));
        assert!(daemon.finish().success() && collector.finish().success());
        assert_eq!(deployments(&scratch), [deployment(&scratch, service, "titled.pl")].into());
        fs::remove_file(scratch.path("out")).unwrap();
    }
}
