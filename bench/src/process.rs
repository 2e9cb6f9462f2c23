//! What `/proc` says about the processes that are measured.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::unistd::{SysconfVar, sysconf};

/// Longer than the interval at which Pyroscope looks for compaction jobs.
const QUIET_SECONDS: u64 = 10;
const QUIET_CORES: f64 = 0.05;

/// User and system time of a process's own threads.
pub fn own_cpu_seconds(pid: u32) -> Result<f64> {
    seconds(Stat::read(pid)?.own_ticks)
}

/// The same with its children, running or reaped. Postgres has a child for each connection.
pub fn family_cpu_seconds(pid: u32) -> Result<f64> {
    loop {
        let before = Stat::read(pid)?;
        let pids = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let children =
            pids.filter_map(|other| Stat::read(other).ok()).filter(|stat| stat.parent == u64::from(pid));
        let running: u64 = children.map(|stat| stat.own_ticks + stat.reaped_ticks).sum();
        // A child that was reaped meanwhile may have been missed.
        if Stat::read(pid)?.reaped_ticks == before.reaped_ticks {
            return seconds(before.own_ticks + before.reaped_ticks + running);
        }
    }
}

/// For a server that says nothing of its background work.
pub fn wait_until_quiet(pid: u32) -> Result<()> {
    for _ in 0..600 / QUIET_SECONDS {
        let before = family_cpu_seconds(pid)?;
        sleep(Duration::from_secs(QUIET_SECONDS));
        if family_cpu_seconds(pid)? - before < QUIET_CORES * QUIET_SECONDS as f64 {
            return Ok(());
        }
    }
    bail!("process {pid} is still busy after ten minutes")
}

pub fn resident_bytes(pid: u32) -> Result<u64> {
    status_bytes(pid, "VmRSS:")
}

/// The most memory that has been resident at once.
pub fn peak_memory_bytes(pid: u32) -> Result<u64> {
    status_bytes(pid, "VmHWM:")
}

fn status_bytes(pid: u32, field: &str) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    Ok(kibibytes.with_context(|| format!("/proc gives no {field}"))?.trim().parse::<u64>()? << 10)
}

struct Stat {
    parent: u64,
    own_ticks: u64,
    reaped_ticks: u64,
}

impl Stat {
    fn read(pid: u32) -> Result<Self> {
        let text =
            fs::read_to_string(format!("/proc/{pid}/stat")).with_context(|| format!("no process {pid}"))?;
        Self::parse(&text).context("/proc/PID/stat has an unknown layout")
    }

    /// Fields are numbered as in proc_pid_stat(5). The second is a name, and may hold anything.
    fn parse(text: &str) -> Option<Self> {
        let fields: Vec<&str> = text.rsplit_once(") ")?.1.split(' ').collect();
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            parent: field(4)?,
            own_ticks: field(14)? + field(15)?,
            reaped_ticks: field(16)? + field(17)?,
        })
    }
}

fn seconds(ticks: u64) -> Result<f64> {
    Ok(ticks as f64 / sysconf(SysconfVar::CLK_TCK)?.context("the clock's tick is unknown")? as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_spaces_and_brackets_shifts_no_field() {
        let stat =
            Stat::parse("71 (a) b (c) S 70 71 71 0 -1 4194304 9 8 7 6 100 20 3000 400 20 0 1 0").unwrap();
        assert_eq!((stat.parent, stat.own_ticks, stat.reaped_ticks), (70, 120, 3400));
    }
}
