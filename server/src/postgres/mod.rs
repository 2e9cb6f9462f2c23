//! A private Postgres cluster in the data directory, run from the machine's own binaries.
//!
//! It listens only on a Unix socket in a directory that no other user can enter.

mod binaries;
mod cluster;
mod directory;
mod restore;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use cluster::{Cluster, Purpose, RESTORING_FILE, URL_FILE};
use directory::DataDirectory;
pub use restore::restore;

pub struct PrivatePostgres {
    url: String,
    stop: CancellationToken,
    supervisor: JoinHandle<()>,
}

/// Root's is not in its home, which the user that Postgres runs as could not enter.
pub fn default_data_dir() -> Result<PathBuf> {
    if nix::unistd::geteuid().is_root() {
        return Ok("/var/lib/flamekeep".into());
    }
    let share = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let share = share.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    Ok(share.context("there is no home directory: give --data-dir")?.join("flamekeep"))
}

/// The URL of the private Postgres of the server that runs on a directory.
pub fn url_in(data_dir: &Path) -> Result<String> {
    // A copy of a directory has the URL of the original. The lock is tried last, since trying it could
    // keep out a server that is starting.
    ensure!(
        data_dir
            .canonicalize()
            .is_ok_and(|path| cluster::running(&path).is_some() && directory::is_in_use(&path)),
        "found no running server in {}: start one, run this as its user, or give another --data-dir or --database-url",
        data_dir.display()
    );
    let file = data_dir.join(URL_FILE);
    let url = std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(url.trim().to_owned())
}

impl PrivatePostgres {
    /// Returns once it takes connections. It is started again whenever it dies.
    pub async fn start(data_dir: &Path) -> Result<Self> {
        let directory = DataDirectory::open(data_dir)?;
        ensure!(
            !directory.path.join("postgres").join(RESTORING_FILE).exists(),
            "a restore into {} was interrupted: run `flamekeep restore` again, or delete its folder `postgres`",
            data_dir.display()
        );
        let cluster = Cluster::prepare(directory, Purpose::Serve).await?;
        let mut process = cluster.start().await?;
        let (url, stop) = (cluster.url(), CancellationToken::new());
        let stopping = stop.clone();
        let supervisor = tokio::spawn(async move {
            while let Some(ended) = stopping.run_until_cancelled(process.wait()).await {
                tracing::error!(
                    "Postgres has ended ({}); starting it again",
                    ended.map_or_else(|e| e.to_string(), |s| s.to_string())
                );
                tokio::time::sleep(Duration::from_secs(1)).await;
                match cluster.start().await {
                    Ok(started) => process = started,
                    Err(error) => tracing::error!("{error:#}"),
                }
            }
            cluster::shut_down(&mut process).await;
        });
        Ok(Self { url, stop, supervisor })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn stop(self) {
        self.stop.cancel();
        if let Err(error) = self.supervisor.await {
            tracing::error!("cannot stop Postgres: {error}");
        }
    }
}
