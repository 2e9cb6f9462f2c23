//! Everything that depends on the processor. Registers go by their DWARF numbers.
//!
//! It is data, since a host runs programs of two kinds, and so that each can be tested on any host.

/// `enum perf_event_x86_regs`: ax to ip, and r8 to r15.
#[cfg(target_arch = "x86_64")]
pub const SAMPLED_MASK: u64 = 0xff_01ff;
/// `enum perf_event_arm_regs`: x0 to x30, sp and pc.
#[cfg(target_arch = "aarch64")]
pub const SAMPLED_MASK: u64 = (1 << 33) - 1;

pub const MOST_REGISTERS: usize = 33;
pub const MOST_PRESERVED: usize = 12;
/// Takes what i386 has no DWARF number for.
const UNUSED: usize = MOST_REGISTERS - 1;

/// In place of a value that the source of a stack cannot see. It is no valid address.
pub const UNKNOWN_REGISTER: u64 = 0xdead << 48;

pub type Registers = [u64; MOST_REGISTERS];

/// How one kind of program calls functions and takes signals.
#[derive(Debug)]
pub struct Abi {
    /// `e_machine` in an ELF header.
    machine: u16,
    pub word_bytes: u8,
    pub dwarf_vendor: gimli::Vendor,
    pub fp: usize,
    pub sp: usize,
    pub pc: usize,
    /// The column in which unwind tables say where the return address is.
    pub link: usize,
    /// What a caller's rules may refer to: `link`, `fp`, and the other callee-saved registers.
    pub preserved: &'static [usize],
    /// A call pushes its return address, where other processors leave it in a register.
    pub call_pushes: bool,
    /// The bits of a saved return address that are no pointer authentication code.
    pub address_mask: u64,
    /// The registers of `SAMPLED_MASK`, in the order of a sample.
    pub sampled: &'static [usize],
    /// The code to which signal handlers return, and how far above its stack pointer the kernel has saved
    /// the interrupted registers.
    pub signal_returns: &'static [(&'static [u8], u16)],
    /// Those registers, in their order.
    pub signal_context: &'static [usize],
    /// `clone`'s system call in musl, and the test that tells the new thread from the old.
    pub clone_code: &'static [u8],
    pub ends_in_call: fn(&[u8; 8]) -> bool,
    /// Given the code before an instruction, whether its function is known not to have set the frame pointer.
    pub omits_frame_pointer: fn(&[u8]) -> bool,
}

pub static X86_64: Abi = Abi {
    machine: 62,
    word_bytes: 8,
    dwarf_vendor: gimli::Vendor::Default,
    fp: 6,
    sp: 7,
    pc: 16,
    link: 16,
    preserved: &[16, 6, 3, 12, 13, 14, 15],
    call_pushes: true,
    address_mask: u64::MAX,
    sampled: &[0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15],
    // `mov $15, %rax; syscall`
    signal_returns: &[(&[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05], 40)],
    signal_context: &[8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16],
    // `syscall; test %eax, %eax; jnz`
    clone_code: &[0x0f, 0x05, 0x85, 0xc0, 0x75],
    ends_in_call: ends_in_x86_call,
    omits_frame_pointer: |_| false,
};

pub static I386: Abi = Abi {
    machine: 3,
    word_bytes: 4,
    dwarf_vendor: gimli::Vendor::Default,
    fp: 5,
    sp: 4,
    pc: 8,
    link: 8,
    preserved: &[8, 5, 3, 6, 7],
    call_pushes: true,
    address_mask: u32::MAX as u64,
    sampled: &[0, 3, 1, 2, 6, 7, 5, 4, 8],
    signal_returns: &[
        // `pop %eax; mov $119, %eax; int $0x80`. Past the signal's number and four segment registers.
        (&[0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80], 20),
        // `mov $173, %eax; int $0x80`. Also past two pointers, `siginfo` (128) and the head of `ucontext` (20).
        (&[0xb8, 0xad, 0, 0, 0, 0xcd, 0x80], 176),
    ],
    signal_context: &[7, 6, 5, 4, 3, 2, 1, 0, UNUSED, UNUSED, 8],
    // `int $0x80; test %eax, %eax; jnz`
    clone_code: &[0xcd, 0x80, 0x85, 0xc0, 0x75],
    ends_in_call: ends_in_x86_call,
    omits_frame_pointer: |_| false,
};

pub static AARCH64: Abi = Abi {
    machine: 183,
    word_bytes: 8,
    dwarf_vendor: gimli::Vendor::AArch64,
    fp: 29,
    sp: 31,
    pc: 32,
    link: 30,
    preserved: &[30, 29, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28],
    call_pushes: false,
    address_mask: (1 << 48) - 1,
    sampled: &IN_DWARF_ORDER,
    // `mov x8, #139; svc #0`. Past `siginfo` (128), the head of `ucontext` (176) and the fault address (8).
    signal_returns: &[(&[0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4], 312)],
    signal_context: &IN_DWARF_ORDER,
    // `svc #0; cbz x0, .+8; ret`
    clone_code: &[0x01, 0, 0, 0xd4, 0x40, 0, 0, 0xb4, 0xc0, 0x03, 0x5f, 0xd6],
    ends_in_call: ends_in_aarch64_call,
    omits_frame_pointer: omits_aarch64_frame_pointer,
};

pub const IN_DWARF_ORDER: [usize; MOST_REGISTERS] = {
    let mut order = [0; MOST_REGISTERS];
    let mut register = 0;
    while register < MOST_REGISTERS {
        order[register] = register;
        register += 1;
    }
    order
};

impl Abi {
    pub fn of_thread(is_64_bit: bool) -> &'static Self {
        match is_64_bit {
            // A 32-bit thread has its `pc` in the same place, which is enough to report its binary.
            _ if cfg!(target_arch = "aarch64") => &AARCH64,
            true => &X86_64,
            false => &I386,
        }
    }

    pub fn of_elf(machine: u16, word_bytes: u8) -> Option<&'static Self> {
        [&X86_64, &I386, &AARCH64]
            .into_iter()
            .find(|abi| (abi.machine, abi.word_bytes) == (machine, word_bytes))
    }

    pub fn word_mask(&self) -> u64 {
        u64::MAX >> (64 - 8 * self.word_bytes)
    }

    /// The word that starts at `offset`.
    pub fn word(&self, bytes: &[u8], offset: usize) -> Option<u64> {
        let bytes = bytes.get(offset..)?;
        match self.word_bytes {
            4 => bytes.first_chunk().map(|&word| u32::from_le_bytes(word).into()),
            _ => bytes.first_chunk().copied().map(u64::from_le_bytes),
        }
    }
}

impl PartialEq for Abi {
    fn eq(&self, other: &Self) -> bool {
        self.machine == other.machine
    }
}

/// `call rel32`, or `ff /2` of any length.
fn ends_in_x86_call(code: &[u8; 8]) -> bool {
    code[3] == 0xe8 || [6, 5, 4, 2, 1].iter().any(|&at| code[at] == 0xff && code[at + 1] & 0x38 == 0x10)
}

/// `bl`, or `blr` with or without authentication.
fn ends_in_aarch64_call(code: &[u8; 8]) -> bool {
    let last = u32::from_le_bytes([code[4], code[5], code[6], code[7]]);
    last & 0xfc00_0000 == 0x9400_0000 || last & 0xfeff_f000 == 0xd63f_0000
}

/// Reads back to the nearest prologue. One that makes a frame record sets x29 after it has saved x30.
fn omits_aarch64_frame_pointer(code: &[u8]) -> bool {
    let (_, instructions) = code.as_rchunks();
    let verdict = |instruction: u32| {
        let is_pair_on_stack = instruction & 0xfe40_03e0 == 0xa800_03e0;
        match instruction {
            // `add x29, sp, #N`
            _ if instruction & 0xff80_03ff == 0x9100_03fd => Some(false),
            // `str x30, [sp…]`
            _ if instruction & 0xfec0_03ff == 0xf800_03fe => Some(true),
            // `stp`, with x30 first or second
            _ if is_pair_on_stack && (instruction & 31 == 30 || instruction >> 10 & 31 == 30) => Some(true),
            _ => None,
        }
    };
    instructions.iter().rev().map(|&bytes| u32::from_le_bytes(bytes)).find_map(verdict).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_prologue_tells_whether_aarch64_code_sets_the_frame_pointer() {
        const SAVE_RECORD: u32 = 0xa9be_7bfd; // stp x29, x30, [sp, #-32]!
        const SET: u32 = 0x9100_03fd; // mov x29, sp
        let omits = |code: &[u32]| {
            omits_aarch64_frame_pointer(&Vec::from_iter(code.iter().flat_map(|it| it.to_le_bytes())))
        };
        // str x30, [sp, #-16]!; str x30, [sp, #24]; stp x19, x30, [sp, #16]; stp x30, x19, [sp, #-16]!
        for save in [SAVE_RECORD, 0xf81f_0ffe, 0xf900_0ffe, 0xa901_7bf3, 0xa9bf_4ffe] {
            assert!(omits(&[SAVE_RECORD, SET, save]), "{save:x}");
            // add x29, sp, #16
            assert!(!omits(&[save, SET]) && !omits(&[save, 0x9100_43fd]), "{save:x}");
        }
        // ldp x29, x30, [sp], #32; ldr x30, [sp], #16; stp x19, x20, [sp, #16]; str x30, [x0]
        assert!(!omits(&[SAVE_RECORD, SET, 0xa8c2_7bfd, 0xf841_07fe, 0xa901_53f3, 0xf900_001e]));
    }
}
