//! One step up the stack: from a frame's registers to its caller's, by each kind of rule.

use gimli::{CfaRule, EvaluationResult, Register, RegisterRule, UnwindContext, UnwindExpression, Value};

use super::rule::Offsets;
use crate::arch::Registers;
use crate::binary::{Binary, FileAddress};
use crate::sample::Stack;

/// A step fails if it needs memory that is not in the copy.
impl Stack<'_> {
    pub(super) fn step_by_offsets(self, registers: &mut Registers, rule: Offsets) -> Option<()> {
        let frame = registers[usize::from(rule.base)].wrapping_add_signed(rule.offset.into());
        for (&register, offset) in self.abi.preserved.iter().zip(rule.saved).filter(|&(_, it)| it != 0) {
            let slot = frame.wrapping_add_signed(offset.into());
            match self.read(slot) {
                Some(value) => registers[register] = value,
                None if register == self.abi.link => return None,
                // Go on aarch64 saves it below the stack pointer, where the copy starts. It is unknown now.
                None if register == self.abi.fp && registers[register] == slot => registers[register] = 0,
                // An epilogue has popped it, which tables often leave unsaid.
                None => {}
            }
        }
        registers[self.abi.sp] = frame;
        Some(())
    }

    /// Takes the record to be at the top of its frame. That is certain only where a call pushes.
    pub(super) fn step_by_frame_pointer(self, registers: &mut Registers) -> Option<()> {
        let record = registers[self.abi.fp];
        (registers[self.abi.fp], registers[self.abi.link]) =
            (self.read(record)?, self.return_address_in(record)?);
        registers[self.abi.sp] = record.wrapping_add(2 * u64::from(self.abi.word_bytes));
        Some(())
    }

    pub(super) fn step_out_of_signal(self, registers: &mut Registers, offset: u16) -> Option<()> {
        let context = registers[self.abi.sp].checked_add(offset.into())?;
        for (slot, &register) in (0..).zip(self.abi.signal_context) {
            registers[register] = self.read(context.checked_add(u64::from(self.abi.word_bytes) * slot)?)?;
        }
        Some(())
    }

    pub(super) fn step_by_expressions(
        self,
        registers: &mut Registers,
        (binary, address): (&Binary, FileAddress),
        context: &mut UnwindContext<usize>,
    ) -> Option<()> {
        let entry = binary.unwind_entry(address)?;
        let row = entry.row(address, context)?;
        let value_of = |Register(register)| registers.get(usize::from(register)).copied();
        let run = |expression: &UnwindExpression<usize>, frame: Option<u64>| {
            let mut evaluation = entry.evaluation(expression)?;
            evaluation.set_max_iterations(256);
            if let Some(frame) = frame {
                evaluation.set_initial_value(frame);
            }
            let mut state = evaluation.evaluate();
            loop {
                state = match state.ok()? {
                    EvaluationResult::Complete => {
                        return evaluation.value_result()?.to_u64(self.abi.word_mask()).ok();
                    }
                    EvaluationResult::RequiresRegister { register, .. } => {
                        evaluation.resume_with_register(Value::Generic(value_of(register)?))
                    }
                    EvaluationResult::RequiresMemory { address, size, .. } if size == self.abi.word_bytes => {
                        evaluation.resume_with_memory(Value::Generic(self.read(address)?))
                    }
                    _ => return None,
                };
            }
        };
        let frame = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                value_of(*register)?.wrapping_add_signed(*offset)
            }
            CfaRule::Expression(expression) => run(expression, None)?,
        };
        let mut caller = *registers;
        caller[self.abi.sp] = frame;
        for (Register(register), rule) in row.registers() {
            let value = match rule {
                RegisterRule::Offset(offset) => self.read(frame.wrapping_add_signed(*offset)),
                RegisterRule::ValOffset(offset) => Some(frame.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => value_of(*other),
                RegisterRule::Expression(expression) => {
                    run(expression, Some(frame)).and_then(|at| self.read(at))
                }
                RegisterRule::ValExpression(expression) => run(expression, Some(frame)),
                _ => continue,
            };
            match (caller.get_mut(usize::from(*register)), value) {
                (Some(slot), Some(value)) => *slot = value,
                _ if usize::from(*register) == self.abi.link => return None,
                _ => {}
            }
        }
        *registers = caller;
        Some(())
    }
}
