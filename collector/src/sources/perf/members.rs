//! Which processes belong to a command or to `--pid`, so that samples of whole CPUs can be sorted.
//!
//! The events that report forks and exits are inherited, so whatever they tell of is a member. Where their
//! records have been lost, `/proc` has to tell.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::Record;
use crate::host::{clock, procfs};
use crate::sample::Sample;

/// The kernel tears a process down after its exit record, and that time is the process's too. A stranger
/// cannot come by the same pid so soon.
const TEARDOWN: Duration = Duration::from_millis(100);
const PAUSE_BETWEEN_CHECKS: Duration = Duration::from_secs(1);

pub(super) struct Members {
    /// The living threads of each process. There are none while it is torn down.
    threads: HashMap<u32, HashSet<u32>>,
    ended: VecDeque<(Duration, u32)>,
    /// Since boot. An older child of a member has inherited no events, and is no member.
    began: Duration,
    /// When `/proc` was last searched, which made up for every earlier loss.
    searched: Option<Duration>,
    checked: Duration,
}

impl Members {
    pub fn new() -> Self {
        Self {
            threads: HashMap::default(),
            ended: VecDeque::new(),
            began: clock::since_boot(),
            searched: None,
            checked: Duration::ZERO,
        }
    }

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
            Record::LostTrack if self.searched.is_none_or(|at| at <= time) => {
                self.searched = Some(clock::monotonic());
                self.forget_ended();
                self.add_descendants();
            }
            _ => {}
        }
        false
    }

    /// What was found in `/proc` may end without a record, and its id may then go to a stranger.
    pub fn finish_drain(&mut self, now: Duration) {
        if self.searched.is_some() && self.checked + PAUSE_BETWEEN_CHECKS < now {
            self.checked = now;
            self.forget_ended();
        }
    }

    fn forget_ended(&mut self) {
        self.threads.retain(|_, threads| {
            let is_torn_down = threads.is_empty();
            threads.retain(|&tid| procfs::exists(tid));
            is_torn_down || !threads.is_empty()
        });
    }

    fn add_descendants(&mut self) {
        let mut children: HashMap<u32, Vec<u32>> = HashMap::default();
        for pid in procfs::processes() {
            // A start time is rounded down to a tick.
            if let Some(stat) =
                procfs::stat(pid).filter(|it| it.started_since_boot + procfs::TICK > self.began)
            {
                children.entry(stat.parent).or_default().push(pid);
            }
        }
        let mut pending: Vec<u32> = self.processes().collect();
        while let Some(pid) = pending.pop() {
            procfs::threads(pid).into_iter().for_each(|tid| _ = self.add(pid, tid));
            pending.extend(children.remove(&pid).unwrap_or_default());
        }
    }

    /// The living ones.
    pub fn processes(&self) -> impl Iterator<Item = u32> {
        self.threads.iter().filter(|(_, threads)| !threads.is_empty()).map(|(&pid, _)| pid)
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
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn after_a_loss_the_descendants_are_found_that_began_since_we_did() {
        let script = "exec 3<&0; cat <&3 & echo $!; read line <&4; (cat <&3 & echo $!; wait) & wait";
        // The first `cat` must not take the line, so that comes by another pipe.
        let (mut go, end) = std::os::unix::net::UnixStream::pair().unwrap();
        let mut shell = Command::new("sh")
            .args(["-c", &format!("exec 4<&2 2>/dev/null; {script}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(std::os::fd::OwnedFd::from(end))
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(shell.stdout.take().unwrap()).lines();
        let mut next_pid = || lines.next().unwrap().unwrap().parse::<u32>().unwrap();
        let older = next_pid();
        std::thread::sleep(2 * procfs::TICK);
        let mut members = Members::new();
        members.add(shell.id(), shell.id());
        go.write_all(b"\n").unwrap();
        let grandchild = next_pid();

        members.follow(clock::monotonic(), &Record::LostTrack);
        let found = [shell.id(), grandchild, older, std::process::id()].map(|pid| members.has(pid));
        shell.wait().unwrap();
        assert_eq!(found, [true, true, false, false]);
        members.finish_drain(clock::monotonic());
        assert_eq!(members.processes().count(), 0, "they have ended without a record");
    }

    #[test]
    fn a_process_is_a_member_until_its_last_thread_is_torn_down() {
        let mut members = Members::new();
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
