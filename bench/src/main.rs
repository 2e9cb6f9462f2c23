//! Flamekeep's storage benchmark. `docs/performance.md` has the method and the figures.

#![forbid(unsafe_code)]

mod fleet;
mod load;
mod process;
mod report;
mod scenarios;
mod stores;
mod time;
mod workload;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::{Args, Parser, value_parser};

use fleet::{Fleet, SAMPLES, WINDOW};
use scenarios::{Scenario, Setup};
use stores::{Api, Parca, Pyroscope};
use time::{MINUTE, Span, now, round_down};
use workload::{StackSource, Workload};

/// Simulates a fleet of collectors
#[derive(Parser)]
enum Command {
    /// Measure Flamekeep against its targets, and print Markdown tables
    Run(RunOptions),
    /// Fill a running server with a simulated fleet's recent history
    Seed(SeedOptions),
}

#[derive(Args)]
struct RunOptions {
    /// What to measure [default: all but those that run only by name]
    #[arg(env = "FLAMEKEEP_BENCH_SCENARIOS", value_delimiter = ',')]
    scenarios: Vec<Scenario>,
    #[command(flatten)]
    stacks: StackOptions,
    /// A profile to replay where a scenario sets a service of few stacks beside the other [default: a seeded one]
    #[arg(long, env = "FLAMEKEEP_BENCH_REPETITIVE_WORKLOAD", value_name = "FILE")]
    repetitive_workload: Option<PathBuf>,
    /// Multiplies every number of hosts
    #[arg(long, env = "FLAMEKEEP_BENCH_SCALE", default_value_t = 1.0)]
    scale: f64,
    /// How long a live load is measured [default: 60 for sustained, 3600 for memory]
    #[arg(long, env = "FLAMEKEEP_BENCH_SECONDS", value_parser = whole_windows)]
    seconds: Option<i64>,
    /// Leave out the baseline, which is a row for each stack in the same Postgres
    #[arg(long, env = "FLAMEKEEP_BENCH_NO_BASELINE")]
    no_baseline: bool,
    /// Also measure a Parca server on this machine
    #[arg(long, env = "FLAMEKEEP_BENCH_PARCA", value_name = "URL", requires = "parca_pid")]
    #[arg(value_parser = plain_http)]
    parca: Option<String>,
    /// That server's process, for its CPU time and memory
    #[arg(long, env = "FLAMEKEEP_BENCH_PARCA_PID", value_name = "PID", requires = "parca")]
    parca_pid: Option<u32>,
    /// Also measure a server on this machine that speaks Pyroscope's protocol
    #[arg(long, env = "FLAMEKEEP_BENCH_PYROSCOPE", value_name = "URL", requires = "pyroscope_pid")]
    #[arg(value_parser = plain_http)]
    pyroscope: Option<String>,
    /// That server's process, for its CPU time and memory
    #[arg(long, env = "FLAMEKEEP_BENCH_PYROSCOPE_PID", value_name = "PID", requires = "pyroscope")]
    pyroscope_pid: Option<u32>,
    /// The server to measure [default: flamekeep, beside this program]
    #[arg(long, env = "FLAMEKEEP_BENCH_SERVER_BINARY", value_name = "FILE")]
    server_binary: Option<PathBuf>,
    /// Where the databases go while they are measured. It should be a disk, with 5 GB free
    #[arg(long, env = "FLAMEKEEP_BENCH_SCRATCH_DIR", value_name = "DIR", default_value = "/var/tmp")]
    scratch_dir: PathBuf,
}

#[derive(Args)]
struct SeedOptions {
    /// The server to fill
    #[arg(long, env = "FLAMEKEEP_SERVER", value_name = "URL", default_value = "http://127.0.0.1:4040")]
    #[arg(value_parser = plain_http)]
    server: String,
    /// A token that may upload
    #[arg(long, env = "FLAMEKEEP_TOKEN", hide_env_values = true)]
    token: Option<String>,
    #[command(flatten)]
    stacks: StackOptions,
    /// The busy services. Hosts are dealt out to them in turn
    #[arg(
        long,
        env = "FLAMEKEEP_BENCH_SERVICES",
        value_delimiter = ',',
        default_value = "api,search,billing"
    )]
    services: Vec<String>,
    /// Hosts in all
    #[arg(long, env = "FLAMEKEEP_BENCH_HOSTS", default_value_t = 30, value_parser = value_parser!(u64).range(1..))]
    hosts: u64,
    /// How far back to begin
    #[arg(long, env = "FLAMEKEEP_BENCH_MINUTES", default_value_t = 60)]
    minutes: u32,
    /// The seconds that each upload covers. Longer windows fill a long range quickly
    #[arg(long, env = "FLAMEKEEP_BENCH_WINDOW", default_value_t = WINDOW, value_parser = whole_windows)]
    window: i64,
}

#[derive(Args)]
struct StackOptions {
    /// A real profile, from whose calls to draw new stacks [default: a seeded, diverse program]
    #[arg(long, env = "FLAMEKEEP_BENCH_WORKLOAD", value_name = "FILE")]
    workload: Option<PathBuf>,
    /// Draw only that profile's own stacks
    #[arg(long, env = "FLAMEKEEP_BENCH_REPLAY", requires = "workload")]
    replay: bool,
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Run(options) => run(options),
        Command::Seed(options) => seed(options),
    }
}

fn run(options: RunOptions) -> Result<()> {
    ensure!(options.scale > 0.0 && options.scale.is_finite(), "--scale must be above zero");
    let beside_this = std::env::current_exe()?.with_file_name("flamekeep");
    let setup = Setup {
        server_binary: options.server_binary.unwrap_or(beside_this),
        scratch_dir: options.scratch_dir,
        workload: options.stacks.workload()?,
        repetitive: Arc::new(match &options.repetitive_workload {
            Some(path) => Workload::read(path, StackSource::Replayed)?,
            None => Workload::repetitive(),
        }),
        scale: options.scale,
        seconds: options.seconds,
        with_baseline: !options.no_baseline,
        parca: options.parca.zip(options.parca_pid).map(|(url, pid)| Parca::new(&url, pid)),
        pyroscope: options.pyroscope.zip(options.pyroscope_pid).map(|(url, pid)| Pyroscope::new(&url, pid)),
    };
    scenarios::run(&setup, &options.scenarios)
}

fn seed(options: SeedOptions) -> Result<()> {
    let seconds = round_down(i64::from(options.minutes) * MINUTE, options.window);
    ensure!(seconds > 0, "--minutes is shorter than one --window");
    let fleet = Fleet {
        workload: options.stacks.workload()?,
        services: options.services,
        hosts: options.hosts,
        has_daemons: true,
        span: Span::ending(round_down(now(), options.window), seconds),
        window: options.window,
        samples: SAMPLES,
    };
    load::fill(&Api::new(&options.server, options.token.as_deref()), &fleet)?;
    println!("Stored {} uploads, from {} to {}.", fleet.uploads(), fleet.span.from, fleet.span.to);
    Ok(())
}

impl StackOptions {
    fn workload(&self) -> Result<Arc<Workload>> {
        let stacks = if self.replay { StackSource::Replayed } else { StackSource::Recombined };
        Ok(Arc::new(match &self.workload {
            Some(path) => Workload::read(path, stacks)?,
            None => Workload::diverse(),
        }))
    }
}

fn plain_http(url: &str) -> Result<String> {
    ensure!(url.starts_with("http://"), "it must start with http://");
    Ok(url.trim_end_matches('/').to_owned())
}

fn whole_windows(text: &str) -> Result<i64> {
    let seconds = i64::from(text.parse::<u32>()?);
    ensure!(seconds > 0 && seconds % WINDOW == 0, "it must be a multiple of {WINDOW} seconds");
    Ok(seconds)
}
