//! Captures as the server sees them. The tests play the collectors.

use std::time::Duration;

use flamekeep::captures::{CaptureRequest, Captures, Dispatch};
use flamekeep::clock::{Clock, DAY, TimeRange};
use flamekeep::store::{CaptureFilter, StoreOptions};
use flamekeep_profile::capture::{Report, Stage};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::database::{Database, RUNTIME};
use crate::support::server::{Reply, Server, eventually, flamekeep, now};
use crate::support::store::{Node, entry, stacks};

fn post(server: &Server, route: &str, body: Value) -> Reply {
    server.request("POST", &format!("/api/v1/{route}"), &[], &[], body.to_string().as_bytes())
}

fn window(service: &str, host: &str, samples: u32) -> String {
    let (start, zone) = (now() * 1000, &host[..1]);
    format!(
        "# flamekeep 1\n# stream {samples:x} 0\n# profile {service}\n# type nanoseconds cpu\n# window {start} {start}\n\
         # label host={host}\n# label zone={zone}\n# label source=collector\nmain;work {samples} {samples}\n# end\n"
    )
}

fn report(server: &Server, id: &str, host: &str, stage: &str, samples: u32) -> Reply {
    let body = json!({"id": id, "host": host, "collector": 7, "stage": stage, "seconds": 30, "samples": samples, "message": ""});
    post(server, "captures/reports", body)
}

fn orders(server: &Server, host: &str, known: &str, wait: &str) -> Value {
    server.get("captures/orders", &[("host", host), ("known", known), ("wait", wait)]).json()["orders"].take()
}

#[test]
fn any_server_takes_the_request_gives_the_order_and_receives_the_result() {
    let first = Server::start();
    let second = Server::start_on(first.database.as_ref().unwrap(), &[]);
    for (host, samples) in [("a1", 5), ("a2", 50), ("a3", 20), ("b1", 99)] {
        first.upload(&[], window("shop", host, samples)).json();
    }
    let (capture, given) = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| orders(&second, "a2", "", "55"));
        eventually("the collector waits", || second.metric("flamekeep_waiting_collectors") == 1.0);
        let capture =
            post(&first, "captures", json!({"service": "shop", "match": "zone=\"a\"", "max_hosts": 2}))
                .json();
        (capture, waiting.join().unwrap())
    });
    let id = capture["id"].as_str().unwrap();
    assert_eq!(
        given,
        json!([{"id": id, "service": "shop", "event": "auto", "frequency": 999, "seconds": 30}])
    );
    assert_eq!(
        [0, 1].map(|index| capture["hosts"][index]["host"].clone()),
        ["a2", "a3"],
        "the busiest that match"
    );
    assert_eq!([orders(&second, "a2", id, "0"), orders(&second, "a1", "", "0")], [json!([]), json!([])]);

    let current = || first.get("captures", &[("id", id)]).json()["captures"][0].clone();
    assert_eq!(report(&second, id, "a2", "running", 0).status, 204);
    assert_eq!(current()["state"], "running");
    assert!(report(&second, id, "a1", "running", 0).refusal(400).contains("not of the host"));
    let deliver = |server: &Server| {
        server.request(
            "POST",
            "/api/v1/captures/profiles",
            &[("id", id)],
            &[],
            window("shop", "a2", 1000).as_bytes(),
        )
    };
    assert_eq!([deliver(&first).status, deliver(&second).status], [204, 204]);
    for (host, stage, samples) in [("a2", "done", 1000), ("a2", "running", 0), ("a3", "done", 0)] {
        assert_eq!(report(&first, id, host, stage, samples).status, 204);
    }
    let done = current();
    assert_eq!(
        [&done["state"], &done["progress"], &done["samples"]],
        [&json!("done"), &json!(1.0), &json!(1000)]
    );

    let [from, to] = ["from", "to"].map(|end| done["result"][end].to_string());
    let result = [("service", done["result"]["service"].as_str().unwrap()), ("from", &from), ("to", &to)];
    assert_eq!(second.folded(&result), "main;work 1000", "the retry counts once");
    assert_eq!(second.folded(&[("service", "shop")]), "main;work 174");
    for route in ["services", "fleet"] {
        assert_eq!(second.get(route, &[]).json()["services"].as_array().unwrap().len(), 1, "{route}");
    }
    let listed = flamekeep().args(["captures", "--server", &second.url]).output().unwrap();
    assert!(String::from_utf8_lossy(&listed.stdout).contains(&format!("shop@capture-{id}")), "{listed:?}");

    assert_eq!(first.request("DELETE", "/api/v1/services", &[("service", "shop")], &[], b"").status, 204);
    assert_eq!((current(), second.folded(&result)), (Value::Null, String::new()));
    assert!(deliver(&second).refusal(404).contains("there is no capture"));
}

#[test]
fn a_bad_request_is_told_what_to_change() {
    let server = Server::start();
    for (request, cause) in [
        (json!({}), "`service` names"),
        (json!({"service": "shop"}), "no collector has sampled \"shop\""),
        (json!({"service": "[host]"}), "has no processes"),
        (json!({"service": "shop", "hosts": ["a\0"]}), "without U+0000"),
        (json!({"service": "shop", "hosts": ["a"], "match": "a=\"b\""}), "not both"),
        (json!({"service": "shop", "match": "{"}), "bad label matchers"),
        (json!({"service": "shop", "max_hosts": 201}), "1 to 200 hosts"),
        (json!({"service": "shop", "event": "r1a8"}), "generic names"),
        (json!({"service": "shop", "frequency": 0}), "`frequency` is from 1"),
        (json!({"service": "shop", "seconds": 3601}), "`seconds` is from 1"),
        (json!({"service": "shop", "command": "true"}), "unknown field `command`"),
    ] {
        let message = post(&server, "captures", request).refusal(400);
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(server.get("captures", &[("id", "\0"), ("service", "\0")]).json(), json!({"captures": []}));
    server.request("DELETE", "/api/v1/captures", &[("id", "nothing")], &[], b"").refusal(404);
}

#[test]
fn a_server_that_stops_lets_its_waiting_collectors_go() {
    let mut server = Server::start();
    let url = format!("{}/api/v1/captures/orders?host=a&wait=55", server.url);
    let waiting = std::thread::spawn(move || {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        agent.get(url).call().unwrap().body_mut().read_to_string().unwrap()
    });
    eventually("the collector waits", || server.metric("flamekeep_waiting_collectors") == 1.0);
    assert!(server.stop(Signal::SIGTERM).success());
    assert_eq!(waiting.join().unwrap(), r#"{"orders":[]}"#);
}

#[test]
fn a_result_can_be_read_until_it_expires_and_is_then_gone() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions::default());
    let captures = Captures::new(
        node.store.clone(),
        node.engine.clone(),
        20 * DAY,
        Dispatch::new(node.store.clone(), Default::default()),
    );
    let request =
        CaptureRequest { service: "shop".into(), hosts: vec!["a".into()], ..CaptureRequest::default() };
    let started = RUNTIME.block_on(captures.start(request)).unwrap();
    node.write(&started.result.service, vec![entry(clock.now(), &[("host", "a")], &stacks(&[("main", 7)]))]);
    let (id, host, message) = (started.order.id, "a".to_owned(), String::new());
    let report = Report {
        id,
        host,
        collector: 1,
        stage: Stage::Done,
        seconds: 30,
        frequency: Some(500),
        samples: 1,
        message,
    };
    RUNTIME.block_on(node.store.save_capture_report(&report)).unwrap();

    let listed = || RUNTIME.block_on(captures.list(CaptureFilter::default(), 10)).unwrap();
    // Its buckets grow coarser, and its range has to begin with the one that holds it.
    for days in [0, 3, 13] {
        node.pass(days * DAY);
        let result = &listed()[0].result;
        for matchers in ["", r#"host="a""#] {
            let asked = node.ask(&result.service, matchers, TimeRange { from: result.from, to: result.to });
            assert_eq!(RUNTIME.block_on(asked).unwrap().0, stacks(&[("main", 7)]), "after {days} more days");
        }
    }
    let late = async {
        tokio::select! {
            orders = captures.dispatch.orders("a", |_| true, Duration::from_millis(1500)) => orders,
            () = captures.dispatch.run() => unreachable!(),
        }
    };
    assert_eq!(RUNTIME.block_on(late), []);
    node.pass(5 * DAY);
    assert!(listed().is_empty());
    assert_eq!(["captures", "capture_runs", "services", "blocks"].map(|table| database.count(table)), [0; 4]);
}
