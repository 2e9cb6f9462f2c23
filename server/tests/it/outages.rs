//! A database that takes no writes, goes silent, or goes back in time. The collector's tests have the
//! faults that need a fleet.

use std::process::Command;
use std::time::Duration;

use flamekeep::clock::Clock;
use flamekeep::store::{Readiness, StoreError, StoreOptions};
use tempfile::NamedTempFile;

use crate::support::database::{Database, RUNTIME, sql};
use crate::support::server::{Server, eventually};
use crate::support::store::{Node, entry, stacks};

const CUT: &str = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
                   WHERE datname = current_database() AND application_name LIKE 'flamekeep%'";

#[test]
fn readiness_follows_the_database() {
    let server = Server::start();
    let database = server.database.as_ref().unwrap();
    let says = |status, text: &str| {
        eventually(text, || {
            let reply = server.request("GET", "/readyz", &[], &[], b"");
            (reply.status, reply.text().trim()) == (status, text)
        });
    };
    let upload = || server.upload(&[("service", "shop")], "main 1").status;
    let name = database.sql("SELECT current_database()").remove(0);
    let set_read_only = |value| {
        database.sql(&format!(
            "BEGIN READ WRITE; ALTER DATABASE {name} SET default_transaction_read_only = {value}; COMMIT"
        ));
        database.sql(CUT);
    };
    says(200, "ready");
    set_read_only("on");
    says(503, "the database is read-only");
    assert_eq!(upload(), 503);
    set_read_only("off");
    says(200, "ready");
    eventually("uploads are taken", || upload() == 200);

    // Only a session in another database may close this one.
    let outside = |statement: String| sql(&database.outside_url, &statement);
    outside(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false"));
    let cut = CUT.replace("current_database()", &format!("'{name}'"));
    outside(format!("{cut} AND query NOT LIKE '%write_probe%'"));
    says(503, "the database gives no connection for uploads");
    assert_eq!(upload(), 503);
    outside(cut);
    says(503, "the database does not answer");
    assert_eq!(upload(), 503);
    outside(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true"));
    says(200, "ready");

    let holder = database.holding("LOCK write_probe");
    says(503, "the database does not answer");
    drop(holder);
    says(200, "ready");
}

#[test]
fn a_server_whose_write_connections_are_all_busy_is_ready() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions { write_connections: 1, ..Default::default() });
    let holder = database.holding("LOCK inbox");
    let entries = vec![entry(clock.now(), &[], &stacks(&[("main", 1)]))];
    let write = {
        let _runtime = RUNTIME.enter();
        node.store.write("shop", entries, None)
    };
    let waiting =
        "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    eventually("the write waits", || !database.sql(waiting).is_empty());
    eventually("it is ready", || RUNTIME.block_on(node.store.readiness()) == Readiness::Ready);
    drop(holder);
    RUNTIME.block_on(write).unwrap();
}

#[test]
fn a_write_that_gets_no_answer_does_not_hold_its_service() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let options =
        StoreOptions { write_timeout: Duration::from_secs(1), write_connections: 1, ..Default::default() };
    let node = Node::open(&database, &clock, options);
    let write = |stack| {
        RUNTIME.block_on(async {
            node.store.write("shop", vec![entry(clock.now(), &[], &stacks(&[(stack, 1)]))], None).await
        })
    };
    let holder = database.holding("LOCK inbox");
    assert!(matches!(write("lost"), Err(error @ StoreError::Silent) if error.is_transient()));
    drop(holder);
    eventually("a write is taken", || write("next").is_ok());
    assert_eq!(Vec::from_iter(node.all("shop", "").0.into_keys()), ["next"]);
}

#[test]
fn a_server_forgets_what_a_database_that_went_back_has_lost() {
    let (database, clock) = (Database::plain(), Clock::default());
    let write = |node: &Node, service, stack| {
        node.write(service, vec![entry(clock.now(), &[], &stacks(&[(stack, 1)]))])
    };
    let dump = NamedTempFile::new().unwrap();
    let run = |program: &str, flags: &[&str]| {
        assert!(
            Command::new(program)
                .args(["--dbname", &database.url])
                .args(flags)
                .arg(dump.path())
                .status()
                .unwrap()
                .success()
        );
    };
    let survivor = Node::open(&database, &clock, StoreOptions::default());
    write(&survivor, "shop", "main;saved");
    run("pg_dump", &["--format=custom", "--file"]);
    write(&survivor, "shop", "main;lost");
    write(&survivor, "lost", "main");
    assert_eq!(survivor.all("shop", "").0.len(), 2);

    database.sql(CUT);
    database.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    run("pg_restore", &[]);
    // These get the ids of the stack and of the service that were lost.
    let newcomer = Node::open(&database, &clock, StoreOptions::default());
    write(&newcomer, "shop", "main;new");
    write(&newcomer, "cart", "cart");

    write(&survivor, "lost", "again");
    assert_eq!(survivor.all("shop", "").0, stacks(&[("main;new", 1), ("main;saved", 1)]));
    assert_eq!(
        [newcomer.all("cart", "").0, newcomer.all("lost", "").0],
        [stacks(&[("cart", 1)]), stacks(&[("again", 1)])]
    );
}
