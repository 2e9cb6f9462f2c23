//! What a comparison of a large fleet takes beside its flame graph.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::{Question, Setup};
use crate::fleet::Fleet;
use crate::load::fill;
use crate::report::{Target, fact, heading, judged, quantile, rounded};
use crate::stores::Store;
use crate::time::{DAY, HOUR, Span, round_down, yesterday_evening};

const SERVICE: &str = "compared";
const REPEATS: usize = 9;

pub fn run(setup: &Setup) -> Result<()> {
    let (workload, hosts) = (&setup.workloads[0], setup.hosts(1_000));
    let program = setup.program(workload, HOUR)?;
    let fleet = |span| Fleet::of_one_service(SERVICE, &program, hosts, span);
    let last_day = Span::ending(yesterday_evening(), DAY);
    let server = setup.start_server()?;
    fill(&server, &fleet(Span::ending(last_day.to, 2 * DAY)))?;
    server.settle()?;

    heading(&format!("Comparison: {}, {hosts} hosts", workload.name));
    // A UTC day is the hardest case, since its flame graph reads a single rollup.
    let utc_day = Span::ending(round_down(last_day.to, DAY), DAY);
    let halves = |day: Span| [Span::starting(day.from, DAY / 2), Span::ending(day.to, DAY / 2)];
    let two_days = Span::ending(last_day.to, 2 * DAY);
    let day_after_day = [Span::ending(last_day.from, DAY), last_day];
    for (name, drawn, sides) in [
        ("The halves of a day, and that day's flame graph", last_day, halves(last_day)),
        ("The same for a UTC day", utc_day, halves(utc_day)),
        ("A day against the day before, and the flame graph of both", two_days, day_after_day),
        ("The same, and the flame graph of only one", last_day, day_after_day),
    ] {
        let flame_graph = Question { service: SERVICE, span: drawn, weight: fleet(drawn).total().weight };
        // Taking turns gives both the same share of any other load.
        let (mut drawing, mut comparing) = (Vec::new(), Vec::new());
        for _ in 0..REPEATS {
            drawing.push(flame_graph.ask(&server)?);
            let started = Instant::now();
            let weights = server.api.compare(SERVICE, sides)?;
            comparing.push(started.elapsed().as_secs_f64() * 1e3);
            ensure!(
                weights == sides.map(|side| fleet(side).total().weight),
                "the comparison has {weights:?} ns"
            );
        }
        let [drawing, comparing] = [drawing, comparing].map(|times| quantile(&times, 0.5));
        fact(name, format!("{} ms and {} ms", rounded(comparing), rounded(drawing)));
        judged("Their ratio", comparing / drawing, "×", Target::AtMost(5.0));
    }
    Ok(())
}
