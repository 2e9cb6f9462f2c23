//! The real binary, and a client for it.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use serde_json::Value;
use ureq::http::HeaderMap;

use super::database::Database;

pub type Query<'a> = &'a [(&'a str, &'a str)];

pub struct Server {
    pub url: String,
    pub database: Option<Database>,
    process: Child,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    /// The message of an error with this status.
    #[track_caller]
    pub fn refusal(&self, status: u16) -> String {
        assert_eq!(self.status, status, "{}", self.text());
        serde_json::from_slice::<Value>(&self.body).unwrap()["error"]["message"].as_str().unwrap().to_owned()
    }
}

pub fn flamekeep() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flamekeep"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("FLAMEKEEP_")) {
        command.env_remove(name);
    }
    command.env("FLAMEKEEP_LOG", "warn,sqlx=error");
    command
}

impl Server {
    /// On a new database.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(flags: &[&str]) -> Self {
        let database = Database::for_store();
        let mut server = Self::start_on(&database, flags);
        server.database = Some(database);
        server
    }

    pub fn start_with_variables(variables: Query) -> Self {
        let database = Database::for_store();
        let mut server = Self::launch(Self::command_on(&database, &[]).envs(variables.iter().copied()));
        server.database = Some(database);
        server
    }

    /// Another server of the same database.
    pub fn beside(database: &Database) -> Self {
        Self::start_on(database, &[])
    }

    /// On its private Postgres.
    pub fn start_in(data_dir: &Path, listen: &str) -> Self {
        Self::launch(flamekeep().args(["serve", "--listen", listen, "--data-dir"]).arg(data_dir))
    }

    pub fn start_on(database: &Database, flags: &[&str]) -> Self {
        Self::launch(&mut Self::command_on(database, flags))
    }

    pub fn command_on(database: &Database, flags: &[&str]) -> Command {
        let mut command = flamekeep();
        command.args(["serve", "--listen", "127.0.0.1:0", "--database-url", &database.url]).args(flags);
        command
    }

    pub fn launch(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("listening on ").expect("the server starts").to_owned();
        Self { url, database: None, process }
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id() as i32), signal).unwrap();
    }

    /// Returns once all of its threads have stopped, which the signal alone does not wait for.
    pub fn pause(&self) {
        self.signal(Signal::SIGSTOP);
        waitpid(Pid::from_raw(self.process.id() as i32), Some(WaitPidFlag::WUNTRACED)).unwrap();
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        if self.process.try_wait().unwrap().is_none() {
            self.signal(signal);
        }
        self.process.wait().unwrap()
    }

    pub fn request(&self, method: &str, path: &str, query: Query, headers: Query, body: &[u8]) -> Reply {
        let url = format!("{}{path}?{}", self.url, serde_html_form::to_string(query).unwrap());
        let mut request = ureq::http::Request::builder().method(method).uri(url);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let response = match method {
            "GET" | "HEAD" | "OPTIONS" | "DELETE" => agent.run(request.body(()).unwrap()),
            _ => agent.run(request.body(body).unwrap()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.with_config().read_to_vec().unwrap(),
        }
    }

    /// A route under `/api/v1`.
    pub fn get(&self, route: &str, query: Query) -> Reply {
        self.request("GET", &format!("/api/v1/{route}"), query, &[], b"")
    }

    pub fn upload(&self, query: Query, body: impl AsRef<[u8]>) -> Reply {
        self.request("POST", "/api/v1/profiles", query, &[], body.as_ref())
    }

    /// The selection's stacks, sorted and joined by commas.
    #[track_caller]
    pub fn folded(&self, query: Query) -> String {
        let reply = self.get("flamegraph", &[query, &[("format", "folded")]].concat());
        assert_eq!(reply.status, 200, "{}", reply.text());
        let mut lines: Vec<String> = reply.text().lines().map(str::to_owned).collect();
        lines.sort();
        lines.join(", ")
    }

    /// The most that has been resident at once.
    pub fn peak_memory(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        kib.unwrap().trim().parse::<usize>().unwrap() << 10
    }

    pub fn metric(&self, name: &str) -> f64 {
        let text = self.request("GET", "/metrics", &[], &[], b"").text();
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).expect(name)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop(Signal::SIGTERM);
    }
}

/// The limit is there only so that a failure ends.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
