//! Fills a new cluster from a dump. No server runs meanwhile, since it would make its own tables.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::cluster::{self, Cluster};
use super::directory::DataDirectory;

/// A file that is there until a restore has ended, so that one which was killed is not taken for a database.
pub const UNFINISHED: &str = "restoring";

/// Leaves no cluster behind unless all of the dump is in it, and `accept` takes the database at its URL.
pub async fn restore(
    data_dir: &Path,
    dump: &Path,
    accept: impl AsyncFnOnce(&str) -> Result<()>,
    stop: CancellationToken,
) -> Result<()> {
    let dump = File::open(dump).with_context(|| format!("cannot read {}", dump.display()))?;
    let directory = DataDirectory::open(data_dir)?;
    let (folder, unfinished) = (directory.path.join("postgres"), directory.path.join(UNFINISHED));
    let clear = || if folder.exists() { fs::remove_dir_all(&folder) } else { Ok(()) };
    if unfinished.exists() {
        cluster::take_over(&directory).await?;
        clear()?;
    }
    ensure!(
        !folder.exists(),
        "{} holds a database already: move it away, or give another --data-dir",
        data_dir.display()
    );
    File::create(&unfinished)?;
    let cluster = Cluster::prepare(directory).await.inspect_err(|_| {
        let _ = clear().and_then(|()| fs::remove_file(&unfinished));
    })?;
    let filling = async {
        let mut process = cluster.start().await?;
        let outcome = match stop.run_until_cancelled(load(&cluster, dump)).await {
            Some(Ok(())) => accept(&cluster.url()).await,
            Some(Err(error)) => Err(error),
            None => Err(anyhow!("it was interrupted")),
        };
        cluster::shut_down(&mut process).await;
        outcome
    };
    let outcome = filling.await.context("nothing was restored");
    if outcome.is_err() {
        clear()?;
    }
    fs::remove_file(&unfinished)?;
    File::open(data_dir)?.sync_all()?;
    outcome
}

async fn load(cluster: &Cluster, dump: File) -> Result<()> {
    // A folder on the PATH may have links to only some of the programs.
    let program = cluster.bin.join("initdb").canonicalize()?.with_file_name("pg_restore");
    let output = Command::new(&program)
        .args(["--no-owner", "--no-privileges", "--no-tablespaces", "--single-transaction", "--dbname"])
        .arg(cluster.url())
        .stdin(dump)
        .kill_on_drop(true)
        .output()
        .await
        .with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
