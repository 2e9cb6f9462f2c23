#![forbid(unsafe_code)]

use std::io::Write;
use std::process::ExitCode;

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use flamekeep::{cli, http, serve, symbols};

// Uploads and queries allocate and free megabytes at a time, which glibc would map and unmap.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Always-on profiling for a fleet, on Postgres alone.
#[derive(Parser)]
#[command(name = "flamekeep", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server and its web page.
    Serve(Box<serve::ServeFlags>),
    #[command(flatten)]
    Client(Box<cli::Command>),
    /// Read all stored profiles, and list what is damaged.
    Check(serve::CheckFlags),
    /// Make a private Postgres from a backup.
    Restore(serve::RestoreFlags),
    /// Spread the database over the workers of a Citus cluster.
    EnableCitus(serve::CitusFlags),
    /// Print the OpenAPI document of the HTTP API.
    Openapi,
    /// The process in which a server reads an uploaded binary.
    #[command(hide = true)]
    IndexBinary(symbols::IndexArgs),
}

fn main() -> ExitCode {
    let command = with_usual_booleans(Arguments::command());
    let matches = with_typed_place_first(command.clone(), &command.get_matches()).get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    run(arguments.command).unwrap_or_else(|error| {
        eprintln!("flamekeep: {error:#}");
        ExitCode::FAILURE
    })
}

/// A switch's variable may say 1, yes or on, and not only true.
fn with_usual_booleans(command: clap::Command) -> clap::Command {
    let widen = |arg: clap::Arg| match arg.get_action() {
        ArgAction::SetTrue => arg.value_parser(BoolishValueParser::new()),
        _ => arg,
    };
    command.mut_args(widen).mut_subcommands(with_usual_booleans)
}

/// A place that was typed beats a variable that names another: `check --data-dir COPY --discard` must not
/// reach the database of `FLAMEKEEP_DATABASE_URL`. For `serve` the directory is only what a URL replaces.
fn with_typed_place_first(command: clap::Command, matches: &ArgMatches) -> clap::Command {
    let is_place = |id: &clap::Id| ["database_url", "data_dir", "server"].contains(&id.as_str());
    let is_typed = |id: &clap::Id| {
        matches.value_source(id.as_str()) == Some(ValueSource::CommandLine)
            && matches.get_raw(id.as_str()).into_iter().flatten().any(|value| !value.is_empty())
    };
    match matches.subcommand() {
        Some(("serve", _)) => command,
        Some((name, inner)) => command.mut_subcommand(name, |it| with_typed_place_first(it, inner)),
        None if matches.ids().any(|id| is_place(id) && is_typed(id)) => {
            command.mut_args(|arg| if is_place(arg.get_id()) { arg.env(None) } else { arg })
        }
        None => command,
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Client(command) => return cli::run(*command, Arguments::command),
        Command::Serve(flags) => serve::run(*flags)?,
        Command::Check(flags) => serve::check(flags)?,
        Command::Restore(flags) => serve::restore(flags)?,
        Command::EnableCitus(flags) => serve::enable_citus(&flags)?,
        Command::Openapi => print_openapi()?,
        Command::IndexBinary(args) => symbols::index_standard_input(&args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_openapi() -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", http::openapi().to_pretty_json()?)?)
}
