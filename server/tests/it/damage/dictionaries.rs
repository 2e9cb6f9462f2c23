use flamekeep::clock::{Clock, DAY, HOUR, TimeRange};
use flamekeep::store::StoreError;

use super::{ONE_HOST, at_noon, check, failure, flip, open};
use crate::support::database::{Database, RUNTIME};
use crate::support::store::{Node, entry, stacks};

fn write(node: &Node, seconds_ago: i64, stack: &str, weight: u128) {
    let at = node.store.clock().now() - seconds_ago;
    node.write("shop", vec![entry(at, &[("host", "a")], &stacks(&[(stack, weight)]))]);
}

#[test]
fn uploads_and_rollups_go_on_and_all_weight_is_salvaged() {
    let (database, clock) = at_noon();
    let first = open(&database, &clock);
    // A chunk each. The second is damaged, and the last is lost.
    for (stack, weight) in [("main;a", 1), ("main;b;c", 2), ("main;b;d", 4), ("main;a;c", 8), ("main;e", 16)]
    {
        write(&first, HOUR, stack, weight);
    }
    database.sql(&format!("UPDATE dictionary_chunks SET {} WHERE first_link = 2", flip("data")));
    database.sql("DELETE FROM dictionary_chunks WHERE first_link = 6");

    let second = open(&database, &clock);
    write(&second, 0, "main;b;c", 32);
    assert_eq!(second.store.take_damage_count(), 1);
    let newest = second.ask("shop", "", TimeRange { from: clock.now() - 600, to: clock.now() + 600 });
    assert_eq!(RUNTIME.block_on(newest).unwrap().0, stacks(&[("main;b;c", 32)]));
    let what = failure(&second, "shop", "");
    assert!(what.contains("in dictionary 1, in the inbox block at 2") && what.contains("\"shop\""), "{what}");

    second.pass(2 * DAY);
    assert_eq!(["inbox", "pending_rollups"].map(|table| database.count(table)), [0; 2]);
    assert!(failure(&second, "shop", ONE_HOST).contains("in dictionary 1, in the series_1d block"));
    assert_eq!(
        check(&database, &[]),
        (false, "damaged: \"shop\": a checksum does not match, in dictionary 1\n".to_owned())
    );

    // Before and after, past the time for which a dictionary is written.
    second.pass(120 * DAY);
    assert!(check(&database, &["--discard"]).0 && check(&database, &[]).0);
    second.pass(120 * DAY);
    for (node, matchers) in [(&first, ""), (&second, ONE_HOST)] {
        let weights = node
            .all("shop", matchers)
            .0
            .into_iter()
            .map(|(stack, amount)| format!("{stack} {}", amount.weight));
        let expected = ["main;[damaged] 22", "main;a 1", "main;a;[damaged] 8", "main;b;c 32"];
        assert_eq!(weights.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_writer_leaves_a_dictionary_that_a_query_or_upkeep_finds_damaged() {
    let (database, clock) = at_noon();
    let (writer, reader) = (open(&database, &clock), open(&database, &clock));
    let damage = || {
        database.sql(&format!(
            "UPDATE dictionary_chunks SET {} WHERE generation = (SELECT generation FROM service_heads)",
            flip("data")
        ))
    };
    write(&writer, HOUR, "main", 1);
    damage();
    failure(&reader, "shop", "");
    (0..40).for_each(|number| write(&writer, HOUR, &format!("main;f{number}"), 1));
    assert_eq!(database.count("dictionaries"), 2);

    damage();
    RUNTIME.block_on(reader.store.keep_up()).unwrap();
    write(&writer, 0, "main", 2);
    let newest = reader.ask("shop", "", TimeRange { from: clock.now() - 600, to: clock.now() + 600 });
    assert_eq!(RUNTIME.block_on(newest).unwrap().0, stacks(&[("main", 2)]));
}

#[test]
fn a_newer_releases_dictionary_stays_open() {
    let (database, clock) = at_noon();
    let (writer, reader) = (open(&database, &clock), open(&database, &clock));
    write(&writer, HOUR, "main", 1);
    database.sql("INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0)");
    database.sql("UPDATE dictionary_chunks SET data = set_byte(data, 0, 9)");
    assert!(matches!(RUNTIME.block_on(reader.ask("shop", "", TimeRange::EVER)), Err(StoreError::Outdated)));
    assert_eq!(database.count("service_heads WHERE generation_closes_at = 0"), 0);
}

#[test]
fn an_upload_goes_on_past_a_dictionary_that_postgres_cannot_read() {
    let (database, clock) = (Database::plain(), Clock::default());
    write(&open(&database, &clock), HOUR, "main", 1);
    database.make_first_dictionary_unreadable();
    let cold = open(&database, &clock);
    write(&cold, 0, "main", 2);
    assert_eq!((cold.store.take_damage_count(), database.count("dictionaries")), (1, 2));
}
