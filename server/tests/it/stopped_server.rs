//! A server that stops while it holds locks, beside one that goes on.

use std::thread::{self, Scope, ScopedJoinHandle};

use nix::sys::signal::Signal;
use sqlx::PgConnection;

use crate::support::database::Database;
use crate::support::server::{Reply, Server, eventually};

/// As many as a server has connections for uploads.
const SERVICES: [&str; 4] = ["cart", "mail", "search", "shop"];

fn upload(server: &Server, service: &str, stack: &str) -> Reply {
    server.upload(&[("service", service), ("type", "cpu")], format!("{stack} 1"))
}

/// Lets the server go on even after a failure, so that its clients end.
struct Stopped<'a>(&'a Server);

impl<'a> Stopped<'a> {
    fn new(server: &'a Server) -> Self {
        server.pause();
        Self(server)
    }
}

impl Drop for Stopped<'_> {
    fn drop(&mut self) {
        self.0.signal(Signal::SIGCONT);
    }
}

/// Starts an upload of each service, and returns once all have locked theirs and wait for the session that it returns.
fn begin_uploads<'scope>(
    scope: &'scope Scope<'scope, '_>,
    (server, database): (&'scope Server, &Database),
    table: &str,
    stack: &'static str,
) -> (PgConnection, [ScopedJoinHandle<'scope, u16>; 4]) {
    let holder = database.holding(&format!("LOCK {table}"));
    let uploads = SERVICES.map(|service| scope.spawn(move || upload(server, service, stack).status));
    eventually("it has locked the services", || database.count(&writers("relation")) == 4);
    (holder, uploads)
}

fn writers(wait_event: &str) -> String {
    format!(
        "pg_stat_activity JOIN pg_locks USING (pid) WHERE datname = current_database() AND wait_event = '{wait_event}'
         AND relation = 'service_heads'::regclass AND mode = 'RowShareLock'"
    )
}

/// Stops a server while its uploads wait for `table`. Their sessions then come to `wait_event`.
fn check_stop_at(database: Database, table: &str, stacks: &str, wait_event: &str) {
    let (first, second) = (Server::beside(&database), Server::beside(&database));
    let upload_to_second = |stacks: &str| {
        for service in SERVICES {
            second.upload(&[("service", service), ("type", "cpu")], stacks).json();
        }
    };
    thread::scope(|scope| {
        // Each connection prepares its statements, so that the next wait is in running one.
        upload_to_second("old 1");
        let (holder, uploads) = begin_uploads(scope, (&first, &database), table, "old");
        drop(holder);
        assert_eq!(uploads.map(|upload| upload.join().unwrap()), [200; 4]);

        upload_to_second(stacks);
        let (holder, uploads) = begin_uploads(scope, (&first, &database), table, "stopped");
        // The second must not end the sessions before they have been seen.
        let (stopped, held_back) = (Stopped::new(&first), Stopped::new(&second));
        drop(holder);
        eventually("Postgres waits for it", || database.count(&writers(wait_event)) == 4);
        drop(held_back);
        upload_to_second("running 1");
        drop(stopped);
        assert_eq!(uploads.map(|upload| upload.join().unwrap()), [503; 4]);
    });
    for service in SERVICES {
        eventually("it takes uploads again", || upload(&first, service, "resumed").status == 200);
        let query = [("service", service), ("format", "folded")];
        let folded = second.get("flamegraph", &query).text();
        let mut added = Vec::from_iter(folded.lines().filter(|line| !line.starts_with("old")));
        added.sort_unstable();
        assert_eq!(added, ["resumed 1", "running 1"]);
    }
}

#[test]
fn a_server_that_stops_between_two_statements_loses_its_locks() {
    check_stop_at(Database::for_store(), "inbox", "old 1", "ClientRead");
}

#[test]
fn a_server_that_stops_while_postgres_sends_it_a_dictionary_loses_its_locks() {
    // More than a Unix socket's buffers hold, even compressed.
    let line = |_| format!("old_{:x}_{:x} 1\n", rand::random::<u128>(), rand::random::<u128>());
    let stacks: String = (0..30_000).map(line).collect();
    check_stop_at(Database::plain(), "dictionary_chunks", &stacks, "ClientWrite");
}

#[test]
fn services_that_stay_locked_hold_up_no_other_and_are_told_to_come_back() {
    let server = Server::start();
    let database = server.database.as_ref().unwrap();
    for service in SERVICES {
        upload(&server, service, "before").json();
    }
    let new_services = ["new1", "new2", "new3", "new4"];
    // Citus locks rows of only one shard in a statement.
    let locks = database
        .sql("SELECT format('SELECT FROM service_heads WHERE service_id = %s FOR UPDATE;', service_id) FROM services");
    let holder = database.holding(&format!(
        "{} INSERT INTO services (name) SELECT unnest('{{{}}}'::text[])",
        locks.concat(),
        new_services.join(",")
    ));
    thread::scope(|scope| {
        let server = &server;
        let locked = SERVICES.into_iter().chain(new_services);
        let locked = Vec::from_iter(
            locked.map(|service| scope.spawn(move || upload(server, service, "locked").status)),
        );
        eventually("an upload waits", || database.waiting() > 0);
        for _ in 0..3 {
            upload(server, "free", "main").json();
        }
        assert!(locked.iter().all(|upload| !upload.is_finished()));
        assert_eq!(Vec::from_iter(locked.into_iter().map(|upload| upload.join().unwrap())), [503; 8]);
    });
    drop(holder);
    upload(&server, "shop", "after").json();
    assert_eq!(server.folded(&[("service", "shop")]), "after 1, before 1");
    assert_eq!(server.folded(&[("service", "free")]), "main 3");
}

#[test]
fn only_a_silent_servers_sessions_are_ended() {
    let database = Database::for_store();
    let _servers = [Server::beside(&database), Server::beside(&database)];
    let name = database.sql(
        "SELECT application_name FROM pg_stat_activity WHERE datname = current_database()
         AND application_name LIKE 'flamekeep server %'",
    );
    let session = |name: &str, key: u8| {
        database.holding(&format!("SET application_name = '{name}'; SELECT pg_advisory_lock({key}); COMMIT"))
    };
    // Each has been idle for longer than the last, by the time that one is ended.
    let _sessions = [
        session(&name[0], 1),
        session("flamekeep", 2),
        session("psql", 3),
        session("flamekeep server 0123456789abcdef", 4),
    ];
    let held = || {
        database.sql(
            "SELECT objid FROM pg_locks JOIN pg_stat_activity USING (pid)
             WHERE datname = current_database() AND locktype = 'advisory' AND classid = 0 ORDER BY objid",
        )
    };
    eventually("a session is ended", || held().len() < 4);
    assert_eq!(held(), ["1", "2", "3"]);
}
