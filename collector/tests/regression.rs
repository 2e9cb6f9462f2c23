//! The demo service's two versions, as real processes, judged by the server. It is a test program of its own, since
//! cargo runs those one at a time, and on a busy machine the wait for a CPU drowns the wait for the lock.

#[allow(dead_code, unused_imports)]
#[path = "it/support/mod.rs"]
mod support;

use std::path::Path;

use support::{COLLECTOR, Running, Scratch, Server, can_sample, skip};

#[test]
fn the_demos_regression_ranks_first_and_a_version_is_not_slower_than_itself() {
    if !can_sample() {
        return skip("root, or kernel.perf_event_paranoid at 2 or below");
    }
    let demo = Path::new(COLLECTOR).with_file_name("flamekeep-demo");
    assert!(demo.exists(), "{demo:?} is missing: run `cargo build -p flamekeep-demo`");
    let server = Server::start();
    // Waits come in bursts, so it takes six of the server's buckets to show that they have grown.
    let running = [("old", "1.0"), ("twin", "1.0"), ("new", "1.1")].map(|(label, version)| {
        let scratch = Scratch::new();
        let options = format!(
            "--server {} --service checkout --label version={label} --interval 1s --frequency 299 --wall-frequency 49 --",
            server.url
        );
        let mut collector = scratch.collector(&options);
        (Running::start(collector.arg(&demo).args([version, "--seconds", "65"])), scratch)
    });
    for (mut collector, _scratch) in running {
        assert!(collector.0.wait().unwrap().success());
    }

    let against_old = |target: &str| {
        server.get(&format!("compare?service=checkout&base_version=old&target_version={target}"))
    };
    let (release, repeat) = (against_old("new"), against_old("twin"));
    assert_eq!(release["verdict"], "regressed", "{}", release["sentence"]);
    assert_eq!(
        release["functions"][0]["name"], "flamekeep_demo::pricing::best_promotion",
        "{}",
        release["sentence"]
    );
    let waits = against_old("new&type=wall");
    assert_eq!(waits["verdict"], "regressed", "{}", waits["sentence"]);
    assert_eq!(
        waits["functions"][0]["name"], "flamekeep_demo::payment::reserve_stock",
        "{}",
        waits["sentence"]
    );
    assert!(
        repeat["verdict"] == "unchanged" || repeat["verdict"] == "inconclusive",
        "{}",
        repeat["sentence"]
    );
}
