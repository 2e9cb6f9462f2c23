//! What looking for findings costs. Waiting for a day of looks would take a day, so each kind is timed, and
//! multiplied by how often a quiet service gets it.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Setup;
use crate::fleet::Fleet;
use crate::load::fill;
use crate::report::{Target, fact, heading, judged, rounded};
use crate::stores::{Server, Store};
use crate::time::{DAY, HOUR, MINUTE, Span, now, round_down};

const SERVICES: f64 = 2_000.0;
const ROUNDS: u32 = 5;

/// Each kind of look, with how many there are in a day.
const LOOKS: [(&str, f64); 5] =
    [("glance", 144.0), ("minutes", 12.0), ("hours", 4.0), ("days", 1.0), ("week", 5.0)];

pub fn run(setup: &Setup) -> Result<()> {
    for workload in [&setup.repetitive, &setup.workload] {
        let hosts = setup.hosts(20);
        let services = Vec::from_iter((0..hosts).map(|number| format!("watched-{number}")));
        let end = round_down(now(), 5 * MINUTE);
        let minutes = round_down(end - 3 * HOUR, HOUR);
        let hours = round_down(minutes - 4 * DAY, DAY);
        let all = Fleet::of_one_service("", workload, hosts, Span { from: hours - 56 * DAY, to: end });
        let server = setup.start_server()?;
        for (from, to, window) in
            [(all.span.from, hours, DAY), (hours, minutes, HOUR), (minutes, end, 5 * MINUTE)]
        {
            let (services, span) = (services.clone(), Span { from, to });
            fill(&server, &Fleet { services, span, window, samples: 3_000, ..all.clone() })?;
        }
        server.settle()?;
        server.postgres.vacuum()?;
        look_at_all(&server, hosts)?;

        let (before, cpu_before) = (seconds(&server)?, server.cpu_seconds()?);
        let started = Instant::now();
        (0..ROUNDS).try_for_each(|_| look_at_all(&server, hosts))?;
        let (cpu, took) = (server.cpu_seconds()? - cpu_before, started.elapsed());
        let after = seconds(&server)?;
        let cpu_before = server.cpu_seconds()?;
        sleep(took);
        let cpu = cpu - (server.cpu_seconds()? - cpu_before);

        heading(&format!("Watching for findings: {}", workload.name));
        let cpu_share =
            cpu / after.iter().zip(&before).map(|(after, before)| after[0] - before[0]).sum::<f64>();
        let mut daily = 0.0;
        for ((name, in_a_day), (after, before)) in LOOKS.into_iter().zip(after.into_iter().zip(before)) {
            let each = cpu_share * (after[0] - before[0]) / (after[1] - before[1]);
            fact(&format!("CPU time of one `{name}`"), format!("{} ms", rounded(1000.0 * each)));
            daily += in_a_day * each;
        }
        let percent = 100.0 * SERVICES * daily / DAY as f64;
        judged("2,000 such services, with Postgres", percent, "% of a core", Target::AtMost(5.0));
    }
    Ok(())
}

/// A service that the watcher has no note of gets each kind of look once.
fn look_at_all(server: &Server, services: u64) -> Result<()> {
    let (mut postgres, started) = (server.postgres.connect()?, Instant::now());
    postgres.batch_execute("delete from watches")?;
    let done = "select count(*) from watches where service_id not in (select service_id from late_ranges)";
    while postgres.query_one(done, &[])?.get::<_, i64>(0) < services as i64 {
        ensure!(started.elapsed() < Duration::from_secs(3600), "the watcher has stopped");
        sleep(Duration::from_secs(1));
    }
    Ok(())
}

/// For each kind of look, the time that all have taken and their number.
fn seconds(server: &Server) -> Result<Vec<[f64; 2]>> {
    let of_look = |(name, _): &(&str, f64)| {
        let [sum, count] =
            ["sum", "count"].map(|part| format!("flamekeep_look_seconds_{part}{{look=\"{name}\"}}"));
        server.api.gauges([&sum, &count])
    };
    LOOKS.iter().map(of_look).collect()
}
