//! `flamekeep check` and `restore`, which work on the database itself.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use flamekeep_profile::display::printable;
use tokio::runtime::Runtime;

use crate::clock::Clock;
use crate::postgres::{self, default_data_dir};
use crate::store::{self, Finding};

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
        None => {
            let dir = flags.data_dir.map_or_else(default_data_dir, Ok)?;
            std::fs::read_to_string(dir.join("database-url")).with_context(|| {
                format!("found no server's database in {}; give --data-dir or --database-url", dir.display())
            })?
        }
    };
    let checking = store::check(url.trim(), flags.service.as_deref(), flags.discard, Clock::default().now());
    let findings = Runtime::new()?.block_on(checking)?;
    let mut out = std::io::stdout();
    for Finding { service, what, is_discarded } in &findings {
        let state = if *is_discarded { "discarded" } else { "damaged" };
        writeln!(out, "{state}: {service:?}: {}", printable(what))?;
    }
    if findings.is_empty() {
        writeln!(out, "Nothing is damaged.")?;
    }
    let advice = if flags.discard { "it cannot be discarded this way" } else { "--discard gives it up" };
    ensure!(findings.iter().all(|finding| finding.is_discarded), "there is damaged data, and {advice}");
    Ok(())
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
    Runtime::new()?.block_on(postgres::restore(&dir, &flags.dump))?;
    Ok(writeln!(std::io::stdout(), "Restored into {}.", dir.display())?)
}
