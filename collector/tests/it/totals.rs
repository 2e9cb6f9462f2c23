//! With a command or `--pid`, the time of threads and forks that end before their first period does.

use std::io::Write;

use nix::sys::signal::Signal;

use crate::support::{
    COLLECTOR, Recording, Running, Scratch, Server, as_user, assert_near, paranoia, succeeds,
};

/// 6 seconds, in pieces of a fifth of the period.
const WORK: &str = "3000 2";

/// Lets it work. Returns its CPU time by the kernel's account.
fn work(program: &mut Running) -> f64 {
    assert!(program.finish().success());
    program.line().parse().unwrap()
}

fn unattributed(recording: &Recording) -> f64 {
    recording.unattributed.iter().map(|stack| stack.amount.weight as f64).sum()
}

/// On a busy machine, which process a CPU's sample finds is a matter of chance: 3% for 600 samples.
#[track_caller]
fn assert_sampled(recording: &Recording, nanoseconds: f64) {
    assert_near("the sampled time", recording.amount("").weight as f64 / nanoseconds, 1.0, 0.12);
    recording.assert_share(";brief;", 0.75);
    let stranger = recording.stacks.iter().find(|stack| !stack.path.starts_with(";shortlived;"));
    assert!(stranger.is_none(), "{stranger:?}");
}

#[test]
fn a_commands_short_threads_and_forks_are_sampled_and_its_neighbour_is_not() {
    require!(root);
    let scratch = Scratch::with("shortlived");
    scratch.shell("cp shortlived neighbour");
    let mut neighbour = Running::ready(scratch.command("./neighbour").args(["threads", "1000", "2"]));
    drop(neighbour.0.stdin.take());
    for kind in ["threads", "forks"] {
        let mut collector = scratch.collector(&format!("-o out -- ./shortlived {kind} {WORK}"));
        let nanoseconds = work(&mut Running::ready(&mut collector));
        assert_sampled(&scratch.recording(), nanoseconds);
    }
}

#[test]
fn a_running_processs_short_threads_and_forks_are_sampled() {
    require!(root);
    for kind in ["threads", "forks"] {
        let scratch = Scratch::with("shortlived");
        let mut program = Running::ready(scratch.command("./shortlived").arg(kind).args(WORK.split(' ')));
        let mut collector = scratch.watch(&mut scratch.collector(&format!("--pid {}", program.0.id())));
        let nanoseconds = work(&mut program);
        assert!(collector.finish().success());
        assert_sampled(&scratch.recording(), nanoseconds);
    }
}

#[test]
fn a_worker_whose_start_found_the_ring_full_is_sampled() {
    require!(root);
    require!(succeeds(&["taskset", "-c", "0", "perl", "-v"]), "Perl, and the first CPU");
    let script = r#"
        step() { echo done; read line; }
        burst() { for each in $(seq $1); do /bin/true; done; }
        step; burst 30; step; burst 400
        perl -e '$| = 1; print "started\n"; <STDIN>; 1 while (times)[0] + (times)[1] < 1; print "done\n"; <STDIN>'
    "#;
    let scratch = Scratch::new();
    // On one CPU, so that all records go to one ring.
    let mut shell = Running::ready(scratch.command("taskset").args(["-c", "0", "sh", "-c", script]));
    let options = format!("--ring-memory 1MiB --service shop --pid {}", shell.0.id());
    let mut collector = scratch.watch(&mut scratch.collector(&options));
    let mut step = || {
        shell.0.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        shell.line();
    };
    // The first burst makes it sample whole CPUs.
    step();
    scratch.wait_for_windows(2);
    collector.signal(Signal::SIGSTOP);
    step();
    collector.signal(Signal::SIGCONT);
    scratch.wait_for_windows(2);
    step();
    assert!(shell.finish().success() && collector.finish().success());
    assert_near("the worker's seconds", scratch.recording().amount(";perl;").weight as f64 / 1e9, 1.0, 0.4);
}

/// A collector without privileges, on a command.
fn unprivileged(scratch: &Scratch, options: &str) -> Running {
    scratch.shell(&format!("ln '{COLLECTOR}' collector || cp '{COLLECTOR}' collector; chown 61005 ."));
    let words = format!("./collector --event cpu-clock --interval 500ms {options}");
    Running::ready(&mut as_user(scratch, 61_005, "-all", &words))
}

#[test]
fn without_the_permission_their_time_is_unattributed() {
    require!(root);
    require!(paranoia() == 2, "kernel.perf_event_paranoid at 2");
    for kind in ["threads", "forks", "orphans"] {
        let scratch = Scratch::with("shortlived");
        let charged = work(&mut unprivileged(&scratch, &format!("-o out -- ./shortlived {kind} 1000 2")));
        let recording = scratch.recording();
        let (sampled, unattributed) = (recording.amount("").weight as f64, unattributed(&recording));
        assert!(unattributed > 2.0 * sampled, "{kind}: {unattributed} beside {sampled}");
        if kind == "orphans" {
            // Each also takes some time to start and to end.
            assert_near("the orphans' seconds", (sampled + unattributed) / 1e9, 2.4, 0.45);
        } else {
            assert_near(kind, (sampled + unattributed) / charged, 1.0, 0.05);
        }
    }
}

#[test]
fn a_long_thread_has_no_unattributed_time() {
    require!(root);
    let scratch = Scratch::with("shortlived");
    work(&mut Running::ready(
        &mut scratch.collector("-o out --interval 200ms -- ./shortlived threads 1 2000"),
    ));
    assert_eq!(unattributed(&scratch.recording()), 0.0);
}

#[test]
fn the_graph_shows_unattributed_time() {
    require!(root);
    require!(paranoia() == 2, "kernel.perf_event_paranoid at 2");
    let (server, scratch) = (Server::start(), Scratch::with("shortlived"));
    let options = format!("--server {} --service shop -- ./shortlived threads 1000 2", server.url);
    let charged = work(&mut unprivileged(&scratch, &options));
    let top = server.top("service=shop");
    assert_near("the total", top["total"]["weight"].as_f64().unwrap() / charged, 1.0, 0.05);
    assert_eq!(top["functions"][0]["name"], "[unattributed]", "{top}");
}
