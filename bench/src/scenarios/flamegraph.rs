//! An hour of one service in a collector's own windows: what storing it takes, and its flame graph.

use anyhow::Result;

use super::Setup;
use super::query::{measure_cold, time_warm};
use crate::fleet::{Fleet, Truth, WINDOW};
use crate::load::send_all;
use crate::report::{Figure, Target, fact, heading, judged, rounded};
use crate::stores::{Baseline, Postgres, Sink, Store};
use crate::time::{HOUR, MINUTE, Span, yesterday_evening};

struct Costs {
    uploads_per_cpu_second: Figure,
    bytes_per_sample: Figure,
    flame_graph_ms: Figure,
}

pub fn run(setup: &Setup) -> Result<()> {
    // "The last hour" is seldom a bucket, so this one is cut off the edges of every tier.
    let span = Span::starting(yesterday_evening() + 17 * MINUTE + 3 * WINDOW, HOUR);
    let fleet = Fleet::of_one_service("hour", &setup.workload, setup.hosts(10), span);
    let bodies = (0..fleet.uploads()).map(|number| fleet.upload(number)).collect::<Result<Vec<_>, _>>()?;
    let mut truth = Truth::default();
    truth.add(&fleet);

    let server = setup.start_server()?;
    let ours = measure(&server, &server.postgres, &fleet, &bodies)?;
    heading(&format!("An hour of {} hosts: {}", fleet.hosts, setup.workload.name));
    fact("Distinct stacks", truth.distinct_stacks());
    let text_bytes = zstd::decode_all(&bodies[0][..])?.len();
    fact(
        "One upload",
        format!("{} kB of text, {} kB compressed", text_bytes / 1_000, bodies[0].len() / 1_000),
    );
    fact("Uploads for each CPU second", ours.uploads_per_cpu_second.text(""));
    judged("Bytes a sample", ours.bytes_per_sample.clone(), "", Target::AtMost(3.0));
    for (table, bytes) in server.postgres.table_bytes()?.iter().take(3) {
        fact(&format!("… in `{table}`"), rounded(*bytes as f64 / fleet.total().samples as f64));
    }
    fact("Flame graph, warm", ours.flame_graph_ms.text(" ms"));
    let (server, cold) = measure_cold(server, &fleet)?;
    fact("Flame graph, cold", cold.milliseconds.text(" ms"));

    if setup.with_baseline {
        let baseline = Baseline::create(&server.postgres)?;
        let theirs = measure(&baseline, &baseline.postgres, &fleet, &bodies)?;
        fact("Baseline: uploads for each CPU second", theirs.uploads_per_cpu_second.text(""));
        fact("Baseline: bytes a sample", theirs.bytes_per_sample.text(""));
        fact("Baseline: flame graph", theirs.flame_graph_ms.text(" ms"));
        for (measure, ratio, target) in [
            (
                "More uploads than the baseline",
                ours.uploads_per_cpu_second.over(&theirs.uploads_per_cpu_second),
                3.0,
            ),
            ("Smaller than the baseline", theirs.bytes_per_sample.over(&ours.bytes_per_sample), 20.0),
            ("Faster than the baseline", theirs.flame_graph_ms.over(&ours.flame_graph_ms), 100.0),
        ] {
            judged(measure, ratio, "×", Target::AtLeast(target));
        }
    }
    Ok(())
}

fn measure(
    store: &(impl Sink + Store),
    postgres: &Postgres,
    fleet: &Fleet,
    bodies: &[Vec<u8>],
) -> Result<Costs> {
    let before = store.cpu_seconds()?;
    send_all(store, bodies)?;
    store.settle()?;
    let cpu_seconds = store.cpu_seconds()? - before;
    postgres.vacuum()?;
    let bytes: i64 = postgres.table_bytes()?.iter().map(|(_, bytes)| bytes).sum();
    let flame_graph_ms = time_warm(store, fleet)?;
    Ok(Costs {
        uploads_per_cpu_second: Figure::from(bodies.len() as f64 / cpu_seconds),
        bytes_per_sample: Figure::from(bytes as f64 / fleet.total().samples as f64),
        flame_graph_ms,
    })
}
