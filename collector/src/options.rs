//! What the command line asks for, as plain values.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use flamekeep_http_client::without_password;
use flamekeep_profile::Labels;

use crate::captures::CaptureLimits;
use crate::deliver::{Client, Destination, OutputFile, Spool};
use crate::discovery::Rules;
use crate::sources::counters::Wanted;
use crate::sources::perf::{Event, Rate};
use crate::sources::scrape::ScrapeOptions;

/// `cli` says what each means.
pub struct Options {
    pub server: String,
    pub token: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub output: Option<PathBuf>,
    pub upload_binaries: bool,
    pub pids: Vec<u32>,
    pub cgroup: Option<PathBuf>,
    pub service: Option<String>,
    pub is_service_from_variable: bool,
    pub labels: Labels,
    pub config: Option<PathBuf>,
    pub host_root: PathBuf,
    /// `None` for the best event that gives CPU time.
    pub event: Option<Event>,
    pub rate: Rate,
    /// In hertz. `None` for no `wall` profiles.
    pub wall_frequency: Option<f64>,
    pub keeps_addresses: bool,
    pub wants_precise_addresses: bool,
    pub reads_runtimes: bool,
    pub counters: Wanted,
    pub interval: Duration,
    pub max_overhead: Option<f64>,
    pub ring_memory: u64,
    pub spool_dir: Option<PathBuf>,
    pub spool_size: u64,
    pub metrics_listen: Option<SocketAddr>,
    pub captures: CaptureLimits,
    pub scrape: ScrapeOptions,
    /// Whether nothing is sampled.
    pub only_scrapes: bool,
}

impl Options {
    pub fn rules(&self) -> Result<Rules> {
        self.config.as_deref().map_or_else(|| Ok(Rules::default()), Rules::read)
    }

    pub fn destination(&self) -> Result<Destination> {
        match &self.output {
            Some(path) => Ok(Destination::File(OutputFile::create(path)?)),
            None => Destination::server(self.client()?, self.spool()?),
        }
    }

    /// The destination, for the log.
    pub fn place(&self) -> String {
        self.output.as_ref().map_or_else(|| without_password(&self.server), |path| path.display().to_string())
    }

    pub fn client(&self) -> Result<Client> {
        let read =
            |path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        Client::new(
            &self.server,
            self.token.as_deref(),
            self.ca_file.as_ref().map(read).transpose()?.as_deref(),
        )
    }

    pub fn spool(&self) -> Result<Spool> {
        let folder = self.spool_dir.clone().unwrap_or_else(|| {
            let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
            let of_user = variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
            let base =
                of_user.filter(|_| !nix::unistd::geteuid().is_root()).unwrap_or_else(|| "/var/lib".into());
            // A folder for each server, so that windows never go to another than they were meant for.
            let server = crc32fast::hash(self.server.trim_end_matches('/').as_bytes());
            base.join(format!("flamekeep-collector/spool-{server:08x}"))
        });
        Spool::open(&folder, self.spool_size).with_context(|| {
            format!("cannot keep a spool in {}; choose a folder with --spool-dir", folder.display())
        })
    }
}
