//! `flamekeep services`, `deployments`, `status` and `delete-service`.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use flamekeep_profile::compare::{cost_text, percent_text};
use flamekeep_profile::{ProfileType, Unit, display};
use ureq::http::Method;

use super::client::{Connection, Query};
use super::names::{self, Services};
use super::selection::Selection;
use super::table::Align::{Left, Right};
use super::table::{Table, monthly};
use super::{Service, TableOutput, print, warn};
use crate::clock::rfc3339;
use crate::query::compare::{Deployment, Deployments};
use crate::store::{self, Status};

/// List the services and their profile types
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  flamekeep services\n  flamekeep services --json | jq -r '.services[].name'"
)]
pub struct ServicesArgs {
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    connection: Connection,
}

pub fn services(args: ServicesArgs) -> Result<()> {
    let client = args.connection.open()?;
    let json = client.get("services", &Query::default())?.into_json()?;
    if args.output.is_chosen() {
        return args.output.print(&client, "services", None, &json);
    }
    let Services { services } = json.parse()?;
    if services.is_empty() {
        warn("the server has no profiles yet: start flamekeep-collector, or use `flamekeep upload`");
        return Ok(());
    }
    let row = |service: store::Service| {
        let types: Vec<String> = service.types.into_iter().map(|known| known.name).collect();
        [service.name, rfc3339(service.first_seen), rfc3339(service.last_seen), types.join(", ")]
    };
    let columns = [("Service", Left), ("First seen", Left), ("Last seen", Left), ("Types", Left)];
    print(&Table::new(columns, services.into_iter().map(row)).text())
}

/// List a service's versions, each with its verdict against the one before
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  flamekeep deployments -s checkout\n  flamekeep deployments -s checkout --from now-30d -n 50 --compare 0"
)]
pub struct DeploymentsArgs {
    #[command(flatten)]
    service: Service,
    /// How many of the newest to list
    #[arg(long, short = 'n', env = "FLAMEKEEP_LIMIT", default_value_t = 20)]
    limit: usize,
    /// How many of the newest to compare with the one before
    #[arg(long, env = "FLAMEKEEP_COMPARE", value_name = "COUNT", default_value_t = 5)]
    compare: usize,
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    connection: Connection,
}

pub fn deployments(args: DeploymentsArgs) -> Result<()> {
    let query = args
        .selection
        .query()
        .with("service", &args.service.service)
        .with("limit", args.limit)
        .with("compare", args.compare);
    let client = args.connection.open()?;
    names::check_selection(&client, &args.service.service, &args.selection)?;
    let json = client.get("deployments", &query)?.into_json()?;
    if args.output.is_chosen() {
        return args.output.print(&client, "deployments", None, &json);
    }
    let list: Deployments = json.parse()?;
    list.warnings.iter().for_each(|warning| warn(warning));
    if list.deployments.is_empty() {
        return Ok(());
    }
    let price = client.core_price()?;
    let row = |it: &Deployment| {
        let verdict = it.comparison.as_ref().map(|summary| {
            let (verdict, percent) = (summary.verdict.name(), summary.blamed_percent);
            match &summary.function {
                Some(function) => format!("{verdict} {}: {function}", percent_text(percent)),
                None if percent != 0.0 => format!("{verdict} {}", percent_text(percent)),
                None => verdict.to_owned(),
            }
        });
        [
            format!("{}{}", it.version, if it.current { " *" } else { "" }),
            rfc3339(it.first_seen),
            rfc3339(it.last_seen),
            it.hosts.to_string(),
            format!("{:.0}%", 100.0 * it.rollout.last().unwrap_or(&0.0)),
            cost_text(it.cost, &list.cost_unit),
            monthly(price.as_ref(), &list.cost_unit, it.cost),
            cost_text(it.instance_cost, &list.cost_unit),
            verdict.unwrap_or_default(),
        ]
    };
    let columns = [
        ("Version", Left),
        ("First seen", Left),
        ("Last seen", Left),
        ("Hosts", Right),
        ("Rollout", Right),
        ("While it ran", Right),
        ("A month", Right),
        ("For each instance", Right),
        ("Against the one before", Left),
    ];
    print(&Table::new(columns, list.deployments.iter().map(row)).optional(&["A month"]).text())
}

/// Show retention, the rollup backlog, and the space that each service takes
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  flamekeep status\n  flamekeep status --json | jq '.services[0].parts'")]
pub struct StatusArgs {
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    connection: Connection,
}

pub fn status(args: StatusArgs) -> Result<()> {
    let client = args.connection.open()?;
    let json = client.get("status", &Query::default())?.into_json()?;
    if args.output.is_chosen() {
        return args.output.print(&client, "status", None, &json);
    }
    let Status { database_bytes, backlog, retention, services, .. } = json.parse()?;
    let size = |bytes: i64| display::weight(bytes.unsigned_abs().into(), &ProfileType::new("", Unit::Bytes));
    let time = |seconds: i64| {
        display::weight(u128::from(seconds.unsigned_abs()) * 1_000_000_000, &ProfileType::cpu())
    };
    let retention = retention
        .iter()
        .map(|tier| [time(tier.resolution_seconds), time(tier.keep_seconds), rfc3339(tier.oldest)]);
    let services = services.into_iter().map(|service| {
        let parts = service.parts.iter().map(|part| format!("{} {}", part.name, size(part.bytes)));
        [service.name, size(service.bytes), parts.collect::<Vec<_>>().join(", ")]
    });
    print(&format!(
        "The database takes {}. Blocks due to be rolled up: {}.\n\n{}\n\n{}",
        size(database_bytes),
        backlog.due_blocks,
        Table::new([("Resolution", Right), ("Kept for", Right), ("Back to", Left)], retention).text(),
        Table::new([("Service", Left), ("Size", Right), ("Parts", Left)], services).text(),
    ))
}

/// Delete a service and all of its profiles, for good
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  flamekeep delete-service load-test\n  flamekeep delete-service --yes \"ci-$BUILD\""
)]
pub struct DeleteArgs {
    /// The service. No variable stands in for it
    service: String,
    /// Do not ask first
    #[arg(long, short, env = "FLAMEKEEP_YES")]
    yes: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn delete_service(args: DeleteArgs) -> Result<()> {
    let client = args.connection.open()?;
    if !args.yes {
        if !io::stdin().is_terminal() {
            bail!("this cannot be undone, and there is no terminal to ask on: add --yes");
        }
        eprint!("Delete every profile of {:?}? This cannot be undone. [y/N] ", args.service);
        let reply = io::stdin().lines().next().transpose()?.unwrap_or_default();
        if !["y", "yes"].contains(&reply.trim().to_lowercase().as_str()) {
            bail!("nothing was deleted");
        }
    }
    let query = Query::default().with("service", &args.service);
    // Names are checked only on failure, since a service whose data has expired is in no list.
    if let Err(error) = client.send(Method::DELETE, "services", &query, &[], &[]) {
        return names::check_service(&client, &args.service).and(Err(error));
    }
    print(&format!("Deleted {:?}.", args.service))
}
