//! A thread's user registers, as the kernel saves them in `pt_regs`.

use crate::arch::{Abi, UNKNOWN_REGISTER};
use crate::sys::REGISTER_WORDS;

/// Which word holds what.
struct Layout {
    sp: usize,
    pc: usize,
    /// Negative outside a system call.
    call: usize,
    arguments: [usize; 6],
    /// In the order of a sample.
    sampled: &'static [usize],
    /// The word, its value and the mask that tell a 32-bit thread.
    narrow: (usize, u64, u64),
}

#[cfg(target_arch = "x86_64")]
const LAYOUT: Layout = Layout {
    sp: 19,
    pc: 16,
    call: 15,
    arguments: [14, 13, 12, 7, 9, 8],
    sampled: &[10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0],
    // The code segment.
    narrow: (17, 0x23, 0xff),
};

#[cfg(target_arch = "aarch64")]
const LAYOUT: Layout = Layout {
    sp: 31,
    pc: 32,
    call: 35,
    arguments: [34, 1, 2, 3, 4, 5],
    sampled: &crate::arch::IN_DWARF_ORDER,
    // `PSR_MODE32_BIT`.
    narrow: (33, 0x10, 0x10),
};

#[derive(Clone, Copy)]
pub(super) struct SavedRegisters<'a>(pub &'a [u64; REGISTER_WORDS]);

/// Takes the words of `/proc/PID/syscall`: the call, its arguments if there is one, and the place.
pub(super) fn of_system_call(words: &[u64]) -> Option<[u64; REGISTER_WORDS]> {
    let &[call, ref arguments @ .., sp, pc] = words else { return None };
    let mut saved = [UNKNOWN_REGISTER; REGISTER_WORDS];
    (saved[LAYOUT.call], saved[LAYOUT.sp], saved[LAYOUT.pc]) = (call, sp, pc);
    LAYOUT.arguments.iter().zip(arguments).for_each(|(&at, &value)| saved[at] = value);
    Some(saved)
}

impl SavedRegisters<'_> {
    pub fn place(self) -> [u64; 2] {
        [self.0[LAYOUT.sp], self.0[LAYOUT.pc]]
    }

    pub fn abi(self) -> &'static Abi {
        Abi::of_thread(self.is_64_bit())
    }

    fn is_64_bit(self) -> bool {
        let (at, value, mask) = LAYOUT.narrow;
        self.0[at] & mask != value
    }

    /// Its number and arguments. A 32-bit thread has other numbers, so its calls are unknown.
    pub fn system_call(self) -> Option<(i64, [u64; 6])> {
        let number = i64::from(self.0[LAYOUT.call] as i32);
        (number >= 0 && self.is_64_bit()).then(|| (number, LAYOUT.arguments.map(|at| self.0[at])))
    }

    pub fn sampled(self) -> impl Iterator<Item = [u8; 8]> {
        LAYOUT.sampled.iter().map(move |&at| self.0[at].to_ne_bytes())
    }
}
