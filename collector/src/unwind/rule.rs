//! How to get from one instruction's frame to its caller's.

use gimli::{CfaRule, EvaluationResult, Register, RegisterRule, UnwindContext, UnwindExpression, Value};

use crate::arch::{self, Registers};
use crate::binary::{Binary, FileAddress, GoFrame, UnwindEntry};

/// The dynamic loader's `_start` has no unwind entry, and is about 60 bytes long.
const ENTRY_CODE_BYTES: u64 = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// A thread's entry point.
    Outermost,
    /// The caller's stack pointer is a register plus an offset, and each of `arch::PRESERVED` is saved at
    /// an offset from that, or untouched (zero). Nearly all code is like this.
    Offsets {
        base: u8,
        offset: i32,
        saved: [i16; arch::PRESERVED.len()],
    },
    /// Needs the table's row each time: linkage stubs, realigned stacks, hand-written assembly.
    Expressions,
    FramePointer,
    /// A signal handler's return address.
    SignalReturn,
    /// The binary says nothing about this code.
    Unknown,
}

impl Rule {
    pub fn find(binary: &Binary, address: FileAddress, context: &mut UnwindContext<usize>) -> Self {
        // A return address is looked up one byte early, inside its call.
        let starts_at =
            |start| binary.code(FileAddress(start), arch::SIGRETURN.len()) == Some(arch::SIGRETURN);
        if starts_at(address.0.wrapping_add(1)) || starts_at(address.0) {
            return Self::SignalReturn;
        }
        if let Some(frame) = binary.go.as_ref().and_then(|table| table.frame(binary.bytes(), address)) {
            return Self::of_go(frame);
        }
        match binary.unwind.entry(binary.bytes(), address) {
            Some(entry) => Self::of_entry(&entry, address, context).unwrap_or(Self::Expressions),
            None if address.0.wrapping_sub(binary.entry.0) < ENTRY_CODE_BYTES => Self::Outermost,
            None => Self::Unknown,
        }
    }

    fn of_go(frame: GoFrame) -> Self {
        match frame {
            GoFrame::Outermost => Self::Outermost,
            GoFrame::Sized(bytes) if arch::CALL_PUSHES => {
                let mut saved = [0; arch::PRESERVED.len()];
                saved[..2].copy_from_slice(&[-8, if bytes > 0 { -16 } else { 0 }]);
                Self::Offsets { base: arch::SP as u8, offset: bytes.saturating_add(8) as i32, saved }
            }
            GoFrame::Sized(_) | GoFrame::SwitchesStacks => Self::FramePointer,
        }
    }

    fn of_entry(
        entry: &UnwindEntry<'_>,
        address: FileAddress,
        context: &mut UnwindContext<usize>,
    ) -> Option<Self> {
        let row = entry
            .description
            .unwind_info_for_address(&entry.section, &entry.bases, context, address.0)
            .ok()?;
        let rule_of = |register: usize| row.register(Register(register as u16));
        if rule_of(arch::RETURN) == Some(RegisterRule::Undefined) {
            return Some(Self::Outermost);
        }
        let &CfaRule::RegisterAndOffset { register: Register(base), offset } = row.cfa() else { return None };
        let mut saved = [0; arch::PRESERVED.len()];
        for (slot, register) in saved.iter_mut().zip(arch::PRESERVED) {
            *slot = match rule_of(register) {
                None | Some(RegisterRule::Undefined | RegisterRule::SameValue) => 0,
                Some(RegisterRule::Offset(offset)) if offset != 0 => offset.try_into().ok()?,
                Some(_) => return None,
            };
        }
        let is_plain = usize::from(base) < arch::REGISTERS && rule_of(arch::SP).is_none();
        is_plain.then_some(Self::Offsets { base: base as u8, offset: offset.try_into().ok()?, saved })
    }
}

/// The caller's registers, for code whose rule is `Expressions`.
pub(super) fn evaluate(
    binary: &Binary,
    address: FileAddress,
    context: &mut UnwindContext<usize>,
    registers: &Registers,
    read: impl Fn(u64) -> Option<u64>,
) -> Option<Registers> {
    let UnwindEntry { section, bases, description } = binary.unwind.entry(binary.bytes(), address)?;
    let row = description.unwind_info_for_address(&section, &bases, context, address.0).ok()?;
    let value_of = |Register(register)| registers.get(usize::from(register)).copied();
    let run = |expression: &UnwindExpression<usize>, frame: Option<u64>| {
        let mut evaluation = expression.get(&section).ok()?.evaluation(description.cie().encoding());
        evaluation.set_max_iterations(256);
        if let Some(frame) = frame {
            evaluation.set_initial_value(frame);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(value_of(register)?))
                }
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(read(address)?))
                }
                _ => return None,
            };
        }
    };
    let frame = match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => value_of(*register)?.wrapping_add_signed(*offset),
        CfaRule::Expression(expression) => run(expression, None)?,
    };
    let mut caller = *registers;
    caller[arch::SP] = frame;
    for (Register(register), rule) in row.registers() {
        let value = match rule {
            RegisterRule::Offset(offset) => read(frame.wrapping_add_signed(*offset)),
            RegisterRule::ValOffset(offset) => Some(frame.wrapping_add_signed(*offset)),
            RegisterRule::Register(other) => value_of(*other),
            RegisterRule::Expression(expression) => run(expression, Some(frame)).and_then(&read),
            RegisterRule::ValExpression(expression) => run(expression, Some(frame)),
            _ => continue,
        };
        match (caller.get_mut(usize::from(*register)), value) {
            (Some(slot), Some(value)) => *slot = value,
            _ if usize::from(*register) == arch::RETURN => return None,
            _ => {}
        }
    }
    Some(caller)
}
