//! A block member's stacks: a sorted list, in pages, and what spares a query from reading all of it.
//!
//! A stack is a key: for each function, as a varint, its rank among the callees of the one before, plus one.
//! If any frame is not the first that its function had, a zero follows, and then each frame's number
//! within its function. Sorted keys are a call tree in depth-first order, so lists merge as streams.

mod figures;
mod merge;
mod outline;
mod packed;
mod page;
mod sorter;
mod thin;
mod walk;

pub use figures::Figures;
pub use merge::{Thinning, merge};
pub use packed::{Index, PackedStacks, Source};
pub use sorter::StackSorter;
pub use walk::{Depth, StoredStacks};

/// The part of a key that names functions.
fn call_path(key: &[u8]) -> &[u8] {
    &key[..key.iter().position(|&byte| byte == 0).unwrap_or(key.len())]
}

#[inline]
fn shared_length(one: &[u8], other: &[u8]) -> usize {
    let mut shared = 0;
    for (one, other) in one.as_chunks().0.iter().zip(other.as_chunks().0) {
        match u64::from_le_bytes(*one) ^ u64::from_le_bytes(*other) {
            0 => shared += 8,
            difference => return shared + difference.trailing_zeros() as usize / 8,
        }
    }
    shared + one[shared..].iter().zip(&other[shared..]).take_while(|(one, other)| one == other).count()
}

#[cfg(test)]
mod tests;
