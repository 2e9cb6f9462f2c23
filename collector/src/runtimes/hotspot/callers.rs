//! Finds the caller of code that says too little about its frame, and checks it.
//!
//! The stack is full of old return addresses, so one is believed only if its own frame leads on to another.

use std::ops::Range;

use super::HotSpotReader;
use super::blob::{Blob, Kind};
use super::x86::{self, R13, RAX};
use crate::arch::{Registers, X86_64};
use crate::runtimes::reader::Thread;
use crate::sample::Stack;

/// Enough for a stub that has saved every vector register.
const MOST_SEARCHED_WORDS: u64 = 400;
/// A method has at most 255 arguments.
const MOST_ARGUMENT_BYTES: u64 = 8 * 260;

/// The registers that lead up the stack.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
}

impl Frame {
    pub fn of(registers: &Registers) -> Self {
        Self { pc: registers[X86_64.pc], sp: registers[X86_64.sp], fp: registers[X86_64.fp] }
    }

    /// The caller, if the return address is at `slot` and the frame pointer is still the caller's.
    pub fn returning_from(self, stack: Stack<'_>, slot: u64) -> Option<Self> {
        Some(Self { pc: stack.read(slot)?, sp: slot.checked_add(8)?, fp: self.fp })
    }

    /// The caller, if its frame pointer and the return address are at `record`.
    pub fn by_record(self, stack: Stack<'_>, record: u64) -> Option<Self> {
        let fp = stack.read(record).filter(|_| record >= self.sp)?;
        Self { fp, ..self }.returning_from(stack, record.checked_add(8)?)
    }

    pub fn by_size(self, stack: Stack<'_>, frame_bytes: u64) -> Option<Self> {
        self.by_record(stack, self.sp.checked_add(frame_bytes.checked_sub(16)?)?)
    }
}

/// The callers that are possible on the way into an interpreted method. The caller's stack pointer is in r13,
/// and the return address is in rax while arguments and locals are moved.
pub(super) fn entering(stack: Stack<'_>, registers: &Registers) -> impl Iterator<Item = Frame> + use<> {
    let (frame, sp) = (Frame::of(registers), registers[R13]);
    let pcs = [stack.read(frame.sp), Some(registers[RAX])].into_iter().flatten();
    pcs.map(move |pc| Frame { pc, sp, ..frame }).filter(move |_| sp >= frame.sp)
}

impl HotSpotReader {
    pub(super) fn first_plausible(
        &mut self,
        thread: &Thread<'_>,
        callers: impl IntoIterator<Item = Frame>,
    ) -> Option<Frame> {
        callers.into_iter().find(|&caller| self.is_plausible(thread, caller))
    }

    fn is_plausible(&mut self, thread: &Thread<'_>, frame: Frame) -> bool {
        let Some(found) = self.code.return_to(thread, frame.pc) else { return false };
        match found.blob.kind {
            Kind::Compiled(_) => {
                frame.by_size(thread.stack, found.frame_bytes).is_none_or(|next| {
                    // A virtual thread's oldest frame on the stack returns to a stub that no call precedes.
                    self.code.return_to(thread, next.pc).is_some()
                        || self
                            .code
                            .blob_at(thread, next.pc)
                            .is_some_and(|it| matches!(it.kind, Kind::Stub(_)))
                })
            }
            Kind::Interpreter => {
                frame.fp >= frame.sp
                    && thread.stack.return_address_in(frame.fp).is_none_or(|pc| self.code.heaps.contain(pc))
            }
            _ => true,
        }
    }

    pub(super) fn caller_of_stub(
        &mut self,
        thread: &Thread<'_>,
        blob: &Blob,
        registers: &Registers,
        is_interrupted: bool,
    ) -> Option<Frame> {
        let (frame, stack) = (Frame::of(registers), thread.stack);
        let frameless = frame.returning_from(stack, frame.sp).filter(|_| is_interrupted);
        let by_size = frame.by_size(stack, blob.frame_bytes);
        if matches!(blob.kind, Kind::Dispatch) {
            let is_near = |caller: &Frame| is_interrupted && caller.sp - frame.sp < MOST_ARGUMENT_BYTES;
            let popped = is_interrupted.then_some(Frame { pc: registers[RAX], ..frame });
            let callers = frameless.into_iter().chain(entering(stack, registers).filter(is_near));
            return self.first_plausible(thread, callers.chain(by_size).chain(popped));
        }
        if !is_interrupted && let Some(caller) = self.first_plausible(thread, by_size) {
            return Some(caller);
        }
        // A stub without a frame would show the record of an interpreted method, further up than its caller.
        if let Some(caller) = self.search(thread, frame, &blob.range, by_size) {
            return Some(caller);
        }
        // Those that unwind an exception are jumped to, and may have aligned the stack for a call.
        let frameless = [0, 8].map(|offset| frame.returning_from(stack, frame.sp.wrapping_add(offset)));
        let by_record = frame.by_record(stack, frame.fp).filter(|it| it.sp - frame.sp < MOST_ARGUMENT_BYTES);
        let callers = [frameless[0], by_size, frameless[1], by_record];
        self.first_plausible(thread, callers.into_iter().flatten()).or_else(|| {
            // The virtual machine calls a few itself, such as the one that flushes the instruction cache.
            [frameless[0], by_record].into_iter().flatten().find(|caller| {
                let code = || thread.process.memory.array(caller.pc.wrapping_sub(8));
                !self.code.heaps.contain(caller.pc) && code().is_some_and(|it| (stack.abi.ends_in_call)(&it))
            })
        })
    }

    /// A return address whose call leads into `callee`: the expected one, the frame pointer's, or the nearest.
    pub(super) fn search(
        &mut self,
        thread: &Thread<'_>,
        frame: Frame,
        callee: &Range<u64>,
        expected: Option<Frame>,
    ) -> Option<Frame> {
        let stack = thread.stack;
        let by_record =
            frame.by_record(stack, frame.fp).filter(|it| it.sp - frame.sp < 8 * MOST_SEARCHED_WORDS);
        let slots = (0..MOST_SEARCHED_WORDS)
            .map_while(|word| frame.returning_from(stack, frame.sp.checked_add(8 * word)?));
        [expected, by_record].into_iter().flatten().chain(slots).find(|&caller| {
            let target =
                || x86::call_target(&thread.process.memory.array(caller.pc.wrapping_sub(13))?, caller.pc);
            self.code.heaps.contain(caller.pc)
                && target().is_some_and(|target| callee.contains(&target))
                && self.is_plausible(thread, caller)
        })
    }
}
