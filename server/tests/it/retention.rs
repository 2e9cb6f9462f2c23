use flamekeep::clock::{Clock, DAY, HOUR, TimeRange, floor_to};
use flamekeep::store::{Store, StoreOptions};
use sqlx::{Connection, PgConnection};

use crate::support::database::{Database, RUNTIME};
use crate::support::store::{Node, entry, stacks};

fn short_retention() -> StoreOptions {
    StoreOptions { retention: [HOUR, DAY, 2 * DAY, 30 * DAY].map(Some), ..Default::default() }
}

#[test]
fn dictionaries_series_and_services_go_with_their_data() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, short_retention());
    let old = stacks(&[("main;old", 5)]);
    node.write("gone", vec![entry(clock.now(), &[("pod", "a")], &old)]);
    node.write("stays", vec![entry(clock.now(), &[("pod", "a")], &old)]);

    node.pass(12 * DAY);
    assert_eq!(node.all("gone", "").0, old);
    assert_eq!(node.all("gone", r#"{pod="a"}"#).0, old);

    node.pass(130 * DAY);
    node.write("stays", vec![entry(clock.now(), &[("pod", "b")], &stacks(&[("main;new", 7)]))]);
    assert_eq!(node.all("stays", "").0, stacks(&[("main;new", 7)]));
    for table in ["services", "service_heads", "series", "dictionaries", "dictionary_chunks", "inbox"] {
        assert_eq!(database.count(table), 1, "{table}");
    }
    assert_eq!(database.count("blocks"), 0);
}

#[test]
fn a_series_expires_while_its_service_lives_on() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let [first, second] = [(); 2].map(|()| Node::open(&database, &clock, short_retention()));
    let one = stacks(&[("main", 1)]);
    first.write(
        "shop",
        vec![entry(clock.now() - 29 * DAY, &[("pod", "a")], &one), entry(clock.now(), &[("pod", "b")], &one)],
    );
    assert_eq!(second.all("shop", r#"{pod="a"}"#).0, one);
    first.pass(5 * DAY);
    assert_eq!(database.sql("SELECT instance_labels FROM series"), [r#"{"pod":"b"}"#]);
    second.write("shop", vec![entry(clock.now(), &[("pod", "a")], &one)]);
    assert_eq!(first.all("shop", r#"{pod="a"}"#).0, one);
}

#[test]
fn late_data_is_joined_to_the_blocks_that_it_missed() {
    let (database, clock) = (Database::for_store(), Clock::default());
    clock.advance(floor_to(clock.now(), 32 * DAY) + HOUR - clock.now());
    let node = Node::open(&database, &clock, StoreOptions::default());
    let at = floor_to(clock.now(), DAY) - 3 * DAY;
    for _ in 0..3 {
        node.write("shop", vec![entry(at, &[("host", "a")], &stacks(&[("main", 2)]))]);
        node.pass(0);
    }
    assert_eq!(
        database.sql("SELECT tier FROM blocks ORDER BY tier"),
        ["1", "2", "3", "5", "6", "7", "8", "9"]
    );
    for (matchers, to) in
        [("", at + 300), ("", at + DAY), (r#"{host="a"}"#, at + HOUR), (r#"{host="a"}"#, at + DAY)]
    {
        let (_, summary) = RUNTIME.block_on(node.ask("shop", matchers, TimeRange { from: at, to })).unwrap();
        assert_eq!((summary.total.weight, summary.quality.profiles), (6, 3));
    }
}

#[test]
fn a_detach_that_was_cut_short_holds_up_no_other_partition() {
    let (database, clock) = (Database::plain(), Clock::default());
    let node = Node::open(&database, &clock, short_retention());
    let partitions =
        database.sql("SELECT 'blocks_series_10s_' || starts_at FROM block_partitions WHERE tier = 4");
    RUNTIME.block_on(async {
        let mut reader = PgConnection::connect(&database.url).await.unwrap();
        let mut keeper = PgConnection::connect(&database.url).await.unwrap();
        sqlx::raw_sql("BEGIN; SELECT FROM blocks").execute(&mut reader).await.unwrap();
        sqlx::raw_sql("SET lock_timeout = '200ms'").execute(&mut keeper).await.unwrap();
        let detach = format!("ALTER TABLE blocks DETACH PARTITION {} CONCURRENTLY", partitions[0]);
        sqlx::raw_sql(sqlx::AssertSqlSafe(detach)).execute(&mut keeper).await.unwrap_err();
        reader.close().await.unwrap();
    });
    assert_eq!(database.count("pg_inherits WHERE inhdetachpending"), 1);
    let now = clock.now();
    node.pass(3 * DAY);
    assert_eq!(database.count(&format!("block_partitions WHERE tier IN (0, 4) AND starts_at <= {now}")), 0);
}

#[test]
fn uploads_need_no_lock_that_retention_could_hold() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions::default());
    let mut holder = RUNTIME.block_on(PgConnection::connect(&database.url)).unwrap();
    RUNTIME
        .block_on(sqlx::raw_sql("BEGIN; LOCK blocks, pending_rollups, retention").execute(&mut holder))
        .unwrap();
    node.write("shop", vec![entry(clock.now(), &[], &stacks(&[("main", 2)]))]);
    RUNTIME.block_on(holder.close()).unwrap();
    assert_eq!(node.all("shop", "").1.total.weight, 2);
}

#[test]
fn retention_is_remembered_and_must_make_sense() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let with_daily = |seconds| StoreOptions { retention: [None, None, None, seconds], ..Default::default() };
    drop(Node::open(&database, &clock, with_daily(Some(800 * DAY))));
    let node = Node::open(&database, &clock, with_daily(None));
    assert!(node.store.oldest_accepted() < clock.now() - 799 * DAY);
    let refusal = RUNTIME.block_on(Store::open(&database.url, with_daily(Some(DAY)), clock)).err().unwrap();
    assert!(refusal.to_string().contains("a coarser tier must be kept at least as long"), "{refusal}");
}

#[test]
fn a_deleted_service_leaves_nothing_and_its_name_starts_afresh() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let [first, second] = [(); 2].map(|()| Node::open(&database, &clock, StoreOptions::default()));
    second.write("shop", vec![entry(clock.now() - DAY, &[], &stacks(&[("main;old", 2)]))]);
    first.pass(0);
    assert!(RUNTIME.block_on(first.store.delete_service("shop")).unwrap());
    for table in [
        "services",
        "service_heads",
        "series",
        "dictionaries",
        "dictionary_chunks",
        "blocks",
        "pending_rollups",
    ] {
        assert_eq!(database.count(table), 0, "{table}");
    }
    second.write("shop", vec![entry(clock.now(), &[], &stacks(&[("main;new", 3)]))]);
    assert_eq!(first.all("shop", "").0, stacks(&[("main;new", 3)]));
}

#[test]
fn joined_dictionary_chunks_serve_a_server_that_has_only_some() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let [writer, reader] = [(); 2].map(|()| Node::open(&database, &clock, StoreOptions::default()));
    for number in 0..40 {
        writer.write("shop", vec![entry(clock.now(), &[], &stacks(&[(&format!("main;f{number}"), 1)]))]);
        if number == 9 {
            assert_eq!(reader.all("shop", "").0.len(), 10);
        }
    }
    RUNTIME.block_on(writer.store.keep_up()).unwrap();
    assert_eq!(database.count("dictionary_chunks"), 1);
    assert_eq!(reader.all("shop", "").0, writer.all("shop", "").0);
}
