//! How to get from one instruction's frame to its caller's.

use gimli::{CfaRule, Register, RegisterRule, UnwindContext};

use crate::arch::{self, Abi};
use crate::binary::{Binary, FileAddress, GoFrame, UnwindEntry};

/// The dynamic loader's `_start` has no unwind entry, and is about 60 bytes long.
const ENTRY_CODE_BYTES: u64 = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// A thread's entry point.
    Outermost,
    /// Nearly all code is like this.
    Offsets(Offsets),
    /// Needs the table's row each time: linkage stubs, realigned stacks, hand-written assembly.
    Expressions,
    FramePointer,
    /// A signal handler's return address. The interrupted registers are this far up the stack.
    SignalReturn(u16),
    /// The binary says nothing about this code.
    Unknown,
}

/// The caller's stack pointer is a register plus an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offsets {
    pub base: u8,
    pub offset: i32,
    /// Each of `Abi::preserved` is saved at an offset from that, or untouched (zero).
    pub saved: [i16; arch::MOST_PRESERVED],
}

impl Rule {
    pub fn find(binary: &Binary, address: FileAddress, context: &mut UnwindContext<usize>) -> Self {
        for &(code, offset) in binary.abi.signal_returns {
            // A return address is looked up one byte early, inside its call.
            let starts_at = |start| binary.code(FileAddress(start), code.len()) == Some(code);
            if starts_at(address.0.wrapping_add(1)) || starts_at(address.0) {
                return Self::SignalReturn(offset);
            }
        }
        if let Some(frame) = binary.go.as_ref().and_then(|table| table.frame(binary.bytes(), address)) {
            return match frame {
                GoFrame::Outermost => Self::Outermost,
                GoFrame::SwitchesStacks => Self::FramePointer,
                GoFrame::Sized(bytes) => {
                    Offsets::of_go(binary.abi, bytes).map_or(Self::FramePointer, Self::Offsets)
                }
            };
        }
        let is_entry_code = || {
            address.0.wrapping_sub(binary.entry.0) < ENTRY_CODE_BYTES
                && binary.unwind_entry(binary.entry).is_none()
        };
        match binary.unwind_entry(address) {
            Some(entry) => Self::of_entry(binary.abi, &entry, address, context).unwrap_or(Self::Expressions),
            None if is_entry_code() => Self::Outermost,
            None => Self::Unknown,
        }
    }

    fn of_entry(
        abi: &Abi,
        entry: &UnwindEntry<'_>,
        address: FileAddress,
        context: &mut UnwindContext<usize>,
    ) -> Option<Self> {
        let row = entry.row(address, context)?;
        let rule_of = |register: usize| row.register(Register(register as u16));
        if rule_of(abi.link) == Some(RegisterRule::Undefined) {
            return Some(Self::Outermost);
        }
        let &CfaRule::RegisterAndOffset { register: Register(base), offset } = row.cfa() else { return None };
        let mut saved = [0; arch::MOST_PRESERVED];
        for (slot, &register) in saved.iter_mut().zip(abi.preserved) {
            *slot = match rule_of(register) {
                None | Some(RegisterRule::Undefined | RegisterRule::SameValue) => 0,
                Some(RegisterRule::Offset(offset)) if offset != 0 => offset.try_into().ok()?,
                Some(_) => return None,
            };
        }
        let is_plain = usize::from(base) < arch::MOST_REGISTERS && rule_of(abi.sp).is_none();
        is_plain.then_some(Self::Offsets(Offsets {
            base: base as u8,
            offset: offset.try_into().ok()?,
            saved,
        }))
    }
}

impl Offsets {
    /// Go's `cmd/compile/abi-internal.md` has the layouts.
    fn of_go(abi: &Abi, frame_bytes: u32) -> Option<Self> {
        let (size, word) = (i32::try_from(frame_bytes).ok()?, i32::from(abi.word_bytes));
        let (offset, link, frame_pointer) = match (abi.call_pushes, size) {
            // On i386, Go keeps no frame pointer.
            (true, _) => (size.checked_add(word)?, -word, if size > 0 && word == 8 { -16 } else { 0 }),
            // The return address is still in its register.
            (false, 0) => (0, 0, 0),
            // It is at the bottom of the frame, and the caller's frame pointer is just below the frame.
            (false, _) => (size, -size, (-size).checked_sub(word)?),
        };
        let mut saved = [0; arch::MOST_PRESERVED];
        saved[..2].copy_from_slice(&[link.try_into().ok()?, frame_pointer.try_into().ok()?]);
        Some(Self { base: abi.sp as u8, offset, saved })
    }

    /// Where the frame pointer points, from the caller's stack pointer, if the function saves it and the
    /// return address side by side.
    pub fn frame_record(&self, abi: &Abi) -> Option<i64> {
        let [link, frame_pointer] = [self.saved[0], self.saved[1]].map(i64::from);
        (frame_pointer != 0 && link == frame_pointer + i64::from(abi.word_bytes)).then_some(frame_pointer)
    }
}
