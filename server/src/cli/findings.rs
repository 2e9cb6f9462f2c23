//! `flamekeep findings`.

use anyhow::Result;
use flamekeep_profile::compare::cost_text;
use flamekeep_profile::findings::Shape;
use ureq::http::Method;

use super::client::{Client, Connection, Query};
use super::table::Align::{Left, Right};
use super::table::{Table, monthly};
use super::{TableOutput, names, print, warn};
use crate::clock::rfc3339;
use crate::findings::{Finding, FindingGroup, FindingList, FindingState};
use crate::price::CorePrice;

/// List the functions that got costlier and stayed so, or dismiss some
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep findings
  flamekeep findings -s checkout --type inuse_space
  flamekeep findings --dismiss 3fa81c09d2e7")]
pub struct Args {
    /// Only those of this service, each with the address of its comparison
    #[arg(long, short, env = "FLAMEKEEP_SERVICE", value_name = "NAME")]
    service: Option<String>,
    /// Only those of this type of profile
    #[arg(long = "type", short, env = "FLAMEKEEP_TYPE", value_name = "TYPE")]
    type_name: Option<String>,
    /// Which to list
    #[arg(long, env = "FLAMEKEEP_STATE", default_value = "open")]
    state: FindingState,
    /// How many functions to list
    #[arg(long, short = 'n', env = "FLAMEKEEP_LIMIT", default_value_t = 50)]
    limit: usize,
    /// Dismiss the findings with these ids
    #[arg(long, env = "FLAMEKEEP_DISMISS", value_name = "ID", value_delimiter = ',', num_args = 1..)]
    dismiss: Vec<String>,
    /// Take back the dismissal of these
    #[arg(long, env = "FLAMEKEEP_RESTORE", value_name = "ID", value_delimiter = ',', num_args = 1..)]
    #[arg(conflicts_with = "dismiss")]
    restore: Vec<String>,
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<()> {
    let client = args.connection.open()?;
    for (ids, method, done) in
        [(&args.dismiss, Method::POST, "Dismissed"), (&args.restore, Method::DELETE, "Restored")]
    {
        if !ids.is_empty() {
            client.send(method, "findings/dismissed", &Query::default().with_each("id", ids), &[], &[])?;
            return print(&format!("{done} {}.", ids.join(", ")));
        }
    }
    args.service.iter().try_for_each(|service| names::check_service(&client, service))?;
    let query = Query::default().with_each("service", &args.service).with_each("type", &args.type_name);
    let json = client
        .get("findings", &query.with("state", args.state.name()).with("limit", args.limit))?
        .into_json()?;
    if args.output.is_chosen() {
        return args.output.print(&client, "findings", None, &json);
    }
    let list: FindingList = json.parse()?;
    if list.groups.is_empty() {
        return print(&format!("There are no {} findings.", args.state.name()));
    }
    if list.group_count > list.groups.len() {
        warn(&format!(
            "these are {} of {} functions: raise --limit for more",
            list.groups.len(),
            list.group_count
        ));
    }
    let columns = [
        ("Id", Left),
        ("Service", Left),
        ("Type", Left),
        ("Began", Left),
        ("Rise", Right),
        ("A month", Right),
        ("Change", Right),
        ("Share", Right),
        ("With", Left),
        ("Function", Left),
    ];
    let price = client.core_price()?;
    let rows = list.groups.iter().flat_map(|group| rows(&list, group, price.as_ref()));
    print(&Table::new(columns, rows).optional(&["A month", "With"]).text())?;
    let mut linked = list.findings.iter().filter(|_| args.service.is_some());
    linked.try_for_each(|finding| print(&format!("\n{}: {}", finding.id, link(&client, finding))))
}

/// A function that rose in several places has a row for their sum, and theirs under it.
fn rows(list: &FindingList, group: &FindingGroup, price: Option<&CorePrice>) -> Vec<[String; 10]> {
    let findings = Vec::from_iter(group.findings.iter().filter_map(|&place| list.findings.get(place)));
    let row = |finding: &&Finding| {
        let Finding { id, service, type_name, began, report, .. } = *finding;
        let growing = if report.shape == Shape::Growth { ", growing" } else { "" };
        [
            id.clone(),
            format!("{}{service}", if findings.len() > 1 { "  " } else { "" }),
            type_name.clone(),
            rfc3339(*began),
            cost_text(report.rise, &report.cost_unit),
            monthly(price, &report.cost_unit, report.rise),
            report.change_text() + growing,
            report.share_text(),
            report.label.as_ref().map(|it| format!("{}={}", it.name, it.value)).unwrap_or_default(),
            if findings.len() > 1 { String::new() } else { report.function.clone() },
        ]
    };
    let sum = findings.first().filter(|_| findings.len() > 1).map(|first| {
        let mut row: [String; 10] = Default::default();
        row[1] = format!("{} service{}", group.service_count, if group.service_count > 1 { "s" } else { "" });
        row[2] = first.type_name.clone();
        row[4] = cost_text(group.rise, &first.report.cost_unit);
        row[5] = monthly(price, &first.report.cost_unit, group.rise);
        row[9] = first.report.function.clone();
        row
    });
    sum.into_iter().chain(findings.iter().map(row)).collect()
}

fn link(client: &Client, finding: &Finding) -> String {
    let selection = Query::default().with("service", &finding.service).with("type", &finding.type_name);
    let rest = serde_html_form::to_string(&finding.report.page).expect("pairs of strings can be encoded");
    client.page(&format!("?{}&{rest}", selection.encode()))
}
