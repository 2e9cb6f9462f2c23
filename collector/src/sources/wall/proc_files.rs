//! Lists threads through `/proc`, which takes no privilege for the user's own processes. It shows only
//! two of a thread's registers, and not its kernel stack.

use std::fs::File;
use std::os::unix::fs::FileExt;

use foldhash::{HashMap, HashSet};

use super::registers;
use super::thread::{Sighting, Status, Thread, Times};
use crate::host::procfs;
use crate::sys::{REGISTER_WORDS, WaitingThread};

#[derive(Default)]
pub struct ProcFiles {
    /// What is left of this look.
    pids: Vec<u32>,
    tids: Vec<u32>,
    pid: u32,
    /// Those that were last described asleep.
    asleep: HashMap<u32, Times>,
}

/// A file of one thread, which can be read again.
pub(super) struct ThreadFile(File);

impl ProcFiles {
    pub(super) fn begin(&mut self, pids: HashSet<u32>) {
        self.pids = Vec::from_iter(pids);
    }

    pub(super) fn next(&mut self) -> Option<Sighting> {
        loop {
            let Some(tid) = self.tids.pop() else {
                self.pid = self.pids.pop()?;
                self.tids = procfs::threads(self.pid);
                continue;
            };
            if let Some(sighting) = self.look_at(tid) {
                return Some(sighting);
            }
        }
    }

    fn look_at(&mut self, tid: u32) -> Option<Sighting> {
        let times = times(tid)?;
        if self.asleep.get(&tid).is_some_and(|&earlier| !times.has_run_since(earlier)) {
            return Some(Sighting::Unchanged(tid));
        }
        self.asleep.remove(&tid);
        // The registers say best whether it waits, since they and the state cannot be read at once.
        let (stat, shown) = (ThreadFile::open(tid, "stat")?, ThreadFile::open(tid, "syscall"));
        let registers = shown.and_then(|file| file.registers());
        let letter = stat.read(|text| text.rsplit_once(") ")?.1.bytes().next())?;
        let status = match (registers, letter) {
            (_, b'Z' | b'X') => return None,
            (Some(None), _) | (None, b'R') => Status::Active,
            (_, b'D') => Status::Uninterruptible,
            (_, b'T' | b't') => Status::Stopped,
            _ => Status::Sleeping,
        };
        self.asleep.extend(status.is_blocked().then_some((tid, times)));
        let saved = registers.flatten().map(|registers| WaitingThread {
            pid_and_tid: u64::from(self.pid) << 32 | u64::from(tid),
            start_time: 0,
            thread_pointer: 0,
            registers,
        });
        let (pid, waits, kernel_chain) = (self.pid, times.turns, Vec::new());
        Some(Sighting::Changed(Thread { pid, tid, status, times, waits, saved, kernel_chain }.into()))
    }

    pub(super) fn forget(&mut self, tid: u32) {
        self.asleep.remove(&tid);
    }
}

pub(super) fn times(tid: u32) -> Option<Times> {
    ThreadFile::open(tid, "schedstat")?.times()
}

impl ThreadFile {
    pub fn open(tid: u32, name: &str) -> Option<Self> {
        // In the process's own folder, `stat` would sum over all of its threads.
        File::open(format!("/proc/{tid}/task/{tid}/{name}")).ok().map(Self)
    }

    fn read<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let mut bytes = [0; 256];
        let length = self.0.read_at(&mut bytes, 0).ok()?;
        parse(&String::from_utf8_lossy(&bytes[..length]))
    }

    /// Of `schedstat`.
    pub fn times(&self) -> Option<Times> {
        self.read(|text| {
            let mut numbers = text.split_ascii_whitespace().map_while(|word| word.parse().ok());
            Some(Times { running_ns: numbers.next()?, queued_ns: numbers.next()?, turns: numbers.next()? })
        })
    }

    /// Of `syscall`: `202 0x7f3c 0x80 0x2 0x0 0x0 0x0 0x7ffd4e20 0x7f3c9a1b`, or `running` for the inner `None`.
    pub fn registers(&self) -> Option<Option<[u64; REGISTER_WORDS]>> {
        let number = |word: &str| match word.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => word.parse().ok().map(i64::cast_unsigned),
        };
        let words =
            self.read(|text| Some(Vec::from_iter(text.split_ascii_whitespace().map_while(number))))?;
        Some(registers::of_system_call(&words))
    }
}
