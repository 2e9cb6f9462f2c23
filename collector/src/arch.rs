//! Everything that depends on the processor. Registers go by their DWARF numbers.

pub use current::*;

#[cfg(target_arch = "x86_64")]
mod current {
    pub const ELF_MACHINE: object::Architecture = object::Architecture::X86_64;
    pub const DWARF_VENDOR: gimli::Vendor = gimli::Vendor::Default;

    pub const REGISTERS: usize = 17;
    pub const FP: usize = 6;
    pub const SP: usize = 7;
    pub const PC: usize = 16;
    /// The column in which unwind tables say where the return address is.
    pub const RETURN: usize = 16;
    /// What a caller's rules may refer to: the return address and the callee-saved registers.
    pub const PRESERVED: [usize; 7] = [RETURN, FP, 3, 12, 13, 14, 15];
    /// A call pushes its return address, where other processors leave it in a register.
    pub const CALL_PUSHES: bool = true;

    /// `enum perf_event_x86_regs`: ax to ip, and r8 to r15.
    pub const SAMPLED_MASK: u64 = 0xff_01ff;
    /// The registers of `SAMPLED_MASK`, in the order of a sample.
    pub const SAMPLED: [usize; REGISTERS] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15];

    /// `mov $15, %rax; syscall`, to which every signal handler returns.
    pub const SIGRETURN: &[u8] = &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
    /// How far above that code's stack pointer the kernel has saved the interrupted registers.
    pub const SIGNAL_CONTEXT_OFFSET: u64 = 40;
    /// The registers of `struct sigcontext`, in its order.
    pub const SIGNAL_CONTEXT: [usize; REGISTERS] = [8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16];

    pub fn return_address(saved: u64) -> u64 {
        saved
    }

    /// Whether these bytes end in `call rel32`, or in `ff /2` of any length.
    pub fn ends_in_call(code: &[u8; 8]) -> bool {
        code[3] == 0xe8 || [6, 5, 4, 2, 1].iter().any(|&at| code[at] == 0xff && code[at + 1] & 0x38 == 0x10)
    }
}

#[cfg(target_arch = "aarch64")]
mod current {
    pub const ELF_MACHINE: object::Architecture = object::Architecture::Aarch64;
    pub const DWARF_VENDOR: gimli::Vendor = gimli::Vendor::AArch64;

    pub const REGISTERS: usize = 33;
    pub const FP: usize = 29;
    pub const SP: usize = 31;
    pub const PC: usize = 32;
    pub const RETURN: usize = 30;
    pub const PRESERVED: [usize; 12] = [RETURN, FP, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28];
    pub const CALL_PUSHES: bool = false;

    /// `enum perf_event_arm_regs`: x0 to x30, sp and pc, which is DWARF's order too.
    pub const SAMPLED_MASK: u64 = (1 << REGISTERS) - 1;
    pub const SAMPLED: [usize; REGISTERS] = {
        let mut order = [0; REGISTERS];
        let mut register = 0;
        while register < REGISTERS {
            order[register] = register;
            register += 1;
        }
        order
    };

    /// `mov x8, #139; svc #0`.
    pub const SIGRETURN: &[u8] = &[0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4];
    /// Past `siginfo` (128 bytes), the head of `ucontext` (176) and the fault address (8).
    pub const SIGNAL_CONTEXT_OFFSET: u64 = 312;
    pub const SIGNAL_CONTEXT: [usize; REGISTERS] = SAMPLED;

    /// Drops the pointer authentication code.
    pub fn return_address(saved: u64) -> u64 {
        saved & ((1 << 48) - 1)
    }

    /// Whether these bytes end in `bl` or `blr`.
    pub fn ends_in_call(code: &[u8; 8]) -> bool {
        let last = u32::from_le_bytes([code[4], code[5], code[6], code[7]]);
        last & 0xfc00_0000 == 0x9400_0000 || last & 0xffff_fc1f == 0xd63f_0000
    }
}

pub type Registers = [u64; REGISTERS];
