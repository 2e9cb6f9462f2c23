//! The command line.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};

use crate::captures::CaptureLimits;
use crate::counting::Wanted;
use crate::delivery::{Client, Spool};
use crate::discovery::Rules;
use crate::perf::{Event, Rate};

/// Samples this host, a cgroup, some processes or a command, and sends the stacks to a Flamekeep server.
#[derive(Parser)]
#[command(name = "flamekeep-collector", version, disable_help_subcommand = true)]
#[command(
    override_usage = "flamekeep-collector [OPTIONS] [--pid PID | --cgroup PATH | -- COMMAND...]\n       flamekeep-collector doctor [OPTIONS]"
)]
pub struct Cli {
    #[command(subcommand)]
    pub action: Option<Action>,
    #[command(flatten)]
    pub options: Options,
    /// A command to run and profile, with its children. The collector exits with its status
    #[arg(last = true, conflicts_with_all = ["pids", "cgroup"])]
    pub command: Vec<OsString>,
}

#[derive(Subcommand)]
pub enum Action {
    /// Checks permissions, events, symbols and the server, and gives the fix for each problem
    Doctor,
}

#[derive(Args)]
pub struct Options {
    /// Where to send profiles
    #[arg(
        long,
        global = true,
        env = "FLAMEKEEP_SERVER",
        value_name = "URL",
        default_value = "http://127.0.0.1:4040"
    )]
    pub server: String,
    /// Sent to the server as a bearer token
    #[arg(long, global = true, env = "FLAMEKEEP_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// PEM certificates to trust for an https server, in place of the public authorities
    #[arg(long, global = true, env = "FLAMEKEEP_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Writes the profiles to this file, and uses no server
    #[arg(long, short, global = true, env = "FLAMEKEEP_OUTPUT", value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Sends the server the binaries that are sampled, and their debug files, where it lacks them
    #[arg(long, global = true, env = "FLAMEKEEP_UPLOAD_BINARIES", conflicts_with = "output")]
    pub upload_binaries: bool,

    /// Profiles these running processes, with all their threads and new children
    #[arg(long = "pid", global = true, env = "FLAMEKEEP_PID", value_name = "PID", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(i32::MAX)), conflicts_with = "cgroup")]
    pub pids: Vec<u32>,
    /// Profiles this cgroup and those below it
    #[arg(long, global = true, env = "FLAMEKEEP_CGROUP", value_name = "PATH")]
    pub cgroup: Option<PathBuf>,

    /// Puts all samples in one service, in place of discovering each process's
    #[arg(long, global = true, env = "FLAMEKEEP_SERVICE", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub service: Option<String>,
    /// A label for every profile; may be repeated. The variable takes several, with commas between
    #[arg(long = "label", global = true, env = "FLAMEKEEP_LABEL", value_name = "NAME=VALUE", value_parser = labels)]
    labels: Vec<Vec<(String, String)>>,
    /// A TOML file of rules that rename, label and ignore
    #[arg(long, global = true, env = "FLAMEKEEP_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the host's files are, when the collector runs in a container
    #[arg(long, global = true, env = "FLAMEKEEP_HOST_ROOT", value_name = "DIR", default_value = "/")]
    pub host_root: PathBuf,

    /// `auto` is cycles where the hardware counts them, else cpu-clock; or one of perf's generic names
    #[arg(long, global = true, env = "FLAMEKEEP_EVENT", default_value = "auto", value_parser = event)]
    pub event: EventChoice,
    /// Samples a second on each busy CPU
    #[arg(long, global = true, env = "FLAMEKEEP_FREQUENCY", value_name = "HZ", default_value_t = 99, value_parser = value_parser!(u64).range(1..=100_000))]
    frequency: u64,
    /// Takes a sample every N events (nanoseconds, for a clock), in place of a frequency
    #[arg(long, global = true, env = "FLAMEKEEP_PERIOD", value_name = "N", conflicts_with = "frequency", value_parser = value_parser!(u64).range(1..1 << 63))]
    period: Option<u64>,
    /// Whether to record the instruction of each sample, for annotation
    #[arg(
        long,
        global = true,
        env = "FLAMEKEEP_HOT_ADDRESSES",
        value_name = "HOW",
        default_value = "precise"
    )]
    pub hot_addresses: Addresses,
    /// What to count beside sampling: `default`, perf's generic names and raw events (r1a8), or `off`
    #[arg(long, global = true, env = "FLAMEKEEP_COUNTERS", value_name = "LIST", default_value = "default")]
    pub counters: Wanted,
    /// The length of a window
    #[arg(long, global = true, env = "FLAMEKEEP_INTERVAL", default_value = "10s", value_parser = interval)]
    pub interval: Duration,
    /// Lowers the rate while the collector uses more than this percentage of the CPU time that it profiles
    #[arg(long, global = true, env = "FLAMEKEEP_MAX_OVERHEAD", value_name = "PERCENT", value_parser = percent)]
    pub max_overhead: Option<f64>,
    /// The most memory to share with the kernel, for all CPUs together
    #[arg(long, global = true, env = "FLAMEKEEP_RING_MEMORY", value_name = "SIZE", default_value = "80MiB", value_parser = size)]
    pub ring_memory: u64,

    /// Where windows wait for the server [default: under /var/lib/flamekeep-collector, or a user's ~/.local/state]
    #[arg(long, global = true, env = "FLAMEKEEP_SPOOL_DIR", value_name = "DIR")]
    spool_dir: Option<PathBuf>,
    /// Past this size, or half of the free space, the oldest windows are dropped
    #[arg(long, global = true, env = "FLAMEKEEP_SPOOL_SIZE", value_name = "SIZE", default_value = "256MiB", value_parser = size)]
    spool_size: u64,
    /// Serves Prometheus metrics at this address
    #[arg(long, global = true, env = "FLAMEKEEP_METRICS_LISTEN", value_name = "IP:PORT")]
    pub metrics_listen: Option<SocketAddr>,

    #[command(flatten)]
    pub captures: CaptureLimits,
}

#[derive(Clone, Copy)]
pub enum EventChoice {
    Auto,
    Named(Event),
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Addresses {
    /// With the hardware's precise sampling, where it has that
    Precise,
    /// Wherever the interrupt finds the thread
    Imprecise,
    Off,
}

impl Options {
    pub fn rate(&self) -> Rate {
        self.period.map_or(Rate::Frequency(self.frequency), Rate::Period)
    }

    pub fn labels(&self) -> flamekeep_profile::Labels {
        self.labels.iter().flatten().cloned().collect()
    }

    pub fn rules(&self) -> Result<Rules> {
        self.config.as_deref().map_or_else(|| Ok(Rules::default()), Rules::read)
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

fn event(name: &str) -> Result<EventChoice, String> {
    if name == "auto" { Ok(EventChoice::Auto) } else { name.parse().map(EventChoice::Named) }
}

/// A comma belongs to the value unless another `NAME=` follows it.
fn labels(text: &str) -> Result<Vec<(String, String)>, String> {
    let mut labels: Vec<(String, String)> = Vec::new();
    for piece in text.split(',') {
        match (piece.split_once('='), labels.last_mut()) {
            (Some((name, value)), _) if !name.trim().is_empty() => {
                labels.push((name.trim().to_owned(), value.to_owned()))
            }
            (_, Some((_, value))) => value.extend([",", piece]),
            (_, None) => return Err("a label is NAME=VALUE".to_owned()),
        }
    }
    Ok(labels)
}

fn interval(text: &str) -> Result<Duration, String> {
    let length = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    let allowed = Duration::from_millis(100)..=Duration::from_secs(3600);
    length
        .ok()
        .filter(|length| allowed.contains(length))
        .ok_or_else(|| "give a time from 100ms to 1h, such as 10s".to_owned())
}

fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|&number| number > 0.0 && number <= 100.0)
        .ok_or_else(|| "give a percentage above 0, such as 0.5".to_owned())
}

fn size(text: &str) -> Result<u64, String> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let scale = match unit.trim().to_ascii_lowercase().trim_end_matches('b') {
        "" => Some(1),
        "k" => Some(1000),
        "m" => Some(1_000_000),
        "g" => Some(1_000_000_000),
        "ki" => Some(1 << 10),
        "mi" => Some(1 << 20),
        "gi" => Some(1 << 30),
        _ => None,
    };
    let bytes = scale.zip(digits.parse::<u64>().ok()).and_then(|(scale, number)| number.checked_mul(scale));
    bytes.filter(|&bytes| bytes < 1 << 50).ok_or_else(|| "give a size such as 64MiB or 1GB".to_owned())
}
