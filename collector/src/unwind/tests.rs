//! Steps through real aarch64 code of Go's, on any host, and unwinds at each instruction.

use std::sync::Arc;

use super::Unwinder;
use crate::arch::{AARCH64, Registers};
use crate::binary::{Binary, FileAddress, testing};
use crate::location::{Location, UserStack};
use crate::process::Code;
use crate::sample::UserState;

const STACK_BYTES: usize = 2048;
const FP: usize = 29;
const LINK: usize = 30;
const SP: usize = 31;
const PC: usize = 32;

/// A thread between two instructions. Its stack starts at address 0.
#[derive(Clone)]
struct Thread {
    registers: Registers,
    stack: Vec<u8>,
    /// The return address of each call that is under way, outermost first.
    calls: Vec<u64>,
}

impl Thread {
    fn word(&self, address: u64) -> u64 {
        AARCH64.word(&self.stack, address as usize).unwrap()
    }

    fn transfer(&mut self, register: usize, address: u64, is_load: bool) {
        if is_load {
            self.registers[register] = self.word(address);
        } else {
            self.stack[address as usize..][..8].copy_from_slice(&self.registers[register].to_le_bytes());
        }
    }

    /// Does what an instruction does to calls and frames. Branches are not taken.
    fn execute(&mut self, instruction: u32) {
        let bits = |at: u32, count: u32| (instruction >> at) as usize & ((1 << count) - 1);
        let signed =
            |at: u32, count: u32| i64::from((instruction << (32 - at - count)) as i32 >> (32 - count));
        let (target, base, is_load) = (bits(0, 5), bits(5, 5), bits(22, 1) == 1);
        let (pc, address) = (self.registers[PC], self.registers[base]);
        self.registers[PC] += 4;
        match instruction {
            // ret
            0xd65f_03c0 => {
                self.registers[PC] = self.registers[LINK];
                assert_eq!(self.calls.pop(), Some(self.registers[PC]));
            }
            // bl
            _ if bits(26, 6) == 0x25 => {
                self.calls.push(pc + 4);
                (self.registers[LINK], self.registers[PC]) =
                    (pc + 4, pc.wrapping_add_signed(4 * signed(0, 26)));
            }
            // add and sub of a constant
            _ if bits(22, 10) == 0x244 => self.registers[target] = address.wrapping_add(bits(10, 12) as u64),
            _ if bits(22, 10) == 0x344 => self.registers[target] = address.wrapping_sub(bits(10, 12) as u64),
            // stp and ldp
            _ if bits(23, 9) == 0x152 && target == FP => {
                let address = address.wrapping_add_signed(8 * signed(15, 7));
                self.transfer(FP, address, is_load);
                self.transfer(bits(10, 5), address + 8, is_load);
            }
            // stur and ldur, and str and ldr that move the base before or after
            _ if bits(23, 9) == 0x1f0 && matches!(target, FP | LINK) => {
                let (moved, mode) = (address.wrapping_add_signed(signed(12, 9)), bits(10, 2));
                self.transfer(target, if mode == 1 { address } else { moved }, is_load);
                self.registers[base] = if mode == 0 { address } else { moved };
            }
            _ => {}
        }
    }

    /// What the kernel finds by following frame pointers.
    fn chain(&self) -> Vec<u64> {
        let records = std::iter::successors(Some(self.registers[FP]), |&record| Some(self.word(record)));
        let returns = records.take_while(|&record| record != 0).map(|record| self.word(record + 8));
        std::iter::once(self.registers[PC]).chain(returns).collect()
    }

    /// Leaf first, each return address inside its call.
    fn true_stack(&self) -> Vec<u64> {
        std::iter::once(self.registers[PC])
            .chain(self.calls.iter().rev().map(|address| address - 1))
            .collect()
    }
}

struct Run {
    binary: Arc<Binary>,
    instants: Vec<Thread>,
    /// A function that is treated as if it had been compiled at run time, with frame pointers only.
    without_tables: &'static str,
}

impl Run {
    fn of_main() -> Option<Self> {
        let binary = Arc::new(Binary::of_bytes(testing::go_program("arm64")?));
        let mut run = Self { binary, instants: Vec::new(), without_tables: "" };
        let text = run.binary.code_ranges().next().unwrap();
        let start_of =
            |name| text.clone().step_by(16).find(|&address| run.name(address) == Some(name)).unwrap();
        let exit = start_of("runtime.goexit") + 4;
        let mut thread = Thread { registers: [0; _], stack: vec![0xaa; STACK_BYTES], calls: vec![exit] };
        thread.registers[LINK..].copy_from_slice(&[exit, STACK_BYTES as u64 - 32, start_of("main.main")]);
        while !thread.calls.is_empty() {
            run.instants.push(thread.clone());
            let code = run.binary.code(FileAddress(thread.registers[PC]), 4).unwrap();
            thread.execute(u32::from_le_bytes(code.try_into().unwrap()));
        }
        Some(run)
    }

    fn name(&self, address: u64) -> Option<&str> {
        str::from_utf8(self.binary.go.as_ref()?.name(self.binary.bytes(), FileAddress(address))?).ok()
    }

    fn within<'a>(&'a self, function: &'a str) -> Vec<&'a Thread> {
        let found: Vec<_> =
            self.instants.iter().filter(|it| self.name(it.registers[PC]) == Some(function)).collect();
        assert!(!found.is_empty(), "{function} never ran");
        found
    }

    /// The addresses, leaf first, and whether they are said to be all.
    fn unwind(&self, thread: &Thread, copied: usize, chain: &[u64]) -> (Vec<u64>, bool) {
        let chain: Vec<_> = chain.iter().map(|address| address.to_ne_bytes()).collect();
        let stack = &thread.stack[thread.registers[SP] as usize..];
        let registers = &thread.registers.map(u64::to_ne_bytes);
        let user =
            UserState { registers, abi: &AARCH64, stack: &stack[..copied.min(stack.len())], chain: &chain };
        let mut code_at = |address| {
            let has_tables = self.name(address)? != self.without_tables;
            Some(if has_tables { Code::Binary(&self.binary, FileAddress(address)) } else { Code::Jit })
        };
        let mut stack = UserStack::default();
        Unwinder::new().unwind(&user, &mut code_at, None, &mut stack);
        let UserStack { frames, is_whole, .. } = stack;
        let address = |frame| match frame {
            Location::Binary(_, FileAddress(address)) | Location::Jit(address) => address,
            _ => 0,
        };
        (frames.into_iter().map(address).collect(), is_whole)
    }
}

#[test]
fn every_instruction_of_every_kind_of_go_frame_has_all_its_callers() {
    let Some(run) = Run::of_main() else { return };
    for function in
        ["main.frameless", "main.leafWithFrame", "main.smallFrame", "main.largeFrame", "main.main"]
    {
        for thread in run.within(function) {
            assert_eq!(run.unwind(thread, STACK_BYTES, &[]), (thread.true_stack(), true), "in {function}");
            // The kernel's chain takes over where the copy ends, and no frame is lost or doubled there.
            for copied in (16..512).step_by(16) {
                let found = run.unwind(thread, copied, &thread.chain());
                assert_eq!(found, (thread.true_stack(), true), "in {function}, with {copied} bytes");
            }
        }
    }
}

/// Go and gcc put the frame record at the bottom of a frame, so the caller's stack pointer is not just above it.
#[test]
fn the_stack_pointer_is_found_again_after_a_step_by_frame_pointer() {
    let Some(mut run) = Run::of_main() else { return };
    run.without_tables = "main.largeFrame";
    let in_leaf = run.within("main.leafWithFrame");
    let thread = in_leaf[in_leaf.len() / 2];
    assert_eq!(run.unwind(thread, STACK_BYTES, &[]), (thread.true_stack(), true));
}

/// Precise sampling reports one instruction, and the interrupt copies the stack at a later one.
#[test]
fn a_precise_sample_has_its_true_callers_or_none() {
    let Some(run) = Run::of_main() else { return };
    let mut whole = 0;
    for (at, sampled) in run.instants.iter().enumerate() {
        for interrupted in run.instants[at + 1..].iter().take(12) {
            // AMD's hardware records only the instruction, and Intel's all registers.
            let mut with_instruction = interrupted.clone();
            with_instruction.registers[PC] = sampled.registers[PC];
            for reported in [with_instruction, Thread { registers: sampled.registers, ..interrupted.clone() }]
            {
                let (frames, is_whole) = run.unwind(&reported, STACK_BYTES, &interrupted.chain());
                assert_eq!(frames, if is_whole { sampled.true_stack() } else { vec![sampled.registers[PC]] });
                whole += usize::from(is_whole);
            }
        }
    }
    assert!(whole > 500, "{whole}");
}
