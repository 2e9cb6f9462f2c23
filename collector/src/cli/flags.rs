//! The flags, with their help and their variables.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};

use super::values::{EventChoice, capture_duration, event, interval, percent, service, size, wall_frequency};
use crate::discovery::ProfileKind;
use crate::sources::counters::Wanted;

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
    pub flags: Flags,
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
pub struct Flags {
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
    pub token: Option<String>,
    /// PEM certificates to trust for an https server, in place of the public authorities
    #[arg(long, global = true, env = "FLAMEKEEP_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// Writes the profiles to this file, and uses no server
    #[arg(long, short, global = true, env = "FLAMEKEEP_COLLECTOR_OUTPUT", value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Sends the server the binaries that are sampled, and their debug files, where it lacks them
    #[arg(long, global = true, env = "FLAMEKEEP_UPLOAD_BINARIES", value_parser = BoolishValueParser::new())]
    pub upload_binaries: bool,

    /// Profiles these running processes, with all their threads and new children
    #[arg(long = "pid", global = true, env = "FLAMEKEEP_PID", value_name = "PID", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(i32::MAX)), conflicts_with = "cgroup")]
    pub pids: Vec<u32>,
    /// Profiles this cgroup and those below it
    #[arg(long, global = true, env = "FLAMEKEEP_CGROUP", value_name = "PATH")]
    pub cgroup: Option<PathBuf>,

    /// Puts all samples in one service, in place of discovering each process's
    #[arg(long, global = true, env = "FLAMEKEEP_SERVICE", value_name = "NAME", value_parser = service)]
    pub service: Option<String>,
    /// A label for every profile; may be repeated. The variable takes several, with commas between
    #[arg(long = "label", global = true, env = "FLAMEKEEP_LABEL", value_name = "NAME=VALUE")]
    pub label_texts: Vec<String>,
    /// A TOML file of rules that rename, label, scrape and ignore
    #[arg(long, global = true, env = "FLAMEKEEP_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where the host's files are, when the collector runs in a container
    #[arg(long, global = true, env = "FLAMEKEEP_HOST_ROOT", value_name = "DIR", default_value = "/")]
    pub host_root: PathBuf,

    /// `auto` is cycles where the hardware counts them, else cpu-clock; or one of perf's generic names
    #[arg(long, global = true, env = "FLAMEKEEP_EVENT", default_value = "auto", value_parser = event)]
    pub event: EventChoice,
    /// Samples a second on each busy CPU
    #[arg(long, global = true, env = "FLAMEKEEP_FREQUENCY", value_name = "HZ", default_value_t = 99, value_parser = value_parser!(u64).range(1..=100_000))]
    pub frequency: u64,
    /// Takes a sample every N events (nanoseconds, for a clock), in place of a frequency
    #[arg(long, global = true, env = "FLAMEKEEP_PERIOD", value_name = "N", conflicts_with = "frequency", value_parser = value_parser!(u64).range(1..1 << 63))]
    pub period: Option<u64>,
    /// How often a second to look at every thread, for `wall` profiles; 0 turns them off [default: 1, or 0 with --output]
    #[arg(long, global = true, env = "FLAMEKEEP_WALL_FREQUENCY", value_name = "HZ", value_parser = wall_frequency)]
    pub wall_frequency: Option<f64>,
    /// Whether to record the instruction of each sample, for annotation
    #[arg(
        long,
        global = true,
        env = "FLAMEKEEP_HOT_ADDRESSES",
        value_name = "HOW",
        default_value = "imprecise"
    )]
    pub hot_addresses: Addresses,
    /// Show the native code of Java, Python, Node, Ruby and PHP in place of their own functions, and load no BPF
    #[arg(long, global = true, env = "FLAMEKEEP_NATIVE_ONLY", value_parser = BoolishValueParser::new())]
    pub native_only: bool,
    /// What to count beside sampling: `default`, perf's generic names and raw events (r1a8), or `off`
    #[arg(long, global = true, env = "FLAMEKEEP_COUNTERS", value_name = "LIST", default_value = "default")]
    pub counters: Wanted,
    /// The length of a window
    #[arg(long, global = true, env = "FLAMEKEEP_INTERVAL", default_value = "10s", value_parser = interval)]
    pub interval: Duration,
    /// Lowers the rate while the collector uses more than this percentage of the CPU time that it profiles, or of one CPU if that is more
    #[arg(long, global = true, env = "FLAMEKEEP_MAX_OVERHEAD", value_name = "PERCENT", value_parser = percent)]
    pub max_overhead: Option<f64>,
    /// The most memory to share with the kernel, for all CPUs together
    #[arg(long, global = true, env = "FLAMEKEEP_RING_MEMORY", value_name = "SIZE", default_value = "80MiB", value_parser = size)]
    pub ring_memory: u64,

    /// Where windows wait for the server [default: under /var/lib/flamekeep-collector, or a user's ~/.local/state]
    #[arg(long, global = true, env = "FLAMEKEEP_SPOOL_DIR", value_name = "DIR")]
    pub spool_dir: Option<PathBuf>,
    /// Past this size, or half of the free space, the oldest windows are dropped
    #[arg(long, global = true, env = "FLAMEKEEP_SPOOL_SIZE", value_name = "SIZE", default_value = "256MiB", value_parser = size)]
    pub spool_size: u64,
    /// Serves Prometheus metrics at this address
    #[arg(long, global = true, env = "FLAMEKEEP_METRICS_LISTEN", value_name = "IP:PORT")]
    pub metrics_listen: Option<SocketAddr>,

    #[command(flatten)]
    pub captures: CaptureFlags,
    #[command(flatten)]
    pub scrape: ScrapeFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Scraping")]
pub struct ScrapeFlags {
    /// Fetches the profiles of a server of /debug/pprof in each interval; may be repeated. Needs --service or a command
    #[arg(
        long,
        global = true,
        env = "FLAMEKEEP_SCRAPE",
        value_name = "URL",
        value_delimiter = ',',
        hide_env_values = true
    )]
    pub scrape: Vec<String>,
    /// Which of heap, goroutine, mutex, block and cpu to fetch [default: those that it has, but for cpu]
    #[arg(
        long,
        global = true,
        env = "FLAMEKEEP_SCRAPE_PROFILES",
        value_name = "LIST",
        value_delimiter = ','
    )]
    pub scrape_profiles: Vec<ProfileKind>,
    /// Sent to the one server that --scrape names, as a bearer token
    #[arg(long, global = true, env = "FLAMEKEEP_SCRAPE_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    pub scrape_token: Option<String>,
    /// PEM certificates to trust for --scrape, in place of the public authorities
    #[arg(long, global = true, env = "FLAMEKEEP_SCRAPE_CA_FILE", value_name = "FILE")]
    pub scrape_ca_file: Option<PathBuf>,
    /// Samples nothing. So does --scrape without a command, --pid or --cgroup
    #[arg(long, global = true, env = "FLAMEKEEP_SCRAPE_ONLY", value_parser = BoolishValueParser::new())]
    pub scrape_only: bool,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Captures on demand")]
pub struct CaptureFlags {
    /// How many captures may run at once. With 0, the collector does not ask the server for any
    #[arg(long, global = true, env = "FLAMEKEEP_MAX_CAPTURES", value_name = "N", default_value_t = 4, value_parser = value_parser!(u8).range(..=32))]
    pub max_captures: u8,
    /// A capture that asks for more gets this
    #[arg(long, global = true, env = "FLAMEKEEP_MAX_CAPTURE_FREQUENCY", value_name = "HZ", default_value_t = 1999, value_parser = value_parser!(u32).range(1..=100_000))]
    pub max_capture_frequency: u32,
    /// A capture that asks for longer gets this
    #[arg(long, global = true, env = "FLAMEKEEP_MAX_CAPTURE_DURATION", value_name = "TIME", default_value = "5m", value_parser = capture_duration)]
    pub max_capture_duration: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Addresses {
    /// With the hardware's precise sampling, where it has that. Many stacks then lack their callers
    Precise,
    /// Wherever the interrupt finds the thread
    Imprecise,
    Off,
}
