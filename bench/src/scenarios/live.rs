//! A live fleet: hosts upload on the clock while somebody asks for a flame graph each second.

use std::sync::Mutex;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::Setup;
use crate::fleet::{Fleet, WINDOW};
use crate::load::{in_parallel, progress};
use crate::report::{Target, fact, heading, judged, quantile, rounded};
use crate::stores::{PprofStore, Server, Sink, Store, unless_refused};
use crate::time::{HOUR, MINUTE, Span, now, wait_for_multiple_of};

const HOSTS_PER_SERVICE: u64 = 50;
/// With this many in flight, 1,000 uploads a second fall behind the clock once each takes 250 ms.
const CONNECTIONS: usize = 250;
/// The first windows create every series and dictionary, and are left out of the figures.
const WARM_UP: i64 = 2 * WINDOW;
const MEMORY_TARGET_MB: f64 = 512.0;

pub fn run_sustained(setup: &Setup) -> Result<()> {
    let (server, seconds) = (setup.start_server()?, setup.seconds.unwrap_or(MINUTE));
    let mut fleet = live_fleet(setup, setup.hosts(500), WARM_UP + seconds);
    let record = play(&server, &mut fleet)?;

    heading(&format!("{} for {seconds} s: {}", description(&fleet), setup.workload.name));
    let steady = &record.readings[record.readings.partition_point(|it| it.second < WARM_UP as f64)..];
    let [first, .., last] = steady else { bail!("the server gave too few readings") };
    let seconds = last.second - first.second;
    let rate = (last.uploads - first.uploads) as f64 / seconds;
    fact("Uploads a second", format!("{} of {} offered", rounded(rate), fleet.hosts as f64 / WINDOW as f64));
    fact("Cores of server and Postgres", rounded((last.cpu_seconds - first.cpu_seconds) / seconds));
    fact("Upload, from due to acknowledged", spread(&record.upload_ms[first.uploads..]));
    fact("Uploads that were put off with 429", server.api.refusals());
    fact("Rollup backlog, peak of each quarter", listed(&peaks(steady, 4, |it| it.backlog)));
    fact("Inbox rows, peak of each quarter", listed(&peaks(steady, 4, |it| it.inbox)));
    record.report(&server, &fleet)
}

pub fn run_memory(setup: &Setup) -> Result<()> {
    let (server, seconds) = (setup.start_server()?, setup.seconds.unwrap_or(HOUR));
    let mut fleet = live_fleet(setup, setup.hosts(200), seconds);
    let record = play(&server, &mut fleet)?;

    heading(&format!("Memory with {} for {seconds} s: {}", description(&fleet), setup.workload.name));
    let sixths = peaks(&record.readings, 6, |it| it.resident_mb.round());
    // Caches fill in the first.
    let [_, second, .., last] = sixths[..] else { bail!("the server gave too few readings") };
    fact("Resident MB, peak of each sixth", listed(&sixths));
    judged("The last sixth against the second", last / second, "×", Target::AtMost(1.1));
    record.report(&server, &fleet)
}

fn live_fleet(setup: &Setup, hosts: u64, seconds: i64) -> Fleet {
    let services = (0..hosts.div_ceil(HOSTS_PER_SERVICE)).map(|number| format!("live-{number}")).collect();
    let fleet = Fleet::of_one_service("live", &setup.workload, hosts, Span::starting(0, seconds));
    Fleet { services, has_daemons: true, ..fleet }
}

fn description(fleet: &Fleet) -> String {
    format!("{} live hosts of {} busy services", fleet.hosts, fleet.services.len())
}

fn peaks(readings: &[Reading], parts: usize, gauge: fn(&Reading) -> f64) -> Vec<f64> {
    let parts = readings.chunks(readings.len().div_ceil(parts).max(1));
    parts.map(|readings| readings.iter().map(gauge).fold(0.0, f64::max)).collect()
}

fn listed(values: &[f64]) -> String {
    Vec::from_iter(values.iter().map(f64::to_string)).join(", ")
}

fn spread(milliseconds: &[f64]) -> String {
    let [median, high] = [0.5, 0.99].map(|share| rounded(quantile(milliseconds, share)));
    format!("median {median} ms, 99th percentile {high} ms")
}

struct Record {
    /// In the order of their acknowledgement, and counted from when each was due.
    upload_ms: Vec<f64>,
    /// `None` for one that was refused.
    query_ms: Vec<Option<f64>>,
    readings: Vec<Reading>,
}

struct Reading {
    second: f64,
    uploads: usize,
    cpu_seconds: f64,
    backlog: f64,
    inbox: f64,
    resident_mb: f64,
}

impl Record {
    fn report(&self, server: &Server, fleet: &Fleet) -> Result<()> {
        let punctual = self.upload_ms.iter().filter(|&&delay| delay <= WINDOW as f64 * 1e3).count();
        let percent = 100.0 * punctual as f64 / fleet.uploads() as f64;
        judged("Uploads stored within a window of being due", percent, "%", Target::AtLeast(100.0));
        let answered = Vec::from_iter(self.query_ms.iter().flatten().copied());
        fact("Flame graph of a service's last hour", spread(&answered));
        judged(
            "Refused flame graphs",
            (self.query_ms.len() - answered.len()) as f64,
            "",
            Target::AtMost(0.0),
        );
        let peak = server.peak_memory_bytes()? as f64 / 1e6;
        judged("Peak memory of the server", peak, " MB", Target::AtMost(MEMORY_TARGET_MB));
        Ok(())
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
        let service = &fleet.services[tick as usize % fleet.services.len()];
        let asked = elapsed();
        let answer = unless_refused(server.flame_graph(service, Span::ending(now(), HOUR)))?;
        Ok(answer.is_ok().then(|| (elapsed() - asked) * 1e3))
    };
    let read = |_| {
        let (backlog, inbox) = server.api.waiting_rows()?;
        let (cpu_seconds, resident_mb) = (server.cpu_seconds()?, server.resident_bytes()? as f64 / 1e6);
        Ok(Reading {
            second: elapsed(),
            uploads: acknowledged().len(),
            cpu_seconds,
            backlog,
            inbox,
            resident_mb,
        })
    };
    let (query_ms, readings) = thread::scope(|scope| -> Result<_> {
        let queries = scope.spawn(|| ticks().map(ask).collect::<Result<Vec<_>>>());
        let readings = scope.spawn(|| ticks().map(read).collect::<Result<Vec<_>>>());
        in_parallel(CONNECTIONS, fleet.uploads(), send)?;
        Ok((queries.join().expect("a query panicked")?, readings.join().expect("a reading panicked")?))
    })?;

    let upload_ms = std::mem::take(&mut *acknowledged());
    let sent = fleet.total().weight / u128::from(fleet.uploads()) * upload_ms.len() as u128;
    let mut total = 0;
    for service in &fleet.services {
        total += server.api.timeline_total(service, fleet.span)?;
    }
    ensure!(total == sent, "the server has {total} ns, but acknowledged {sent}");
    Ok(Record { upload_ms, query_ms, readings })
}
