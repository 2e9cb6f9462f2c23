//! Flamekeep's collector. A sample passes through three stages, each on a thread of its own:
//!
//! 1. `session` drains the rings of `perf`, and `tracker` unwinds each sample against what `process`
//!    knows of its process at that moment.
//! 2. `worker` has `fold` name the frames and sum equal stacks, and compresses each window.
//! 3. `delivery` gets the window from the spool to the server.

#![deny(unsafe_code)]

mod advice;
mod always_on;
mod arch;
mod binary;
mod captures;
mod cli;
mod deliver;
mod discovery;
mod doctor;
mod fold;
mod host;
mod metrics;
mod name;
mod overhead;
mod process;
mod sample;
mod session;
mod setup;
mod signals;
mod sources;
#[allow(unsafe_code)]
mod sys;
mod unwind;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use cli::{Action, Cli};
use sources::target::SpawnError;

fn main() -> ExitCode {
    let cli = Cli::read();
    let filter = std::env::var("FLAMEKEEP_LOG").ok().and_then(|text| text.parse().ok());
    let lines =
        tracing_subscriber::fmt::layer().with_writer(io::stderr).with_ansi(io::stderr().is_terminal());
    tracing_subscriber::registry()
        .with(lines.with_target(false).log_internal_errors(false))
        .with(filter.unwrap_or_else(|| Targets::new().with_default(LevelFilter::INFO)))
        .init();

    let outcome = match cli.action {
        Some(Action::Doctor) => Ok(doctor::run(&cli.options)),
        None => setup::start(&cli.options, cli.command).and_then(always_on::Session::run),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        eprintln!("flamekeep-collector: {error:#}");
        match error.downcast_ref() {
            Some(SpawnError(_, cause)) if cause.kind() == io::ErrorKind::NotFound => 127,
            Some(SpawnError(..)) => 126,
            None => 1,
        }
    }))
}
