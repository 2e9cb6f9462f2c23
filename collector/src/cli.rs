//! The command line.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, value_parser};
use flamekeep_profile::Labels;

use crate::captures::CaptureLimits;
use crate::deliver::{Client, Spool};
use crate::discovery::{Rules, check_label, check_service};
use crate::sources::counters::Wanted;
use crate::sources::perf::{Event, Rate};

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
    #[arg(skip)]
    pub is_service_from_variable: bool,
    /// A label for every profile; may be repeated. The variable takes several, with commas between
    #[arg(long = "label", global = true, env = "FLAMEKEEP_LABEL", value_name = "NAME=VALUE")]
    label_texts: Vec<String>,
    #[arg(skip)]
    pub labels: Labels,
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
    pub captures: CaptureFlags,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Captures on demand")]
pub struct CaptureFlags {
    /// How many captures may run at once. With 0, the collector does not ask the server for any
    #[arg(long, global = true, env = "FLAMEKEEP_MAX_CAPTURES", value_name = "N", default_value_t = 4, value_parser = value_parser!(u8).range(..=32))]
    pub max_captures: u8,
    /// A capture that asks for more gets this
    #[arg(long, global = true, env = "FLAMEKEEP_MAX_CAPTURE_FREQUENCY", value_name = "HZ", default_value_t = 1999, value_parser = value_parser!(u32).range(1..=100_000))]
    max_capture_frequency: u32,
    /// A capture that asks for longer gets this
    #[arg(long, global = true, env = "FLAMEKEEP_MAX_CAPTURE_DURATION", value_name = "TIME", default_value = "5m", value_parser = capture_duration)]
    max_capture_duration: Duration,
}

impl CaptureFlags {
    pub fn limits(&self) -> CaptureLimits {
        let &Self { max_captures, max_capture_frequency, max_capture_duration } = self;
        CaptureLimits { max_captures, max_capture_frequency, max_capture_duration }
    }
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

impl Cli {
    /// Exits over a mistake.
    pub fn read() -> Self {
        Self::of(&Self::command().get_matches())
            .unwrap_or_else(|error| Self::command().error(ErrorKind::ValueValidation, error).exit())
    }

    fn of(matches: &ArgMatches) -> Result<Self> {
        let mut cli = Self::from_arg_matches(matches)?;
        let options = &mut cli.options;
        let is_from_variable = |id| matches.value_source(id) == Some(ValueSource::EnvVariable);
        options.is_service_from_variable = is_from_variable("service");
        if is_from_variable("label_texts") {
            options.label_texts = split_labels(&options.label_texts.concat());
        }
        options.labels = options.label_texts.iter().map(|text| label(text)).collect::<Result<_>>()?;
        // clap would take a variable that says no for a conflict too.
        ensure!(
            !(options.upload_binaries && options.output.is_some()),
            "--upload-binaries cannot be used with --output"
        );
        Ok(cli)
    }
}

impl Options {
    pub fn rate(&self) -> Rate {
        self.period.map_or(Rate::Frequency(self.frequency), Rate::Period)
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

fn service(name: &str) -> Result<String> {
    check_service(name).map(|()| name.to_owned())
}

fn label(text: &str) -> Result<(String, String)> {
    let (name, value) =
        text.split_once('=').with_context(|| format!("a label is NAME=VALUE, not {text:?}"))?;
    check_label(name.trim(), value)?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// A comma belongs to the value unless another `NAME=` follows it.
fn split_labels(text: &str) -> Vec<String> {
    let mut labels: Vec<String> = Vec::new();
    for piece in text.split(',') {
        let has_name = piece.split_once('=').is_some_and(|(name, _)| !name.trim().is_empty());
        match labels.last_mut() {
            Some(last) if !has_name => last.extend([",", piece]),
            _ => labels.push(piece.to_owned()),
        }
    }
    labels
}

fn interval(text: &str) -> Result<Duration, String> {
    duration(text, Duration::from_millis(100)..=Duration::from_secs(3600))
}

fn capture_duration(text: &str) -> Result<Duration, String> {
    duration(text, Duration::from_secs(1)..=Duration::from_secs(3600))
}

/// A bare number is seconds.
pub fn duration(text: &str, allowed: RangeInclusive<Duration>) -> Result<Duration, String> {
    let length = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    length.ok().filter(|length| allowed.contains(length)).ok_or_else(|| {
        let [shortest, longest] = [*allowed.start(), *allowed.end()].map(humantime::format_duration);
        format!("give a time from {shortest} to {longest}, such as 10s")
    })
}

fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|&number| number > 0.0 && number <= 100.0)
        .ok_or_else(|| "give a percentage above 0, such as 0.5".to_owned())
}

fn size(text: &str) -> Result<u64, String> {
    let bytes = text.parse().ok().map(|ByteSize(bytes)| bytes);
    bytes.filter(|&bytes| bytes < 1 << 50).ok_or_else(|| "give a size such as 64MiB or 1.5GB".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(words: &str) -> Result<Options> {
        let words = ["flamekeep-collector"].into_iter().chain(words.split(' '));
        Ok(Cli::of(&Cli::command().try_get_matches_from(words)?)?.options)
    }

    #[test]
    fn a_flag_gives_one_label_with_any_value() {
        let wanted = Labels::from([("a".into(), "x,b=y".into()), ("c".into(), "=".into())]);
        assert_eq!(options("--label a=x,b=y --label c==").unwrap().labels, wanted);
        assert_eq!(options("doctor --label a=x,b=y --label c==").unwrap().labels, wanted);
    }

    #[test]
    fn sizes_take_fractions_and_events_their_other_names() {
        let read = options("--ring-memory 1.5GiB --spool-size 64m --event cs --counters cs,faults").unwrap();
        assert_eq!((read.ring_memory, read.spool_size), (3 << 29, 64_000_000));
        assert!(matches!(read.event, EventChoice::Named(event) if event.name == "context-switches"));
        assert_eq!(read.counters, "context-switches,page-faults".parse().unwrap());
    }

    #[test]
    fn what_the_server_would_refuse_is_refused_at_the_start() {
        let long = "x".repeat(2049);
        for (words, cause) in [
            ("--service [host]", "kept for the counters"),
            ("--service shop@capture-0123456789ab", "kept for the results"),
            (&format!("--service {long}"), "1 to 2048 bytes"),
            (&format!("--label a={long}"), "at most 2048 bytes"),
            ("--label =x", "needs a name"),
            ("--upload-binaries --output out", "cannot be used with"),
            ("--max-capture-duration 500ms", "from 1s to 1h"),
        ] {
            let error = options(words).err().expect(words).to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
