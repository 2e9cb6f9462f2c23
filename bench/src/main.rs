//! Flamekeep's storage benchmark. `docs/performance.md` has the method and the figures.

#![forbid(unsafe_code)]

mod fleet;
mod load;
mod process;
mod report;
mod scenarios;
mod stores;
mod time;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::{Args, Parser, value_parser};

use fleet::{Fleet, Program, WINDOW, Workload};
use scenarios::{Scenario, Setup};
use stores::{Api, Pyroscope};
use time::{MINUTE, Span, now, round_down};

/// Simulates a fleet of collectors
#[derive(Parser)]
enum Command {
    /// Measure Flamekeep beside a row for each stack in the same Postgres, and print Markdown tables
    Run(RunOptions),
    /// Fill a running server with a simulated fleet's recent history
    Seed(SeedOptions),
}

#[derive(Args)]
struct RunOptions {
    /// What to measure [default: everything]
    #[arg(env = "FLAMEKEEP_BENCH_SCENARIOS", value_delimiter = ',')]
    scenarios: Vec<Scenario>,
    #[command(flatten)]
    stacks: StackOptions,
    /// Multiplies every number of hosts
    #[arg(long, env = "FLAMEKEEP_BENCH_SCALE", default_value_t = 1.0)]
    scale: f64,
    /// How long the sustained load is measured
    #[arg(long, env = "FLAMEKEEP_BENCH_SECONDS", default_value_t = 60, value_parser = whole_windows)]
    seconds: i64,
    /// Leave out the baseline, which takes most of the time
    #[arg(long, env = "FLAMEKEEP_BENCH_NO_BASELINE")]
    no_baseline: bool,
    /// Also measure a server on this machine that speaks Pyroscope's protocol
    #[arg(long, env = "FLAMEKEEP_BENCH_PYROSCOPE", value_name = "URL", requires = "pyroscope_pid")]
    #[arg(value_parser = plain_http)]
    pyroscope: Option<String>,
    /// That server's process, for its CPU time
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
    /// Profiles to draw stacks from. Scenarios with one service use the first [default: a seeded one]
    #[arg(long, env = "FLAMEKEEP_BENCH_WORKLOAD", value_name = "FILE", num_args = 1..)]
    workload: Vec<PathBuf>,
    /// The share of samples in the long tail of new stacks
    #[arg(long, env = "FLAMEKEEP_BENCH_TAIL_PERCENT", default_value_t = 2.0)]
    tail_percent: f64,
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
        workloads: options.stacks.workloads()?,
        tail_percent: options.stacks.tail_percent,
        scale: options.scale,
        seconds: options.seconds,
        with_baseline: !options.no_baseline,
        pyroscope: options.pyroscope.zip(options.pyroscope_pid).map(|(url, pid)| Pyroscope::new(&url, pid)),
    };
    scenarios::run(&setup, &options.scenarios)
}

fn seed(options: SeedOptions) -> Result<()> {
    let seconds = round_down(i64::from(options.minutes) * MINUTE, options.window);
    ensure!(seconds > 0, "--minutes is shorter than one --window");
    let prepare = |workload| Program::prepare(workload, options.stacks.tail_percent, options.window);
    let workloads = options.stacks.workloads()?;
    let programs = workloads.iter().map(prepare).collect::<Result<Vec<_>, _>>()?;
    let fleet = Fleet {
        services: options.services.into_iter().zip(programs.into_iter().cycle()).collect(),
        hosts: options.hosts,
        daemons: true,
        span: Span::ending(round_down(now(), options.window), seconds),
    };
    load::fill(&Api::new(&options.server, options.token.as_deref()), &fleet)?;
    println!("Stored {} uploads, from {} to {}.", fleet.uploads(), fleet.span.from, fleet.span.to);
    Ok(())
}

impl StackOptions {
    fn workloads(&self) -> Result<Vec<Arc<Workload>>> {
        ensure!((0.0..=100.0).contains(&self.tail_percent), "--tail-percent must be from 0 to 100");
        if self.workload.is_empty() {
            return Ok(vec![Arc::new(Workload::builtin())]);
        }
        self.workload.iter().map(|path| Workload::read(path).map(Arc::new)).collect()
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
