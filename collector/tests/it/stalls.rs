//! A collector that is paused gives each window its own samples and its own time.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use nix::sys::signal::Signal;

use crate::support::{Recording, Running, Scratch, assert_near};

fn now_ms() -> i64 {
    UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// The milliseconds in the graph, and those that were charged, by the start of their window.
fn by_window(recording: &Recording) -> BTreeMap<i64, (f64, f64)> {
    let mut windows: BTreeMap<i64, (f64, f64)> = BTreeMap::new();
    for section in &recording.sections {
        assert!(section.window.duration_ms() <= 200, "{:?}", section.window);
        windows.entry(section.window.start.0).or_default().1 += section.quality.charged_ns as f64 / 1e6;
    }
    for stack in recording.stacks.iter().chain(&recording.unattributed) {
        windows.entry(stack.window.start.0).or_default().0 += stack.amount.weight as f64 / 1e6;
    }
    windows
}

/// Runs `script` between two sleeps, all while the collector is stopped. Returns when the script ran.
fn stall(scratch: &Scratch, options: &str, script: &str) -> (i64, i64) {
    let mut shell = Running::ready(&mut scratch.script(&format!("echo ready; read line; {script}; cat")));
    let options = format!("{options} --service shop --pid {}", shell.0.id());
    let mut collector = scratch.watch(&mut scratch.collector(&options));
    collector.signal(Signal::SIGSTOP);
    std::thread::sleep(Duration::from_secs(1));
    let began = now_ms();
    std::io::Write::write_all(shell.0.stdin.as_mut().unwrap(), b"\n").unwrap();
    shell.line();
    let ended = now_ms();
    std::thread::sleep(Duration::from_secs(1));
    collector.signal(Signal::SIGCONT);
    scratch.wait_for_windows(2);
    shell.finish();
    assert!(collector.finish().success());
    (began, ended)
}

#[test]
fn a_burst_stays_in_the_windows_in_which_it_ran() {
    require!(perf events);
    let scratch = Scratch::with("split");
    let (began, ended) = stall(&scratch, "", "./split 500");
    let windows = by_window(&scratch.recording());
    let sum = |(graph, charged): (f64, f64), (_, it): (&i64, &(f64, f64))| (graph + it.0, charged + it.1);
    let (graph, charged) = windows.range(began - 200..=ended).fold((0.0, 0.0), sum);
    assert_near("the burst", graph, 500.0, 60.0);
    assert_near("its charged time", charged, 500.0, 60.0);
    assert!(windows.range(..began - 200).all(|(_, &(graph, _))| graph == 0.0), "{windows:?}");
}

#[test]
fn time_whose_samples_found_the_ring_full_is_spread_over_the_pause() {
    require!(perf events);
    let scratch = Scratch::with("split");
    stall(&scratch, "--ring-memory 1MiB", "./split 2000");
    let recording = scratch.recording();
    assert!(recording.amount("").weight < 500_000_000, "the rings were to overflow");
    let windows = by_window(&recording);
    assert_near("the total", windows.values().map(|it| it.0).sum(), 2000.0, 120.0);
    // The program has two threads.
    assert!(windows.values().all(|&(graph, charged)| graph.max(charged) <= 2.0 * 200.0), "{windows:?}");
}
