//! A cgroup's own account of CPU time, which also holds processes that were never sampled.

use std::fs::File;
use std::io::{self, Seek};

use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;

pub struct CgroupTime {
    stat: File,
    microseconds: u64,
}

impl CgroupTime {
    /// `None` under cgroup v1, whose perf_event hierarchy keeps no account.
    pub fn open(folder: &File) -> Option<Self> {
        let stat = openat(folder, "cpu.stat", OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty()).ok()?;
        let mut time = Self { stat: stat.into(), microseconds: 0 };
        time.advance().map(|_| time)
    }

    /// The nanoseconds since the last call. `None` once the cgroup has been removed.
    pub fn advance(&mut self) -> Option<u64> {
        self.stat.rewind().ok()?;
        let text = io::read_to_string(&self.stat).ok()?;
        let total: u64 = text.lines().find_map(|line| line.strip_prefix("usage_usec "))?.parse().ok()?;
        Some(total.saturating_sub(std::mem::replace(&mut self.microseconds, total)) * 1000)
    }
}
