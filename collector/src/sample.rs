//! A sample as a source yields it, before it is unwound.

use std::time::Duration;

use crate::arch::{self, Registers};

#[derive(Debug)]
pub struct Sample<'a> {
    pub pid: u32,
    pub tid: u32,
    /// On the monotonic clock.
    pub time: Duration,
    /// Which of the events that we opened took it, or was inherited to take it.
    pub event_id: u64,
    pub period: u64,
    /// Whether the hardware recorded the very instruction, rather than one that the interrupt found.
    pub is_exact: bool,
    /// Leaf first.
    pub kernel_chain: &'a [[u8; 8]],
    /// `None` in a kernel thread.
    pub user: Option<UserState<'a>>,
}

#[derive(Debug)]
pub struct UserState<'a> {
    /// In the order of `arch::SAMPLED`.
    pub registers: &'a [[u8; 8]],
    pub is_64_bit: bool,
    /// Memory from the stack pointer upwards.
    pub stack: &'a [u8],
    /// What the kernel found by following frame pointers, leaf first.
    pub chain: &'a [[u8; 8]],
}

impl UserState<'_> {
    pub fn registers(&self) -> Registers {
        let mut registers = [0; arch::REGISTERS];
        for (&register, &bytes) in arch::SAMPLED.iter().zip(self.registers) {
            registers[register] = u64::from_ne_bytes(bytes);
        }
        registers
    }
}
