//! Where a process that compiles code keeps its perf map.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::host::{RootDir, clock, procfs};

/// How to find a process's map, noted while the process is alive.
#[derive(Debug)]
pub struct JitProcess {
    root: Option<RootDir>,
    path: PathBuf,
    owner: Option<u32>,
    /// Unix seconds. An older file was left by another process with the same pid.
    started: i64,
}

impl JitProcess {
    pub fn of(pid: u32) -> Self {
        let pid_as_it_sees_it =
            procfs::status(pid, "NSpid").and_then(|mut pids| pids.pop()).unwrap_or_else(|| pid.to_string());
        let age = procfs::stat(pid).map(|stat| clock::since_boot().saturating_sub(stat.started_since_boot));
        Self {
            root: RootDir::of(pid).or_else(|| RootDir::of(std::process::id())),
            path: format!("/tmp/perf-{pid_as_it_sees_it}.map").into(),
            owner: procfs::status(pid, "Uid").and_then(|uids| uids.get(1)?.parse().ok()),
            started: clock::wall().seconds() - age.map_or(60, |age| age.as_secs() as i64) - 2,
        }
    }

    /// Anyone can write to `/tmp`, so another user's file is not believed.
    pub fn open_map(&self) -> Option<File> {
        let file = self.root.as_ref()?.open(&self.path)?;
        let meta = file.metadata().ok()?;
        let is_its_own = meta.uid() == 0 || self.owner.is_none_or(|owner| owner == meta.uid());
        (is_its_own && meta.mtime() >= self.started).then_some(file)
    }
}
