//! Where the kernel's chain of frame pointers takes over from a walk that has left the copy of the stack.

use crate::sample::Stack;

/// The return addresses that the kernel found from the frame at `wanted` on.
pub(super) fn chain_from<'a>(
    wanted: u64,
    mut frame: u64,
    stack: Stack<'_>,
    chain: &'a [[u8; 8]],
) -> Option<&'a [[u8; 8]]> {
    for passed in 1..chain.len() {
        if frame == wanted {
            return chain.get(passed..);
        }
        frame = stack.read(frame)?;
    }
    None
}

/// Those that follow a return address, if the kernel found it just once. It serves where the copy lacks
/// the first frame record.
pub(super) fn chain_after(return_address: u64, chain: &[[u8; 8]]) -> Option<&[[u8; 8]]> {
    let mut parts = chain.get(1..)?.split(|&entry| u64::from_ne_bytes(entry) == return_address);
    parts.nth(1).filter(|_| parts.next().is_none())
}
