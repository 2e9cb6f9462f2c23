//! `flamekeep compare`, and the gate for pipelines.

use std::process::ExitCode;

use anyhow::Result;
use flamekeep_profile::compare::{
    FunctionChange, FunctionVerdict, GateOutcome, Options, Presence, Report, Scope, cost_text, interval_text,
    percent_text,
};
use flamekeep_profile::display::printable;
use serde::Deserialize;
use serde_json::json;

use super::client::Connection;
use super::selection::{Selection, Sides};
use super::table::{Align, Table, markdown_text, monthly};
use super::{names, print, stat};
use crate::clock::{TimeRange, rfc3339};
use crate::price::CorePrice;
use crate::query::CounterReading;

/// 1 is any error, and 2 is clap's for wrong arguments.
const EXIT_FAILED: u8 = 3;
const EXIT_UNDECIDED: u8 = 4;

/// How many of a path's innermost frames are shown.
const PATH_FRAMES: usize = 4;

/// Say what changed between two deployments, or any two selections, and how sure that is
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep compare -s checkout
  flamekeep compare -s checkout --target-version 1.5 --fail-above 5 --format markdown
  flamekeep compare -s checkout --base 'track=\"stable\"' --target 'track=\"canary\"' --from now-20m
  flamekeep compare -s checkout --base-from now-14d --base-to now-7d --target-from now-7d
  flamekeep compare -s parser-bench --load runs --fail-above 5

Exit status: 0 passed, 1 error, 2 wrong arguments; with --fail-above also 3 failed, 4 undecided.")]
pub struct Args {
    #[command(flatten)]
    service: super::Service,
    /// Exit with 3 if the service costs over this many percent more, and with 4 if that cannot be ruled out
    #[arg(long, env = "FLAMEKEEP_FAIL_ABOVE", value_name = "PERCENT", value_parser = parse_percent)]
    fail_above: Option<f64>,
    /// How closely the cost must be known to be called unchanged [default: --fail-above if above 0, else 5]
    #[arg(long, env = "FLAMEKEEP_TOLERANCE", value_name = "PERCENT", value_parser = parse_percent)]
    tolerance: Option<f64>,
    /// How to print the comparison
    #[arg(long, env = "FLAMEKEEP_COMPARE_FORMAT", value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    output: super::TableOutput,
    /// How many functions to list
    #[arg(long, short = 'n', env = "FLAMEKEEP_LIMIT", default_value_t = 10)]
    limit: usize,
    #[command(flatten)]
    sides: Sides,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Markdown,
    Json,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().trim_end_matches('%').parse::<f64>().ok();
    percent
        .filter(|percent| percent.is_finite() && *percent >= 0.0)
        .ok_or("give a percent, such as 5 or 0.5%")
}

/// What the answer holds beside the report.
#[derive(Deserialize)]
struct Context {
    base: Side,
    target: Side,
    page: String,
}

#[derive(Deserialize)]
struct Side {
    #[serde(rename = "match")]
    matchers: String,
    range: TimeRange,
    cost: f64,
    instance_cost: f64,
    instances: usize,
    warm_up_seconds: i64,
    warnings: Vec<String>,
    readings: Vec<CounterReading>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let tolerance = (args.tolerance.or(args.fail_above.filter(|&limit| limit > 0.0)))
        .unwrap_or(Options::default().tolerance_percent);
    let query = args.sides.add_to(args.selection.query()).with("service", &args.service.service);
    let client = args.connection.open()?;
    names::check_selection(&client, &args.service.service, &args.selection)?;
    let json =
        client.get("compare", &query.with("limit", args.limit).with("tolerance", tolerance))?.into_json()?;
    let (report, context): (Report, Context) = (json.parse()?, json.parse()?);
    let link = client.page(&context.page);
    let price = client.core_price()?;
    let gate = args.fail_above.map(|limit| report.gate(limit, tolerance));
    let of_gate = gate.as_ref().map_or("", |gate| &gate.sentence);
    let text = match if args.output.is_chosen() { Format::Json } else { args.format } {
        Format::Table => text(&report, &context, of_gate, &link, price.as_ref()),
        Format::Markdown => markdown(&report, &context, of_gate, &link, price.as_ref()),
        // Spliced in as text, since a parser would round the 128-bit sums.
        Format::Json => {
            let [link, gate] = [Some(&link), gate.as_ref().map(|gate| &gate.sentence)].map(|it| json!(it));
            format!("{{\"link\":{link},\"gate\":{gate},{}", &json.text().trim_start()[1..])
        }
    };
    if args.output.is_csv() {
        args.output.print_text("compare", None, &text, price.as_ref())?;
    } else {
        print(&text)?;
    }
    Ok(match gate.map(|gate| gate.outcome) {
        None | Some(GateOutcome::Passed) => ExitCode::SUCCESS,
        Some(GateOutcome::Failed) => EXIT_FAILED.into(),
        Some(GateOutcome::Undecided) => EXIT_UNDECIDED.into(),
    })
}

fn text(report: &Report, context: &Context, gate: &str, link: &str, price: Option<&CorePrice>) -> String {
    let mut parts = vec![printable(&report.sentence).into_owned(), gate.to_owned()];
    if !report.functions.is_empty() {
        parts.extend([sides_table(report, context).text(), functions_table(report, price).text()]);
    }
    parts.extend(stat::side_by_side(&context.base.readings, &context.target.readings).map(|it| it.text()));
    parts.push(
        notes(report, context).map(|note| printable(&note).into_owned()).collect::<Vec<_>>().join("\n"),
    );
    parts.push(printable(link).into_owned());
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

fn markdown(report: &Report, context: &Context, gate: &str, link: &str, price: Option<&CorePrice>) -> String {
    let (verdict, reason) = report.sentence.split_once(':').unwrap_or((&report.sentence, ""));
    let mut parts =
        vec![format!("**{}:**{}", markdown_text(verdict), markdown_text(reason)), markdown_text(gate)];
    if !report.functions.is_empty() {
        parts.extend([sides_table(report, context).markdown(), functions_table(report, price).markdown()]);
    }
    parts
        .extend(stat::side_by_side(&context.base.readings, &context.target.readings).map(|it| it.markdown()));
    parts.push(
        notes(report, context)
            .map(|note| format!("- {}", markdown_text(&note)))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    parts.push(format!("[Open in Flamekeep](<{}>)", printable(link)));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

fn sides_table(report: &Report, context: &Context) -> Table<7> {
    use Align::{Left, Right};
    let row = |name: &str, side: &Side| {
        let (from, to) = (rfc3339(side.range.from), rfc3339(side.range.to));
        let [cost, each] = [side.cost, side.instance_cost].map(|cost| cost_text(cost, &report.cost_unit));
        [name.to_owned(), from, to, side.instances.to_string(), cost, each, side.matchers.clone()]
    };
    let columns = [
        ("Side", Left),
        ("From", Left),
        ("To", Left),
        ("Instances", Right),
        ("While it ran", Right),
        ("For each instance", Right),
        ("Labels", Left),
    ];
    Table::new(columns, [row("base", &context.base), row("target", &context.target)])
}

fn functions_table(report: &Report, price: Option<&CorePrice>) -> Table<9> {
    use Align::{Left, Right};
    let row = |function: &FunctionChange| {
        let sign = if function.change.value > 0.0 { "+" } else { "" };
        let percent = function.change_percent;
        let from_nothing = if function.presence == Presence::New { "new" } else { "from 0" };
        [
            function.verdict.name().to_owned(),
            cost_text(function.base, ""),
            cost_text(function.expected, ""),
            cost_text(function.target, ""),
            format!("{sign}{}", cost_text(function.change.value, "")),
            monthly(price, &report.cost_unit, function.change.value),
            percent.map_or_else(|| from_nothing.to_owned(), |percent| percent_text(percent.value)),
            percent.map(interval_text).unwrap_or_default(),
            describe(function),
        ]
    };
    let change = format!("Change ({})", report.cost_unit);
    let columns = [
        ("Verdict", Left),
        ("Before", Right),
        ("At this load", Right),
        ("After", Right),
        (&*change, Right),
        ("A month", Right),
        ("Percent", Right),
        ("95% interval", Right),
        ("Function", Left),
    ];
    Table::new(columns, report.functions.iter().map(row)).optional(&["A month"])
}

fn describe(function: &FunctionChange) -> String {
    let name = function.label();
    match (function.verdict, &function.counterpart) {
        (FunctionVerdict::Moved, Some(other)) if function.change.value < 0.0 => {
            format!("{name} (now in {other})")
        }
        (FunctionVerdict::Moved, Some(other)) => format!("{name} (was in {other})"),
        (_, Some(former)) => format!("{name} (was {former})"),
        _ if function.presence == Presence::Gone => format!("{name} (gone)"),
        _ if function.scope == Scope::Total => format!("{name} (with its callees)"),
        _ => name,
    }
}

/// The call paths of the significant changes, then whatever limits the verdict.
fn notes<'a>(report: &'a Report, context: &'a Context) -> impl Iterator<Item = String> {
    let paths = report.functions.iter().filter(|function| function.significant).map(|function| {
        let (outer, inner) = function.path.split_at(function.path.len().saturating_sub(PATH_FRAMES));
        format!("Path: {}{}", if outer.is_empty() { "" } else { "... > " }, inner.join(" > "))
    });
    let sides = [("base", &context.base), ("target", &context.target)];
    let warm_ups = sides.into_iter().filter(|(_, side)| side.warm_up_seconds > 0).map(|(name, side)| {
        format!("Note: the first {} s of the {name} are left out as its warm-up.", side.warm_up_seconds)
    });
    let warnings = [&report.caveats, &context.base.warnings, &context.target.warnings].into_iter().flatten();
    let seems_sure = |first: &&FunctionChange| {
        let is_open = first.verdict == FunctionVerdict::Inconclusive && !first.significant;
        is_open && first.change_percent.is_some_and(|percent| !percent.contains(0.0))
    };
    let by_chance = report.functions.first().filter(seems_sure).map(|_| {
        "Note: one interval in twenty excludes zero by chance, so a verdict among many functions takes more.".to_owned()
    });
    paths.chain(warm_ups).chain(by_chance).chain(warnings.map(|warning| format!("Note: {warning}")))
}
