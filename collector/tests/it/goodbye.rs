//! A collector that stops on purpose says so, and is not taken for one that has fallen silent.

use crate::support::{MockServer, Running, Scratch, Server, run, wait_until};

#[test]
fn the_list_of_collectors_says_why_one_has_stopped_until_it_runs_again() {
    require!(perf events);
    let (server, scratch) = (Server::start(), Scratch::new());
    let facts = |at: usize| server.get("collectors")["collectors"][at]["facts"].clone();
    let start = |target: &str| {
        Running::start(&mut scratch.collector(&format!("--server {} --interval 200ms {target}", server.url)))
    };
    run(&mut scratch.collector(&format!("--server {} -- cat", server.url)));
    assert_eq!(facts(0)["stopped"], "the command cat ended");

    let again = start("-- cat");
    wait_until("it is listed as running", || facts(0).get("stopped").is_none());

    let mut by_pid = start(&format!("--pid {}", again.0.id()));
    let is_listed = || [0, 1].map(facts).iter().all(|facts| facts.is_object());
    wait_until("both are listed", is_listed);
    assert!(by_pid.terminate().success());
    assert!([0, 1].map(facts).iter().any(|facts| facts["stopped"] == "it got SIGTERM"));
}

#[test]
fn the_goodbye_comes_last_even_after_a_backlog() {
    require!(perf events);
    let mut is_up = false;
    let server = MockServer::start(move |request| {
        is_up |= request.upload.head.collector.contains_key("stopped");
        if is_up { "200 OK" } else { "503 Away" }
    });
    let scratch = Scratch::new();
    let mut collector =
        Running::start(&mut scratch.collector(&format!("--server {} --interval 100ms -- cat", server.url)));
    let spooled = || std::fs::read_dir(scratch.path("spool")).map_or(0, Iterator::count);
    wait_until("windows are waiting", || spooled() > 3);
    assert!(collector.finish().success());

    assert_eq!(spooled(), 0);
    let requests = server.requests();
    let says_goodbye: Vec<bool> =
        requests.iter().map(|it| it.upload.head.collector.contains_key("stopped")).collect();
    assert!(says_goodbye.ends_with(&[false, true]), "{says_goodbye:?}");
}
