use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use nix::sys::signal::Signal;
use serde_json::Value;

use super::{COLLECTOR, Running, Scratch};

/// The real server, on its private Postgres.
pub struct Server {
    pub url: String,
    process: Running,
    data: Option<Scratch>,
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(flags: &[&str]) -> Self {
        let data = Scratch::new();
        let mut server =
            Self::launch(Self::command(&data).arg("--data-dir").arg(data.path("data")).args(flags));
        server.data = Some(data);
        server
    }

    /// It still has to be told where its data is.
    pub fn command(scratch: &Scratch) -> Command {
        let binary = server_binary();
        assert!(
            binary.exists(),
            "{binary:?} is missing: run `cargo build -p flamekeep`, or set FLAMEKEEP_SERVER_BIN"
        );
        let mut command = scratch.command(binary);
        command.args(["serve", "--listen", "127.0.0.1:0"]);
        command
    }

    pub fn launch(command: &mut Command) -> Self {
        let mut process = Running::start(command);
        let line = process.line();
        let url = line
            .split_once("listening on ")
            .unwrap_or_else(|| panic!("the server did not start: {line:?}"))
            .1;
        Self { url: url.trim_end_matches('/').to_owned(), process, data: None }
    }

    pub fn data_dir(&self) -> PathBuf {
        self.data.as_ref().unwrap().path("data")
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        if self.process.0.try_wait().unwrap().is_none() {
            self.process.signal(signal);
        }
        self.process.finish()
    }

    /// The status and the text.
    pub fn reply(&self, path: &str) -> (u16, String) {
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
        let mut response = agent.get(format!("{}{path}", self.url)).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// Sorted.
    pub fn folded(&self, selection: &str) -> Vec<String> {
        let (status, text) = self.reply(&format!("/api/v1/flamegraph?format=folded&{selection}"));
        assert_eq!(status, 200, "{text}");
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }

    /// 0 for a counter that has not begun.
    pub fn metric(&self, name: &str) -> f64 {
        let text = self.reply("/metrics").1;
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).unwrap_or(0.0)
    }

    pub fn get(&self, route: &str) -> Value {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let mut response = agent.get(format!("{}/api/v1/{route}", self.url)).call().unwrap();
        serde_json::from_slice(&response.body_mut().read_to_vec().unwrap()).unwrap()
    }

    /// The range includes the present second.
    pub fn top(&self, selection: &str) -> Value {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        self.get(&format!("top?limit=1000&{selection}&from={}&to={}", now - 1800, now + 60))
    }
}

pub fn server_binary() -> PathBuf {
    let beside_the_collector = || Path::new(COLLECTOR).with_file_name("flamekeep");
    std::env::var_os("FLAMEKEEP_SERVER_BIN").map_or_else(beside_the_collector, PathBuf::from)
}

impl Drop for Server {
    fn drop(&mut self) {
        // Killing it would leave its Postgres running.
        self.stop(Signal::SIGTERM);
    }
}
