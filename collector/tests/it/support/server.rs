use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{COLLECTOR, Running, Scratch};

/// The real server, on its private Postgres.
pub struct Server {
    pub url: String,
    process: Running,
    _data: Scratch,
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(flags: &[&str]) -> Self {
        let binary = server_binary();
        assert!(
            binary.exists(),
            "{binary:?} is missing: run `cargo build -p flamekeep`, or set FLAMEKEEP_SERVER_BIN"
        );
        let data = Scratch::new();
        let mut command = data.command(binary);
        let mut process = Running::start(
            command
                .args(["serve", "--listen", "127.0.0.1:0", "--data-dir"])
                .arg(data.path("data"))
                .args(flags),
        );
        let line = process.line();
        let url = line
            .split_once("listening on ")
            .unwrap_or_else(|| panic!("the server did not start: {line:?}"))
            .1;
        Self { url: url.trim_end_matches('/').to_owned(), process, _data: data }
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
        self.process.terminate();
    }
}
