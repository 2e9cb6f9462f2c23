//! Copies from a waiting thread what the kernel copies at a sample.

use super::cause::waits_for_address_space;
use super::memory::{Pages, read_some};
use super::proc_files::ThreadFile;
use super::registers::SavedRegisters;
use super::thread::Thread;
use crate::sample::UserState;
use crate::sources::bpf::Walker;
use crate::sources::perf::MAX_STACK_BYTES;
use crate::sys::{self, WaitingThread};

/// As the kernel's default.
const LONGEST_CHAIN: usize = 127;
/// How often a thread that has moved on is asked whether it is back, and is then copied.
const MOST_POLLS: usize = 48;
const MOST_COPIES: usize = 4;

#[derive(Default)]
pub struct StackCopy {
    registers: Vec<[u8; 8]>,
    stack: Vec<u8>,
    stack_bytes: usize,
    chain: Vec<[u8; 8]>,
    walked: Vec<u64>,
    pages: Pages,
}

impl StackCopy {
    /// Says whether the thread held still. If not, only its registers are kept.
    ///
    /// To drop a wait that ends while it is copied would count against short ones. So the thread's next wait
    /// in the same place stands in: each wait then gains as much from the one before as it loses to the next.
    pub fn take(&mut self, thread: &Thread, walker: Option<&(Walker, u64)>) -> bool {
        let Some(saved) = &thread.saved else { return true };
        // To read its memory we would have to wait for the same lock.
        let has_held =
            !waits_for_address_space(thread) && self.copy_until_still(thread, saved, walker).is_some();
        if !has_held {
            self.stack_bytes = 0;
            self.chain.clear();
            self.walked.clear();
        }
        has_held
    }

    fn copy_until_still(
        &mut self,
        thread: &Thread,
        saved: &WaitingThread,
        walker: Option<&(Walker, u64)>,
    ) -> Option<()> {
        self.copy(thread.tid, saved, walker);
        let schedstat = ThreadFile::open(thread.tid, "schedstat")?;
        if !schedstat.times()?.has_run_since(thread.times) {
            return Some(());
        }
        let registers = SavedRegisters(&saved.registers);
        registers.system_call()?;
        let syscall = ThreadFile::open(thread.tid, "syscall")?;
        let is_back = |now: [u64; _]| SavedRegisters(&now).place() == registers.place();
        let polls = (0..MOST_POLLS).map_while(|_| Some((schedstat.times()?, syscall.registers()?)));
        for (before, _) in polls.filter(|(_, now)| now.is_some_and(is_back)).take(MOST_COPIES) {
            self.copy(thread.tid, saved, walker);
            if !schedstat.times()?.has_run_since(before) {
                return Some(());
            }
        }
        None
    }

    fn copy(&mut self, tid: u32, saved: &WaitingThread, walker: Option<&(Walker, u64)>) {
        let registers = SavedRegisters(&saved.registers);
        let [sp, _] = registers.place();
        // Other threads than the first have their own data above their stack.
        let room = saved.thread_pointer.checked_sub(sp).unwrap_or(u64::MAX).min(MAX_STACK_BYTES.into());
        self.stack.resize(MAX_STACK_BYTES as usize, 0);
        self.stack_bytes = read_some(tid, sp, &mut self.stack[..room as usize]);
        self.registers.clear();
        self.registers.extend(registers.sampled());
        self.pages.reset(tid);
        self.follow_frame_pointers(registers);
        self.walked.clear();
        if let Some((Walker { name, settings }, attachment)) = walker {
            let mut read = |address, to: &mut [u8]| self.pages.read(address, to).is_some();
            sys::run_walker((name, settings, *attachment), saved, &mut read, &mut self.walked);
        }
    }

    /// They may lead beyond the copy, as from the stack of Go's scheduler to that of a goroutine.
    fn follow_frame_pointers(&mut self, saved: SavedRegisters<'_>) {
        let (abi, stack) = (saved.abi(), &self.stack[..self.stack_bytes]);
        let user = UserState { registers: &self.registers, abi, stack, chain: &[] };
        let (registers, copy, word_bytes) = (user.registers(), user.copy(), usize::from(abi.word_bytes));
        let mut word = |address: u64| {
            copy.read(address).or_else(|| {
                let mut bytes = [0; 8];
                self.pages.read(address, &mut bytes[..word_bytes]).map(|()| u64::from_le_bytes(bytes))
            })
        };
        self.chain.clear();
        self.chain.push(registers[abi.pc].to_ne_bytes());
        let mut record = registers[abi.fp];
        while record > u16::MAX.into()
            && self.chain.len() < LONGEST_CHAIN
            && let Some(return_address) = word(record.wrapping_add(word_bytes as u64))
        {
            self.chain.push(return_address.to_ne_bytes());
            record = word(record).unwrap_or(0);
        }
    }

    /// Of the thread that was last taken.
    pub fn user_state(&self, thread: &Thread) -> Option<UserState<'_>> {
        let (abi, stack) = (thread.registers()?.abi(), &self.stack[..self.stack_bytes]);
        Some(UserState { registers: &self.registers, abi, stack, chain: &self.chain })
    }

    pub fn walked(&self) -> &[u64] {
        &self.walked
    }
}
