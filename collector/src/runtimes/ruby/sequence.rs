//! An instruction sequence: the compiled form of a method, a block or a file.

use super::objects::{ARRAY, CODE, Heap, is_object};
use crate::runtimes::fields::Fields;

// In its body.
const PATH: u64 = 64;
const LABEL: u64 = 72;
const FIRST_LINE: u64 = 88;
const BODY_BYTES: usize = 184;
/// In words. A longer one has no lines.
const MOST_INSTRUCTIONS: u64 = 1 << 18;
const LINE_ENTRY_BYTES: u64 = 12;
/// The index from an instruction to its entry has a rank of seven bits for each of the first instructions, and
/// then blocks that have a bit for each instruction at which an entry starts.
const RANKED: u64 = 54;
const RANKS_BYTES: u64 = 48;
const BLOCK_BYTES: u64 = 80;

pub struct Sequence {
    address: u64,
    body: [u8; BODY_BYTES],
    pub instructions: u64,
    pub size: u32,
    pub first_line: u32,
}

#[derive(Default)]
pub struct Lines {
    instructions: u64,
    size: u32,
    /// Each change of line, with its instruction.
    changes: Box<[(u32, u32)]>,
}

impl Sequence {
    pub fn at(heap: &Heap<'_>, code: u64) -> Option<Self> {
        let address = heap.of_kind(code, CODE)?.start.u64_at(16)?;
        let body = heap.memory.array::<BODY_BYTES>(address)?;
        let first_line = heap.layout.first_line(body.u64_at(FIRST_LINE)?);
        Some(Self { address, instructions: body.u64_at(8)?, size: body.u32_at(4)?, first_line, body })
    }

    pub fn holds(&self, pc: u64) -> bool {
        pc.wrapping_sub(self.instructions) <= 8 * u64::from(self.size)
    }

    /// The method that a block is in.
    pub fn outermost(&self, heap: &Heap<'_>) -> Option<u64> {
        self.body.u64_at(heap.layout.local_code)
    }

    pub fn label(&self, heap: &Heap<'_>) -> Option<String> {
        heap.text(&heap.in_field(self.address.checked_add(LABEL)?)?)
    }

    pub fn path(&self, heap: &Heap<'_>) -> Option<String> {
        let path = heap.in_field(self.address.checked_add(PATH)?)?;
        if path.kind() != ARRAY {
            return heap.text(&path);
        }
        // The path as it was given, and the real one or nil.
        let has_real = is_object(heap.memory.word(heap.element(&path, 1)?)?);
        heap.text(&heap.in_field(heap.element(&path, has_real.into())?)?)
    }

    pub fn lines(&self, heap: &Heap<'_>) -> Option<Lines> {
        let (at, size) = (heap.layout.line_table, u64::from(self.size));
        let count = u64::from(self.body.u32_at(at + 16)?);
        (size <= MOST_INSTRUCTIONS && count <= size).then_some(())?;
        let entries = heap.memory.bytes(self.body.u64_at(at)?, count * LINE_ENTRY_BYTES, usize::MAX)?;
        let mut changes = Vec::new();
        let mut add = |instruction: u64, rank: u64| {
            let line = entries.u32_at(rank.checked_sub(1)? * LINE_ENTRY_BYTES)?;
            let line = u32::try_from(line as i32).unwrap_or(0);
            if changes.last().is_none_or(|&(_, last)| last != line) {
                changes.push((instruction as u32, line));
            }
            Some(())
        };
        if count == 1 {
            add(0, 1)?;
        } else {
            let blocks = size.saturating_sub(RANKED).div_ceil(512);
            let length = size.div_ceil(9).min(RANKS_BYTES / 8) * 8 + blocks * BLOCK_BYTES;
            let index = heap.memory.bytes(self.body.u64_at(at + 24)?, length, usize::MAX)?;
            let mut rank = 0;
            for instruction in 0..size {
                rank = match instruction.checked_sub(RANKED) {
                    None => index.u64_at(instruction / 9 * 8)? >> (instruction % 9 * 7) & 0x7f,
                    Some(bit) => {
                        let bits = RANKS_BYTES + bit / 512 * BLOCK_BYTES + 16;
                        rank + (index.u64_at(bits + bit % 512 / 64 * 8)? >> (bit % 64) & 1)
                    }
                };
                add(instruction, rank)?;
            }
            (rank == count).then_some(())?;
        }
        Some(Lines { instructions: self.instructions, size: self.size, changes: changes.into() })
    }
}

impl Lines {
    /// 0 for a `pc` that is elsewhere. Compiled code sets it only before a call.
    pub fn at(&self, pc: u64) -> u32 {
        let next = u32::try_from(pc.wrapping_sub(self.instructions) / 8).ok().filter(|&it| it <= self.size);
        let change = next.and_then(|next| {
            let after = self.changes.partition_point(|&(start, _)| start <= next.saturating_sub(1));
            self.changes.get(after.checked_sub(1)?)
        });
        change.map_or(0, |&(_, line)| line)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.changes)
    }
}
