//! The walk from the sampled instruction to the thread's entry point.

use foldhash::HashMap;
use gimli::UnwindContext;

use super::chain::{chain_after, chain_from};
use super::rule::Rule;
use super::{prologue, roots};
use crate::arch::{Registers, UNKNOWN_REGISTER};
use crate::binary::{BinaryId, FileAddress};
use crate::location::{Location, UserStack};
use crate::process::Code;
use crate::runtimes::{Cursor, Sampled, Step};
use crate::sample::{Stack, UserState};

/// A frame is at least 16 bytes, so a copy of the stack holds no more.
const MOST_FRAMES: usize = 4096;
/// About 3 MB.
const MOST_RULES: usize = 57_000;

pub struct Unwinder {
    rules: HashMap<(BinaryId, FileAddress), Rule>,
    context: UnwindContext<usize>,
}

/// The unwinding of one sample.
struct Walk<'a, 'r, F> {
    unwinder: &'a mut Unwinder,
    stack: Stack<'a>,
    code_at: F,
    runtime: Option<&'a mut Sampled<'r>>,
    frames: &'a mut Vec<Location>,
    /// May be longer or shorter than `frames`, until the walk has ended.
    stack_pointers: &'a mut Vec<u64>,
    /// How many of `frames` were found before the first guess, such as following a frame pointer.
    certain: usize,
}

enum Ending {
    Whole,
    Cut,
    /// The next frame is not in the copy. These are the registers of the last.
    LeftTheCopy {
        pc: u64,
        fp: u64,
    },
}

impl Unwinder {
    pub fn new() -> Self {
        Self { rules: HashMap::default(), context: UnwindContext::new() }
    }

    pub fn unwind<'a>(
        &mut self,
        user: &UserState<'_>,
        code_at: &mut impl FnMut(u64) -> Option<Code<'a>>,
        mut runtime: Option<Sampled<'_>>,
        found: &mut UserStack,
    ) {
        let UserStack { frames, stack_pointers, is_whole } = found;
        frames.clear();
        stack_pointers.clear();
        let walk = Walk {
            unwinder: self,
            stack: user.copy(),
            code_at,
            runtime: runtime.as_mut(),
            frames,
            stack_pointers,
            certain: usize::MAX,
        };
        *is_whole = walk.run(user.registers(), user.chain);
        stack_pointers.resize(frames.len(), u64::MAX);
        runtime.iter_mut().for_each(|runtime| runtime.finish(found));
    }

    fn rule(&mut self, code: Code<'_>) -> Rule {
        let Code::Binary(binary, address) = code else { return Rule::FramePointer };
        if self.rules.len() >= MOST_RULES {
            self.rules.clear();
        }
        *self
            .rules
            .entry((binary.id, address))
            .or_insert_with(|| Rule::find(binary, address, &mut self.context))
    }
}

impl<'c, F: FnMut(u64) -> Option<Code<'c>>> Walk<'_, '_, F> {
    fn run(mut self, mut registers: Registers, chain: &[[u8; 8]]) -> bool {
        let pc = registers[self.stack.abi.pc];
        // Precise sampling gives registers from a moment before the interrupt, which copies the stack and
        // starts the kernel's chain. They fit that stack only if the thread is still in the same frame.
        if let Some(interrupted) = chain.first().map(|&it| u64::from_ne_bytes(it)).filter(|&it| it != pc) {
            self.certain = 0;
            match (self.code_at)(pc) {
                // Its addresses are not kept, and the frame pointer of either moment leads up the stack.
                Some(Code::Jit) if matches!((self.code_at)(interrupted), Some(Code::Jit)) => {
                    registers[self.stack.abi.pc] = interrupted;
                }
                Some(code) if self.is_same_frame(code, interrupted) => {}
                code => {
                    self.frames.extend(code.map(|code| Location::of(code, pc)));
                    return false;
                }
            }
        }
        if self.walk_from_frameless_leaf(&registers) {
            return true;
        }
        let ending = self.walk(registers, true);
        let is_certain = self.certain >= self.frames.len();
        if is_certain && matches!(ending, Ending::Whole) {
            return true;
        }
        if let Some(root) = roots::planted_return(&self.frames[..self.certain.min(self.frames.len())]) {
            self.frames.truncate(root + 1);
            // No call comes before it, so it is named by where it leads.
            if let Some(Location::Binary(_, address)) = self.frames.last_mut() {
                address.0 = address.0.wrapping_add(1);
            }
            return true;
        }
        let starts_thread =
            |frames: &[Location]| is_certain && frames.last().is_some_and(roots::starts_thread);
        match ending {
            Ending::Whole => true,
            Ending::Cut => starts_thread(self.frames),
            Ending::LeftTheCopy { fp: 0, .. } if starts_thread(self.frames) => true,
            Ending::LeftTheCopy { pc, fp } => {
                let rest = chain_from(fp, registers[self.stack.abi.fp], self.stack, chain);
                self.follow_chain(rest.or_else(|| chain_after(pc, chain)).unwrap_or_default())
            }
        }
    }

    fn is_same_frame(&mut self, one: Code<'_>, other: u64) -> bool {
        match (one, (self.code_at)(other)) {
            (Code::Binary(binary, address), Some(other @ Code::Binary(same, other_address))) => {
                binary.id == same.id
                    && self.unwinder.rule(one) == self.unwinder.rule(other)
                    && binary
                        .function_start(address)
                        .is_some_and(|it| Some(it) == same.function_start(other_address))
            }
            _ => false,
        }
    }

    /// Code without unwind rules may have no frame of its own, and then the frame pointer would skip its
    /// caller. If it seems to have just been called, this tries that caller, and keeps only a whole stack.
    fn walk_from_frameless_leaf(&mut self, registers: &Registers) -> bool {
        let Some((leaf, caller)) = self.caller_of_frameless_leaf(registers) else { return false };
        let certain = std::mem::take(&mut self.certain);
        self.frames.push(leaf);
        self.stack_pointers.push(self.stack.start);
        let is_whole = matches!(self.walk(caller, false), Ending::Whole);
        if !is_whole {
            self.frames.clear();
            self.stack_pointers.clear();
            self.certain = certain;
        }
        is_whole
    }

    fn caller_of_frameless_leaf(&mut self, registers: &Registers) -> Option<(Location, Registers)> {
        let abi = self.stack.abi;
        let leaf = (self.code_at)(registers[abi.pc]).filter(|&leaf| self.unwinder.rule(leaf).is_unknown())?;
        if self.runtime.as_ref().is_some_and(|runtime| runtime.owns(registers[abi.pc], leaf)) {
            return None;
        }
        let mut caller = *registers;
        if abi.call_pushes {
            caller[abi.pc] = self.stack.read(registers[abi.sp])?;
            caller[abi.sp] = registers[abi.sp].wrapping_add(abi.word_bytes.into());
        } else {
            caller[abi.pc] = registers[abi.link] & abi.address_mask;
            // A function with a frame has saved the link register, or has made a call that overwrote it.
            let is_saved = self.stack.return_address_in(registers[abi.fp]) == Some(registers[abi.link]);
            let call = (self.code_at)(caller[abi.pc].checked_sub(1)?)?;
            if is_saved || self.unwinder.rule(call).is_unknown() {
                return None;
            }
        }
        let Code::Binary(binary, before) = (self.code_at)(caller[abi.pc].checked_sub(8)?)? else {
            return None;
        };
        (abi.ends_in_call)(binary.code(before, 8)?.first_chunk()?)
            .then(|| (Location::of(leaf, registers[abi.pc]), caller))
    }

    fn walk(&mut self, mut registers: Registers, mut is_interrupted: bool) -> Ending {
        let (stack, abi) = (self.stack, self.stack.abi);
        let mut knows_sp = true;
        for _ in 0..MOST_FRAMES {
            let (pc, sp, fp) = (registers[abi.pc], registers[abi.sp], registers[abi.fp]);
            // A return address may already belong to the next function; its call does not.
            let address = pc.wrapping_sub(u64::from(!is_interrupted));
            let Some(code) = (self.code_at)(address) else { return Ending::Cut };
            if let Some(runtime) = self.runtime.as_mut().filter(|runtime| runtime.owns(address, code)) {
                let mut cursor = Cursor { registers, is_interrupted };
                let step = runtime.step(&mut cursor, self.frames);
                self.stack_pointers.resize(self.frames.len(), sp);
                match step {
                    Step::Native => {}
                    Step::Root => return Ending::Whole,
                    Step::Caller if cursor.registers[abi.sp] >= sp => {
                        Cursor { registers, is_interrupted } = cursor;
                        knows_sp = true;
                        continue;
                    }
                    Step::Caller | Step::Cut => return Ending::Cut,
                }
            }
            let rule = self.unwinder.rule(code);
            is_interrupted = matches!(rule, Rule::SignalReturn(_));
            self.frames.push(if is_interrupted { Location::Signal } else { Location::of(code, address) });
            self.stack_pointers.push(sp);
            let knew_sp = std::mem::replace(&mut knows_sp, true);
            let stepped = match (rule, code) {
                (_, Code::Binary(binary, _)) if binary.abi != abi => return Ending::Cut,
                (Rule::Outermost, _) => return Ending::Whole,
                (Rule::Unknown { omits_frame_pointer: true }, _) => return Ending::Cut,
                (Rule::Offsets(mut offsets), _) => {
                    // The callee's record could be anywhere in its frame, but the place of this one's is known.
                    if let Some(record) = offsets.frame_record(abi).filter(|_| !knew_sp) {
                        (offsets.base, offsets.offset) = (abi.fp as u8, -record as i32);
                    }
                    if usize::from(offsets.base) == abi.fp && fp == UNKNOWN_REGISTER {
                        self.certain = self.certain.min(self.frames.len());
                        let found = prologue::frame_pointer(code, &offsets, sp, stack, &mut self.code_at);
                        registers[abi.fp] = found.unwrap_or(fp);
                    }
                    stack.step_by_offsets(&mut registers, offsets)
                }
                (Rule::SignalReturn(offset), _) => stack.step_out_of_signal(&mut registers, offset),
                (Rule::Expressions, Code::Binary(binary, address)) => {
                    stack.step_by_expressions(&mut registers, (binary, address), &mut self.unwinder.context)
                }
                _ => {
                    self.certain = self.certain.min(self.frames.len());
                    knows_sp = abi.call_pushes;
                    stack.step_by_frame_pointer(&mut registers)
                }
            };
            if stepped.is_none() {
                return if rule.is_missing_from_chain(abi) {
                    Ending::Cut
                } else {
                    Ending::LeftTheCopy { pc, fp }
                };
            }
            if !is_interrupted {
                registers[abi.pc] = registers[abi.link] & abi.address_mask;
                if registers[abi.sp] < sp || (registers[abi.sp], registers[abi.pc]) == (sp, pc) {
                    return Ending::Cut;
                }
                // Fibers also end in a return address of zero. Assembly whose table leaves out its pushes
                // can show one too, but claims to have no frame.
                let has_frame = registers[abi.sp] - sp > abi.word_bytes.into();
                if registers[abi.pc] == 0 && has_frame && self.certain > self.frames.len() {
                    return Ending::Whole;
                }
            }
        }
        Ending::Cut
    }

    /// The kernel follows frame pointers to any stack, such as a goroutine's from the scheduler's. In
    /// code without them it finds nonsense, so its chain is believed only if it ends at an entry point.
    fn follow_chain(&mut self, return_addresses: &[[u8; 8]]) -> bool {
        let known = self.frames.len();
        for &bytes in return_addresses {
            let address = (u64::from_ne_bytes(bytes) & self.stack.abi.address_mask).wrapping_sub(1);
            let Some(code) = (self.code_at)(address) else { break };
            self.frames.push(Location::of(code, address));
            match self.unwinder.rule(code) {
                Rule::Outermost => return true,
                rule if rule.is_missing_from_chain(self.stack.abi) => break,
                _ => {}
            }
        }
        self.frames.truncate(known);
        false
    }
}
