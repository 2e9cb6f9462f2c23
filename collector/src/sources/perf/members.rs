//! Which processes belong to a command or to `--pid`, so that samples of whole CPUs can be sorted.
//!
//! The events that report forks and exits are inherited, so whatever they tell of is a member.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::Record;
use crate::host::procfs;
use crate::sample::Sample;

/// The kernel tears a process down after its exit record, and that time is the process's too. A stranger
/// cannot come by the same pid so soon.
const TEARDOWN: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Members {
    /// The living threads of each process. There are none while it is torn down.
    threads: HashMap<u32, HashSet<u32>>,
    ended: VecDeque<(Duration, u32)>,
}

impl Members {
    /// Says whether the thread is new.
    pub fn add(&mut self, pid: u32, tid: u32) -> bool {
        // 0 stands for all that is outside our pid namespace.
        pid != 0 && self.threads.entry(pid).or_default().insert(tid)
    }

    /// Says whether the record is of a new thread's start.
    pub fn follow(&mut self, time: Duration, record: &Record<'_>) -> bool {
        while let Some((_, pid)) = self.ended.pop_front_if(|(at, _)| *at + TEARDOWN < time) {
            if self.threads.get(&pid).is_some_and(HashSet::is_empty) {
                self.threads.remove(&pid);
            }
        }
        match *record {
            Record::Fork { pid, tid, .. } => return self.add(pid, tid),
            // Whichever thread made the exec is now the only one, and has the process's id.
            Record::Name { pid, is_exec: true, .. } => {
                self.threads.remove(&pid);
                self.add(pid, pid);
            }
            Record::Exit { pid, tid, .. } => {
                let was_last = self.threads.get_mut(&pid).is_some_and(|it| it.remove(&tid) && it.is_empty());
                if was_last {
                    self.ended.push_back((time, pid));
                }
            }
            Record::LostTrack => self.threads.retain(|_, threads| {
                threads.retain(|&tid| procfs::exists(tid));
                !threads.is_empty()
            }),
            _ => {}
        }
        false
    }

    pub fn has(&self, pid: u32) -> bool {
        self.threads.contains_key(&pid)
    }

    /// The exec of a set-user-id program looks like an exit, and what then runs in user space is not ours.
    pub fn has_taken(&self, sample: &Sample<'_>) -> bool {
        self.threads
            .get(&sample.pid)
            .is_some_and(|threads| !threads.is_empty() || !sample.kernel_chain.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_a_member_until_its_last_thread_is_torn_down() {
        let mut members = Members::default();
        let mut is_member_after = |milliseconds, record| {
            members.follow(Duration::from_millis(milliseconds), &record);
            members.has(7)
        };
        let fork = |tid| Record::Fork { pid: 7, tid, parent_pid: 1, parent_tid: 1 };
        let exit = |tid| Record::Exit { pid: 7, tid, parent_pid: 1 };
        assert!(!is_member_after(0, exit(7)));
        assert!(is_member_after(0, fork(7)) && is_member_after(0, fork(8)) && is_member_after(0, exit(7)));
        assert!(is_member_after(1000, Record::Name { pid: 7, tid: 7, name: b"by thread 8", is_exec: true }));
        assert!(is_member_after(2000, exit(7)) && is_member_after(2050, Record::LostSamples(1)));
        assert!(!is_member_after(2200, Record::LostSamples(1)));
    }
}
