//! `flamekeep spans`, and the flags that narrow other commands to a span or a trace.

use anyhow::{Result, ensure};
use flamekeep_profile::display::{self, printable};
use flamekeep_profile::{ProfileType, SPAN_NAME_LABEL, Unit};
use serde::Deserialize;

use super::client::{Connection, Query};
use super::selection::Selection;
use super::table::Align::{Left, Right};
use super::table::Table;
use super::{Service, TableOutput, empty, names, print};
use crate::clock::rfc3339;
use crate::http::ListedSpan;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SpanIds {
    /// Only the samples of this span, by its id in hexadecimal
    #[arg(long, env = "FLAMEKEEP_SPAN", value_name = "ID,...", requires = "service")]
    span: Option<String>,
    /// Only the samples of this trace
    #[arg(long, env = "FLAMEKEEP_TRACE", value_name = "ID,...", requires = "service")]
    trace: Option<String>,
}

impl SpanIds {
    pub fn add_to(&self, query: Query) -> Query {
        query.with_each("span", &self.span).with_each("trace", &self.trace)
    }
}

/// List the costliest spans of a service, or of one function
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep spans -s checkout --function parse_order
  flamekeep spans -s checkout --trace 4bf92f3577b34da6a3ce929d0e0e4736 --from now-6h")]
pub struct Args {
    #[command(flatten)]
    service: Service,
    /// Rank by the stacks that pass through this function
    #[arg(long, env = "FLAMEKEEP_FUNCTION", value_name = "NAME")]
    function: Option<String>,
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
struct SpanList {
    #[serde(rename = "type")]
    type_name: String,
    unit: Unit,
    spans: Vec<ListedSpan>,
}

pub fn run(args: Args) -> Result<()> {
    let query = args.spans.add_to(args.selection.query()).with("service", &args.service.service);
    let query = query.with_each("function", &args.function).with("limit", args.limit);
    let client = args.connection.open()?;
    names::check_selection(&client, &args.service.service, &args.selection)?;
    let json = client.get("spans", &query)?.into_json()?;
    args.output.print(&client, "spans", None, &json)?;
    empty::check_totals(&json)?;
    let SpanList { type_name, unit, spans } = json.parse()?;
    ensure!(!spans.is_empty(), "no span has a sample in {}", printable(&args.function.unwrap_or_default()));
    if args.output.is_chosen() {
        return Ok(());
    }
    let profile_type = ProfileType::new(type_name, unit);
    let row = |it: ListedSpan| {
        [
            display::weight(it.weight, &profile_type),
            display::weight(it.whole_weight, &profile_type),
            rfc3339(it.from),
            it.span.unwrap_or_default(),
            it.url.or(it.trace).unwrap_or_default(),
            it.labels.get(SPAN_NAME_LABEL).cloned().unwrap_or_default(),
        ]
    };
    let columns = [
        ("Cost", Right),
        ("Whole span", Right),
        ("From", Left),
        ("Span", Left),
        ("Trace", Left),
        ("Name", Left),
    ];
    print(&Table::new(columns, spans.into_iter().map(row)).text())
}
