//! What events are opened on.

use std::fs::File;

pub enum Scope<'a> {
    Host,
    Cgroup(&'a File),
    /// With all their threads, and whatever those start from now on.
    Processes(&'a [u32]),
    /// The next program that this thread starts, from its exec on.
    NextCommand,
}

impl Scope<'_> {
    /// Whether its events are those of threads, and not of CPUs.
    pub(super) fn is_inherited(&self) -> bool {
        matches!(self, Self::Processes(_) | Self::NextCommand)
    }
}
