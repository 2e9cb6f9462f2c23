//! One step up the stack from each kind of HotSpot's frames (`frame_x86.hpp`).

use std::rc::Rc;

use super::HotSpotReader;
use super::blob::{Blob, Kind};
use super::callers::{Frame, entering};
use super::code_cache::Return;
use super::generated::method_entries;
use super::nmethod::Nmethod;
use super::x86::{self, Built, R13, RBX, REACH};
use crate::arch::Registers;
use crate::location::Location;
use crate::runtimes::functions::Declaration;
use crate::runtimes::reader::{Cursor, Thread};

const UNNAMED: &str = "[java]";

// How far below its frame pointer an interpreted frame has these.
const CALLER_SP: u64 = 8;
const METHOD: u64 = 24;
const POOL_CACHE: u64 = 48;
const BYTECODE: u64 = 64;
const FIXED_BYTES: u64 = 72;

impl HotSpotReader {
    /// Adds the frame's methods. Also says whether the caller was interrupted.
    pub(super) fn caller(
        &mut self,
        thread: &mut Thread<'_>,
        &Cursor { ref registers, is_interrupted }: &Cursor,
        frames: &mut Vec<Location>,
    ) -> Option<(Frame, bool)> {
        let (frame, stack) = (Frame::of(registers), thread.stack);
        if frame.pc == self.call_stub_return {
            return Some((frame.by_record(stack, frame.fp)?, false));
        }
        let found = match is_interrupted {
            true => self.code.blob_at(thread, frame.pc).map(|blob| Return::new(&blob, frame.pc, false)),
            false => self.code.return_to(thread, frame.pc),
        };
        let Some(Return { blob, is_described, frame_bytes, position }) = found else {
            frames.extend(frames.is_empty().then(|| thread.functions.unnamed(UNNAMED)));
            return None;
        };
        let caller = match &blob.kind {
            Kind::Interpreter => self.interpreted(thread, registers, is_interrupted, frames),
            Kind::Compiled(nmethod) if is_interrupted => {
                self.running(thread, (&blob, nmethod), frame, frames)
            }
            Kind::Compiled(nmethod) => {
                let pc = match nmethod.deopt_handlers.contains(&frame.pc) {
                    true => stack.read(frame.sp.wrapping_add(nmethod.original_pc)),
                    false => Some(position),
                };
                self.add_compiled(thread, &blob, pc.filter(|pc| blob.range.contains(pc)), frames);
                let caller = frame.by_size(stack, frame_bytes);
                match is_described && self.code.is_certain(thread, &blob) {
                    true => caller,
                    false => self.checked(thread, &blob, frame, caller),
                }
            }
            Kind::Upcall => frame.by_record(stack, frame.fp),
            Kind::Dispatch => self.caller_of_stub(thread, &blob, registers, is_interrupted),
            // It stands in for a signal, and is made to return to the instruction that polled.
            Kind::Stub(name) if &**name == "SafepointBlob" && !is_interrupted => {
                return Some((frame.by_size(stack, blob.frame_bytes)?, true));
            }
            Kind::Stub(name) => {
                return Some((self.stub(thread, (&blob, name), registers, is_interrupted, frames)?, false));
            }
        };
        Some((caller?, false))
    }

    fn checked(
        &mut self,
        thread: &Thread<'_>,
        blob: &Blob,
        frame: Frame,
        caller: Option<Frame>,
    ) -> Option<Frame> {
        self.first_plausible(thread, caller).or_else(|| self.search(thread, frame, &blob.range, None))
    }

    fn add_compiled(
        &mut self,
        thread: &mut Thread<'_>,
        blob: &Rc<Blob>,
        pc: Option<u64>,
        frames: &mut Vec<Location>,
    ) {
        if self.code.add_frames(thread, &mut self.methods, (blob, pc), frames).is_none() {
            frames.push(thread.functions.unnamed(UNNAMED));
        }
    }

    /// A compiled method that may be at any instruction.
    fn running(
        &mut self,
        thread: &mut Thread<'_>,
        (blob, nmethod): (&Rc<Blob>, &Nmethod),
        frame: Frame,
        frames: &mut Vec<Location>,
    ) -> Option<Frame> {
        let (stack, size) = (thread.stack, blob.frame_bytes);
        let code: Option<[u8; 2 * REACH]> = thread.process.memory.array(frame.pc.wrapping_sub(REACH as u64));
        let prologue = nmethod.frame_complete.saturating_sub(frame.pc);
        let built = if nmethod.is_wrapper && prologue == 0 {
            // A wrapper keeps the frame pointer.
            if frame.fp.wrapping_add(16) == frame.sp.wrapping_add(size) {
                Built::Whole
            } else {
                Built::ReturnAddress
            }
        } else if size == 0 || (frame.pc >= nmethod.stubs && !nmethod.is_wrapper) {
            Built::ReturnAddress
        } else {
            code.map_or(Built::Whole, |code| x86::built(&code[..REACH], &code[REACH..], prologue, size))
        };
        let caller = match built {
            Built::ReturnAddress => frame.returning_from(stack, frame.sp),
            Built::Record => frame.by_record(stack, frame.sp),
            Built::Reserved => frame.returning_from(stack, frame.sp.wrapping_add(size - 8)),
            Built::Whole => frame.by_size(stack, size),
        };
        // A method handle's link has no frame. From its own stub, a method is about to enter an interpreted
        // one, and is itself the caller.
        let is_calling = frame.pc >= nmethod.stubs && caller.is_some_and(|it| blob.range.contains(&it.pc));
        if size > 0 && !is_calling {
            let is_in_body = built == Built::Whole && prologue == 0;
            // What is described after a jump is other code, unless the jump itself is described.
            let jump = code.and_then(|code| x86::jump(&code[REACH..])).filter(|&(length, _)| {
                nmethod.described_from(frame.pc + 1).is_none_or(|(at, _)| at > frame.pc.wrapping_add(length))
            });
            let next = frame.pc.wrapping_add_signed(jump.map_or(0, |(_, distance)| distance)).wrapping_add(1);
            self.add_compiled(
                thread,
                blob,
                Some(next).filter(|pc| is_in_body && blob.range.contains(pc)),
                frames,
            );
        }
        self.checked(thread, blob, frame, caller)
    }

    fn interpreted(
        &mut self,
        thread: &mut Thread<'_>,
        registers: &Registers,
        is_interrupted: bool,
        frames: &mut Vec<Location>,
    ) -> Option<Frame> {
        let (frame, stack) = (Frame::of(registers), thread.stack);
        if self.method_entries.is_none() {
            self.method_entries = method_entries(&self.layout.codelets, thread.process);
        }
        let entry = self.method_entries.iter().flatten().find(|entry| entry.code.contains(&frame.pc));
        match entry.map(|entry| entry.enter) {
            // An intrinsic may have aligned the stack to call a stub.
            Some(None) => {
                let slots =
                    (0..3).filter_map(|word| frame.returning_from(stack, frame.sp.wrapping_add(8 * word)));
                let callers = slots.map(|caller| Frame { sp: registers[R13].max(frame.sp), ..caller });
                return self.first_plausible(thread, callers.chain(entering(stack, registers)));
            }
            Some(Some(enter))
                if is_interrupted
                    && (frame.pc <= enter + 1 || frame.fp.wrapping_sub(frame.sp) < FIXED_BYTES) =>
            {
                let found = self.methods.get(thread, registers[RBX]);
                frames.push(found.map_or_else(
                    || thread.functions.unnamed(UNNAMED),
                    |it| Location::at_line(it.function, 0),
                ));
                if frame.pc <= enter {
                    return self.first_plausible(thread, entering(stack, registers));
                }
                let record = if frame.pc == enter + 1 { frame.sp } else { frame.fp };
                let sp = if record > frame.sp {
                    stack.read(record.wrapping_sub(CALLER_SP))?
                } else {
                    registers[R13]
                };
                return self.first_plausible(
                    thread,
                    frame.by_record(stack, record).map(|caller| Frame { sp, ..caller }),
                );
            }
            _ => {}
        }
        if is_interrupted
            && let Some(code) =
                thread.process.memory.array::<{ 2 * REACH }>(frame.pc.wrapping_sub(REACH as u64))
            && let Some(leaving) = x86::leaving(&code[..REACH], &code[REACH..])
        {
            let pc =
                leaving.return_address.map_or(stack.read(frame.sp), |register| Some(registers[register]))?;
            return self
                .first_plausible(thread, [Frame { pc, sp: registers[leaving.stack_pointer], ..frame }]);
        }

        let slot = |below: u64| stack.read(frame.fp.checked_sub(below).filter(|&slot| slot >= frame.sp)?);
        let (method, pool_cache, saved) = (slot(METHOD)?, slot(POOL_CACHE)?, slot(BYTECODE)?);
        let found = self.methods.get(thread, method).filter(|found| found.method.pool_cache == pool_cache);
        let location = found.and_then(|found| {
            let method = &found.method;
            let index_of = |address: u64| {
                u16::try_from(address.wrapping_sub(method.bytecodes))
                    .ok()
                    .filter(|&index| index < method.code_size)
            };
            // The register is saved in the frame only for a call. A native method has no bytecode.
            let index =
                is_interrupted.then(|| index_of(registers[R13])).flatten().or_else(|| index_of(saved));
            let line = index.map(|index| method.line_at(index)).or((method.code_size == 0).then_some(0))?;
            Some(Location::at_line(found.function, line))
        });
        frames.push(location.unwrap_or_else(|| thread.functions.unnamed(UNNAMED)));
        Some(Frame { sp: slot(CALLER_SP)?, ..frame.by_record(stack, frame.fp)? })
    }

    fn stub(
        &mut self,
        thread: &mut Thread<'_>,
        (blob, blob_name): (&Blob, &str),
        registers: &Registers,
        is_interrupted: bool,
        frames: &mut Vec<Location>,
    ) -> Option<Frame> {
        let (frame, process) = (Frame::of(registers), thread.process);
        let list = self.build.symbols.stub_list.filter(|_| blob_name.starts_with("StubRoutines"));
        let own_name =
            list.and_then(|list| self.stub_names.at(&process.memory, process.address_of(list), frame.pc));
        let name = own_name.unwrap_or(blob_name);
        if name == "call_stub" {
            return frame
                .by_record(thread.stack, frame.fp)
                .filter(|caller| !self.code.heaps.contain(caller.pc));
        }
        let declaration = Declaration { name, package: &self.build.name, file: "", start_line: 0 };
        frames.push(Location::at_line(thread.functions.declared(declaration), 0));
        let caller = self.caller_of_stub(thread, blob, registers, is_interrupted)?;
        // These put empty interpreted frames on the stack, and then fill them in.
        let is_unpacking = matches!(blob_name, "DeoptimizationBlob" | "UncommonTrapBlob")
            && matches!(self.code.blob_at(thread, caller.pc)?.kind, Kind::Interpreter);
        (!is_unpacking).then_some(caller)
    }
}
