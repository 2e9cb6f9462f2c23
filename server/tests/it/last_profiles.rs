//! Profiles that count from the start of their process, or that do not say how long they took.

use flamekeep::clock::{Clock, DAY, TimeRange};
use flamekeep::store::{Entry, StoreOptions};
use flamekeep_profile::{Counted, UnixMillis, Window};
use serde_json::{Value, json};

use crate::support::database::{Database, RUNTIME};
use crate::support::server::{Query, Server, now};
use crate::support::store::{Node, entry, stacks};

/// What `go tool pprof` gives as the `alloc_space` of one process's three files, and of another's.
const ALLOCATED: [u64; 3] = [42_467_340, 84_410_385, 128_540_914];
const ALLOCATED_BY_OTHER: u64 = 128_202_158;

pub fn go_heap(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../profile/tests/fixtures/go-heap-{name}.pb.gz", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn upload(server: &Server, service: &str, name: &str, at: i64, headers: Query) -> Value {
    let query = [("service", service), ("from", &at.to_string())];
    server.request("POST", "/api/v1/profiles", &query, headers, &go_heap(name)).json()
}

fn top(server: &Server, service: &str, range: Query) -> Value {
    server.get("top", &[&[("service", service), ("type", "alloc_space")], range].concat()).json()
}

#[test]
fn a_go_process_s_allocations_count_once_through_any_server_and_in_any_order() {
    let one = Server::start();
    let two = Server::beside(one.database.as_ref().unwrap());
    let start = now() / 10 * 10 - 600;
    for order in ["123", "132", "213", "321", "1133"] {
        for (name, server) in order.bytes().zip([&one, &two].into_iter().cycle()) {
            let number = name - b'0';
            upload(server, order, &number.to_string(), start + 60 * i64::from(number), &[]);
        }
        assert_eq!(top(&one, order, &[])["total"]["weight"], ALLOCATED[2], "{order}");
    }

    // What the third file adds was allocated in the minute after the second.
    let third = top(&one, "123", &[("from", &(start + 120).to_string())]);
    assert_eq!(third["total"]["weight"], ALLOCATED[2] - ALLOCATED[1]);
    assert_eq!(third["quality"]["duration_ms"], 60_000);

    upload(&one, "123", "other", start + 240, &[]);
    assert_eq!(top(&one, "123", &[])["total"]["weight"], ALLOCATED[2] + ALLOCATED_BY_OTHER);
}

#[test]
fn what_a_process_allocated_before_its_first_upload_is_in_no_rate() {
    let (server, start) = (Server::start(), now() / 10 * 10 - 600);
    for (name, minute) in [("1", 0), ("2", 1), ("3", 2)] {
        upload(&server, "shop", name, start + 60 * minute, &[]);
    }
    let [from, middle, to] = [0, 60, 120].map(|second| (start + second).to_string());
    let ask = |route, more: Query| {
        let selection = [("service", "shop"), ("type", "alloc_space"), ("from", &from), ("to", &to)];
        server.get(route, &[&selection, more].concat()).json()
    };
    let per_second = |file: usize| ((ALLOCATED[file] - ALLOCATED[file - 1]) as f64 / 60.0).round();
    let rounded = |rate: &Value| rate.as_f64().unwrap().round();

    let timeline = ask("timeline", &[("step", "60")]);
    assert_eq!(timeline["total"]["weight"], ALLOCATED[2]);
    assert_eq!(rounded(&timeline["rate"]["value"]), ((ALLOCATED[2] - ALLOCATED[0]) as f64 / 120.0).round());
    assert_eq!(rounded(&ask("timeline", &[("step", "10")])["series"][0]["rates"][0]), per_second(1));
    let compared = ask("compare", &[("base_to", &middle), ("target_from", &middle)]);
    assert_eq!(["base", "target"].map(|side| rounded(&compared[side]["cost"])), [1, 2].map(per_second));
}

#[test]
fn the_reply_says_where_all_of_a_file_is_found_and_a_retry_gets_the_same() {
    let server = Server::start();
    let start = now() / 10 * 10 - 600;
    upload(&server, "shop", "1", start, &[]);
    let second = || upload(&server, "shop", "2", start + 60, &[("idempotency-key", "2")]);
    let reply = second();
    let of_type = |name| reply["profiles"].as_array().unwrap().iter().find(|it| it["type"] == name).unwrap();
    assert_eq!(of_type("alloc_space")["weight"], ALLOCATED[1]);
    assert_eq!(of_type("alloc_space")["range"], json!({"from": start, "to": start + 70}));
    assert_eq!(of_type("inuse_space")["range"], json!({"from": start + 60, "to": start + 70}));
    assert_eq!(top(&server, "shop", &[])["total"]["weight"], ALLOCATED[1]);

    upload(&server, "shop", "3", start + 120, &[]);
    assert_eq!(second(), reply);
    let again = upload(&server, "shop", "3", start + 120, &[]);
    assert!(again["warnings"][0].as_str().unwrap().starts_with("nothing was added to alloc_"), "{again}");
    assert_eq!(top(&server, "shop", &[])["total"]["weight"], ALLOCATED[2]);

    // Under other labels, as on the page, a file shows all that it holds.
    server.upload(&[("service", "shop"), ("label", "file=2"), ("from", "now-1m")], go_heap("2")).json();
    assert_eq!(top(&server, "shop", &[("match", r#"{file="2"}"#)])["total"]["weight"], ALLOCATED[1]);
}

pub fn instant(at: i64, counted: Counted, weights: &[(&str, u128)]) -> Entry {
    Entry {
        window: Window::instant(UnixMillis::from_seconds(at)),
        counted,
        ..entry(at, &[], &stacks(weights))
    }
}

#[test]
fn processes_that_files_do_not_tell_apart_are_told_by_their_counts() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions::default());
    let start = clock.now() - 600;
    let read = |after: i64, weights: &[(&str, u128)]| {
        instant(start + after, Counted::SinceProcessStart { process: 0, read_at_ns: after }, weights)
    };
    let weights = || Vec::from_iter(node.all("shop", "").0.into_values().map(|amount| amount.weight));
    // Two replicas take turns, within one transaction too.
    node.write("shop", vec![read(0, &[("a", 10), ("b", 1)]), read(1, &[("a", 2), ("b", 20)])]);
    node.write(
        "shop",
        vec![
            read(60, &[("a", 15), ("b", 1)]),
            read(61, &[("a", 3), ("b", 30)]),
            read(62, &[("a", 4), ("b", 30)]),
        ],
    );
    assert_eq!(weights(), [15 + 4, 1 + 30]);
    // One restarts.
    node.write("shop", vec![read(120, &[("a", 5)])]);
    assert_eq!(weights(), [15 + 4 + 5, 1 + 30]);

    database.sql("UPDATE last_profiles SET data = data || '\\x00'::bytea");
    node.write("shop", vec![read(180, &[("a", 1), ("c", 1)]), read(240, &[("a", 1), ("c", 7)])]);
    assert_eq!(weights(), [15 + 4 + 5 + 1, 1 + 30, 7]);
    node.pass(30 * DAY);
    assert_eq!(database.count("last_profiles"), 1);
    node.pass(6 * DAY);
    assert_eq!(database.count("last_profiles"), 0);
}

#[test]
fn a_profile_with_no_length_covers_the_time_since_the_last() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions::default());
    let start = clock.now() / 10 * 10 - 2000;
    // The first, two processes of one interval, one that comes late, and one after a pause.
    let mut seconds = Vec::new();
    for after in [0, 60, 120, 120, 180, 120, 1000] {
        node.write("shop", vec![instant(start + after, Counted::SinceLastProfile, &[("main", 1)])]);
        seconds.push(node.all("shop", "").1.quality.duration_ms / 1000);
    }
    assert_eq!(seconds, [15, 75, 135, 195, 255, 315, 375]);
    let last =
        RUNTIME.block_on(node.ask("shop", "", TimeRange { from: start + 940, to: start + 950 })).unwrap();
    assert_eq!(last.0, stacks(&[("main", 1)]));

    RUNTIME.block_on(node.store.delete_service("shop")).unwrap();
    assert_eq!(database.count("last_profiles"), 0);
}
