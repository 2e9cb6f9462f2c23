//! Fills a new cluster from a dump. No server runs meanwhile, since it would make its own tables.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::cluster::{self, Cluster, Purpose, RESTORING_FILE};
use super::directory::DataDirectory;

/// Leaves no cluster behind unless all of the dump is in it, and `accept` takes the database at its URL.
pub async fn restore(
    data_dir: &Path,
    dump: &Path,
    accept: impl AsyncFnOnce(&str) -> Result<()>,
    stop: CancellationToken,
) -> Result<()> {
    let dump = File::open(dump).with_context(|| format!("cannot read {}", dump.display()))?;
    let directory = DataDirectory::open(data_dir)?;
    let folder = directory.path.join("postgres");
    if folder.join(RESTORING_FILE).exists() {
        cluster::take_over(&directory).await?;
        fs::remove_dir_all(&folder)?;
    }
    ensure!(
        !folder.exists(),
        "{} holds a database already: move it away, or give another --data-dir",
        data_dir.display()
    );
    let cluster = Cluster::prepare(directory, Purpose::Restore).await?;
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
    filling.await.context("nothing was restored").inspect_err(|_| drop(fs::remove_dir_all(&folder)))?;
    fs::remove_file(folder.join(RESTORING_FILE))?;
    Ok(File::open(&folder)?.sync_all()?)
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
