//! Flamekeep's collector. A sample flows one way, from `sources` through `unwind`, `name` and `fold` to
//! `deliver`, and `session` drives it. `docs/architecture.md` gives the order in which modules may import.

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
mod location;
mod metrics;
mod name;
mod options;
mod process;
mod runtimes;
mod sample;
mod scrape_only;
mod session;
mod setup;
mod sources;
#[allow(unsafe_code)]
mod sys;
mod unwind;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use cli::Task;
use sources::target::SpawnError;

fn main() -> ExitCode {
    let (task, options) = cli::read();
    let filter = std::env::var("FLAMEKEEP_LOG").ok().and_then(|text| text.parse().ok());
    let lines =
        tracing_subscriber::fmt::layer().with_writer(io::stderr).with_ansi(io::stderr().is_terminal());
    tracing_subscriber::registry()
        .with(lines.with_target(false).log_internal_errors(false))
        .with(filter.unwrap_or_else(|| Targets::new().with_default(LevelFilter::INFO)))
        .init();

    let outcome = match task {
        Task::Doctor => Ok(doctor::run(&options)),
        Task::Profile(_) if options.only_scrapes => scrape_only::run(&options),
        Task::Profile(command) => {
            setup::start(&options, command).and_then(|(always_on, session)| always_on.run(session))
        }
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
