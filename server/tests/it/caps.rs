//! What a runaway client meets. It never costs weight.

use flamekeep::budget::{Budget, OverBudget};
use flamekeep::clock::{Clock, DAY, TimeRange};
use flamekeep::store::{StoreError, StoreOptions};
use flamekeep_profile::Amount;
use sqlx::{Connection, PgConnection};

use crate::support::database::{Database, RUNTIME};
use crate::support::server::{Server, eventually};
use crate::support::store::{Folded, Node, entry, stacks};

#[test]
fn a_label_that_explodes_is_dropped_and_the_others_stay() {
    for (label, options) in [
        ("request", StoreOptions { max_cohorts: 20, ..Default::default() }),
        ("pod", StoreOptions { max_series: 20, ..Default::default() }),
    ] {
        let (database, clock) = (Database::for_store(), Clock::default());
        let node = Node::open(&database, &clock, options);
        let profile = |number: u32| {
            let labels =
                [(label, &*number.to_string()), ("version", &*(number % 2).to_string()), ("host", "a")];
            entry(clock.now(), &labels, &stacks(&[("main", 1)]))
        };
        let mut warnings = node.write("shop", (0..50).map(profile).collect()).warnings;
        (50..100).for_each(|number| warnings.extend(node.write("shop", vec![profile(number)]).warnings));
        assert_eq!(warnings.len(), 80);
        assert!(
            warnings.iter().all(|warning| warning.starts_with(&format!("the label {label:?} was dropped")))
        );
        assert_eq!(database.count("series"), 22);
        assert_eq!(node.all("shop", r#"{version="1",host="a"}"#).1.total.weight, 50);
    }
}

#[test]
fn names_that_are_minted_without_end_fill_dictionaries_and_no_stack_is_cut() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let options = StoreOptions { dictionary_bytes: 3000, cache_bytes: 2000, ..Default::default() };
    let node = Node::open(&database, &clock, options);
    let mut expected = Folded::from([("main;call".to_owned(), Amount::new(60, 600))]);
    for number in 0..60 {
        let minted = format!("main;call;Lambda${number};run");
        let written =
            node.write("jvm", vec![entry(clock.now(), &[], &stacks(&[(&minted, 1), ("main;call", 10)]))]);
        assert!(written.warnings.is_empty());
        expected.insert(minted, Amount::new(1, 1));
    }
    assert!(database.count("dictionaries") > 3);
    assert_eq!(node.all("jvm", "").0, expected);
    node.pass(40 * DAY);
    assert_eq!(node.all("jvm", "").0, expected);
}

#[test]
fn a_query_keeps_to_its_memory_and_gives_it_back() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let mut node = Node::open(&database, &clock, StoreOptions::default());
    let names: Vec<String> = (0..2000).map(|number| format!("main;f{number}")).collect();
    let many = stacks(&names.iter().map(|name| (name.as_str(), 1)).collect::<Vec<_>>());
    node.write("shop", vec![entry(clock.now(), &[], &many)]);
    let ask = |node: &Node| RUNTIME.block_on(node.ask("shop", "", TimeRange::EVER));

    node.engine.memory = Budget::new(100_000);
    assert!(matches!(ask(&node), Err(StoreError::OverBudget(OverBudget::Always { .. }))));
    node.engine.memory = Budget::new(1_000_000);
    let mut other_query = node.engine.memory.reservation();
    other_query.grow(900_000).unwrap();
    assert!(matches!(ask(&node), Err(StoreError::OverBudget(OverBudget::ForNow))));
    drop(other_query);
    assert_eq!(ask(&node).unwrap().0, many);
    assert_eq!(node.engine.memory.used(), 0);
}

fn hold(database: &Database, statement: &'static str) -> PgConnection {
    let mut holder = RUNTIME.block_on(PgConnection::connect(&database.url)).unwrap();
    RUNTIME.block_on(sqlx::raw_sql(statement).execute(&mut holder)).unwrap();
    holder
}

#[test]
fn a_stuck_query_lets_uploads_by_and_ends_with_its_client() {
    use std::io::Write;

    let server = Server::start_with(&["--max-queries", "1"]);
    let database = server.database.as_ref().unwrap();
    server.upload(&[("service", "shop"), ("type", "cpu")], "main 1").json();
    let holder = hold(database, "BEGIN; LOCK blocks");
    let waiting = || {
        database.count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%only_pending%'")
    };
    let mut client = std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    client.write_all(b"GET /api/v1/top?service=shop HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    eventually("the query waits in Postgres", || waiting() == 1);

    server.upload(&[("service", "shop"), ("type", "cpu")], "main 2").json();
    drop(client);
    eventually("Postgres gives the query up", || waiting() == 0);
    RUNTIME.block_on(holder.close()).unwrap();
    assert_eq!(server.folded(&[("service", "shop")]), "main 3");
}

#[test]
fn uploads_beyond_the_memory_for_them_are_told_to_come_back() {
    let server = Server::start_with(&["--upload-memory", "200KiB"]);
    let query = [("service", "shop"), ("type", "cpu")];
    let body: String =
        (0..1000).map(|number| format!("main;a_function_with_a_long_name_{number} 1\n")).collect();
    assert!(server.upload(&query, body.repeat(3)).refusal(413).contains("at most 100.0 KiB"));

    let holder = hold(server.database.as_ref().unwrap(), "BEGIN; LOCK inbox");
    let attempts = std::thread::available_parallelism().unwrap().get() + 6;
    let (sender, replies) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        for _ in 0..attempts {
            scope.spawn(|| sender.send(server.upload(&query, &body)).unwrap());
        }
        let first = replies.recv().unwrap();
        RUNTIME.block_on(holder.close()).unwrap();
        assert_eq!((first.status, first.headers["retry-after"].to_str().unwrap()), (429, "2"));
    });
    let stored = replies.try_iter().filter(|reply| reply.status == 200).count();
    assert_eq!(server.get("top", &query).json()["total"]["weight"], 1000 * stored);
}
