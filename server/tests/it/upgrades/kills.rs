//! The upgrade of a database of 0.1.0, when servers die, freeze or meet in the middle of it.

use std::fs;
use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sqlx::{Connection, PgConnection};
use tempfile::NamedTempFile;

use super::{AS_OF, Fixture};
use crate::support::database::{Database, RUNTIME};
use crate::support::server::{Server, eventually, flamekeep};

/// Counts the statements that write. The one whose number is in `gate` waits, once it has written, for lock 7.
const GATE: &str = "
    CREATE SEQUENCE writes;
    CREATE TABLE gate AS SELECT 0 AS number;
    CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF nextval('writes') = (SELECT number FROM gate) THEN PERFORM pg_advisory_xact_lock(7); END IF;
        RETURN NULL;
    END $$;
    DO $$ DECLARE name text; BEGIN
        FOREACH name IN ARRAY '{_sqlx_migrations, service_heads, dictionaries, dictionary_chunks, inbox, blocks,
                                pending_rollups}'::text[] LOOP
            EXECUTE format('CREATE TRIGGER gate AFTER INSERT OR UPDATE OR DELETE ON %I EXECUTE FUNCTION wait_at_gate()', name);
        END LOOP;
    END $$";

/// A server that may never get to listen. It is killed when it is dropped.
struct Starting {
    process: Child,
    output: NamedTempFile,
}

impl Starting {
    fn on(database: &Database) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || output.as_file().try_clone().unwrap();
        let mut command = Server::command_on(database, &AS_OF);
        command.env("FLAMEKEEP_LOG", "info,sqlx=error").stdout(file()).stderr(file());
        Self { process: command.spawn().unwrap(), output }
    }

    fn has_said(&mut self, text: &str) -> bool {
        let output = fs::read_to_string(self.output.path()).unwrap();
        assert!(self.process.try_wait().unwrap().is_none(), "{output}");
        output.contains(text)
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn release(holder: PgConnection) {
    RUNTIME.block_on(holder.close()).unwrap();
}

fn wait_until_servers_are_gone(database: &Database) {
    let sessions =
        "pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'flamekeep%'";
    eventually("the sessions have ended", || database.count(sessions) == 0);
}

/// A command that migrates, and leaves the rows as they are.
fn migrate_only(database: &Database) {
    drop(RUNTIME.block_on(flamekeep::store::enable_citus(&database.url, 4)));
    assert!(database.count("dictionaries WHERE is_old") > 0);
}

/// A server that has written its first batch, and waits to delete that batch's old dictionary.
fn held_in_the_middle(database: &Database) -> (Starting, PgConnection) {
    migrate_only(database);
    let holder = database.holding(
        "SELECT FROM dictionaries
         WHERE service_id = (SELECT min(service_id) FROM dictionaries) FOR UPDATE",
    );
    let mut server = Starting::on(database);
    eventually("it waits", || server.has_said("upgraded ") && database.waiting() == 1);
    (server, holder)
}

#[test]
fn a_kill_after_any_write_of_the_upgrade_loses_nothing() {
    let fixture = &Fixture::released()[0];
    let database = fixture.load_into(Database::plain());
    let rows = || ["blocks", "inbox"].map(|table| database.count(table));
    let (rows_before, old_dictionaries) = (rows(), database.count("dictionaries"));
    database.sql(GATE);
    let committed = || {
        database.sql(
            "SELECT max(version)::text FROM _sqlx_migrations
             UNION ALL SELECT string_agg(generation::text, ' ' ORDER BY generation) FROM dictionaries",
        )
    };
    // Each start gets one write further than the last, and so every write is the last one once.
    let (mut number, mut kills) = (1, 0);
    loop {
        let before = committed();
        database.sql(&format!("UPDATE gate SET number = {number}; SELECT FROM setval('writes', 1, false)"));
        let holder = database.holding("SELECT pg_advisory_xact_lock(7)");
        let mut server = Starting::on(&database);
        eventually("it waits or is done", || server.has_said("has ended") || database.waiting() > 0);
        let is_done = server.has_said("has ended");
        drop(server);
        release(holder);
        wait_until_servers_are_gone(&database);
        if is_done {
            break;
        }
        assert_eq!(rows(), rows_before);
        (number, kills) = (if committed() == before { number + 1 } else { 1 }, kills + 1);
    }
    println!("{kills} kills");
    assert!(kills > 5 * old_dictionaries, "{kills} kills for {old_dictionaries} dictionaries");
    assert_eq!(database.count("dictionaries WHERE is_old"), 0);
    fixture.check_through_rollups_on(&database);
}

#[test]
fn daily_blocks_are_pending_and_counted_once() {
    let database = Fixture::released()[0].load();
    drop(super::node_at_the_fixtures_time(&database));
    let counted = database.sql(
        "SELECT concat_ws(' ', service_id, owner_id, starts_at, block_count) FROM pending_rollups
         WHERE tier = 3 AND block_count > 0 ORDER BY service_id, owner_id, starts_at",
    );
    let stored = database.sql(
        "SELECT concat_ws(' ', service_id, owner_id, starts_at, count(*))
         FROM (SELECT *, bucket - bucket % 172800 AS starts_at FROM blocks WHERE tier = 3) AS days
         GROUP BY service_id, owner_id, starts_at ORDER BY service_id, owner_id, starts_at",
    );
    assert!(!stored.is_empty());
    assert_eq!(counted, stored);
}

#[test]
fn the_log_shows_progress_and_a_second_server_waits_for_the_first() {
    let fixture = &Fixture::released()[0];
    let database = fixture.load_into(Database::plain());
    let all = database.count("blocks") + database.count("inbox");
    let (mut first, holder) = held_in_the_middle(&database);
    assert!(first.has_said(&format!(" of {all} rows")));
    let mut second = Starting::on(&database);
    eventually("both wait", || second.has_said("or waiting for") && database.waiting() == 2);
    release(holder);
    eventually("both listen", || first.has_said("listening on") && second.has_said("listening on"));
    assert!(first.has_said(&format!("has ended, after {all} rows")));
    assert!(second.has_said("has ended, after 0 rows"));
    fixture.check_through_rollups_on(&database);
}

#[test]
fn another_server_takes_over_from_one_that_freezes() {
    let fixture = &Fixture::released()[0];
    let database = fixture.load_into(Database::plain());
    let (frozen, holder) = held_in_the_middle(&database);
    kill(Pid::from_raw(frozen.process.id() as i32), Signal::SIGSTOP).unwrap();
    release(holder);
    let mut second = Starting::on(&database);
    eventually("it listens", || second.has_said("listening on"));
    fixture.check_through_rollups_on(&database);
}

#[test]
fn commands_leave_a_database_alone_until_it_is_upgraded() {
    let fixture = &Fixture::released()[0];
    let database = fixture.load();
    let refusal = |arguments: &[&str]| {
        let output = flamekeep().args(arguments).args(["--database-url", &database.url]).output().unwrap();
        assert!(!output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    for command in [["token", "list"], ["check", "--discard"]] {
        assert!(refusal(&command).contains("no server of this release has run"));
    }
    assert_eq!(database.sql("SELECT max(version)::text FROM _sqlx_migrations"), ["5"]);
    migrate_only(&database);
    assert!(refusal(&["check", "--discard"]).contains("has not been upgraded yet"));
    fixture.check_through_rollups_on(&database);
}
