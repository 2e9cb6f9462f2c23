//! The walk from the sampled instruction to the thread's entry point.

use foldhash::HashMap;
use gimli::UnwindContext;

use super::Location;
use super::rule::{self, Rule};
use crate::arch::{self, FP, PC, RETURN, Registers, SP};
use crate::binary::{BinaryId, FileAddress};
use crate::process::Code;
use crate::sample::UserState;

/// A frame is at least 16 bytes, so a copy of the stack holds no more.
const MOST_FRAMES: usize = 4096;
/// About 3 MB.
const MOST_RULES: usize = 57_000;

pub struct Unwinder {
    rules: HashMap<(BinaryId, FileAddress), Rule>,
    context: UnwindContext<usize>,
}

/// The part of a thread's stack that the kernel copied.
#[derive(Clone, Copy)]
struct Stack<'a> {
    start: u64,
    bytes: &'a [u8],
}

impl Stack<'_> {
    fn read(self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.start)?).ok()?;
        self.bytes.get(offset..)?.first_chunk().copied().map(u64::from_ne_bytes)
    }
}

enum Ending {
    Whole,
    Cut,
    /// The next frame is not in the copy, and this frame pointer leads to it.
    LeftTheCopy(u64),
}

impl Unwinder {
    pub fn new() -> Self {
        Self { rules: HashMap::default(), context: UnwindContext::new() }
    }

    /// Appends the user-space frames, leaf first, and says whether they reach the thread's entry point.
    pub fn unwind<'a>(
        &mut self,
        user: &UserState<'_>,
        code_at: &mut impl FnMut(u64) -> Option<Code<'a>>,
        frames: &mut Vec<Location>,
    ) -> bool {
        let registers = user.registers();
        let stack = Stack { start: registers[SP], bytes: if user.is_64_bit { user.stack } else { &[] } };
        let first = frames.len();
        if let Some(caller) = self.caller_of_frameless_leaf(&registers, stack, code_at, frames) {
            if matches!(self.walk(caller, false, stack, code_at, frames), Ending::Whole) {
                return true;
            }
            frames.truncate(first);
        }
        match self.walk(registers, true, stack, code_at, frames) {
            Ending::Whole => true,
            Ending::Cut => false,
            Ending::LeftTheCopy(frame_pointer) => {
                let rest = chain_from(frame_pointer, registers[FP], stack, user.chain);
                self.follow_chain(rest.unwrap_or_default(), code_at, frames)
            }
        }
    }

    /// Code without unwind rules may have no frame of its own, and then the frame pointer would skip
    /// its caller. If it seems to have just been called, this notes the leaf and gives that caller.
    fn caller_of_frameless_leaf<'a>(
        &mut self,
        registers: &Registers,
        stack: Stack<'_>,
        code_at: &mut impl FnMut(u64) -> Option<Code<'a>>,
        frames: &mut Vec<Location>,
    ) -> Option<Registers> {
        let leaf =
            code_at(registers[PC]).filter(|&leaf| arch::CALL_PUSHES && self.rule(leaf) == Rule::Unknown)?;
        let mut caller = *registers;
        caller[PC] = stack.read(registers[SP])?;
        caller[SP] += 8;
        let Code::Binary(binary, before) = code_at(caller[PC].checked_sub(8)?)? else { return None };
        arch::ends_in_call(binary.code(before, 8)?.first_chunk()?).then(|| {
            frames.push(Location::of(leaf, registers[PC]));
            caller
        })
    }

    fn walk<'a>(
        &mut self,
        mut registers: Registers,
        mut is_interrupted: bool,
        stack: Stack<'_>,
        code_at: &mut impl FnMut(u64) -> Option<Code<'a>>,
        frames: &mut Vec<Location>,
    ) -> Ending {
        for _ in 0..MOST_FRAMES {
            // A return address may already belong to the next function; its call does not.
            let address = registers[PC].wrapping_sub(u64::from(!is_interrupted));
            let Some(code) = code_at(address) else { return Ending::Cut };
            let rule = self.rule(code);
            frames.push(if rule == Rule::SignalReturn {
                Location::Signal
            } else {
                Location::of(code, address)
            });
            let (old_pc, old_sp, old_fp) = (registers[PC], registers[SP], registers[FP]);
            let stepped = match (rule, code) {
                (Rule::Outermost, _) => return Ending::Whole,
                (Rule::Offsets { base, offset, saved }, _) => {
                    step_by_offsets(&mut registers, base, offset, saved, stack)
                }
                (Rule::SignalReturn, _) => step_out_of_signal(&mut registers, stack),
                (Rule::Expressions, Code::Binary(binary, address)) => {
                    let caller =
                        rule::evaluate(binary, address, &mut self.context, &registers, |at| stack.read(at));
                    caller.map(|caller| registers = caller)
                }
                _ => step_by_frame_pointer(&mut registers, stack),
            };
            if stepped.is_none() {
                return Ending::LeftTheCopy(old_fp);
            }
            is_interrupted = rule == Rule::SignalReturn;
            if !is_interrupted {
                registers[PC] = arch::return_address(registers[RETURN]);
                if registers[SP] < old_sp || (registers[SP], registers[PC]) == (old_sp, old_pc) {
                    return Ending::Cut;
                }
            }
        }
        Ending::Cut
    }

    /// The kernel follows frame pointers to any stack, such as a goroutine's from the scheduler's. In
    /// code without them it finds nonsense, so its chain is believed only if it ends at an entry point.
    fn follow_chain<'a>(
        &mut self,
        return_addresses: &[[u8; 8]],
        code_at: &mut impl FnMut(u64) -> Option<Code<'a>>,
        frames: &mut Vec<Location>,
    ) -> bool {
        let known = frames.len();
        for &bytes in return_addresses {
            let address = arch::return_address(u64::from_ne_bytes(bytes)).wrapping_sub(1);
            let Some(code) = code_at(address) else { break };
            frames.push(Location::of(code, address));
            if self.rule(code) == Rule::Outermost {
                return true;
            }
        }
        frames.truncate(known);
        false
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

fn step_by_offsets(
    registers: &mut Registers,
    base: u8,
    offset: i32,
    saved: [i16; arch::PRESERVED.len()],
    stack: Stack<'_>,
) -> Option<()> {
    let frame = registers[usize::from(base)].wrapping_add_signed(offset.into());
    for (register, offset) in arch::PRESERVED.into_iter().zip(saved).filter(|&(_, offset)| offset != 0) {
        match stack.read(frame.wrapping_add_signed(offset.into())) {
            Some(value) => registers[register] = value,
            None if register == RETURN => return None,
            // An epilogue has popped it, which tables often leave unsaid.
            None => {}
        }
    }
    registers[SP] = frame;
    Some(())
}

fn step_by_frame_pointer(registers: &mut Registers, stack: Stack<'_>) -> Option<()> {
    let frame = registers[FP];
    (registers[FP], registers[RETURN]) = (stack.read(frame)?, stack.read(frame + 8)?);
    registers[SP] = frame + 16;
    Some(())
}

fn step_out_of_signal(registers: &mut Registers, stack: Stack<'_>) -> Option<()> {
    let context = registers[SP].checked_add(arch::SIGNAL_CONTEXT_OFFSET)?;
    for (slot, register) in (0..).zip(arch::SIGNAL_CONTEXT) {
        registers[register] = stack.read(context + 8 * slot)?;
    }
    Some(())
}

/// The return addresses that the kernel found from the frame at `wanted` on.
fn chain_from<'a>(
    wanted: u64,
    mut frame: u64,
    stack: Stack<'_>,
    chain: &'a [[u8; 8]],
) -> Option<&'a [[u8; 8]]> {
    for passed in 1..chain.len() {
        if frame == wanted {
            return chain.get(passed..);
        }
        frame = stack.read(frame)?;
    }
    None
}
