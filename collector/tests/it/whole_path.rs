//! From a running program, through the collector and the server, to the answer of a query.

use std::fs;

use serde_json::Value;

use crate::support::{
    MockServer, Recording, Running, Scratch, Server, assert_near, run, succeeds, wait_until,
};

fn share(top: &Value, function: &str, column: &str, of: &str) -> f64 {
    let row = top["functions"].as_array().unwrap().iter().find(|row| row["name"] == function);
    row.unwrap_or_else(|| panic!("no {function} in {top}"))[column].as_f64().unwrap()
        / top["total"][of].as_f64().unwrap()
}

fn check_known_split(event: &str) {
    let (server, scratch) = (Server::start(), Scratch::with("split"));
    let options =
        format!("--server {} --service shop --label host=h1 --event {event} --interval 1s", server.url);
    let output = run(scratch.collector(&options).args(["--frequency", "299", "--", "./split", "4000"]));
    let kernel_nanoseconds: f64 = String::from_utf8(output.stdout).unwrap().trim().parse().unwrap();

    let top = server.top("service=shop&type=cpu");
    for (function, expected) in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1), ("main", 0.7)] {
        assert_near(function, share(&top, function, "total", "weight"), expected, 0.05);
    }
    assert_near("the total", top["total"]["weight"].as_f64().unwrap() / kernel_nanoseconds, 1.0, 0.05);
    assert_near(
        "the charged time",
        top["quality"]["charged_ns"].as_f64().unwrap() / kernel_nanoseconds,
        1.0,
        0.02,
    );
    let collector = &server.get("collectors")["collectors"][0];
    assert_eq!((&collector["host"], &collector["facts"]["event"]), (&"h1".into(), &event.into()));
}

#[test]
fn a_known_split_and_its_total_come_back() {
    require!(perf events);
    check_known_split("cpu-clock");
}

#[test]
fn a_known_split_comes_back_from_cycles() {
    require!(hardware counters);
    check_known_split("cycles");
}

#[test]
fn varying_periods_weigh_as_in_perf_report() {
    require!(perf events);
    require!(succeeds(&["perf", "--version"]), "perf");
    let (server, scratch) = (Server::start(), Scratch::with("paging"));
    scratch.run_beside_perf(
        &server,
        scratch.command("./paging").arg("wait"),
        "--event page-faults --frequency 199 --interval 1s",
        "record -q -N -e page-faults -F 199 -o data",
    );
    let report = scratch.shell("perf report -i data --stdio --sort sym");

    let top = server.top("service=paging&type=page-faults");
    for (function, truth) in [("trickle", 0.02), ("flood", 0.98)] {
        let line =
            report.lines().find(|line| line.split_whitespace().nth(2) == Some(function)).expect(&report);
        let by_perf = line.split('%').next().unwrap().trim().parse::<f64>().unwrap() / 100.0;
        assert_near(function, share(&top, function, "self", "weight"), by_perf, 0.01);
        assert_near(function, share(&top, function, "self", "weight"), truth, 0.01);
    }
    let by_counting = share(&top, "trickle", "self_samples", "samples");
    assert!(by_counting > 0.2, "counting samples was to be far off, but gives the trickle {by_counting}");
}

#[test]
fn a_spool_survives_a_kill_and_counts_once() {
    require!(perf events);
    let (away, scratch) = (MockServer::start(|_| "503 Away"), Scratch::with("split"));
    let spooled = || {
        let files =
            fs::read_dir(scratch.path("spool")).into_iter().flatten().map(|file| file.unwrap().path());
        files.filter(|path| path.extension().unwrap() == "zst").collect::<Vec<_>>()
    };
    let mut collector =
        scratch.collector(&format!("--server {} --service shop --interval 200ms -- sh -c", away.url));
    let mut collector = Running::ready(collector.arg("./split 700; read line"));
    let finished = spooled().len();
    wait_until("the last samples are spooled", || spooled().len() > finished + 1);
    collector.signal(nix::sys::signal::Signal::SIGKILL);
    collector.finish();
    let entries: Vec<_> = spooled().into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
    let weight: u128 = entries.iter().map(|(body, _)| Recording::of(body).amount("").weight).sum();
    assert_near("the spooled time", weight as f64 / 0.7e9, 1.0, 0.2);

    let server = Server::start();
    // The second round is what follows a crash between the server's answer and the removal of the file.
    for _ in 0..2 {
        entries.iter().for_each(|(body, path)| fs::write(path, body).unwrap());
        let mut next =
            Running::start(&mut scratch.collector(&format!("--server {} --interval 1h -- cat", server.url)));
        wait_until("the spool is empty", || spooled().is_empty());
        next.finish();
        assert_eq!(server.top("service=shop")["total"]["weight"].as_u64(), Some(weight as u64));
    }
}
