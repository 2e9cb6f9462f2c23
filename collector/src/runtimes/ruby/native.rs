//! Where Ruby's frames belong among the native ones.

use std::ops::Range;

use super::RubyBuild;
use crate::binary::{FileAddress, is_c_library};
use crate::location::{Location, UserStack};
use crate::runtimes::interpreter::Run;
use crate::runtimes::reader::{Cursor, Process, Step, Thread};

/// YJIT's entry saves three registers, and its code a few more around a call.
const MOST_SAVED_WORDS: u64 = 24;
/// Libraries are loaded at a multiple of it.
const PAGE: u64 = 4096;

/// A control frame.
pub struct Call {
    /// How many of the sample's functions it and those nearer to the leaf have added.
    pub end: usize,
    pub is_in_c: bool,
    pub extension: Option<u64>,
    pub ends_run: bool,
}

/// The code of `vm_exec`, which is not exported from 3.3 on. Each of Ruby's instructions is the address of its
/// handler in `vm_exec_core`, and `vm_exec` is what calls that.
pub fn find_loop(
    build: &RubyBuild,
    process: &Process,
    instructions: u64,
    stack: &UserStack,
) -> Option<Range<u64>> {
    let function_at = |address| Some(build.binary.unwind_entry(FileAddress(address))?.code_range());
    let core = function_at(process.memory.word(instructions)?.wrapping_sub(process.bias))?;
    let mut addresses = stack.frames.iter().map(|frame| build.interpreter.address_in(frame));
    addresses.find(|address| address.is_some_and(|it| core.contains(&it)))?;
    function_at(addresses.next()??)
}

/// The runs, and for each how many native frames are nearer to the leaf.
pub fn place(
    build: &RubyBuild,
    vm_exec: Option<&Range<u64>>,
    calls: &[Call],
    are_all: bool,
    stack: &UserStack,
) -> (Vec<Run>, Vec<usize>) {
    let frames = &stack.frames;
    let address_at = |at: usize| build.interpreter.address_in(&frames[at]);
    let is_loop = |&at: &usize| address_at(at).zip(vm_exec).is_some_and(|(it, code)| code.contains(&it));
    let loops = Vec::from_iter((0..frames.len()).filter(is_loop));
    // The innermost loop may not have started yet, or have no frame left, so whole stacks are counted from the root.
    let run_count = calls.iter().filter(|call| call.ends_run).count();
    let spare_loops = if stack.is_whole && are_all { loops.len() as isize - run_count as isize } else { 0 };

    let (mut runs, mut places) = (Vec::<Run>::new(), Vec::new());
    let mut add = |end: usize, place: usize| {
        if runs.last().map_or(0, |run| run.end) < end {
            runs.push(Run { end, anchor: None });
            places.push(place);
        }
    };
    let mut passed = 0;
    for (index, run) in calls.split_inclusive(|call| call.ends_run).enumerate() {
        let own_loop = index.checked_add_signed(spare_loops).and_then(|it| loops.get(it).copied());
        let next_own = || (passed..frames.len()).find(|&at| stack.is_whole && address_at(at).is_some());
        let end = own_loop.or_else(next_own).unwrap_or(frames.len()).max(passed);
        // A C method that an extension calls has no loop of its own, but comes after that extension's frames.
        let in_c = &run[..run.iter().take_while(|call| call.is_in_c).count()];
        for call in &in_c[..in_c.iter().rposition(|call| call.extension.is_some()).unwrap_or(0)] {
            let library = (passed..end).find(|&at| address_at(at).is_none() && is_in_library(&frames[at]));
            let found = match call.extension {
                Some(function) => {
                    let own = (passed..end).find(|&at| is_in(&frames[at], function)).map(|at| at + 1);
                    // A function that ends in a tail call has no frame.
                    own.or_else(|| (library?..end).find(|&at| address_at(at).is_some()))
                }
                None => library,
            };
            passed = found.unwrap_or(passed);
            add(call.end, passed);
        }
        passed = end;
        add(run.last().map_or(0, |call| call.end), end);
    }
    (runs, places)
}

fn is_in(frame: &Location, function: u64) -> bool {
    let Location::Binary(binary, address) = frame else { return false };
    binary.function_start(*address).is_some_and(|start| start.0 % PAGE == function % PAGE)
}

fn is_in_library(frame: &Location) -> bool {
    matches!(frame, Location::Binary(binary, _) if !is_c_library(&binary.name))
}

/// On x86-64, YJIT's code keeps no frame pointer. All its frames are on Ruby's own stack, so only saved registers
/// lie between it and its return into the interpreter.
pub fn leave_compiled_code(build: &RubyBuild, thread: &Thread<'_>, cursor: &mut Cursor) -> Step {
    let abi = thread.stack.abi;
    let (sp, fp) = (cursor.registers[abi.sp], cursor.registers[abi.fp]);
    let follows_call = |address: u64| {
        let before = FileAddress(address.wrapping_sub(thread.process.bias).wrapping_sub(8));
        let code = build.binary.code(before, 8).filter(|_| build.binary.is_code(before));
        code.and_then(<[u8]>::first_chunk).is_some_and(abi.ends_in_call)
    };
    let slots = (0..MOST_SAVED_WORDS).map(|word| sp.wrapping_add(8 * word));
    let mut words = slots.map_while(|slot| Some((slot, thread.stack.read(slot)?)));
    match words.find(|&(_, word)| follows_call(word)) {
        // Otherwise it does have a frame pointer, as with `--yjit-perf`.
        Some((slot, address)) if !(sp..slot).contains(&fp) => {
            (cursor.registers[abi.pc], cursor.registers[abi.sp]) = (address, slot.wrapping_add(8));
            cursor.is_interrupted = false;
            Step::Caller
        }
        _ => Step::Native,
    }
}
