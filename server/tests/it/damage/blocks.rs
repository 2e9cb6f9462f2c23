use std::os::unix::fs::FileExt;

use flamekeep::clock::{DAY, HOUR, TimeRange, floor_to, rfc3339};
use flamekeep::store::StoreError;
use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::{ONE_HOST, at_noon, check, failure, flip, of_service, open};
use crate::support::database::{Database, RUNTIME, sql};
use crate::support::server::{Query, Server, eventually, flamekeep, now};
use crate::support::store::{entry, stacks};

const TIERS: [&str; 7] =
    ["cohort_10s", "cohort_5m", "cohort_1h", "cohort_1d", "series_10s", "series_1h", "series_1d"];

#[test]
fn a_block_of_any_tier_fails_its_queries_until_it_is_discarded() {
    let (database, clock) = at_noon();
    let node = open(&database, &clock);
    let (today, yesterday) = (floor_to(clock.now(), DAY), floor_to(clock.now(), DAY) - DAY);
    let (kept, both) = (stacks(&[("main;kept", 7)]), stacks(&[("main;kept", 7), ("main;lost", 5)]));
    let step = || {
        clock.advance(20);
        RUNTIME.block_on(node.store.roll_up()).outcome.unwrap();
    };
    // Each service has the name of the tier in which it is damaged, before that has been rolled up.
    let all = || (0..).zip(TIERS).chain([(-1, "inbox")]);
    for (number, tier) in all() {
        node.write(tier, vec![entry(yesterday, &[("host", "a")], &stacks(&[("main;lost", 5)]))]);
        let (table, only) =
            if number < 0 { ("inbox", String::new()) } else { ("blocks", format!(" AND tier = {number}")) };
        let rows = format!("WHERE {}{only}", of_service(tier));
        while database.count(&format!("{table} {rows}")) == 0 {
            step();
        }
        database.sql(&format!("UPDATE {table} SET {} {rows}", flip("stacks")));
        node.write(tier, vec![entry(today, &[("host", "a")], &kept)]);
    }
    let chains = |tier: &str| match &tier[..5] {
        "cohor" => (vec![""], vec![ONE_HOST]),
        "serie" => (vec![ONE_HOST], vec![]),
        _ => (vec!["", ONE_HOST], vec![]),
    };
    let is_reported = || {
        for (_, tier) in all() {
            let (damaged, sound) = chains(tier);
            for matchers in damaged {
                let what = failure(&node, tier, matchers);
                let parts =
                    [format!("the {tier} block at {}", rfc3339(yesterday)), format!("the service {tier:?}")];
                assert!(parts.iter().all(|part| what.contains(part)), "{what}");
                let later = node.ask(tier, matchers, TimeRange { from: today, to: today + DAY });
                assert_eq!(RUNTIME.block_on(later).unwrap().0, kept, "{tier}");
            }
            sound.into_iter().for_each(|matchers| assert_eq!(node.all(tier, matchers).0, both, "{tier}"));
        }
        let (is_sound, text) = check(&database, &[]);
        assert!(!is_sound && text.lines().count() == 8, "{text}");
        assert!(all().all(|(_, tier)| {
            text.contains(&format!("{tier:?}: a checksum does not match, in the {tier} block"))
        }));
    };
    is_reported();

    node.pass(4 * DAY);
    assert_eq!(
        ["inbox", "pending_rollups", "blocks WHERE tier IN (0, 4)"].map(|from| database.count(from)),
        [0; 3]
    );
    is_reported();
    assert!(node.store.take_damage_count() > 8);

    assert!(check(&database, &["--discard"]).0);
    assert_eq!(check(&database, &[]), (true, "Nothing is damaged.\n".to_owned()));
    for (_, tier) in all() {
        chains(tier)
            .0
            .into_iter()
            .for_each(|matchers| assert_eq!(node.all(tier, matchers).0, kept, "{tier}"));
    }
    assert_eq!(node.store.take_damage_count(), 0);
}

#[test]
fn a_sum_of_several_days_that_is_discarded_is_made_again() {
    let (database, clock) = at_noon();
    let node = open(&database, &clock);
    let all = stacks(&[("a", 1), ("b", 2)]);
    // The first is in a sum of 32 days, and the second is still waiting for one.
    for (days, stack, weight) in [(40, "a", 1), (10, "b", 2)] {
        node.write("shop", vec![entry(clock.now() - days * DAY, &[], &stacks(&[(stack, weight)]))]);
    }
    node.pass(0);
    database.sql(&format!("UPDATE blocks SET {} WHERE tier >= 7", flip("stacks")));
    node.pass(DAY);
    assert!(failure(&node, "shop", "").contains("the type_"));
    assert!(check(&database, &["--discard"]).0);
    assert_eq!(node.all("shop", "").0, all);
    node.pass(0);
    assert_eq!((node.all("shop", "").0, database.count("blocks WHERE tier = 9")), (all, 2));
}

#[test]
fn late_data_is_not_lost_with_the_damaged_block_that_it_joins() {
    let (database, clock) = at_noon();
    let node = open(&database, &clock);
    let at = clock.now() - 200 * DAY;
    let write = |stack| {
        node.write("shop", vec![entry(at, &[("host", "a")], &stacks(&[(stack, 1)]))]);
        RUNTIME.block_on(node.store.roll_up()).outcome.unwrap();
    };
    write("early");
    database.sql(&format!("UPDATE blocks SET {} WHERE tier = 3", flip("totals")));
    write("late");
    assert!(failure(&node, "shop", "").contains("the cohort_1d block"));
    assert_eq!(node.all("shop", ONE_HOST).0.len(), 2);
    assert!(check(&database, &["--service", "shop", "--discard"]).0);
    assert_eq!(node.all("shop", "").0, stacks(&[("late", 1)]));
}

#[test]
fn damaged_hot_addresses_take_no_weight_with_them() {
    let (database, clock) = at_noon();
    let node = open(&database, &clock);
    let damage = |table: &str| database.sql(&format!("UPDATE {table} SET addresses = 'noise'"));
    let main = stacks(&[("main", 1)]);
    node.write("shop", vec![entry(clock.now() - HOUR, &[("host", "a")], &main)]);
    damage("inbox");
    node.pass(DAY);
    assert_eq!((node.store.take_damage_count(), node.all("shop", "").0), (1, main.clone()));

    node.write("shop", vec![entry(clock.now(), &[("host", "b")], &main)]);
    ["inbox", "blocks"].into_iter().for_each(|table| drop(damage(table)));
    assert!(check(&database, &["--discard"]).1.contains("in the hot addresses of the inbox block"));
    assert!(check(&database, &[]).0);
    assert_eq!(node.all("shop", ONE_HOST).0, main);
    assert_eq!(node.all("shop", "").0["main"].weight, 2);
}

#[test]
fn checking_migrates_nothing() {
    let database = Database::plain();
    assert_eq!(check(&database, &[]), (false, String::new()));
    assert_eq!(database.count("pg_tables WHERE schemaname = 'public'"), 0);
}

#[test]
fn what_a_newer_release_wrote_is_left_for_it_to_roll_up() {
    let (database, clock) = at_noon();
    let node = open(&database, &clock);
    node.write("shop", vec![entry(clock.now() - HOUR, &[], &stacks(&[("main", 1)]))]);
    database.sql("INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0)");
    database.sql("UPDATE inbox SET stacks = set_byte(stacks, 0, 9)");
    assert!(matches!(RUNTIME.block_on(node.store.roll_up()).outcome, Err(StoreError::Outdated)));
    assert_eq!(["inbox", "damaged_blocks"].map(|table| database.count(table)), [1, 0]);
}

#[test]
fn a_page_that_postgres_finds_damaged_is_reported_and_can_be_given_up() {
    const SHOP: Query = &[("service", "shop"), ("from", "now-300d")];
    let data_dir = TempDir::new().unwrap();
    let start = || Server::start_in(data_dir.path(), "127.0.0.1:0");
    let psql = |statement: &str| {
        sql(std::fs::read_to_string(data_dir.path().join("database-url")).unwrap().trim(), statement)
    };
    let mut server = start();
    for (days, stack) in [(200, "lost 1"), (100, "kept 2")] {
        server
            .upload(
                &[("service", "shop"), ("type", "cpu"), ("from", &(now() - days * DAY).to_string())],
                stack,
            )
            .json();
    }
    eventually("they are rolled up", || psql("SELECT FROM inbox").is_empty());
    let file =
        psql("SELECT pg_relation_filepath(tableoid) FROM blocks WHERE tier = 3 ORDER BY bucket").remove(0);
    server.stop(Signal::SIGTERM);
    let table =
        std::fs::File::options().write(true).open(data_dir.path().join("postgres").join(&file)).unwrap();
    table.write_all_at(b"noise", 8170).unwrap();

    server = start();
    let message = server.get("top", SHOP).refusal(500);
    assert!(
        message.contains(&file) && message.contains("the blocks from 2") && message.contains("\"shop\""),
        "{message}"
    );
    // The search for findings may have met it too.
    assert!(server.metric("flamekeep_damaged_blocks_total") >= 1.0);
    let checked =
        flamekeep().args(["check", "--discard", "--data-dir"]).arg(data_dir.path()).output().unwrap();
    assert!(
        !checked.status.success() && String::from_utf8_lossy(&checked.stdout).contains(&file),
        "{checked:?}"
    );

    let unaided = flamekeep().args(["check", "--data-dir"]).arg(data_dir.path()).output().unwrap();
    assert!(String::from_utf8_lossy(&unaided.stderr).contains("--discard cannot give up"), "{unaided:?}");

    // As docs/recovery.md has it.
    let name = psql(&format!("SELECT pg_filenode_relation(0, {})::text", file.rsplit_once('/').unwrap().1))
        .remove(0);
    let url = std::fs::read_to_string(data_dir.path().join("database-url")).unwrap();
    let mut repair = std::process::Command::new("psql");
    repair.args([url.trim(), "-c", "SET zero_damaged_pages = on", "-c", &format!("VACUUM FULL {name}")]);
    assert!(repair.output().unwrap().status.success());
    assert_eq!(server.folded(SHOP), "kept 2");
}
