//! The first frames of stacks whose code does not declare that it has no caller.
//!
//! These signs are believed only in frames that unwind tables alone have led to.

use memchr::memmem;

use crate::binary::{Binary, FileAddress};
use crate::location::Location;

/// From `clone`'s system call to where the new thread's first call returns.
const CLONE_CODE_BYTES: usize = 28;

/// Finds a return address that no call has left. It was planted there by whoever made the stack, as
/// `makecontext` and fiber libraries do. `frames` are leaf first.
pub(super) fn planted_return(frames: &[Location]) -> Option<usize> {
    let found = frames.windows(2).position(|pair| match pair {
        // After a signal comes the interrupted instruction.
        [Location::Binary(..), Location::Binary(binary, address)] => is_planted(binary, *address),
        _ => false,
    });
    found.map(|callee| callee + 1)
}

/// `address` is the byte before the return address.
fn is_planted(binary: &Binary, address: FileAddress) -> bool {
    let before = code_up_to(binary, address, 8).and_then(<[u8]>::first_chunk);
    before.is_some_and(|code| !(binary.abi.ends_in_call)(code))
        // Go's scheduler plants them in the middle of a stack, to preempt a function.
        && binary.go.as_ref().is_none_or(|table| table.function_start(binary.bytes(), address).is_none())
}

/// For a frame that leads nowhere: whether it is a program's entry point written in C, or where `clone`
/// starts a thread in a C library such as musl.
pub(super) fn starts_thread(frame: &Location) -> bool {
    let &Location::Binary(ref binary, address) = frame else { return false };
    let follows_clone = |code| memmem::find(code, binary.abi.clone_code).is_some();
    binary.function_start(address) == Some(binary.entry)
        || code_up_to(binary, address, CLONE_CODE_BYTES)
            .is_some_and(|code| follows_clone(code) && code.last_chunk().is_some_and(binary.abi.ends_in_call))
}

fn code_up_to(binary: &Binary, FileAddress(last): FileAddress, length: usize) -> Option<&[u8]> {
    binary.code(FileAddress(last.checked_sub(length as u64 - 1)?), length)
}
