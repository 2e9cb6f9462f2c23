//! A lock is held across a slow call, beside a pool that has nothing to do.

use std::process::Command;

use super::{has, watch};
use crate::runtimes::program;
use crate::support::{Scratch, assert_near, source, succeeds};

/// `names` are the function that takes the lock, the slow call, and where the spare threads are.
fn check(scratch: &Scratch, program: &mut Command, [holder, slow_call, spare]: [&str; 3]) {
    let in_call = format!("{holder};{slow_call};");
    let recording = watch(scratch, program, has(&in_call, 30));
    recording.assert_waits("network", &in_call);
    recording.assert_waits("idle", spare);

    // The first thread reads its input throughout.
    let life = recording.wall_seconds("other", "");
    assert_near("the spare threads", recording.wall_seconds("idle", spare) / life, 8.0, 0.8);
    assert_near(
        "the threads in requests",
        recording.wall_seconds("", &format!("{holder};")) / life,
        4.0,
        1.0,
    );
    let on_lock = recording.wall_seconds("lock", &format!("{holder};"));
    assert!(on_lock / life > 2.0, "{on_lock} s of {life} s in {:?}", recording.wall);
    assert!(on_lock > 0.9 * recording.wall_seconds("lock", ""), "other locks drown it: {:?}", recording.wall);
}

#[test]
fn in_c() {
    require!(bpf);
    let scratch = Scratch::with("wall/incident");
    check(&scratch, &mut scratch.command("./incident"), [";serve;price_cart", "fetch_rates", ";take_job;"]);
}

#[test]
fn in_python() {
    require!(bpf);
    let scratch = Scratch::new();
    let names = [";incident.serve;incident.price_cart", "incident.fetch_rates", "._worker;"];
    check(&scratch, scratch.command(program("python3")).arg(source("wall/incident.py")), names);
}

#[test]
fn in_java() {
    require!(bpf);
    require!(cfg!(target_arch = "x86_64") && succeeds(&["javac", "-version"]), "a JDK");
    let scratch = Scratch::new();
    scratch.shell(&format!("javac --release 11 -d . '{}'", source("wall/Incident.java")));
    for lock in ["monitor", "reentrant"] {
        let names = [";Incident.priceCart", "Incident.fetchRates", "ThreadPoolExecutor.getTask;"];
        check(&scratch, scratch.command(program("java")).args(["Incident", lock]), names);
        scratch.shell("rm out");
    }
}
