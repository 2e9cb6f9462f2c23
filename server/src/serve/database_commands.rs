//! `flamekeep check`, `restore` and `enable-citus`, which work on the database itself.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, value_parser};
use flamekeep_profile::display::printable;
use tokio::runtime::Runtime;

use super::stop_on_signal;
use crate::clock::Clock;
use crate::postgres::{self, default_data_dir};
use crate::store::{self, Fate, Finding};

#[derive(Args)]
#[command(after_help = "Examples:
  flamekeep check
  flamekeep check --service shop --discard --database-url postgres://db/flamekeep")]
pub struct CheckFlags {
    /// Only this service
    #[arg(long, short, env = "FLAMEKEEP_CHECK_SERVICE", value_name = "NAME")]
    service: Option<String>,
    /// Give up what is damaged, for good, so that queries answer again. A block's samples are then missing,
    /// and stacks that a dictionary has lost are shown as [damaged]
    #[arg(long, env = "FLAMEKEEP_CHECK_DISCARD")]
    discard: bool,
    /// The database to check, in place of the private one
    #[arg(long, env = "FLAMEKEEP_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// The directory of a running server [default: that of `flamekeep serve`]
    #[arg(long, env = "FLAMEKEEP_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

pub fn check(flags: CheckFlags) -> Result<()> {
    let url = match flags.database_url.filter(|url| !url.is_empty()) {
        Some(url) => url,
        None => postgres::url_in(&flags.data_dir.map_or_else(default_data_dir, Ok)?)?,
    };
    let (mut out, mut written, mut worst) = (std::io::stdout(), Ok(()), None);
    let report = |Finding { service, what, fate }| {
        let state = if fate == Fate::Discarded { "discarded" } else { "damaged" };
        if let Err(error) = writeln!(out, "{state}: {service:?}: {}", printable(&what)) {
            written = Err(error);
        }
        worst = worst.max(Some(fate));
    };
    let now = Clock::default().now();
    Runtime::new()?.block_on(store::check(
        url.trim(),
        flags.service.as_deref(),
        flags.discard,
        now,
        report,
    ))?;
    written?;
    match worst {
        None => Ok(writeln!(out, "Nothing is damaged.")?),
        Some(Fate::Discarded) => Ok(()),
        Some(Fate::Discardable) => bail!("there is damaged data, and --discard gives it up"),
        Some(Fate::Stuck) => {
            bail!("there is damaged data that --discard cannot give up: see docs/recovery.md")
        }
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  flamekeep restore --data-dir /srv/flamekeep flamekeep.dump")]
pub struct RestoreFlags {
    /// A file from `pg_dump --format=custom`
    dump: PathBuf,
    /// A directory that holds no database yet [default: that of `flamekeep serve`]
    #[arg(long, env = "FLAMEKEEP_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

pub fn restore(flags: RestoreFlags) -> Result<()> {
    let dir = flags.data_dir.map_or_else(default_data_dir, Ok)?;
    let accept = async |url: &str| Ok(store::recognize(url).await?);
    Runtime::new()?
        .block_on(async { postgres::restore(&dir, &flags.dump, accept, stop_on_signal()?).await })?;
    Ok(writeln!(std::io::stdout(), "Restored into {}.", dir.display())?)
}

#[derive(Debug, Args)]
pub struct CitusFlags {
    /// The coordinator. Its database must have the citus extension, and its workers must be added.
    #[arg(long, env = "FLAMEKEEP_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: String,
    /// Into how many parts the services are divided; at least as many as there will be workers.
    #[arg(long, env = "FLAMEKEEP_SHARDS", default_value_t = 16, value_parser = value_parser!(u16).range(1..), value_name = "N")]
    shards: u16,
}

pub fn enable_citus(flags: &CitusFlags) -> Result<()> {
    let tables = Runtime::new()?.block_on(store::enable_citus(&flags.database_url, flags.shards))?;
    match tables.as_slice() {
        [] => println!("The tables are distributed already."),
        tables => println!("Distributed {}.", tables.join(", ")),
    }
    Ok(())
}
