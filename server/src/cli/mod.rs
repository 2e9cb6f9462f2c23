//! The commands for scripts and terminals. All but `fold` and `render` ask a server.

mod annotate;
mod capture;
mod client;
mod compare;
mod empty;
mod fetch;
mod files;
mod findings;
mod fold;
mod graph;
mod inventory;
mod names;
mod output;
mod render;
mod selection;
mod sources;
mod spans;
mod stat;
mod symbols;
mod table;
mod token;
mod top;
mod top_labels;
mod upload;

use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use flamekeep_profile::display::printable;

use output::TableOutput;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Upload(upload::Args),
    Services(inventory::ServicesArgs),
    Deployments(inventory::DeploymentsArgs),
    Top(top::Args),
    Spans(spans::Args),
    Stat(stat::Args),
    Flamegraph(graph::FlamegraphArgs),
    Diff(graph::DiffArgs),
    Compare(compare::Args),
    Findings(findings::Args),
    Annotate(annotate::Args),
    Symbols(symbols::Args),
    Capture(capture::Args),
    Captures(capture::ListArgs),
    Fold(fold::Args),
    Render(render::Args),
    Status(inventory::StatusArgs),
    /// Exit with 0 only if the server can store uploads. It needs no token, and suits health checks
    #[command(after_help = "Examples:\n  flamekeep ready\n  until flamekeep ready; do sleep 1; done")]
    Ready {
        #[command(flatten)]
        connection: client::Connection,
    },
    DeleteService(inventory::DeleteArgs),
    #[command(subcommand)]
    Token(token::Command),
    /// Print a shell's completions
    #[command(after_help = "\
Examples:
  source <(flamekeep completions bash)
  flamekeep completions fish > ~/.config/fish/completions/flamekeep.fish")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// `program` describes the whole command line, for completions.
pub fn run(command: Command, program: fn() -> clap::Command) -> Result<ExitCode> {
    match command {
        Command::Compare(args) => return compare::run(args),
        Command::Upload(args) => upload::run(args),
        Command::Services(args) => inventory::services(args),
        Command::Deployments(args) => inventory::deployments(args),
        Command::Top(args) => top::run(args),
        Command::Spans(args) => spans::run(args),
        Command::Stat(args) => stat::run(args),
        Command::Flamegraph(args) => graph::flamegraph(args),
        Command::Diff(args) => graph::diff(args),
        Command::Findings(args) => findings::run(args),
        Command::Annotate(args) => annotate::run(args),
        Command::Symbols(args) => symbols::run(args),
        Command::Capture(args) => capture::start(args),
        Command::Captures(args) => capture::list(args),
        Command::Fold(args) => fold::run(args),
        Command::Render(args) => render::run(args),
        Command::Status(args) => inventory::status(args),
        Command::Ready { connection } => connection.open()?.check_ready().and_then(|()| print("ready")),
        Command::DeleteService(args) => inventory::delete_service(args),
        Command::Token(command) => token::run(command),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut program(), "flamekeep", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
    }
    .map(|()| ExitCode::SUCCESS)
}

#[derive(Debug, clap::Args)]
struct Service {
    /// The service's name
    #[arg(long, short, env = "FLAMEKEEP_SERVICE", value_name = "NAME")]
    service: String,
}

#[derive(Debug, clap::Args)]
struct Output {
    /// Print the server's answer as JSON
    #[arg(long, env = "FLAMEKEEP_JSON")]
    json: bool,
}

fn print(text: &str) -> Result<()> {
    allow_closed_pipe(writeln!(io::stdout(), "{text}"))
}

fn warn(text: &str) {
    eprintln!("flamekeep: {}", printable(text));
}

/// For text that holds users' names and goes to a terminal, which would act on control characters.
fn copy_printable(text: impl BufRead, output: &mut dyn Write) -> io::Result<()> {
    text.split(b'\n').try_for_each(|line| writeln!(output, "{}", printable(&String::from_utf8_lossy(&line?))))
}

/// Prints what `store` says of each file, which it gets with its index. One that fails does not stop the others.
fn store_each(files: &[PathBuf], store: impl Fn(usize, &Path) -> Result<String>) -> Result<()> {
    let mut failures = 0;
    for (index, path) in files.iter().enumerate() {
        match store(index, path).with_context(|| printable(&path.to_string_lossy()).into_owned()) {
            Ok(text) => print(&text)?,
            Err(error) if files.len() == 1 => return Err(error),
            Err(error) => {
                warn(&format!("{error:#}"));
                failures += 1;
            }
        }
    }
    if failures > 0 {
        bail!("{failures} of {} files were not stored", files.len());
    }
    Ok(())
}

/// A reader such as `head` may stop early.
fn allow_closed_pipe(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}
