//! `flamekeep stat`, and the counters of `flamekeep compare`.

use anyhow::Result;
use flamekeep_profile::compare::{cost_text, percent_text};
use flamekeep_profile::counters::RateUnit;
use flamekeep_profile::{ProfileType, display};
use serde::Deserialize;

use super::client::Connection;
use super::selection::Selection;
use super::table::Align::{Left, Right};
use super::table::Table;
use super::{Service, TableOutput, empty, names, print, warn};
use crate::clock::{TimeRange, rfc3339};
use crate::query::CounterReading;
use crate::time_text::parse_duration;

const NOT_SUPPORTED: &str = "not supported";

/// Show a service's counters, as `perf stat` does for one run
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep stat -s checkout --from now-15m
  flamekeep stat -s checkout -m 'version=\"1.5\"' --step 5m
  flamekeep stat -s '[host]' -m 'host=\"web-3\"'        # the host as a whole")]
pub struct Args {
    #[command(flatten)]
    service: Service,
    /// Also list the rates for each step of this length, such as 5m
    #[arg(long, env = "FLAMEKEEP_STEP", value_name = "DURATION", value_parser = parse_duration)]
    step: Option<u32>,
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct Answer {
    range: TimeRange,
    warnings: Vec<String>,
    readings: Vec<CounterReading>,
    elapsed_seconds: f64,
    times: Vec<i64>,
    series: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    name: String,
    values: Vec<Option<u128>>,
    rates: Vec<Option<f64>>,
}

pub fn run(args: Args) -> Result<()> {
    let query = args.selection.query().with("service", &args.service.service).with_each("step", args.step);
    let client = args.connection.open()?;
    names::check_selection(&client, &args.service.service, &args.selection)?;
    let json = client.get("counters", &query)?.into_json()?;
    args.output.print(&client, "counters", args.step.map(|_| "series"), &json)?;
    let answer: Answer = json.parse()?;
    if answer.readings.is_empty() {
        return Err(json.parse::<empty::Summary>()?.why_empty());
    } else if args.output.is_chosen() {
        return Ok(());
    }
    answer.warnings.iter().for_each(|warning| warn(warning));
    if args.step.is_some() {
        print(&format!("{}\n", steps_table(&answer).text()))?;
    }
    let row = |it: &CounterReading| {
        let partly = (it.value.is_some() && it.share < 1.0)
            .then(|| format!("covers {:.1}% of the CPU time", (1000.0 * it.share).floor() / 10.0));
        let notes: Vec<String> =
            it.estimated.then(|| "estimated".to_owned()).into_iter().chain(partly).collect();
        [
            count_text(it.value, it.rate_unit),
            it.name.clone(),
            rate_text(it.rate, it.rate_unit),
            notes.join("; "),
        ]
    };
    let columns = [("Count", Right), ("Counter", Left), ("Rate while it ran", Left), ("", Left)];
    print(&format!(
        "{}\n\n{:.3} s elapsed while it ran, between {} and {}",
        Table::new(columns, answer.readings.iter().map(row)).text(),
        answer.elapsed_seconds,
        rfc3339(answer.range.from),
        rfc3339(answer.range.to),
    ))
}

/// A row for each step and counter, as `perf stat -I` prints them.
fn steps_table(answer: &Answer) -> Table<4> {
    let rows = answer.times.iter().enumerate().flat_map(|(step, &time)| {
        answer.series.iter().filter_map(move |series| {
            let unit = answer.readings.iter().find(|reading| reading.name == series.name)?.rate_unit;
            let (value, rate) = ((*series.values.get(step)?)?, *series.rates.get(step)?);
            Some([rfc3339(time), count_text(Some(value), unit), series.name.clone(), rate_text(rate, unit)])
        })
    });
    Table::new([("Time", Left), ("Count", Right), ("Counter", Left), ("Rate", Left)], rows)
}

/// The counters that either side has. The change is that of an instance's rate, since sides differ in length and size.
pub fn side_by_side(base: &[CounterReading], target: &[CounterReading]) -> Option<Table<6>> {
    let only_of_target = target.iter().filter(|it| base.iter().all(|other| other.name != it.name));
    let row = |CounterReading { name, rate_unit, .. }: &CounterReading| {
        let find = |side: &[CounterReading]| side.iter().find(|it| it.name == *name).cloned();
        let [before, after] = [base, target].map(|side| {
            let (value, rate) = find(side).map_or((None, None), |it| (it.value, it.rate));
            let count =
                if side.is_empty() { "not counted".to_owned() } else { count_text(value, *rate_unit) };
            (value, count, rate)
        });
        before.0.or(after.0)?;
        let change =
            before.2.filter(|&rate| rate > 0.0).zip(after.2).map(|(old, new)| 100.0 * (new / old - 1.0));
        let (old, new) = (rate_text(before.2, *rate_unit), rate_text(after.2, *rate_unit));
        Some([name.clone(), before.1, after.1, old, new, change.map(percent_text).unwrap_or_default()])
    };
    let rows: Vec<_> = base.iter().chain(only_of_target).filter_map(row).collect();
    let columns = [
        ("Counter", Left),
        ("Before", Right),
        ("After", Right),
        ("Rate before", Right),
        ("Rate after", Right),
        ("Change per instance", Right),
    ];
    (!rows.is_empty()).then(|| Table::new(columns, rows))
}

fn count_text(value: Option<u128>, unit: RateUnit) -> String {
    match value {
        None => NOT_SUPPORTED.to_owned(),
        Some(nanoseconds) if unit == RateUnit::CpusUtilized => {
            display::weight(nanoseconds, &ProfileType::cpu())
        }
        Some(count) => grouped(count),
    }
}

fn rate_text(rate: Option<f64>, unit: RateUnit) -> String {
    let figure = |rate: f64| match rate {
        1000.0.. => grouped(rate.round() as u128),
        _ if rate > 0.0 && rate < 0.01 => cost_text(rate, ""),
        _ => format!("{rate:.3}"),
    };
    rate.map(|rate| figure(rate) + unit.words()).unwrap_or_default()
}

fn grouped(count: u128) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
