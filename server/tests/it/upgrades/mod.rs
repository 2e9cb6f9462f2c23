//! Databases that releases have written. `fixtures/README.md` has the rule.

mod access;
mod backups;
mod exchange;
mod history;
mod kills;
mod old_rows;

use std::fs;
use std::path::{Path, PathBuf};

use flamekeep::clock::{Clock, DAY};
use flamekeep::store::StoreOptions;
use tempfile::TempDir;

use crate::support::database::{Database, RUNTIME};
use crate::support::server::{Server, eventually};
use crate::support::store::Node;
use exchange::Exchange;

/// 2026-06-01T12:30:00Z. Every fixture is written and read with the server's clock set to this, so
/// that nothing in it ever expires.
const NOW: i64 = 1_780_317_000;
const AS_OF: [&str; 2] = ["--as-of", "1780317000"];

/// What `enable-citus` of 0.1.0 did. Today's would migrate first.
const DISTRIBUTE: &str = "
    SET citus.shard_count = 4;
    SELECT create_distributed_table(name, 'service_id') FROM unnest('{service_heads, series, dictionaries,
        dictionary_chunks, inbox, blocks, pending_rollups, damaged_blocks, receipts}'::regclass[]) AS name;
    SELECT create_distributed_table('upload_keys', 'key_hash', colocate_with => 'none');
    SELECT create_distributed_table('build_pages', 'build_id', colocate_with => 'none');
    SELECT create_distributed_table('build_sources', 'build_id', colocate_with => 'build_pages')";

struct Fixture(PathBuf);

impl Fixture {
    fn released() -> Vec<Self> {
        let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures")).unwrap();
        let mut folders: Vec<_> =
            entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
        folders.sort();
        assert!(!folders.is_empty());
        folders.into_iter().map(Self).collect()
    }

    /// On Citus if the environment names a cluster, so that the migrations meet distributed tables.
    fn load(&self) -> Database {
        let Some(database) = Database::citus() else { return self.load_into(Database::plain()) };
        let database = self.load_into(database);
        database.sql(DISTRIBUTE);
        database
    }

    fn load_into(&self, database: Database) -> Database {
        database.sql(&fs::read_to_string(self.0.join("database.sql")).unwrap());
        database
    }

    #[track_caller]
    fn check(&self, server: &Server) {
        println!("{}", self.0.display());
        let exchanges = fs::read_to_string(self.0.join("answers.jsonl")).unwrap();
        assert!(exchanges.lines().count() > 50);
        exchanges.lines().for_each(|line| serde_json::from_str::<Exchange>(line).unwrap().check(server));
    }

    /// As it was left, and once this release has rolled up all that was waiting.
    fn check_through_rollups(&self) {
        self.check_through_rollups_on(&self.load());
    }

    fn check_through_rollups_on(&self, database: &Database) {
        let server = Server::start_on(database, &AS_OF);
        self.check(&server);
        let node = node_at_the_fixtures_time(database);
        for days in [1, 1, 1, 1, 1, 32] {
            roll_up_after(&node, days * DAY);
        }
        assert_eq!(["inbox", "pending_rollups"].map(|table| database.count(table)), [0; 2]);
        self.check(&server);
    }
}

fn node_at_the_fixtures_time(database: &Database) -> Node {
    let clock = Clock::default();
    clock.advance(NOW - clock.now());
    Node::open(database, &clock, StoreOptions::default())
}

/// Retention is left alone.
fn roll_up_after(node: &Node, seconds: i64) {
    node.store.clock().advance(seconds);
    // Each tier waits a little for more late data.
    let mut waits = std::iter::repeat_n(5, 20);
    eventually("all that is due is rolled up", || {
        RUNTIME.block_on(node.store.roll_up()).outcome.unwrap();
        node.store.clock().advance(waits.next().unwrap_or(0));
        RUNTIME.block_on(node.store.backlog()).unwrap().due_blocks == 0
    });
}

/// A dump holds the checksums of its migrations, so this also fails if one of them has been edited.
#[test]
fn the_database_of_every_release_gives_the_same_answers() {
    Fixture::released().iter().for_each(Fixture::check_through_rollups);
}

#[test]
fn this_release_writes_its_fixture() {
    let temporary = TempDir::new().unwrap();
    let folder =
        std::env::var_os("FLAMEKEEP_TEST_FIXTURE_DIR").map_or(temporary.path().to_owned(), PathBuf::from);
    history::write_fixture(&folder);
    Fixture(folder).check_through_rollups();
}

#[test]
fn a_database_that_has_slept_ten_years_starts_with_few_partitions_and_expires() {
    let (database, clock) = (Fixture::released()[0].load(), Clock::default());
    clock.advance(NOW + 3650 * DAY - clock.now());
    let node = Node::open(&database, &clock, StoreOptions::default());
    assert!(database.count("block_partitions") < 250);
    node.pass(0);
    node.pass(0);
    assert_eq!(
        ["blocks", "services", "damaged_blocks", "receipts"].map(|table| database.count(table)),
        [0; 4]
    );
}
