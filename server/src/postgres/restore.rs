//! Fills a new cluster from a dump. No server runs meanwhile, since it would make its own tables.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::process::Command;

use super::cluster::{self, Cluster};

/// Leaves no cluster behind unless all of the dump is in it.
pub async fn restore(data_dir: &Path, dump: &Path) -> Result<()> {
    let dump = File::open(dump).with_context(|| format!("cannot read {}", dump.display()))?;
    let folder = data_dir.join("postgres");
    ensure!(
        !folder.exists(),
        "{} holds a database already: move it away, or give another --data-dir",
        data_dir.display()
    );
    let cluster = Cluster::prepare(data_dir).await?;
    ensure!(cluster.is_new, "a server has just made a database in {}", data_dir.display());
    let outcome = async {
        let mut process = cluster.start().await?;
        let loaded = tokio::select! {
            loaded = load(&cluster, dump) => loaded,
            _ = tokio::signal::ctrl_c() => Err(anyhow!("nothing was restored")),
        };
        cluster::shut_down(&mut process).await;
        loaded
    };
    outcome.await.inspect_err(|_| drop(fs::remove_dir_all(&folder)))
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
    ensure!(
        output.status.success(),
        "nothing was restored: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}
