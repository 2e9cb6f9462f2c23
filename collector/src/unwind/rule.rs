//! How to get from one instruction's frame to its caller's.

use gimli::{CfaRule, Register, RegisterRule, UnwindContext};

use crate::arch::{self, Abi};
use crate::binary::{Binary, FileAddress, GoFrame, UnwindEntry};

/// The dynamic loader's `_start` has no unwind entry, and is about 60 bytes long.
const ENTRY_CODE_BYTES: u64 = 96;
/// How far back a prologue is looked for, in code without an unwind entry.
const PROLOGUE_SEARCH_BYTES: u64 = 4096;
const FIRST_STUB_BYTES: u64 = 32;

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
    /// The binary says nothing about this code. Where it omits the frame pointer, that is some caller's.
    Unknown {
        omits_frame_pointer: bool,
    },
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
            None => Self::of_bare_code(binary, address),
        }
    }

    pub fn is_unknown(self) -> bool {
        matches!(self, Self::Unknown { .. })
    }

    /// Whether the frame pointer passes over this frame's caller. On aarch64, code that keeps none rarely has
    /// another use for the register, so a chain that skips frames still ends at the entry point.
    pub fn is_missing_from_chain(self, abi: &Abi) -> bool {
        match self {
            Self::Offsets(offsets) => !abi.call_pushes && offsets.frame_record(abi).is_none(),
            Self::Unknown { omits_frame_pointer } => omits_frame_pointer,
            _ => false,
        }
    }

    fn of_bare_code(binary: &Binary, FileAddress(address): FileAddress) -> Self {
        // A thread that is in that system call is past its code, where another function could start.
        for &(code, offset) in binary.abi.signal_returns {
            let starts_at = |start| binary.code(FileAddress(start), code.len()) == Some(code);
            if (1..=code.len() as u64).any(|passed| starts_at(address.wrapping_sub(passed))) {
                return Self::SignalReturn(offset);
            }
        }
        let omits_frame_pointer = |searched_bytes| {
            // Only aarch64's code is read, whose instructions are 4 bytes each.
            let end = address & !3;
            let before = binary.code_ranges().find(|code| code.contains(&end)).and_then(|code| {
                let start = code.start.max(end.saturating_sub(searched_bytes));
                binary.code(FileAddress(start), (end - start) as usize)
            });
            before.is_some_and(binary.abi.omits_frame_pointer)
        };
        // Linkers describe no stub on aarch64. All leave the stack alone but the first, which saves x30.
        let is_stub = !binary.abi.call_pushes && binary.is_linkage_stub(FileAddress(address));
        if is_stub && !omits_frame_pointer(FIRST_STUB_BYTES - 4) {
            return Self::Offsets(Offsets { base: binary.abi.sp as u8, offset: 0, saved: [0; _] });
        }
        Self::Unknown { omits_frame_pointer: omits_frame_pointer(PROLOGUE_SEARCH_BYTES) }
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
