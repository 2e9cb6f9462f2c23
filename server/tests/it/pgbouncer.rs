//! The server behind a real PgBouncer, with the settings that Debian's package comes with.

use std::fs::{self, Permissions};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

use sqlx::postgres::PgConnectOptions;
use tempfile::TempDir;

use crate::support::database::Database;
use crate::support::server::{Server, eventually, flamekeep};

struct PgBouncer {
    url: String,
    process: Child,
    _folder: TempDir,
}

impl PgBouncer {
    fn start(database: &Database, more_settings: &str) -> Self {
        let target: PgConnectOptions = database.url.parse().unwrap();
        let (sockets, name) = (target.get_socket().unwrap(), target.get_database().unwrap());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = TempDir::new().unwrap();
        let (settings, users) = (folder.path().join("pgbouncer.ini"), folder.path().join("userlist.txt"));
        fs::write(&users, "\"flamekeep\" \"secret\"\n").unwrap();
        // Besides addresses and paths, Debian sets only `auth_type`.
        let text = format!(
            "[databases]\nprofiles = host={} port=5432 dbname={name}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = md5\nauth_file = {}\n{more_settings}\n",
            sockets.display(),
            users.display(),
        );
        fs::write(&settings, text).unwrap();
        for path in [folder.path(), &settings, &users] {
            fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
        }
        // It refuses to run as root, and only Postgres's user may reach the socket.
        let owner = fs::metadata(sockets).unwrap().uid();
        let program = Some("/usr/sbin/pgbouncer").filter(|it| Path::new(it).exists()).unwrap_or("pgbouncer");
        let process = Command::new(program).arg("--quiet").arg(&settings).uid(owner).spawn();
        let process = process.expect("PgBouncer is installed, as by `scripts/setup test`");
        let url = format!("postgres://flamekeep:secret@127.0.0.1:{port}/profiles");
        let started = Self { url, process, _folder: folder };
        eventually("PgBouncer listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        started
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = flamekeep();
        command.args(words).args(["--database-url", &self.url]);
        command
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

const SERVE: &[&str] = &["serve", "--listen", "127.0.0.1:0"];

#[test]
fn a_server_with_all_of_its_connections_in_use_leaves_room_in_the_default_pool() {
    let database = Database::plain();
    let pooler = PgBouncer::start(&database, "");
    let server = Server::launch(&mut pooler.command(SERVE));
    let services = Vec::from_iter((0..4).map(|number| format!("shop{number}")));
    let upload = |service: &str, version: &str| {
        let label = format!("version={version}");
        server.upload(&[("service", service), ("type", "cpu"), ("label", &label)], "main 1").json()
    };
    for service in &services {
        upload(service, "1");
        upload(service, "2");
    }

    let unknown_build = format!("/api/v1/symbols/{}", "ab".repeat(20));
    thread::scope(|scope| {
        let holder = database.holding("LOCK inbox, captures, builds");
        for service in &services {
            let server = &server;
            scope.spawn(move || upload(service, "2"));
            scope.spawn(move || {
                server
                    .get(
                        "compare",
                        &[("service", service), ("base", r#"version="1""#), ("target", r#"version="2""#)],
                    )
                    .json()
            });
            scope.spawn(|| server.request("DELETE", &unknown_build, &[], &[], b"").refusal(404));
            scope.spawn(|| server.get("captures", &[]).json());
        }
        // Of uploads, queries, background work and lookups. Tokens and `/readyz` have one more each.
        eventually("every pool is in use", || database.waiting() >= 4 + 6 + 4 + 2);
        eventually("it is ready", || server.request("GET", "/readyz", &[], &[], b"").status == 200);
        let listed = pooler.command(&["token", "list"]).output().unwrap();
        assert!(listed.status.success(), "{listed:?}");
        drop(holder);
    });
    let of_server =
        "pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'flamekeep s%'";
    assert!((16..=18).contains(&database.count(of_server)), "{}", database.count(of_server));
    for service in &services {
        assert_eq!(server.folded(&[("service", service)]), "main 3");
    }
    let checked = pooler.command(&["check"]).output().unwrap();
    assert!(checked.status.success(), "{checked:?}");
}

#[test]
fn a_pooler_that_shares_sessions_is_refused_before_anything_is_changed() {
    let database = Database::plain();
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 5",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2",
        "pool_mode = statement",
    ] {
        let pooler = PgBouncer::start(&database, settings);
        for words in [SERVE, &["check"], &["token", "list"]] {
            let mut process = pooler.command(words).stderr(Stdio::piped()).spawn().unwrap();
            eventually("it gives up", || process.try_wait().unwrap().is_some());
            let output = process.wait_with_output().unwrap();
            let message = String::from_utf8_lossy(&output.stderr);
            assert!(!output.status.success(), "{settings}: {words:?}");
            assert!(
                message.contains("transaction mode") && message.contains("pool_mode = session"),
                "{message}"
            );
        }
    }
    assert_eq!(database.count("pg_tables WHERE schemaname = 'public'"), 0);
}
