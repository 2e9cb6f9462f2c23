//! Where a process that compiles code keeps its perf map.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::host::{RootDir, clock, procfs};

/// A worker is rarely more forks than this from the process that compiled its code.
const MOST_INHERITED: usize = 4;

/// The maps that name a process's code. A fork starts with its parent's code, which only the parent's map has.
#[derive(Debug)]
pub struct JitProcess {
    own: Arc<MapFile>,
    /// The parent's first.
    inherited: Vec<InheritedMap>,
}

/// With its length at the fork. Later lines are about code that the child does not have.
pub(super) type InheritedMap = (Arc<MapFile>, u64);

/// How to find a process's map, noted while the process is alive.
#[derive(Debug)]
pub struct MapFile {
    root: Option<RootDir>,
    path: PathBuf,
    owner: Option<u32>,
    /// Unix seconds. An older file was left by another process with the same pid.
    started: i64,
}

impl JitProcess {
    /// `inherited` is `None` for a process whose fork was not seen.
    pub fn of(pid: u32, inherited: Option<Vec<InheritedMap>>) -> Self {
        let of_living_ancestors = || {
            let ancestors = std::iter::successors(forked_from(pid), |&pid| forked_from(pid));
            ancestors.take(MOST_INHERITED).filter_map(|pid| as_of_now(&Arc::new(MapFile::of(pid)))).collect()
        };
        Self { own: Arc::new(MapFile::of(pid)), inherited: inherited.unwrap_or_else(of_living_ancestors) }
    }

    pub fn has_map(&self) -> bool {
        self.maps().any(|(map, _)| map.open().is_some())
    }

    pub(super) fn maps_for_child(&self) -> Vec<InheritedMap> {
        as_of_now(&self.own).into_iter().chain(self.inherited.iter().cloned()).take(MOST_INHERITED).collect()
    }

    /// In the order in which to ask them, each with how many of its bytes are about this process.
    pub fn maps(&self) -> impl Iterator<Item = (&Arc<MapFile>, u64)> {
        std::iter::once((&self.own, u64::MAX))
            .chain(self.inherited.iter().map(|(map, length)| (map, *length)))
    }
}

/// The parent, if the two still run the same program.
fn forked_from(pid: u32) -> Option<u32> {
    let parent = procfs::stat(pid).filter(|stat| stat.is_fork)?.parent;
    (procfs::executable(parent)? == procfs::executable(pid)?).then_some(parent)
}

fn as_of_now(map: &Arc<MapFile>) -> Option<InheritedMap> {
    Some((map.clone(), map.open()?.metadata().ok()?.len()))
}

impl MapFile {
    fn of(pid: u32) -> Self {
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
    pub fn open(&self) -> Option<File> {
        let file = self.root.as_ref()?.open(&self.path)?;
        let meta = file.metadata().ok()?;
        let is_its_own = meta.uid() == 0 || self.owner.is_none_or(|owner| owner == meta.uid());
        (is_its_own && meta.mtime() >= self.started).then_some(file)
    }
}
