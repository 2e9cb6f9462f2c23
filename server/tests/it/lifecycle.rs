//! The server and its private Postgres, as processes.

use std::path::Path;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::support::database::Database;
use crate::support::server::{Query, Server, eventually, flamekeep};

const SHOP: Query = &[("service", "shop"), ("type", "cpu")];

fn postmaster(data_dir: &Path) -> Option<Pid> {
    let text = std::fs::read_to_string(data_dir.join("postgres/postmaster.pid")).ok()?;
    Some(Pid::from_raw(text.lines().next()?.parse().ok()?))
}

fn failure(flags: &[&str]) -> String {
    let output = flamekeep().arg("serve").args(flags).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn what_was_acknowledged_outlives_every_kind_of_stop() {
    // Too long for a socket, with a space, under a folder that no other user may enter.
    let parent = TempDir::new().unwrap();
    std::fs::set_permissions(parent.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    let data_dir = parent.path().join("my data ".repeat(12));
    let mut server = Server::start_in(&data_dir, "127.0.0.1:0");
    let address = server.url.trim_start_matches("http://").to_owned();
    server.upload(SHOP, "main 1").json();
    assert!(
        failure(&["--listen", "127.0.0.1:0", "--data-dir", data_dir.to_str().unwrap()])
            .contains("another server is using")
    );
    assert!(failure(&["--listen", &address]).contains("cannot listen on"));

    assert!(server.stop(Signal::SIGTERM).success());
    assert_eq!(postmaster(&data_dir), None);
    server = Server::start_in(&data_dir, &address);
    server.upload(SHOP, "main 2").json();

    server.stop(Signal::SIGKILL);
    server = Server::start_in(&data_dir, &address);
    server.upload(SHOP, "main 4").json();

    let killed = postmaster(&data_dir).unwrap();
    kill(killed, Signal::SIGKILL).unwrap();
    eventually("Postgres is back", || {
        postmaster(&data_dir).is_some_and(|pid| pid != killed) && server.get("top", SHOP).status == 200
    });
    assert_eq!(server.folded(SHOP), "main 7");
    assert_eq!(server.request("GET", "/readyz", &[], &[], b"").status, 200);
    assert!(server.stop(Signal::SIGINT).success());
}

#[test]
fn a_hangup_ends_the_server_and_its_postgres_unless_under_nohup() {
    let data_dir = TempDir::new().unwrap();
    let start = |disposition: &str| {
        let mut command = Command::new("env");
        command.args([disposition, env!("CARGO_BIN_EXE_flamekeep"), "serve", "--listen", "127.0.0.1:0"]);
        Server::launch(command.env_remove("FLAMEKEEP_DATABASE_URL").arg("--data-dir").arg(data_dir.path()))
    };
    assert!(start("--default-signal=HUP").stop(Signal::SIGHUP).success());
    assert_eq!(postmaster(data_dir.path()), None);

    let server = start("--ignore-signal=HUP");
    server.signal(Signal::SIGHUP);
    server.upload(SHOP, "main 1").json();
    assert_eq!(server.folded(SHOP), "main 1");
}

#[test]
fn a_start_that_cannot_work_says_why() {
    let data_dir = TempDir::new().unwrap();
    std::fs::create_dir(data_dir.path().join("postgres")).unwrap();
    std::fs::write(data_dir.path().join("postgres/PG_VERSION"), "99\n").unwrap();
    let refusal = failure(&["--listen", "127.0.0.1:0", "--data-dir", data_dir.path().to_str().unwrap()]);
    assert!(refusal.contains("made by Postgres 99, which is not installed: run `sudo "), "{refusal}");

    let nowhere = format!("postgres:///x?host={}", data_dir.path().display());
    assert!(
        failure(&["--listen", "127.0.0.1:0", "--database-url", &nowhere])
            .contains("cannot connect to Postgres")
    );

    let mut server = Server::start();
    server.stop(Signal::SIGTERM);
    let database: &Database = server.database.as_ref().unwrap();
    database.sql("INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0)");
    assert!(
        failure(&["--listen", "127.0.0.1:0", "--database-url", &database.url])
            .contains("run a newer Flamekeep")
    );
}
