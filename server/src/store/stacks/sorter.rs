use std::ops::Range;

use flamekeep_profile::Amount;

use super::packed::ListWriter;
use super::{PackedStacks, merge};
use crate::store::codec::put;

/// Past this many bytes of keys, they are packed. A small tree can have stacks that are long once spelt out.
const RUN_BYTES: usize = 16 << 20;

/// Takes stacks in any order.
#[derive(Default)]
pub struct StackSorter {
    keys: Vec<u8>,
    spans: Vec<(Range<u32>, u32)>,
    amounts: Vec<Amount>,
    runs: Vec<PackedStacks>,
}

impl StackSorter {
    /// Each frame, root first, is its function's rank among its caller's callees, and its own number within that.
    #[inline]
    pub fn push(
        &mut self,
        frames: impl DoubleEndedIterator<Item = (u32, u32)> + ExactSizeIterator + Clone,
        amount: Amount,
    ) {
        let start = self.keys.len() as u32;
        frames.clone().for_each(|(rank, _)| put(&mut self.keys, rank + 1));
        if let Some(last) = frames.clone().rposition(|(_, number)| number != 0) {
            self.keys.push(0);
            frames.take(last + 1).for_each(|(_, number)| put(&mut self.keys, number));
        }
        self.spans.push((start..self.keys.len() as u32, self.amounts.len() as u32));
        self.amounts.push(amount);
        if self.keys.len() > RUN_BYTES {
            let run = self.pack(0);
            self.runs.push(run);
        }
    }

    /// `link_count` is that of the dictionary which gave the ranks.
    pub fn finish(mut self, link_count: u32) -> PackedStacks {
        let last = self.pack(link_count);
        if self.runs.is_empty() {
            return last;
        }
        let runs: Vec<&PackedStacks> = self.runs.iter().chain([&last]).collect();
        merge(&runs, None).expect("they have just been packed").0
    }

    fn pack(&mut self, link_count: u32) -> PackedStacks {
        let key = |(span, _): &(Range<u32>, u32)| &self.keys[span.start as usize..span.end as usize];
        self.spans.sort_unstable_by(|one, other| key(one).cmp(key(other)));
        let mut writer = ListWriter::default();
        for same in self.spans.chunk_by(|one, other| key(one) == key(other)) {
            writer.push(key(&same[0]), same.iter().map(|&(_, at)| self.amounts[at as usize]).sum());
        }
        (self.keys, self.spans, self.amounts) = Default::default();
        writer.finish(link_count, None)
    }
}
