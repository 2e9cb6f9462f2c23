//! Lists threads with `threads.bpf.c`, which also gives all their registers and their kernel stacks.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use aya::maps::{Array, HashMap, MapData};
use aya::programs::Iter;
use aya::{Btf, Ebpf, EbpfLoader};
use foldhash::HashSet;
use tracing::debug;

use super::thread::{Sighting, Status, Thread, Times};
use crate::host::procfs;
use crate::sources::bpf::check_loadable;
use crate::sys::{self, REGISTER_WORDS, WaitingThread};

static OBJECT: &[u8] = aya::include_bytes_aligned!(concat!(env!("OUT_DIR"), "/threads.o"));

// As in `threads.bpf.c`.
const HEAD_WORDS: usize = 9;
const RECORD_WORDS: usize = HEAD_WORDS + REGISTER_WORDS + 48;
const UNCHANGED: u64 = 0;
const STATUSES: [Status; 6] = [
    Status::Running,
    Status::Queued,
    Status::Active,
    Status::Sleeping,
    Status::Uninterruptible,
    Status::Stopped,
];

pub struct TaskIterator {
    program: Ebpf,
    members: HashMap<MapData, u32, u8>,
    asleep: HashMap<MapData, u32, u64>,
    listed_at: Array<MapData, u64>,
    /// What `members` holds.
    pids: HashSet<u32>,
    look: Option<File>,
    unread: VecDeque<Sighting>,
}

impl TaskIterator {
    pub(super) fn load() -> Result<Self> {
        check_loadable()?;
        let loaded = load_program().inspect_err(|error| debug!("{error:#}"));
        // The kernel's types are larger than all else that we keep.
        sys::release_free_memory();
        let mut program =
            loaded.map_err(|_| anyhow!("the kernel refuses it; it takes Linux 5.15 or later"))?;
        let mut take = |name| program.take_map(name).context("a map is missing");
        Ok(Self {
            members: take("members")?.try_into()?,
            asleep: take("asleep")?.try_into()?,
            listed_at: take("listed_at")?.try_into()?,
            program,
            pids: HashSet::default(),
            look: None,
            unread: VecDeque::new(),
        })
    }

    pub(super) fn begin(&mut self, mut pids: HashSet<u32>, listed_at: Duration) -> Result<()> {
        self.pids.difference(&pids).for_each(|pid| _ = self.members.remove(pid));
        pids.retain(|pid| self.pids.contains(pid) || self.members.insert(pid, 1, 0).is_ok());
        self.pids = pids;
        self.listed_at.set(0, listed_at.as_nanos() as u64, 0)?;
        let program = iterator_of(&mut self.program)?;
        let link = program.attach()?;
        self.look = Some(program.take_link(link)?.into_file()?);
        Ok(())
    }

    pub(super) fn next(&mut self) -> Option<Sighting> {
        if self.unread.is_empty() && self.read().is_none() {
            self.look = None;
        }
        self.unread.pop_front()
    }

    /// The kernel stops as soon as it has filled the buffer, which one whole record does.
    fn read(&mut self) -> Option<()> {
        let (look, mut bytes) = (self.look.as_mut()?, [0; 2 * 8 * RECORD_WORDS]);
        let length = look.read(&mut bytes[..8 * RECORD_WORDS]).ok().filter(|&length| length > 0)?;
        for start in (0..length).step_by(8) {
            let tid_and_status = u64::from_ne_bytes(*bytes[start..].first_chunk()?);
            if tid_and_status >> 32 == UNCHANGED {
                self.unread.push_back(Sighting::Unchanged(tid_and_status as u32));
                continue;
            }
            let record = &mut bytes[start..][..8 * RECORD_WORDS];
            look.read_exact(&mut record[length - start..]).ok()?;
            let words = std::array::from_fn(|index| u64::from_ne_bytes(record.as_chunks().0[index]));
            self.unread.push_back(Sighting::Changed(decode(&words)?.into()));
            break;
        }
        Some(())
    }

    pub(super) fn forget(&mut self, tid: u32) {
        let _ = self.asleep.remove(&tid);
    }
}

fn load_program() -> Result<Ebpf> {
    let sees_all = u8::from(procfs::sees_all_processes());
    let mut program = EbpfLoader::new().override_global("sees_all", &sees_all, true).load(OBJECT)?;
    iterator_of(&mut program)?.load("task", &Btf::from_sys_fs()?)?;
    Ok(program)
}

fn iterator_of(program: &mut Ebpf) -> Result<&mut Iter> {
    Ok(program.program_mut("threads").context("a program is missing")?.try_into()?)
}

fn decode(words: &[u64; RECORD_WORDS]) -> Option<Thread> {
    let (head, rest) = words.split_first_chunk::<HEAD_WORDS>()?;
    let &[tid_and_status, pid, turns, running_ns, queued_ns, waits, pid_and_tid, start_time, thread_pointer] =
        head;
    let (&registers, kernel_frames) = rest.split_first_chunk()?;
    let status = *STATUSES.get((tid_and_status >> 32) as usize - 1)?;
    let is_saved = status != Status::Running;
    // All are return addresses, where a sample's first is an instruction.
    let frames = kernel_frames.iter().take_while(|&&address| is_saved && address != 0).enumerate();
    Some(Thread {
        pid: pid as u32,
        tid: tid_and_status as u32,
        status,
        times: Times { running_ns, queued_ns, turns },
        waits,
        saved: is_saved.then_some(WaitingThread { pid_and_tid, start_time, thread_pointer, registers }),
        kernel_chain: frames
            .map(|(depth, address)| (address - u64::from(depth == 0)).to_ne_bytes())
            .collect(),
    })
}
