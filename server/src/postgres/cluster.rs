//! Creates, starts and stops the cluster.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::{Child, Command};
use tokio::time::sleep;

use super::binaries;
use super::directory::DataDirectory;

pub const URL_FILE: &str = "database-url";
/// It is in a cluster until a restore has filled that, so that one which was killed is not taken for a database.
pub const RESTORING_FILE: &str = "restoring";
const POLL: Duration = Duration::from_millis(20);
const MAX_LOG_BYTES: u64 = 10 << 20;

/// Added to `postgresql.conf` once, where an operator can change them.
const SETTINGS: &str = "
# Flamekeep
shared_buffers = 256MB
max_wal_size = 2GB
checkpoint_timeout = 15min
autovacuum_naptime = 15s
max_locks_per_transaction = 256
log_checkpoints = off
";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Serve,
    Restore,
}

pub struct Cluster {
    directory: DataDirectory,
    pub bin: PathBuf,
}

impl Cluster {
    pub async fn prepare(directory: DataDirectory, purpose: Purpose) -> Result<Self> {
        let version = fs::read_to_string(directory.path.join("postgres/PG_VERSION")).ok();
        let major =
            version.map(|text| text.trim().parse()).transpose().context("postgres/PG_VERSION is damaged")?;
        let cluster = Self { bin: binaries::find(major)?, directory };
        if major.is_none() {
            cluster.create(purpose).await?;
        }
        // Not written again, so that a full disk does not leave it empty.
        let (url_file, url) = (cluster.directory.path.join(URL_FILE), cluster.url() + "\n");
        if !fs::read_to_string(&url_file).is_ok_and(|stored| stored == url) {
            fs::write(&url_file, url).with_context(|| format!("cannot write {}", url_file.display()))?;
        }
        Ok(cluster)
    }

    pub fn url(&self) -> String {
        format!("postgres:///postgres?host={}&port=5432&user=flamekeep", self.directory.socket_dir.display())
    }

    pub async fn start(&self) -> Result<Child> {
        take_over(&self.directory).await?;
        let log_path = self.directory.path.join("postgres.log");
        if fs::metadata(&log_path).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
            fs::rename(&log_path, log_path.with_extension("log.old"))?;
        }
        let log = OpenOptions::new().create(true).append(true).open(&log_path)?;
        let mut process = self
            .command("postgres", "postgres")
            .args(["-h", "", "-p", "5432", "-k"])
            .arg(&self.directory.socket_dir)
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .context("cannot start Postgres")?;
        while running(&self.directory.path)
            .is_none_or(|(pid, is_ready)| Some(pid.as_raw() as u32) != process.id() || !is_ready)
        {
            if let Some(status) = process.try_wait()? {
                let log = String::from_utf8_lossy(&fs::read(&log_path)?).into_owned();
                let lines: Vec<&str> = log.lines().collect();
                let last = lines[lines.len().saturating_sub(5)..].join("\n");
                bail!("Postgres ended at once ({status}). {} ends with:\n{last}", log_path.display());
            }
            sleep(POLL).await;
        }
        Ok(process)
    }

    /// Under another name until it is complete, so that an interrupted first start leaves nothing half made.
    async fn create(&self, purpose: Purpose) -> Result<()> {
        let unfinished = self.directory.path.join("postgres.new");
        if unfinished.exists() {
            fs::remove_dir_all(&unfinished)?;
        }
        self.directory.make_private(&unfinished)?;
        let output = (self.command("initdb", "postgres.new"))
            .args([
                "--username=flamekeep",
                "--auth=trust",
                "--encoding=UTF8",
                "--locale=C",
                "--data-checksums",
            ])
            .output()
            .await
            .with_context(|| format!("cannot run {}/initdb", self.bin.display()))?;
        if !output.status.success() {
            bail!("initdb failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        }
        OpenOptions::new()
            .append(true)
            .open(unfinished.join("postgresql.conf"))?
            .write_all(SETTINGS.as_bytes())?;
        if purpose == Purpose::Restore {
            File::create(unfinished.join(RESTORING_FILE))?.sync_all()?;
        }
        fs::rename(&unfinished, self.directory.path.join("postgres"))?;
        Ok(File::open(&self.directory.path)?.sync_all()?)
    }

    fn command(&self, program: &str, folder: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        // In a group of its own, Ctrl-C does not reach it before the server has finished with it.
        command.arg("-D").arg(self.directory.path_for_owner.join(folder)).process_group(0);
        command.current_dir("/").env_clear().env("PATH", "/usr/bin:/bin").stdin(Stdio::null());
        if let Some(owner) = self.directory.owner {
            command.uid(owner.uid).gid(owner.gid);
        }
        command
    }
}

/// Stops a Postgres that outlived its server, and clears what one that was killed left behind.
pub async fn take_over(directory: &DataDirectory) -> Result<()> {
    if let Some((pid, _)) = running(&directory.path) {
        tracing::warn!("stopping the Postgres that an earlier server left running (pid {pid})");
        kill(pid, Signal::SIGINT).context("cannot stop the Postgres that an earlier server left running")?;
        while running(&directory.path).is_some() {
            sleep(POLL).await;
        }
    }
    // Postgres would refuse to start if another process now has the pid in these. It still
    // sees from the shared memory whether children of the old one are at work.
    let _ = fs::remove_file(directory.path.join("postgres/postmaster.pid"));
    let _ = fs::remove_file(directory.socket_dir.join(".s.PGSQL.5432.lock"));
    Ok(())
}

/// The pid of the Postgres that runs in a directory, and whether it takes connections. The path is canonical.
pub fn running(data_dir: &Path) -> Option<(Pid, bool)> {
    let pid_file = fs::read_to_string(data_dir.join("postgres/postmaster.pid")).ok()?;
    let pid: i32 = pid_file.lines().next()?.trim().parse().ok()?;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let is_postgres = stat.contains("(postgres) ") && !stat.contains("(postgres) Z");
    // Without CAP_SYS_PTRACE, as in a container, even root cannot see another user's directory.
    let is_ours =
        fs::read_link(format!("/proc/{pid}/cwd")).map_or(true, |cwd| cwd == data_dir.join("postgres"));
    let is_ready = pid_file.lines().nth(7).is_some_and(|state| state.trim() == "ready");
    (is_postgres && is_ours).then_some((Pid::from_raw(pid), is_ready))
}

/// Postgres's fast shutdown: it ends its sessions and writes a checkpoint.
pub async fn shut_down(process: &mut Child) {
    if let Some(pid) = process.id()
        && kill(Pid::from_raw(pid as i32), Signal::SIGINT).is_ok()
        && let Err(error) = process.wait().await
    {
        tracing::error!("cannot wait for Postgres: {error}");
    }
}
