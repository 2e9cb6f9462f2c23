//! `flamekeep capture` and `flamekeep captures`.

use std::collections::BTreeSet;
use std::io::{IsTerminal, stderr};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use flamekeep_profile::display::printable;
use serde::{Deserialize, Serialize};
use ureq::http::Method;

use super::client::{Answer, Client, Connection, Query};
use super::table::Align::{Left, Right};
use super::table::Table;
use super::top::Top;
use super::{Output, Service, TableOutput, names, print};
use crate::captures::{Capture, CaptureRequest, CaptureState, HostCapture};
use crate::clock::rfc3339;
use crate::time_text::parse_duration;

const ASK_EVERY: Duration = Duration::from_millis(500);
const FUNCTIONS_SHOWN: usize = 10;

/// Sample a service closely for a while, apart from its always-on profiles
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep capture -s checkout
  flamekeep capture -s checkout --event wall --frequency 99
  flamekeep capture -s checkout --host web-3 --event page-faults --duration 1m
  flamekeep capture -s checkout -m 'version=\"1.5\"' --max-hosts 3 --no-wait

Exit status: 0 if at least one host has finished, else 1. Ctrl-C leaves the capture running.")]
pub struct Args {
    #[command(flatten)]
    service: Service,
    /// A host to sample; may be repeated [default: those on which the service is busiest]
    #[arg(long = "host", env = "FLAMEKEEP_HOST", value_name = "NAME", value_delimiter = ',')]
    hosts: Vec<String>,
    /// Choose the hosts by the service's labels, such as 'version="1.5"'
    #[arg(
        long = "match",
        short = 'm',
        env = "FLAMEKEEP_MATCH",
        value_name = "MATCHERS",
        conflicts_with = "hosts"
    )]
    matchers: Option<String>,
    /// How many hosts to choose
    #[arg(long, env = "FLAMEKEEP_MAX_HOSTS", value_name = "N", default_value_t = CaptureRequest::default().max_hosts)]
    max_hosts: usize,
    /// `auto` for CPU time, `wall` for all of each thread's time, or one of perf's generic names
    #[arg(long, env = "FLAMEKEEP_CAPTURE_EVENT", default_value_t = CaptureRequest::default().event)]
    event: String,
    /// Samples a second on each busy CPU, or for `wall` of each thread
    #[arg(long, env = "FLAMEKEEP_CAPTURE_FREQUENCY", value_name = "HZ", default_value_t = CaptureRequest::default().frequency)]
    frequency: u32,
    /// For how long
    #[arg(long, env = "FLAMEKEEP_DURATION", default_value = "30s", value_parser = parse_duration)]
    duration: u32,
    /// Print the link, and do not wait for the result
    #[arg(long, env = "FLAMEKEEP_NO_WAIT")]
    no_wait: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

/// List captures, or delete one
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep captures -s checkout
  flamekeep captures delete 3f9a1c0b7e24")]
#[command(args_conflicts_with_subcommands = true)]
pub struct ListArgs {
    #[command(subcommand)]
    action: Option<Action>,
    /// The service [default: all of them]
    #[arg(long, short, env = "FLAMEKEEP_SERVICE", value_name = "NAME")]
    service: Option<String>,
    /// How many, newest first
    #[arg(long, short = 'n', env = "FLAMEKEEP_LIMIT", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Delete a capture and its profiles, and stop it if it runs
    Delete {
        id: String,
        #[command(flatten)]
        connection: Connection,
    },
}

#[derive(Deserialize)]
struct List {
    captures: Vec<Capture>,
}

pub fn start(args: Args) -> Result<()> {
    let Args { service, hosts, matchers, max_hosts, event, frequency, duration, .. } = args;
    let (service, matchers) = (service.service, matchers.unwrap_or_default());
    let request = CaptureRequest { service, hosts, matchers, max_hosts, event, frequency, seconds: duration };
    let client = args.connection.open()?;
    // A host can sample a service that has been idle so far, and so has no profile. The result then tells.
    if request.hosts.is_empty() || args.no_wait {
        names::check_service(&client, &request.service)?;
    }
    let (headers, body) = ([("content-type", "application/json")], serde_json::to_vec(&request)?);
    let mut capture: Capture =
        client.send(Method::POST, "captures", &Query::default(), &headers, &body)?.into_json()?.parse()?;
    if !args.output.json {
        print(&printable(&client.page(&capture.page)))?;
    }
    if !args.no_wait {
        capture = finished(&client, capture)?;
    }
    if args.output.json {
        print(&serde_json::to_string(&capture)?)?;
    } else if !args.no_wait {
        print_result(&client, &capture)?;
    }
    if capture.samples == 0 && !args.no_wait {
        names::check_service(&client, &request.service)?;
    }
    if capture.state == CaptureState::Failed {
        bail!("no host has finished the capture");
    }
    Ok(())
}

fn finished(client: &Client, mut capture: Capture) -> Result<Capture> {
    let query = Query::default().with("id", &capture.order.id);
    let show = |text: &str| stderr().is_terminal().then(|| eprint!("\r\x1b[K{text}"));
    while matches!(capture.state, CaptureState::Waiting | CaptureState::Running) {
        show(&format!("{}, {:.0}%", word(capture.state), 100.0 * capture.progress));
        std::thread::sleep(ASK_EVERY);
        let list: List = client.get("captures", &query)?.into_json()?.parse()?;
        capture = list.captures.into_iter().next().context("the capture has been deleted")?;
    }
    show("");
    Ok(capture)
}

fn print_result(client: &Client, capture: &Capture) -> Result<()> {
    let row =
        |it: &HostCapture| [it.host.clone(), word(it.state), it.samples.to_string(), it.message.clone()];
    let columns = [("Host", Left), ("State", Left), ("Samples", Right), ("", Left)];
    print(&format!("\n{}", Table::new(columns, capture.hosts.iter().map(row)).text()))?;
    if capture.samples == 0 {
        return Ok(());
    }
    let result = &capture.result;
    let query = Query::default().with("service", &result.service).with("type", &result.type_name);
    let query = query.with("from", result.from).with("to", result.to).with("limit", FUNCTIONS_SHOWN);
    print(&format!("\nIn any query, it is the service {}\n", printable(&result.service)))?;
    client.get("top", &query)?.into_json()?.parse::<Top>()?.print(None)
}

pub fn list(args: ListArgs) -> Result<()> {
    if let Some(Action::Delete { id, connection }) = &args.action {
        connection.open()?.send(Method::DELETE, "captures", &Query::default().with("id", id), &[], &[])?;
        return print(&format!("Deleted the capture {}.", printable(id)));
    }
    let query = Query::default().with_each("service", &args.service).with("limit", args.limit);
    let client = args.connection.open()?;
    let answer = client.get("captures", &query).and_then(Answer::into_json);
    let has_some =
        answer.as_ref().is_ok_and(|json| json.parse().is_ok_and(|it: List| !it.captures.is_empty()));
    // A service may have captures and no other profile.
    if let Some(service) = args.service.as_deref().filter(|name| !name.is_empty() && !has_some) {
        names::check_service(&client, service)?;
    }
    let json = answer?;
    if args.output.is_chosen() {
        return args.output.print(&client, "captures", None, &json);
    }
    let row = |Capture { order, state, created_at, hosts, samples, result, .. }: Capture| {
        // A host's limits may have granted less than was asked for.
        let hertz = hosts.iter().filter_map(|host| host.frequency).max().unwrap_or(order.frequency);
        let seconds = hosts.iter().filter_map(|host| host.seconds).max().unwrap_or(order.seconds);
        let what = format!("{} at {hertz} Hz for {seconds} s", order.event);
        [
            order.id,
            rfc3339(created_at),
            word(state),
            BTreeSet::from_iter(hosts.iter().map(|it| &it.host)).len().to_string(),
            samples.to_string(),
            what,
            result.service,
        ]
    };
    let columns = [
        ("Id", Left),
        ("Asked", Left),
        ("State", Left),
        ("Hosts", Right),
        ("Samples", Right),
        ("Event", Left),
        ("Result", Left),
    ];
    print(&Table::new(columns, json.parse::<List>()?.captures.into_iter().map(row)).text())
}

/// A state as the API spells it.
fn word(state: impl Serialize) -> String {
    serde_json::to_string(&state).unwrap_or_default().replace('"', "")
}
