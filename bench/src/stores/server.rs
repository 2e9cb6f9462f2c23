//! A Flamekeep server of the benchmark's own, with default settings, on a new private Postgres.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::postgres::Postgres;
use super::{Api, Named, PprofStore, Sink, Store};
use crate::fleet::PprofFile;
use crate::process::{own_cpu_seconds, peak_memory_bytes, resident_bytes};
use crate::time::Span;

pub struct Server {
    pub api: Api,
    pub postgres: Postgres,
    process: Running,
    binary: PathBuf,
    /// Declared after the process, which has to stop before its files go.
    folder: TempDir,
}

/// Stops the server, and with it its Postgres, when it is dropped.
struct Running(Child);

impl Server {
    pub fn start(binary: &Path, parent: &Path) -> Result<Self> {
        let folder = TempDir::with_prefix_in("flamekeep-bench-", parent)
            .with_context(|| format!("cannot make a folder in {}", parent.display()))?;
        // Under root, Postgres runs as another user.
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        Self::start_in(binary.to_owned(), folder)
    }

    /// Empties the caches of the server and of Postgres, but not the kernel's.
    pub fn restart(self) -> Result<Self> {
        drop(self.process);
        Self::start_in(self.binary, self.folder)
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        resident_bytes(self.process.0.id())
    }

    fn start_in(binary: PathBuf, folder: TempDir) -> Result<Self> {
        let data_dir = folder.path().join("data");
        let child = Command::new(&binary)
            .args(["serve", "--listen", "127.0.0.1:0", "--data-dir"])
            .arg(&data_dir)
            // It would send simulated data to a real database.
            .env_remove("FLAMEKEEP_DATABASE_URL")
            .env("FLAMEKEEP_LOG", "warn")
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}", binary.display()))?;
        let mut process = Running(child);
        let output = BufReader::new(process.0.stdout.as_mut().context("the server has no output")?);
        let url = output
            .lines()
            .map_while(Result::ok)
            .find_map(|line| Some(line.strip_prefix("listening on ")?.to_owned()))
            .context("the server did not start")?;
        Ok(Self { api: Api::new(&url, None), postgres: Postgres::find(&data_dir)?, process, binary, folder })
    }
}

impl Named for Server {
    fn name(&self) -> &'static str {
        self.api.name()
    }
}

impl Sink for Server {
    fn connections(&self) -> usize {
        self.api.connections()
    }

    fn send(&self, bodies: &[Vec<u8>]) -> Result<()> {
        self.api.send(bodies)
    }
}

impl Store for Server {
    fn settle(&self) -> Result<()> {
        self.api.settle()?;
        self.postgres.checkpoint()
    }

    fn flame_graph(&self, service: &str, span: Span) -> Result<u128> {
        self.api.flame_graph(service, span)
    }

    fn weight(&self, service: &str, span: Span) -> Result<u128> {
        self.api.timeline_total(service, span)
    }

    fn cpu_seconds(&self) -> Result<f64> {
        Ok(own_cpu_seconds(self.process.0.id())? + self.postgres.cpu_seconds()?)
    }
}

impl PprofStore for Server {
    fn pprof_connections(&self) -> usize {
        self.api.connections()
    }

    fn send_pprof(&self, file: &PprofFile) -> Result<()> {
        self.api.send_pprof(file)
    }

    fn peak_memory_bytes(&self) -> Result<u64> {
        peak_memory_bytes(self.process.0.id())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = kill(Pid::from_raw(self.0.id() as i32), Signal::SIGTERM);
        let _ = self.0.wait();
    }
}
