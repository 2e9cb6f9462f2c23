//! Whether a query's cost follows what it shows, and not the time, the hosts or the stacks behind it.

use std::sync::Arc;

use anyhow::Result;

use super::Setup;
use super::query::{check_weight, measure_cold, time_warm};
use crate::fleet::{Fleet, FunctionWeights, Truth};
use crate::load::fill;
use crate::report::{Figure, Target, fact, heading, judged};
use crate::stores::{Server, Store, unless_refused};
use crate::time::{DAY, HOUR, Span, round_down, yesterday_evening};
use crate::workload::Workload;

pub fn run_month(setup: &Setup) -> Result<()> {
    let span = Span::ending(yesterday_evening(), 30 * DAY);
    let month = hourly("month", &setup.workload, setup.hosts(10), span);
    let repetitive = hourly("repetitive", &setup.repetitive, month.hosts, span);
    let server = store(setup, &[&month, &repetitive])?;

    // The distinct stacks of the last day, of the last two, and so on.
    let (mut truth, mut stacks) = (Truth::default(), Vec::new());
    for age in 0..30 {
        truth.add(&month.during(Span::ending(span.to - age * DAY, DAY)));
        stacks.push(truth.distinct_stacks());
    }
    let last_days = |days: usize| month.during(Span::ending(span.to, days as i64 * DAY));

    heading(&format!("30 days of {} samples: {}", last_days(1).total().samples, setup.workload.name));
    let (day_ms, month_ms) = (time_warm(&server, &last_days(1))?, time_warm(&server, &month)?);
    let repetitive_ms = time_warm(&server, &repetitive)?;
    fact(&format!("Flame graph of 1 day, {} stacks", stacks[0]), day_ms.text(" ms"));
    fact(&format!("Flame graph of 30 days, {} stacks", truth.distinct_stacks()), month_ms.text(" ms"));
    fact(&format!("Flame graph of 30 days of {}", setup.repetitive.name), repetitive_ms.text(" ms"));
    judged("30 days against 1", month_ms.over(&day_ms), "×", Target::AtMost(2.0));
    let measure = format!("30 days against 30 of {}", setup.repetitive.name);
    judged(&measure, month_ms.over(&repetitive_ms), "×", Target::AtMost(5.0));
    report_top(&server, &month, &truth)?;

    let (server, small) = measure_cold(server, &last_days(1))?;
    fact("Flame graph of 1 day, cold", small.milliseconds.text(" ms"));
    fact("Its memory", small.megabytes.text(" MB"));
    let Some(at) = stacks.iter().position(|&count| count >= 10 * stacks[0]) else {
        fact("Memory at ten times the stacks", "no range of this workload has so many");
        return Ok(());
    };
    let (_, large) = measure_cold(server, &last_days(at + 1))?;
    let measure = format!("The memory of {} days, {} stacks", at + 1, stacks[at]);
    judged(&measure, large.megabytes.clone(), " MB", Target::AtMost(128.0));
    judged(
        "Memory at ten times the stacks",
        large.megabytes.over(&small.megabytes),
        "×",
        Target::AtMost(1.5),
    );
    Ok(())
}

pub fn run_year(setup: &Setup) -> Result<()> {
    // Only whole days are kept of its start.
    let to = yesterday_evening();
    let year =
        hourly("year", &setup.workload, setup.hosts(1), Span { from: round_down(to - 365 * DAY, DAY), to });
    let (server, day) = (store(setup, &[&year])?, year.during(Span::ending(to, DAY)));
    heading(&format!("365 days of {} samples: {}", day.total().samples, setup.workload.name));
    let (day_ms, year_ms) = (time_warm(&server, &day)?, time_warm(&server, &year)?);
    fact("Flame graph of 1 day", day_ms.text(" ms"));
    fact("Flame graph of 365 days", year_ms.text(" ms"));
    judged("365 days against 1", year_ms.over(&day_ms), "×", Target::AtMost(3.0));
    Ok(())
}

/// On the repetitive workload, so that both fleets have the same stacks.
pub fn run_hosts(setup: &Setup) -> Result<()> {
    let span = Span::ending(round_down(yesterday_evening(), DAY), 30 * DAY);
    let daily =
        |name, hosts| Fleet { window: DAY, ..Fleet::of_one_service(name, &setup.repetitive, hosts, span) };
    let (few, many) = (daily("few", setup.hosts(100)), daily("many", setup.hosts(1_000)));
    let server = store(setup, &[&few, &many])?;
    heading(&format!("Hosts, over 30 days: {}", setup.repetitive.name));
    let (few_ms, many_ms) = (time_warm(&server, &few)?, time_warm(&server, &many)?);
    fact(&format!("Flame graph of {} hosts", few.hosts), few_ms.text(" ms"));
    fact(&format!("Flame graph of {} hosts", many.hosts), many_ms.text(" ms"));
    judged("Ten times the hosts", many_ms.over(&few_ms), "×", Target::AtMost(2.0));
    Ok(())
}

fn hourly(service: &str, workload: &Arc<Workload>, hosts: u64, span: Span) -> Fleet {
    Fleet { window: HOUR, ..Fleet::of_one_service(service, workload, hosts, span) }
}

fn store(setup: &Setup, fleets: &[&Fleet]) -> Result<Server> {
    let server = setup.start_server()?;
    for &fleet in fleets {
        fill(&server, fleet)?;
    }
    server.settle()?;
    server.postgres.vacuum()?;
    Ok(server)
}

fn report_top(server: &Server, fleet: &Fleet, truth: &Truth) -> Result<()> {
    let answer = unless_refused(server.api.top(&fleet.services[0], fleet.span))?;
    if let Ok(functions) = &answer {
        check_weight(server, fleet, functions.values().map(|[own, _]| own).sum())?;
    }
    for (column, name) in ["self", "total"].into_iter().enumerate() {
        let errors = answer.as_ref().map(|functions| errors(functions, &truth.functions, column));
        let figure = |of: &dyn Fn(&[u128]) -> f64| match &errors {
            Ok(errors) => Figure::from(of(errors)),
            Err(status) => Figure::refused(**status),
        };
        let percent = figure(&|errors| 100.0 * errors.len() as f64 / truth.functions.len() as f64);
        let measure =
            format!("`top`: of {} functions, those with a wrong {name} weight", truth.functions.len());
        judged(&measure, percent, "%", Target::AtMost(0.0));
        let largest = |errors: &[u128]| errors.iter().copied().max().unwrap_or(0) as f64;
        let percent = figure(&|errors| 100.0 * largest(errors) / fleet.total().weight as f64);
        judged("… the largest error, as a share of the service", percent, "%", Target::AtMost(0.0));
    }
    Ok(())
}

/// By how much each true function is off, where it is. Weight that went to no true function is missing from one.
fn errors(answer: &FunctionWeights, truth: &FunctionWeights, column: usize) -> Vec<u128> {
    let given = |function| answer.get(function).map_or(0, |weights: &[u128; 2]| weights[column]);
    truth
        .iter()
        .map(|(function, weights)| given(function).abs_diff(weights[column]))
        .filter(|&it| it > 0)
        .collect()
}
