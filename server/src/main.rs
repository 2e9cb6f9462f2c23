#![forbid(unsafe_code)]

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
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
    /// Spread the database over the workers of a Citus cluster.
    EnableCitus(serve::CitusFlags),
    /// Print the OpenAPI document of the HTTP API.
    Openapi,
    /// The process in which a server reads an uploaded binary.
    #[command(hide = true)]
    IndexBinary(symbols::IndexArgs),
}

fn main() -> ExitCode {
    run(Arguments::parse().command).unwrap_or_else(|error| {
        eprintln!("flamekeep: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Client(command) => return cli::run(*command, Arguments::command),
        Command::Serve(flags) => serve::run(*flags)?,
        Command::EnableCitus(flags) => serve::enable_citus(&flags)?,
        Command::Openapi => print_openapi()?,
        Command::IndexBinary(args) => symbols::index_standard_input(&args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_openapi() -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", http::openapi().to_pretty_json()?)?)
}
