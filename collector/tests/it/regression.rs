//! The demo service's two versions, as real processes, judged by the server.

use std::path::Path;

use crate::support::{COLLECTOR, Running, Scratch, Server};

#[test]
fn the_demos_regression_ranks_first_and_a_version_is_not_slower_than_itself() {
    require!(perf events);
    let demo = Path::new(COLLECTOR).with_file_name("flamekeep-demo");
    assert!(demo.exists(), "{demo:?} is missing: run `cargo build -p flamekeep-demo`");
    let server = Server::start();
    // Whenever they start, twelve seconds reach into two of the server's buckets.
    let running = [("old", "1.0"), ("twin", "1.0"), ("new", "1.1")].map(|(label, version)| {
        let scratch = Scratch::new();
        let options = format!(
            "--server {} --service checkout --label version={label} --interval 1s --frequency 299 --wall-frequency 49 --",
            server.url
        );
        let mut collector = scratch.collector(&options);
        (Running::start(collector.arg(&demo).args([version, "--seconds", "12"])), scratch)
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
