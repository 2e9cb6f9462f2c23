//! A live fleet: 10,000 hosts upload on the clock while somebody asks for a flame graph each second.

use std::sync::Mutex;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Setup;
use crate::fleet::{Fleet, WINDOW};
use crate::load::{fill, in_parallel, progress};
use crate::report::{Target, fact, heading, judged, quantile, rounded};
use crate::stores::{Server, Sink, Store};
use crate::time::{HOUR, Span, now, wait_for_multiple_of};

const HOSTS: u64 = 10_000;
const HOSTS_PER_SERVICE: u64 = 250;
/// With this many in flight, uploads fall behind the clock once each takes 250 ms.
const CONNECTIONS: usize = 250;
/// The first windows create every series and dictionary, and are left out of the figures.
const WARM_UP: i64 = 2 * WINDOW;
const MEMORY_TARGET_MB: f64 = 512.0;

pub fn run(setup: &Setup) -> Result<()> {
    let server = setup.start_server()?;
    let mut fleet = live_fleet(setup, WARM_UP + setup.seconds)?;
    let offered = fleet.hosts as f64 / WINDOW as f64;
    let record = play(&server, &mut fleet)?;

    heading(&format!("Sustained: {} for {} s", description(setup, &fleet), setup.seconds));
    let steady: Vec<&Reading> =
        record.readings.iter().filter(|reading| reading.second >= WARM_UP as f64).collect();
    let [first, .., last] = steady[..] else { anyhow::bail!("the server gave too few readings") };
    let seconds = last.second - first.second;
    let rate = (last.uploads - first.uploads) as f64 / seconds;
    fact("Uploads a second", format!("{} of {offered} offered", rounded(rate)));
    judged(
        "Uploads stored within a window of being due",
        record.punctual_percent(fleet.uploads()),
        "%",
        Target::AtLeast(100.0),
    );
    fact("Cores of server and Postgres", rounded((last.cpu_seconds - first.cpu_seconds) / seconds));
    fact("Upload, from due to acknowledged", spread(&record.upload_ms[first.uploads..]));
    fact("Flame graph of a service's last hour", spread(&record.query_ms));
    fact("Refusals with 429", server.api.refusals());
    let peaks = |gauge: fn(&Reading) -> f64| {
        let quarters = steady.chunks(steady.len().div_ceil(4));
        let peaks =
            quarters.map(|readings| readings.iter().map(|reading| gauge(reading)).fold(0.0, f64::max));
        peaks.map(|peak| peak.to_string()).collect::<Vec<_>>().join(", ")
    };
    fact("Rollup backlog, peak of each quarter", peaks(|reading| reading.backlog));
    fact("Inbox rows, peak of each quarter", peaks(|reading| reading.inbox));
    report_memory("Peak memory of the server", &server)
}

pub fn run_memory(setup: &Setup) -> Result<()> {
    let server = setup.start_server()?;
    let mut fleet = live_fleet(setup, WINDOW)?;
    heading(&format!("Memory: {}", description(setup, &fleet)));
    let mut stored = play(&server, &mut fleet)?.upload_ms.len() as u64;
    report_memory(&format!("Peak with {stored} uploads"), &server)?;

    fleet.span = Span::ending(fleet.span.from, 8 * WINDOW);
    fill(&server, &fleet)?;
    stored += fleet.uploads();
    fleet.span = Span::ending(fleet.span.to, WINDOW);
    stored += play(&server, &mut fleet)?.upload_ms.len() as u64;
    report_memory(&format!("Peak with {stored} uploads"), &server)
}

fn report_memory(measure: &str, server: &Server) -> Result<()> {
    judged(measure, server.peak_memory_bytes()? as f64 / 1e6, " MB", Target::AtMost(MEMORY_TARGET_MB));
    Ok(())
}

fn live_fleet(setup: &Setup, seconds: i64) -> Result<Fleet> {
    let programs =
        setup.workloads.iter().map(|workload| setup.program(workload, WINDOW)).collect::<Result<Vec<_>>>()?;
    let hosts = setup.hosts(HOSTS);
    let names = (0..hosts.div_ceil(HOSTS_PER_SERVICE)).map(|number| format!("live-{number}"));
    let services = names.zip(programs.into_iter().cycle()).collect();
    Ok(Fleet { services, hosts, daemons: true, span: Span::starting(0, seconds) })
}

fn description(setup: &Setup, fleet: &Fleet) -> String {
    let workloads: Vec<&str> = setup.workloads.iter().map(|workload| workload.name.as_str()).collect();
    format!("{} hosts, {} busy services ({})", fleet.hosts, fleet.services.len(), workloads.join(", "))
}

fn spread(milliseconds: &[f64]) -> String {
    let [median, high] = [0.5, 0.99].map(|share| rounded(quantile(milliseconds, share)));
    format!("median {median} ms, 99th percentile {high} ms")
}

struct Record {
    /// In the order of their acknowledgement, and counted from when each was due.
    upload_ms: Vec<f64>,
    query_ms: Vec<f64>,
    readings: Vec<Reading>,
}

struct Reading {
    second: f64,
    uploads: usize,
    cpu_seconds: f64,
    backlog: f64,
    inbox: f64,
}

impl Record {
    fn punctual_percent(&self, offered: u64) -> f64 {
        let punctual = self.upload_ms.iter().filter(|&&delay| delay <= WINDOW as f64 * 1e3).count();
        100.0 * punctual as f64 / offered as f64
    }
}

/// Moves the fleet's span to the present, and sends each upload when it is due. Those that are
/// still unsent a window after the span's end are given up.
fn play(server: &Server, fleet: &mut Fleet) -> Result<Record> {
    let seconds = fleet.span.seconds();
    // Collectors upload a window during the one after it.
    fleet.span = Span::starting(wait_for_multiple_of(WINDOW) - WINDOW, seconds);
    let fleet = &*fleet;
    let bar = progress("Flamekeep: live load".to_owned(), fleet.uploads());
    let upload_ms = Mutex::new(Vec::new());
    let acknowledged = || upload_ms.lock().expect("no holder panics");
    let started = Instant::now();
    let wait_until = |second: f64| sleep(Duration::from_secs_f64(second).saturating_sub(started.elapsed()));
    let elapsed = || started.elapsed().as_secs_f64();
    let ticks =
        || (1..=seconds).take_while(|_| elapsed() < seconds as f64).inspect(|&tick| wait_until(tick as f64));

    let send = |number: u64| {
        let due = number as f64 * WINDOW as f64 / fleet.hosts as f64;
        if elapsed() < (seconds + WINDOW) as f64 {
            wait_until(due);
            server.send(&[fleet.upload(number)?])?;
            acknowledged().push((elapsed() - due) * 1e3);
            bar.inc(1);
        }
        Ok(())
    };
    let ask = |tick: i64| {
        let (service, _) = &fleet.services[tick as usize % fleet.services.len()];
        let asked = elapsed();
        server.flame_graph(service, Span::ending(now(), HOUR))?;
        Ok((elapsed() - asked) * 1e3)
    };
    let read = |_| {
        let (backlog, inbox) = server.api.waiting_rows()?;
        let cpu_seconds = server.cpu_seconds()?;
        Ok(Reading { second: elapsed(), uploads: acknowledged().len(), cpu_seconds, backlog, inbox })
    };
    let (query_ms, readings) = thread::scope(|scope| -> Result<_> {
        let queries = scope.spawn(|| ticks().map(ask).collect::<Result<Vec<_>>>());
        let readings = scope.spawn(|| ticks().map(read).collect::<Result<Vec<_>>>());
        in_parallel(CONNECTIONS, fleet.uploads(), send)?;
        Ok((queries.join().expect("a query panicked")?, readings.join().expect("a reading panicked")?))
    })?;

    let upload_ms = std::mem::take(&mut *acknowledged());
    let sent = fleet.total().weight / u128::from(fleet.uploads()) * upload_ms.len() as u128;
    let weights = fleet.services.iter().map(|(service, _)| server.flame_graph(service, fleet.span));
    let stored = weights.sum::<Result<u128>>()?;
    ensure!(stored == sent, "the server has {stored} ns, but acknowledged {sent}");
    Ok(Record { upload_ms, query_ms, readings })
}
