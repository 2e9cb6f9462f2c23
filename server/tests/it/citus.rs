use std::time::Duration;

use flamekeep::clock::{Clock, DAY, TimeRange};
use flamekeep::store::{Receipt, StoreOptions};
use flamekeep_profile::Counted;
use flamekeep_profile::upload::StreamPosition;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::last_profiles::instant;
use crate::support::database::{Database, RUNTIME};
use crate::support::server::flamekeep;
use crate::support::store::{Node, entry, stacks};

fn enable_citus(database: &Database) -> (bool, String) {
    let output = flamekeep()
        .args(["enable-citus", "--shards", "4", "--database-url", &database.url])
        .output()
        .unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Locks, on the workers, every shard of `tables` that does not hold the first service.
fn lock_other_shards(database: &Database, tables: &str) -> Vec<PgConnection> {
    let locks = database.sql(&format!(
        "SELECT nodename || ':' || nodeport || ' BEGIN; SET citus.enable_manual_changes_to_shards = on; LOCK ' || string_agg(shard_name, ', ') FROM citus_shards
         WHERE table_name::text = ANY('{{{tables}}}') AND shardid <> get_shard_id_for_distribution_column(table_name, 1)
         GROUP BY nodename, nodeport"
    ));
    assert_eq!(locks.len(), 2, "both workers have such shards");
    let (user, name) = (database.url.split_once('@').unwrap().0, database.url.rsplit_once('/').unwrap().1);
    let lock = |lock: &String| {
        let (worker, statement) = lock.split_once(' ').unwrap();
        let mut connection =
            RUNTIME.block_on(PgConnection::connect(&format!("{user}@{worker}/{name}"))).unwrap();
        RUNTIME
            .block_on(sqlx::raw_sql(AssertSqlSafe(statement.to_owned())).execute(&mut connection))
            .unwrap();
        connection
    };
    locks.iter().map(lock).collect()
}

fn unless_blocked<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async {
        tokio::time::timeout(Duration::from_secs(50), work).await.expect("it waits for another shard")
    })
}

#[test]
fn data_moves_to_the_workers_and_hot_statements_reach_one_shard() {
    let Some(database) = Database::citus() else { return crate::support::skip("Citus") };
    let clock = Clock::default();
    let node = Node::open(&database, &clock, StoreOptions::default());
    node.write("shop", vec![entry(clock.now() - DAY, &[("host", "before")], &stacks(&[("before", 1)]))]);
    node.pass(0);
    assert!(enable_citus(&database).1.starts_with("Distributed service_heads, series"));
    assert_eq!(enable_citus(&database), (true, "The tables are distributed already.\n".to_owned()));

    let node = Node::open(&database, &clock, StoreOptions::default());
    let data = lock_other_shards(
        &database,
        "service_heads,series,dictionaries,dictionary_chunks,blocks,receipts,last_profiles",
    );
    let work = lock_other_shards(&database, "inbox,pending_rollups");
    let receipt = Receipt::of_stream(StreamPosition { stream: 1, sequence: 1 }, None);
    let after = vec![instant(clock.now() - DAY, Counted::SinceLastProfile, &[("after", 1)])];
    unless_blocked(async { node.store.write("shop", after, Some(receipt)).await }).unwrap();
    let ask = |matchers| unless_blocked(node.ask("shop", matchers, TimeRange::EVER)).unwrap().0;
    assert_eq!(ask(""), stacks(&[("after", 1), ("before", 1)]));
    assert_eq!(ask(r#"{host="before"}"#), stacks(&[("before", 1)]));

    // Only the search for services that have work looks at every shard, and only of these two tables.
    work.into_iter().for_each(|connection| RUNTIME.block_on(connection.close()).unwrap());
    for _ in 0..6 {
        unless_blocked(node.store.roll_up()).outcome.unwrap();
        clock.advance(DAY / 100);
    }
    assert_eq!(unless_blocked(node.store.backlog()).unwrap().due_blocks, 0);
    assert_eq!(ask(""), stacks(&[("after", 1), ("before", 1)]));
    drop(data);
    assert_eq!(database.count("last_profiles"), 1);
    assert_eq!(RUNTIME.block_on(node.store.status()).unwrap().services[0].name, "shop");
    assert_eq!(RUNTIME.block_on(node.store.services(&Default::default(), TimeRange::EVER)).unwrap().len(), 1);
}

#[test]
fn a_database_without_citus_is_told_so() {
    let (succeeded, message) = enable_citus(&Database::plain());
    assert!(!succeeded && message.contains("CREATE EXTENSION citus"), "{message}");
}
