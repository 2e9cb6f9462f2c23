//! What the overviews of many services take, beside the flame graph of the largest.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::Setup;
use super::query::{milliseconds_since, time_warm, warm_median};
use crate::fleet::Fleet;
use crate::load::fill;
use crate::report::{Figure, Target, fact, heading, judged};
use crate::stores::{Store, unless_refused};
use crate::time::{HOUR, Span, yesterday_evening};

pub fn run(setup: &Setup) -> Result<()> {
    let span = Span::starting(yesterday_evening(), HOUR);
    let largest =
        Fleet { window: HOUR, ..Fleet::of_one_service("largest", &setup.workload, setup.hosts(100), span) };
    let hosts = setup.hosts(1_999);
    let services = Vec::from_iter((0..hosts).map(|number| format!("small-{number}")));
    let small = Fleet { services, hosts, ..largest.clone() };
    let server = setup.start_server()?;
    fill(&server, &largest)?;
    fill(&server, &small)?;
    server.settle()?;
    server.postgres.vacuum()?;

    heading(&format!("An hour of {} services: {}", hosts + 1, setup.workload.name));
    let flame_graph = time_warm(&server, &largest)?;
    fact(&format!("Flame graph of the largest, with {} hosts", largest.hosts), flame_graph.text(" ms"));
    fact(
        "Flame graph of another, with 1 host",
        time_warm(&server, &Fleet { hosts: 1, ..small })?.text(" ms"),
    );
    let sent = (hosts + largest.hosts) as f64;
    for route in ["fleet", "fleet/top"] {
        let overview = warm_median(|| {
            let started = Instant::now();
            match unless_refused(server.api.fleet_cores(route, span))? {
                Ok(cores) => {
                    ensure!((cores - sent).abs() < 1e-6, "{route} has {cores} cores, but was sent {sent}")
                }
                Err(status) => return Ok(Figure::refused(status)),
            }
            Ok(milliseconds_since(started).into())
        })?;
        fact(&format!("`{route}`"), overview.text(" ms"));
        judged("… against the largest's flame graph", overview.over(&flame_graph), "×", Target::AtMost(10.0));
    }
    Ok(())
}
