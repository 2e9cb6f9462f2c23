//! A small index from addresses to whatever describes them.

use std::ops::Range;

use crate::binary::Binary;

/// A crafted file must not take all our memory.
const MOST_ENTRIES: usize = 1 << 20;

/// The addresses that a binary's code lies between.
#[derive(Clone)]
pub struct CodeRange(Range<u64>);

impl CodeRange {
    pub fn of(binary: &Binary) -> Option<Self> {
        binary.code_ranges().reduce(|one, other| one.start.min(other.start)..one.end.max(other.end)).map(Self)
    }

    /// `None` for what a linker has discarded: it keeps its DWARF, at address 0, 1 or -1.
    pub fn offset(&self, address: u64) -> Option<u32> {
        (address > 1 && self.0.contains(&address)).then(|| u32::try_from(address - self.0.start).ok())?
    }

    pub fn offsets(&self, range: gimli::Range) -> Option<Range<u32>> {
        let start = self.offset(range.begin).filter(|_| range.begin < range.end)?;
        Some(start..start.saturating_add(u32::try_from(range.end - range.begin).ok()?))
    }
}

/// Keeps only where ranges start, so the caller has to check that what it finds does reach the address.
#[derive(Default)]
pub struct Index(Vec<(u32, u32)>);

impl Index {
    pub fn add(&mut self, start: u32, value: usize) -> Option<()> {
        (self.0.len() < MOST_ENTRIES).then_some(())?;
        self.0.push((start, u32::try_from(value).ok()?));
        Some(())
    }

    pub fn sorted(mut self) -> Self {
        self.0.sort_unstable();
        self.0.dedup_by_key(|&mut (start, _)| start);
        self.0.dedup_by_key(|&mut (_, value)| value);
        self.0.shrink_to_fit();
        self
    }

    pub fn find(&self, offset: u32) -> Option<usize> {
        let before = &self.0[..self.0.partition_point(|&(start, _)| start <= offset)];
        before.last().map(|&(_, value)| value as usize)
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}
