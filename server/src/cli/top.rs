//! `flamekeep top`, of one service or of the fleet.

use anyhow::{Result, ensure};
use flamekeep_profile::compare::cost_text;
use flamekeep_profile::{ProfileType, Unit, display};
use serde::Deserialize;

use super::client::Connection;
use super::selection::Selection;
use super::spans::SpanIds;
use super::table::Align::{Left, Right};
use super::table::{Table, monthly};
use super::{TableOutput, empty, names, print, top_labels, warn};
use crate::clock::{TimeRange, rfc3339};
use crate::price::{CORES, CorePrice};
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
  flamekeep top --group package --from now-1d       # which library costs the fleet most")]
pub struct Args {
    /// The service [default: all of them]
    #[arg(long, short, env = "FLAMEKEEP_SERVICE", value_name = "NAME")]
    service: Option<String>,
    /// What one row stands for; a process needs --service
    #[arg(long, env = "FLAMEKEEP_GROUP", value_parser = ["function", "module", "package", "process"], requires_if("process", "service"))]
    group: Option<String>,
    /// Sort by a function's own cost, or by that with its callees [default: self]
    #[arg(long, env = "FLAMEKEEP_ORDER", value_parser = ["self", "total"])]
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
    output: TableOutput,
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
    args.output.print(&client, route, None, &json)?;
    let price = if args.output.is_chosen() { None } else { client.core_price()? };
    if args.service.is_some() {
        empty::check_totals(&json)?;
        return match args.by {
            _ if args.output.is_chosen() => Ok(()),
            Some(_) => top_labels::print_values(&json, price.as_ref()),
            None => json.parse::<Top>()?.print(price.as_ref()),
        };
    }
    let fleet: FleetTop = json.parse()?;
    if !args.output.is_csv() {
        fleet.warnings.iter().for_each(|warning| warn(warning));
    }
    ensure!(
        !fleet.functions.is_empty(),
        "no service has data of this type in this range; `flamekeep services` lists what there is"
    );
    let by_total = args.order.as_deref() == Some("total");
    if args.output.is_chosen() { Ok(()) } else { print_fleet(&fleet, by_total, price.as_ref()) }
}

impl Top {
    pub fn print(&self, price: Option<&CorePrice>) -> Result<()> {
        self.warnings.iter().for_each(|warning| warn(warning));
        if self.functions.is_empty() {
            return Ok(());
        }
        let profile_type = ProfileType::new(&self.type_name, self.unit);
        let weight = |weight: u128| display::weight(weight, &profile_type);
        let share = |weight: u128| format!("{:.1}%", 100.0 * weight as f64 / self.total.weight.max(1) as f64);
        let has_rate = self.aggregation == Aggregation::Sum && self.quality.duration_ms > 0;
        let rate = self.rate.as_ref().filter(|_| has_rate);
        let in_cores = |weight: u128| {
            let cores = rate.filter(|rate| rate.unit == CORES).map(|rate| weight as f64 * rate.per_weight);
            cores.map(|cores| [cost_text(cores, ""), monthly(price, CORES, cores)]).unwrap_or_default()
        };
        let is_grouped = self.functions.iter().any(|it| it.module == it.name);
        let row = |it: &Function| {
            let ([own_cores, own_money], [total_cores, total_money]) = (in_cores(it.own), in_cores(it.total));
            [
                weight(it.own),
                share(it.own),
                own_cores,
                own_money,
                weight(it.total),
                share(it.total),
                total_cores,
                total_money,
                if it.module == it.name { String::new() } else { it.module.clone() },
                it.name.clone(),
            ]
        };
        let columns = [
            ("Self", Right),
            ("", Right),
            ("Cores", Right),
            ("A month", Right),
            ("Total", Right),
            ("", Right),
            ("Cores", Right),
            ("A month", Right),
            ("Module", Left),
            (if is_grouped { "Name" } else { "Function" }, Left),
        ];
        let (from, to) = (rfc3339(self.range.from), rfc3339(self.range.to));
        let rate = rate.map(|rate| {
            let over = if rate.while_running { "while it ran" } else { "on average" };
            format!(", {} {over}", cost_text(rate.value, &rate.unit))
        });
        let (total, rate) = (weight(self.total.weight), rate.unwrap_or_default());
        let heading = format!("{total} from {from} to {to}{rate}: {}", self.quality.statement);
        print(&format!(
            "{}\n\n{}",
            display::printable(&heading),
            Table::new(columns, self.functions.iter().map(row))
                .optional(&["Cores", "A month", "Module"])
                .text()
        ))
    }
}

fn print_fleet(top: &FleetTop, by_total: bool, price: Option<&CorePrice>) -> Result<()> {
    let row = |it: &FleetFunction| {
        let named = it.services.iter().take(SERVICES_SHOWN).map(|it| {
            format!("{} {}", it.name, cost_text(if by_total { it.total_cost } else { it.self_cost }, ""))
        });
        let more = it
            .service_count
            .checked_sub(SERVICES_SHOWN)
            .filter(|&more| more > 0)
            .map(|more| format!("{more} more"));
        let services = named.chain(more).collect::<Vec<_>>().join(", ");
        [
            cost_text(it.self_cost, ""),
            format!("{:.1}%", it.self_percent),
            monthly(price, &top.cost_unit, it.self_cost),
            cost_text(it.total_cost, ""),
            format!("{:.1}%", it.total_percent),
            monthly(price, &top.cost_unit, it.total_cost),
            services,
            it.name.clone(),
        ]
    };
    let columns = [
        ("Self", Right),
        ("", Right),
        ("A month", Right),
        ("Total", Right),
        ("", Right),
        ("A month", Right),
        ("Services", Left),
        ("Name", Left),
    ];
    let heading = format!(
        "{} on average from {} to {}",
        cost_text(top.cost, &top.cost_unit),
        rfc3339(top.range.from),
        rfc3339(top.range.to)
    );
    print(&format!(
        "{}\n\n{}",
        display::printable(&heading),
        Table::new(columns, top.functions.iter().map(row)).optional(&["A month"]).text()
    ))
}
