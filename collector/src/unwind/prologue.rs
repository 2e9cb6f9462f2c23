//! Finds a frame on x86-64 without the frame pointer, which `/proc` does not show for a waiting thread.

use super::rule::Offsets;
use crate::arch::X86_64;
use crate::process::Code;
use crate::sample::Stack;

const PROLOGUE_BYTES: usize = 48;
/// For arguments on the stack, `alloca` and alignment.
const MOST_EXTRA_WORDS: u64 = 1024;

/// The function's own variables may hold what earlier calls have left, so the search for its return address
/// starts above those that its prologue has made room for.
pub(super) fn frame_pointer<'c>(
    code: Code<'_>,
    offsets: &Offsets,
    sp: u64,
    stack: Stack<'_>,
    code_at: &mut impl FnMut(u64) -> Option<Code<'c>>,
) -> Option<u64> {
    let Code::Binary(binary, address) = code else { return None };
    let record = offsets.frame_record(stack.abi).filter(|_| stack.abi == &X86_64)?;
    let pushed_bytes = record - i64::from(*offsets.saved.iter().min()?);
    let prologue = binary.code(binary.function_start(address)?, PROLOGUE_BYTES)?;
    let lowest = sp.checked_add(pushed_bytes.unsigned_abs() + reserved_bytes(prologue))?;
    let mut follows_call = |address: u64| {
        let Code::Binary(binary, start) = code_at(address.checked_sub(8)?)? else {
            // A runtime's compiled code cannot be checked.
            return Some(true);
        };
        Some((X86_64.ends_in_call)(binary.code(start, 8)?.first_chunk()?))
    };
    let mut records = (0..MOST_EXTRA_WORDS).map(|word| lowest.wrapping_add(8 * word));
    records.find(|&record| stack.return_address_in(record).and_then(&mut follows_call) == Some(true))
}

/// By the first `sub $N, %rsp`.
fn reserved_bytes(prologue: &[u8]) -> u64 {
    let size = |code: &[u8]| match *code {
        [0x48, 0x83, 0xec, size, ..] => Some(size.into()),
        [0x48, 0x81, 0xec, a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d]).into()),
        _ => None,
    };
    prologue.windows(7).find_map(size).unwrap_or(0)
}
