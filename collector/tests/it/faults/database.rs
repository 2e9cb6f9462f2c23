//! Ways into a server's Postgres: through psql, and through a link that breaks at commits.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::support::{Running, run, wait_until};

#[derive(Clone)]
pub struct Database {
    socket_dir: PathBuf,
    name: String,
}

impl Database {
    /// The private one of a server that is running there.
    pub fn in_dir(data_dir: &Path) -> Self {
        let url = std::fs::read_to_string(data_dir.join("database-url")).unwrap();
        let named = url.split(['?', '&']).find_map(|part| part.strip_prefix("host=")).unwrap();
        // The directory may be on a disk that this process sees under another path.
        let own = Some(data_dir.join("socket")).filter(|own| own.exists());
        Self { socket_dir: own.unwrap_or_else(|| named.into()), name: "postgres".to_owned() }
    }

    /// An empty one in the same cluster.
    pub fn another(&self) -> Self {
        self.sql("CREATE DATABASE shared");
        Self { name: "shared".to_owned(), ..self.clone() }
    }

    pub fn url(&self) -> String {
        format!("postgres:///{}?host={}&port=5432&user=flamekeep", self.name, self.socket_dir.display())
    }

    pub fn psql(&self) -> Command {
        let mut command = Command::new("psql");
        command.args(["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", &self.url()]);
        command
    }

    pub fn sql(&self, statement: &str) -> String {
        String::from_utf8(run(self.psql().args(["--command", statement])).stdout).unwrap().trim().to_owned()
    }

    pub fn count(&self, from: &str) -> usize {
        self.sql(&format!("SELECT count(*) FROM {from}")).parse().unwrap()
    }

    /// Spares the tests the wait for each bucket's end.
    pub fn hurry_rollups(&self) {
        self.sql(
            "UPDATE pending_rollups SET ready_at = 0
             WHERE ctid IN (SELECT ctid FROM pending_rollups WHERE ready_at > 0 FOR UPDATE SKIP LOCKED)",
        );
    }

    /// Nobody writes to the table until the result is dropped.
    pub fn hold(&self, table: &str) -> Running {
        let mut holder = Running::start(&mut self.psql());
        writeln!(holder.0.stdin.as_mut().unwrap(), "BEGIN; LOCK {table} IN SHARE MODE; SELECT 'held';")
            .unwrap();
        assert_eq!(holder.line(), "held");
        holder
    }

    /// Also waits until a server is in the middle of a transaction that writes there.
    pub fn stall(&self, table: &str) -> Running {
        let holder = self.hold(table);
        wait_until("a transaction waits", || !self.stalled_backend().is_empty());
        holder
    }

    pub fn stalled_backend(&self) -> String {
        self.sql(
            "SELECT min(pid) FROM pg_stat_activity
             WHERE wait_event_type = 'Lock' AND query ~ '^(INSERT INTO (inbox|pending)|DELETE FROM pending)'",
        )
    }
}

/// Cuts a connection of the server's at the commit of a transaction that holds some statement.
#[derive(Clone, Copy, Debug)]
pub struct CommitCut {
    /// How the statement begins.
    pub statement: &'static str,
    /// Whether Postgres gets the commit. The server never hears of it.
    pub commits: bool,
}

pub struct Link {
    pub url: String,
    pub cuts: Arc<Mutex<VecDeque<CommitCut>>>,
}

impl Link {
    pub fn to(database: &Database) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!(
            "postgres://flamekeep@{}/{}?sslmode=disable",
            listener.local_addr().unwrap(),
            database.name
        );
        let (link, socket) = (Self { url, cuts: Arc::default() }, database.socket_dir.join(".s.PGSQL.5432"));
        let cuts = link.cuts.clone();
        std::thread::spawn(move || {
            for server in listener.incoming().flatten() {
                let (socket, cuts) = (socket.clone(), cuts.clone());
                std::thread::spawn(move || relay(server, UnixStream::connect(socket)?, &cuts));
            }
        });
        link
    }
}

fn relay(
    mut server: TcpStream,
    mut postgres: UnixStream,
    cuts: &Mutex<VecDeque<CommitCut>>,
) -> io::Result<()> {
    server.set_nodelay(true)?;
    let (mut answers, mut back) = (postgres.try_clone()?, server.try_clone()?);
    std::thread::spawn(move || (io::copy(&mut answers, &mut back), back.shutdown(Shutdown::Both)));
    // A statement's text is sent only once, but a connection stays with one kind of work.
    let (mut sent, mut buffer) = (String::new(), vec![0; 1 << 16]);
    while let Ok(length @ 1..) = server.read(&mut buffer) {
        let text = String::from_utf8_lossy(&buffer[..length]);
        if text.contains("INSERT INTO") {
            sent.push_str(&text);
        }
        let is_due = |cut: &mut CommitCut| text.ends_with("COMMIT\0") && sent.contains(cut.statement);
        let cut = cuts.lock().unwrap().pop_front_if(is_due);
        if cut.is_some() {
            server.shutdown(Shutdown::Both)?;
        }
        if cut.is_none_or(|cut| cut.commits) {
            postgres.write_all(&buffer[..length])?;
        }
    }
    postgres.shutdown(Shutdown::Write)
}
