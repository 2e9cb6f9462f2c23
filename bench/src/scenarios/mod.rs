//! The measurements. Each starts a new server, and fails if an answer's total is not what was sent.

mod comparison;
mod growth;
mod history;
mod hour;
mod ingest;
mod sustained;
mod waiting;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::fleet::{Program, Workload};
use crate::report::{quantile, rounded};
use crate::stores::{Pyroscope, Server, Store};
use crate::time::Span;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scenario {
    /// A flame graph of 100 hosts over an hour
    Flamegraph,
    /// Bytes on disk for each sample of that hour
    Disk,
    /// Flame graphs of 30 days against 1, and of 1,000 hosts against 100
    History,
    /// A comparison of 1,000 hosts over a day, against its flame graph
    Comparison,
    /// Uploads stored for each second of CPU time
    Ingest,
    /// 10,000 hosts uploading live, with queries running
    Sustained,
    /// The server's memory under that load, and with ten times the data
    Memory,
    /// Time and memory at ten times the usual size of each thing that has a limit
    Growth,
    /// 10,000 collectors that wait for captures
    Waiting,
}

pub struct Setup {
    pub server_binary: PathBuf,
    pub scratch_dir: PathBuf,
    /// Never empty.
    pub workloads: Vec<Arc<Workload>>,
    pub tail_percent: f64,
    pub scale: f64,
    pub seconds: i64,
    pub with_baseline: bool,
    pub pyroscope: Option<Pyroscope>,
}

pub fn run(setup: &Setup, chosen: &[Scenario]) -> Result<()> {
    let wanted = |scenario| chosen.is_empty() || chosen.contains(&scenario);
    if wanted(Scenario::Flamegraph) || wanted(Scenario::Disk) {
        let hour = hour::Hour::store(setup)?;
        if wanted(Scenario::Disk) {
            hour.report_disk()?;
        }
        if wanted(Scenario::Flamegraph) {
            hour.report_flame_graph(setup)?;
        }
    }
    type Measure = fn(&Setup) -> Result<()>;
    let others: [(Scenario, Measure); 7] = [
        (Scenario::History, history::run),
        (Scenario::Comparison, comparison::run),
        (Scenario::Ingest, ingest::run),
        (Scenario::Sustained, sustained::run),
        (Scenario::Memory, sustained::run_memory),
        (Scenario::Growth, growth::run),
        (Scenario::Waiting, waiting::run),
    ];
    others.into_iter().filter(|(scenario, _)| wanted(*scenario)).try_for_each(|(_, measure)| measure(setup))
}

impl Setup {
    fn start_server(&self) -> Result<Server> {
        Server::start(&self.server_binary, &self.scratch_dir)
    }

    fn hosts(&self, at_full_scale: u64) -> u64 {
        ((at_full_scale as f64 * self.scale).round() as u64).max(1)
    }

    fn program(&self, workload: &Arc<Workload>, window: i64) -> Result<Arc<Program>> {
        Ok(Program::prepare(workload, self.tail_percent, window)?)
    }
}

/// A flame graph to ask for, and its right total.
#[derive(Clone, Copy)]
struct Question<'a> {
    service: &'a str,
    span: Span,
    weight: u128,
}

struct Timing {
    median_ms: f64,
    mean_cpu_ms: f64,
}

impl Question<'_> {
    /// Gives the milliseconds that the answer took.
    fn ask(&self, store: &dyn Store) -> Result<f64> {
        let started = Instant::now();
        let weight = store.flame_graph(self.service, self.span)?;
        let Self { service, weight: sent, .. } = *self;
        ensure!(weight == sent, "{} has {weight} ns for {service}, but was sent {sent}", store.name());
        Ok(started.elapsed().as_secs_f64() * 1e3)
    }

    fn time_warm(&self, store: &dyn Store, repeats: usize) -> Result<Timing> {
        self.ask(store)?;
        let before = store.cpu_seconds()?;
        let times = (0..repeats).map(|_| self.ask(store)).collect::<Result<Vec<_>>>()?;
        let mean_cpu_ms = (store.cpu_seconds()? - before) * 1e3 / repeats as f64;
        Ok(Timing { median_ms: quantile(&times, 0.5), mean_cpu_ms })
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ms ({} ms of CPU)", rounded(self.median_ms), rounded(self.mean_cpu_ms))
    }
}
