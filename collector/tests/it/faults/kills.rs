//! Processes that end.

use std::fs;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::database::Database;
use super::fleet::{Fleet, HOSTS};
use super::proxy::Cut;
use super::wait_for_readiness;
use crate::support::{Scratch, Server, wait_until};

fn kill_all(pids: &str) {
    for pid in pids.split_whitespace() {
        // A worker may have ended by itself.
        let _ = kill(Pid::from_raw(pid.parse().unwrap()), Signal::SIGKILL);
    }
}

fn postmaster(data_dir: &Path) -> String {
    fs::read_to_string(data_dir.join("postgres/postmaster.pid")).unwrap().lines().next().unwrap().to_owned()
}

#[test]
fn the_server_is_killed_in_an_upload_and_in_a_rollup() {
    require!(perf events);
    let scratch = Scratch::new();
    let data_dir = scratch.path("data");
    let start = || Server::launch(Server::command(&scratch).arg("--data-dir").arg(&data_dir));
    let mut server = start();
    let mut fleet = Fleet::start(&[&server], Database::in_dir(&data_dir));
    for table in ["inbox", "pending_rollups"] {
        let stall = fleet.database.stall(table);
        server.stop(Signal::SIGKILL);
        drop(stall);
        server = start();
        fleet.database = Database::in_dir(&data_dir);
        fleet.proxy.route_to(&[&server]);
        fleet.progress();
    }
    assert_eq!(fleet.verify(&[&server]), 0);
}

#[test]
fn postgres_is_killed_in_part_and_in_whole() {
    require!(perf events);
    let server = Server::start();
    let data_dir = server.data_dir();
    let fleet = Fleet::start(&[&server], Database::in_dir(&data_dir));
    let recover = || {
        wait_for_readiness(&server, 200, "ready");
        fleet.progress();
    };
    // From its next start on, these would lose the last commits if the server let them.
    fleet.database.sql("ALTER SYSTEM SET synchronous_commit = off");
    fleet.database.sql("ALTER SYSTEM SET wal_writer_delay = '10s'");

    // Without its settings it cannot start, which makes the outage as long as the test needs.
    let (settings, aside) = (data_dir.join("postgres/postgresql.conf"), data_dir.join("aside"));
    fs::rename(&settings, &aside).unwrap();
    kill_all(&postmaster(&data_dir));
    wait_for_readiness(&server, 503, "the database does not answer");
    assert_eq!(server.reply("/healthz").0, 200);
    fs::rename(&aside, &settings).unwrap();
    recover();

    let first = postmaster(&data_dir);
    let children = fs::read_to_string(format!("/proc/{first}/task/{first}/children")).unwrap();
    kill_all(&format!("{first} {children}"));
    wait_until("another has started", || {
        fs::read_to_string(data_dir.join("postgres/postmaster.pid"))
            .is_ok_and(|text| text.lines().next() != Some(&first))
    });
    recover();

    let mut stall = fleet.database.stall("pending_rollups");
    let backend = fleet.database.stalled_backend();
    kill_all(&backend);
    wait_until("Postgres has noticed", || !Path::new(&format!("/proc/{backend}")).exists());
    stall.finish();
    fleet.wait_for_uploads();
    recover();
    assert_eq!(fleet.verify(&[&server]), 0);
}

#[test]
fn collectors_are_killed_with_windows_stored_but_not_acknowledged() {
    require!(perf events);
    let server = Server::start();
    let mut fleet = Fleet::start(&[&server], Database::in_dir(&server.data_dir()));
    fleet.proxy.state().cuts.extend([Cut::AfterTheReply; HOSTS]);
    wait_until("the replies are lost", || fleet.proxy.state().cuts.is_empty());
    fleet.proxy.route_to(&[]);
    wait_until("windows have piled up", || (0..HOSTS).all(|host| fleet.spooled(host).len() > 3));
    (0..HOSTS).for_each(|host| fleet.kill_collector(host));
    fleet.proxy.route_to(&[&server]);
    fleet.progress();

    let stall = fleet.database.stall("inbox");
    (0..HOSTS).for_each(|host| fleet.kill_collector(host));
    drop(stall);
    fleet.progress();
    assert_eq!(fleet.verify(&[&server]), 0);
    assert!(server.metric(r#"flamekeep_uploads_total{outcome="repeated"}"#) > 0.0);
}

#[test]
fn two_servers_restart_in_turn() {
    require!(perf events);
    let (postgres, scratch) = (Server::start(), Scratch::new());
    let database = Database::in_dir(&postgres.data_dir()).another();
    let start = || Server::launch(Server::command(&scratch).args(["--database-url", &database.url()]));
    let mut servers =
        std::thread::scope(|scope| [scope.spawn(start), scope.spawn(start)].map(|it| it.join().unwrap()));
    let fleet = Fleet::start(&servers.each_ref(), database.clone());
    for turn in [0, 1, 0] {
        assert!(servers[turn].stop(Signal::SIGTERM).success());
        fleet.progress();
        assert_eq!(servers[1 - turn].reply("/readyz").0, 200);
        servers[turn] = start();
        fleet.proxy.route_to(&servers.each_ref());
        fleet.progress();
    }
    assert_eq!(fleet.proxy.state().unavailable, 0);
    assert_eq!(fleet.verify(&servers.each_ref()), 0);
}
