//! What a comparison takes beside a flame graph.

use std::time::Instant;

use anyhow::Result;

use super::Setup;
use super::query::{check_weight, milliseconds_since, time_warm, warm_median};
use crate::fleet::Fleet;
use crate::load::fill;
use crate::report::{Figure, Target, fact, heading, judged};
use crate::stores::{Server, Store, unless_refused};
use crate::time::{DAY, HOUR, Span, round_down, yesterday_evening};

pub fn run(setup: &Setup) -> Result<()> {
    let two_days = Span::ending(yesterday_evening(), 2 * DAY);
    let fleet = Fleet::of_one_service("compared", &setup.workload, setup.hosts(100), two_days);
    let fleet = Fleet { window: HOUR, ..fleet };
    let server = setup.start_server()?;
    fill(&server, &fleet)?;
    server.settle()?;
    server.postgres.vacuum()?;

    heading(&format!("Comparisons of {} hosts: {}", fleet.hosts, setup.workload.name));
    let last_day = Span::ending(two_days.to, DAY);
    // A UTC day is the hardest case, since its flame graph reads a single rollup.
    let utc_day = Span::ending(round_down(last_day.to, DAY), DAY);
    let halves = |span: Span| {
        [Span::starting(span.from, span.seconds() / 2), Span::ending(span.to, span.seconds() / 2)]
    };
    for (name, span) in [("a day", last_day), ("a UTC day", utc_day), ("two days", two_days)] {
        let drawing = time_warm(&server, &fleet.during(span))?;
        let comparing = warm_median(|| time_comparison(&server, &fleet, halves(span)))?;
        fact(&format!("The flame graph of {name}"), drawing.text(" ms"));
        fact("The comparison of its halves", comparing.text(" ms"));
        judged("Their ratio", comparing.over(&drawing), "×", Target::AtMost(5.0));
    }
    Ok(())
}

fn time_comparison(server: &Server, fleet: &Fleet, sides: [Span; 2]) -> Result<Figure> {
    let started = Instant::now();
    let totals = match unless_refused(server.api.compare(&fleet.services[0], sides))? {
        Ok(totals) => totals,
        Err(status) => return Ok(Figure::refused(status)),
    };
    let milliseconds = milliseconds_since(started);
    for (side, total) in sides.into_iter().zip(totals) {
        check_weight(server, &fleet.during(side), total)?;
    }
    Ok(milliseconds.into())
}
