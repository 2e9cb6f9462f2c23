//! Stored data that has changed, and what an operator does about it.

mod blocks;
mod dictionaries;

use flamekeep::clock::{Clock, DAY, HOUR, TimeRange, floor_to};
use flamekeep::store::{StoreError, StoreOptions};

use crate::support::database::{Database, RUNTIME};
use crate::support::server::flamekeep;
use crate::support::store::Node;

const ONE_HOST: &str = r#"{host="a"}"#;

/// With a clock at noon, far from the end of a day. It is the last day of a bucket of every tier.
fn at_noon() -> (Database, Clock) {
    let clock = Clock::default();
    clock.advance(floor_to(clock.now(), 32 * DAY) - 12 * HOUR - clock.now());
    (Database::for_store(), clock)
}

fn open(database: &Database, clock: &Clock) -> Node {
    Node::open(database, clock, StoreOptions::default())
}

fn flip(column: &str) -> String {
    format!("{column} = set_byte({column}, 2, get_byte({column}, 2) # 1)")
}

fn of_service(name: &str) -> String {
    format!("service_id = (SELECT service_id FROM services WHERE name = '{name}')")
}

#[track_caller]
fn failure(node: &Node, service: &str, matchers: &str) -> String {
    match RUNTIME.block_on(node.ask(service, matchers, TimeRange::EVER)) {
        Err(StoreError::Damaged(what)) => what,
        other => panic!("{service} {matchers}: {:?}", other.map(|answer| answer.0)),
    }
}

/// Whether `flamekeep check` succeeds, and what it prints.
fn check(database: &Database, flags: &[&str]) -> (bool, String) {
    let output = flamekeep().args(["check", "--database-url", &database.url]).args(flags).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_place_that_is_typed_beats_a_variable_that_names_another() {
    let (database, clock) = at_noon();
    let _node = open(&database, &clock);
    let run = |arguments: &str| {
        let output =
            flamekeep().args(arguments.split(' ')).env("FLAMEKEEP_DATABASE_URL", &database.url).output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    assert_eq!([run("check --discard"), run("token list")], ["", ""]);
    for command in ["check --discard", "token list"] {
        let message = run(&format!("{command} --data-dir /nonexistent"));
        assert!(message.contains("found no running server in /nonexistent"), "{message}");
    }
    let mut unset = flamekeep();
    unset.args(["check", "--database-url", ""]).env("FLAMEKEEP_DATA_DIR", "/nonexistent");
    assert!(String::from_utf8(unset.output().unwrap().stderr).unwrap().contains("in /nonexistent"));
    assert!(run("token list --server ftp://nowhere").contains("ftp://nowhere"));
}
