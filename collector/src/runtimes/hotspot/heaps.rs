//! The code cache's heaps, each with a map from its segments to the blocks that they are in.

use std::ops::Range;

use super::layout::HeapLayout;
use crate::process::Memory;
use crate::runtimes::fields::Fields;
use crate::runtimes::reader::Process;

/// One for each tier, and one for the rest.
const MOST_HEAPS: u32 = 8;
const FREE: u8 = 0xff;
/// Of the map, for each read.
const WINDOW: u64 = 2048;
/// Enough for a block of 8 MB.
const MOST_WINDOWS: usize = 64;

pub(super) struct Heaps(Vec<Heap>);

struct Heap {
    reserved: Range<u64>,
    segment_map: u64,
    log2_segment_size: u32,
}

impl Heaps {
    pub fn read(at: &HeapLayout, process: &Process) -> Option<Self> {
        let memory = &process.memory;
        let array =
            memory.bytes(memory.word(process.address_of(at.heaps))?, at.array_data + 8, usize::MAX)?;
        let count = array.u32_at(0).filter(|count| (1..=MOST_HEAPS).contains(count))?;
        let heap = |index: u32| {
            let address = memory.word(array.u64_at(at.array_data)?.checked_add(8 * u64::from(index))?)?;
            let heap = memory.bytes(address, at.log2_segment_size + 4, usize::MAX)?;
            Some(Heap {
                reserved: heap.u64_at(at.memory + at.low_boundary)?
                    ..heap.u64_at(at.memory + at.high_boundary)?,
                segment_map: heap.u64_at(at.segment_map + at.low_boundary)?,
                log2_segment_size: heap.u32_at(at.log2_segment_size).filter(|&log2| log2 < 16)?,
            })
        };
        (0..count).map(heap).collect::<Option<_>>().map(Self)
    }

    pub fn contain(&self, address: u64) -> bool {
        self.0.iter().any(|heap| heap.reserved.contains(&address))
    }

    /// The start of the block that holds the address. Each byte of the map says how many segments to go back.
    pub fn block_of(&self, memory: &Memory, address: u64) -> Option<u64> {
        let heap = self.0.iter().find(|heap| heap.reserved.contains(&address))?;
        let mut segment = (address - heap.reserved.start) >> heap.log2_segment_size;
        for _ in 0..MOST_WINDOWS {
            let first = segment.saturating_sub(WINDOW);
            let map = memory.bytes(heap.segment_map.checked_add(first)?, segment - first + 1, usize::MAX)?;
            while let Some(index) = segment.checked_sub(first) {
                match map[index as usize] {
                    0 => return Some(heap.reserved.start + (segment << heap.log2_segment_size)),
                    FREE => return None,
                    back => segment = segment.checked_sub(back.into())?,
                }
            }
        }
        None
    }
}
