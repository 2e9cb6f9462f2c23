//! Whether a query's cost follows the distinct stacks, and not hosts × time.
//!
//! The long tail is off, so that every answer has the same stacks. Versions and pods still change.

use anyhow::Result;

use super::{Question, Setup};
use crate::fleet::{Fleet, Program};
use crate::load::fill;
use crate::report::{Target, fact, heading, judged, rounded};
use crate::stores::Store;
use crate::time::{DAY, HOUR, Span, round_down, yesterday_evening};

pub fn run(setup: &Setup) -> Result<()> {
    let workload = &setup.workloads[0];
    let (hourly, daily) = (Program::prepare(workload, 0.0, HOUR)?, Program::prepare(workload, 0.0, DAY)?);
    let end = yesterday_evening();
    let month = Span::ending(end, 30 * DAY);
    // No query cuts these days, so each is read from its daily rollup however finely it was sent.
    let whole_days = Span { from: round_down(month.from, DAY) + DAY, to: round_down(end - DAY, DAY) };
    let parts = [
        (&hourly, Span { from: month.from, to: whole_days.from }),
        (&daily, whole_days),
        (&hourly, Span { from: whole_days.to, to: end }),
    ];
    let services = [("few", setup.hosts(100)), ("many", setup.hosts(1_000))];

    let mut server = setup.start_server()?;
    for (service, hosts) in services {
        for (program, span) in parts {
            fill(&server, &Fleet::of_one_service(service, program, hosts, span))?;
        }
    }
    server.settle()?;
    server.postgres.vacuum()?;

    heading(&format!("History: {}", workload.name));
    let mut warm_ms = Vec::new();
    for (service, hosts) in services {
        for span in [Span::ending(end, DAY), month] {
            let weight = Fleet::of_one_service(service, &hourly, hosts, span).total().weight;
            let question = Question { service, span, weight };
            server = server.restart()?;
            let cold = rounded(question.ask(&server)?);
            let warm = question.time_warm(&server, 25)?;
            let stacks = server.api.distinct_stacks(service, span)?;
            let measure = format!("{hosts} hosts, {} d, {stacks} stacks", span.seconds() / DAY);
            fact(&measure, format!("{warm}; cold {cold} ms"));
            warm_ms.push(warm.median_ms);
        }
    }
    let [few_day, few_month, many_day, many_month] = warm_ms[..] else { unreachable!("two by two") };
    for (measure, ratio, target) in [
        ("30 days against 1, smaller fleet", few_month / few_day, 3.0),
        ("30 days against 1, larger fleet", many_month / many_day, 3.0),
        ("Ten times the hosts, 1 day", many_day / few_day, 2.0),
        ("Ten times the hosts, 30 days", many_month / few_month, 2.0),
    ] {
        judged(measure, ratio, "×", Target::AtMost(target));
    }
    Ok(())
}
