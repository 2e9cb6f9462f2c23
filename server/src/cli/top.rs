//! `flamekeep top`, of one service or of the fleet.

use anyhow::{Result, ensure};
use flamekeep_profile::compare::cost_text;
use flamekeep_profile::{ProfileType, Unit, display};
use serde::Deserialize;

use super::client::Connection;
use super::selection::Selection;
use super::spans::SpanIds;
use super::table::Align::{Left, Right};
use super::table::Table;
use super::{Output, empty, names, print, top_labels, warn};
use crate::clock::{TimeRange, rfc3339};
use crate::query::compare::{FleetFunction, FleetTop};
use crate::query::{Aggregation, Rate, Total};

/// How many services are named beside a function of the fleet.
const SERVICES_SHOWN: usize = 3;

/// List the costliest functions of a service, or of the whole fleet
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep top -s checkout --from now-15m
  flamekeep top -s checkout --order total -m 'host=\"web-3\"'
  flamekeep top -s checkout --by endpoint
  flamekeep top --group module --from now-1d        # which library costs the fleet most")]
pub struct Args {
    /// The service [default: all of them]
    #[arg(long, short, env = "FLAMEKEEP_SERVICE", value_name = "NAME")]
    service: Option<String>,
    /// What one row stands for; a process needs --service
    #[arg(long, env = "FLAMEKEEP_GROUP", value_parser = ["function", "module", "process"], requires_if("process", "service"))]
    group: Option<String>,
    /// With --service, sort by a function's own cost, or by that with its callees [default: self]
    #[arg(long, env = "FLAMEKEEP_ORDER", value_parser = ["self", "total"], requires = "service")]
    order: Option<String>,
    /// Count an inlined call as one of its function or, with --service, fold it into its caller [default: show]
    #[arg(long, env = "FLAMEKEEP_INLINED", value_parser = ["show", "fold"], requires_if("fold", "service"))]
    inlined: Option<String>,
    /// With --service, rank the values of this label instead of functions
    #[arg(long, env = "FLAMEKEEP_BY", value_name = "LABEL", requires = "service", conflicts_with_all = ["group", "order", "inlined"])]
    by: Option<String>,
    /// How many rows
    #[arg(long, short = 'n', env = "FLAMEKEEP_LIMIT", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    spans: SpanIds,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
pub struct Top {
    #[serde(rename = "type")]
    type_name: String,
    unit: Unit,
    aggregation: Aggregation,
    range: TimeRange,
    total: Total,
    rate: Option<Rate>,
    quality: Quality,
    warnings: Vec<String>,
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Quality {
    statement: String,
    duration_ms: u128,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    module: String,
    #[serde(rename = "self")]
    own: u128,
    total: u128,
}

pub fn run(args: Args) -> Result<()> {
    let query = args.selection.query().with("limit", args.limit).with_each("group", &args.group);
    let query = query.with_each("service", &args.service).with_each("order", &args.order);
    let query = args.spans.add_to(query).with_each("inlined", &args.inlined).with_each("by", &args.by);
    let route = match (&args.service, &args.by) {
        (None, _) => "fleet/top",
        (Some(_), None) => "top",
        (Some(_), Some(_)) => "top/labels",
    };
    let client = args.connection.open()?;
    names::check_selection_or_fleet(&client, args.service.as_deref(), &args.selection)?;
    let json = client.get(route, &query)?.into_json()?;
    if args.output.json {
        print(json.text())?;
    }
    if args.service.is_some() {
        empty::check_totals(&json)?;
        return match args.by {
            _ if args.output.json => Ok(()),
            Some(_) => top_labels::print_values(&json),
            None => json.parse::<Top>()?.print(),
        };
    }
    let fleet: FleetTop = json.parse()?;
    fleet.warnings.iter().for_each(|warning| warn(warning));
    ensure!(
        !fleet.functions.is_empty(),
        "no service has data of this type in this range; `flamekeep services` lists what there is"
    );
    if args.output.json { Ok(()) } else { print_fleet(&fleet) }
}

impl Top {
    pub fn print(&self) -> Result<()> {
        self.warnings.iter().for_each(|warning| warn(warning));
        if self.functions.is_empty() {
            return Ok(());
        }
        let profile_type = ProfileType::new(&self.type_name, self.unit);
        let weight = |weight: u128| display::weight(weight, &profile_type);
        let share = |weight: u128| format!("{:.1}%", 100.0 * weight as f64 / self.total.weight.max(1) as f64);
        let row = |it: &Function| {
            [
                weight(it.own),
                share(it.own),
                weight(it.total),
                share(it.total),
                it.module.clone(),
                it.name.clone(),
            ]
        };
        let columns = [
            ("Self", Right),
            ("", Right),
            ("Total", Right),
            ("", Right),
            ("Module", Left),
            ("Function", Left),
        ];
        let (from, to) = (rfc3339(self.range.from), rfc3339(self.range.to));
        let has_rate = self.aggregation == Aggregation::Sum && self.quality.duration_ms > 0;
        let rate = self.rate.as_ref().filter(|_| has_rate).map(|rate| {
            let over = if rate.while_running { "while it ran" } else { "on average" };
            format!(", {} {over}", cost_text(rate.value, &rate.unit))
        });
        let (total, rate) = (weight(self.total.weight), rate.unwrap_or_default());
        let heading = format!("{total} from {from} to {to}{rate}: {}", self.quality.statement);
        print(&format!(
            "{}\n\n{}",
            display::printable(&heading),
            Table::new(columns, self.functions.iter().map(row)).text()
        ))
    }
}

fn print_fleet(top: &FleetTop) -> Result<()> {
    let row = |it: &FleetFunction| {
        let named = it
            .services
            .iter()
            .take(SERVICES_SHOWN)
            .map(|share| format!("{} {}", share.name, cost_text(share.self_cost, "")));
        let more = it
            .service_count
            .checked_sub(SERVICES_SHOWN)
            .filter(|&more| more > 0)
            .map(|more| format!("{more} more"));
        let services = named.chain(more).collect::<Vec<_>>().join(", ");
        [
            cost_text(it.self_cost, ""),
            format!("{:.1}%", it.self_percent),
            cost_text(it.total_cost, ""),
            services,
            it.name.clone(),
        ]
    };
    let columns = [("Self", Right), ("", Right), ("Total", Right), ("Services", Left), ("Name", Left)];
    let heading = format!(
        "{} on average from {} to {}",
        cost_text(top.cost, &top.cost_unit),
        rfc3339(top.range.from),
        rfc3339(top.range.to)
    );
    print(&format!(
        "{}\n\n{}",
        display::printable(&heading),
        Table::new(columns, top.functions.iter().map(row)).text()
    ))
}
