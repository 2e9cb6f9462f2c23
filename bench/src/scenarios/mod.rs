//! The measurements. Each starts a new server, and fails if an answer's total is not what was sent.

mod comparison;
mod disk;
mod flamegraph;
mod fleet;
mod growth;
mod history;
mod live;
mod peers;
mod query;
mod waiting;
mod watching;
mod workloads;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use clap::ValueEnum;

use crate::stores::{Parca, Pyroscope, Server};
use crate::workload::Workload;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scenario {
    /// How diverse the two workloads are
    Workloads,
    /// An hour of 10 hosts, beside the baseline: its flame graph, and the CPU time and space to store it
    Flamegraph,
    /// 30 days against 1: the time and memory of a flame graph, and how right `top` is
    History,
    /// 365 days against 1
    Year,
    /// 1,000 hosts against 100
    Hosts,
    /// A comparison of 100 hosts, against their flame graph
    Comparison,
    /// Disk for each core once retention is full
    Disk,
    /// The overviews of 2,000 services
    Fleet,
    /// The same pprof files, in Flamekeep and in the servers of --parca and --pyroscope
    Peers,
    /// 500 hosts that upload on the clock, with queries running
    Sustained,
    /// Only by name: whether memory stays level over an hour of steady load
    Memory,
    /// Only by name: time and memory at ten times the usual size of each thing that has a limit
    Growth,
    /// Only by name: 10,000 collectors that wait for captures
    Waiting,
    /// Only by name: looking for findings in 2,000 services
    Watching,
}

pub struct Setup {
    pub server_binary: PathBuf,
    pub scratch_dir: PathBuf,
    pub workload: Arc<Workload>,
    /// What `workload` is set against.
    pub repetitive: Arc<Workload>,
    pub scale: f64,
    /// Of a live load, in place of the scenario's own length.
    pub seconds: Option<i64>,
    pub with_baseline: bool,
    pub parca: Option<Parca>,
    pub pyroscope: Option<Pyroscope>,
}

pub fn run(setup: &Setup, named: &[Scenario]) -> Result<()> {
    let only_by_name = [Scenario::Memory, Scenario::Growth, Scenario::Waiting, Scenario::Watching];
    let usual =
        Vec::from_iter(Scenario::value_variants().iter().copied().filter(|it| !only_by_name.contains(it)));
    for scenario in if named.is_empty() { &usual } else { named } {
        let started = Instant::now();
        match scenario {
            Scenario::Workloads => workloads::run(setup),
            Scenario::Flamegraph => flamegraph::run(setup)?,
            Scenario::History => history::run_month(setup)?,
            Scenario::Year => history::run_year(setup)?,
            Scenario::Hosts => history::run_hosts(setup)?,
            Scenario::Comparison => comparison::run(setup)?,
            Scenario::Disk => disk::run(setup)?,
            Scenario::Fleet => fleet::run(setup)?,
            Scenario::Peers => peers::run(setup)?,
            Scenario::Sustained => live::run_sustained(setup)?,
            Scenario::Memory => live::run_memory(setup)?,
            Scenario::Growth => growth::run(setup)?,
            Scenario::Waiting => waiting::run(setup)?,
            Scenario::Watching => watching::run(setup)?,
        }
        println!("\nThat took {} s.", started.elapsed().as_secs());
    }
    Ok(())
}

impl Setup {
    fn start_server(&self) -> Result<Server> {
        Server::start(&self.server_binary, &self.scratch_dir)
    }

    fn hosts(&self, at_full_scale: u64) -> u64 {
        ((at_full_scale as f64 * self.scale).round() as u64).max(1)
    }
}
