//! Adds up sorted lists, holding one page of each.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use flamekeep_profile::Amount;

use super::PackedStacks;
use super::figures::Figures;
use super::outline::OutlineWriter;
use super::packed::{ListReader, ListWriter};
use super::page::PageWriter;
use super::thin::Thinner;
use crate::store::Result;

/// A list of this many stacks gets a sample, and may get an outline. A shorter one is read whole about as quickly.
const LONG_LIST: u64 = 1 << 14;
/// A stack of the sample stands for at most this share of the list.
pub(super) const SAMPLE_SHARE: u128 = 1 << 11;

#[derive(Clone, Copy, Debug)]
pub struct Thinning {
    /// A light stack that is kept stands for one part in this many of the list's weight.
    pub share: u128,
    pub seed: u64,
}

impl PackedStacks {
    /// Whether [`merge`] would make more of it than it is.
    pub fn lacks_outline(&self) -> bool {
        self.index.stack_count >= LONG_LIST && self.index.sample().is_empty()
    }
}

/// With the weight that `thinning` has touched. The sum has function figures if all the parts do.
pub fn merge(parts: &[&PackedStacks], thinning: Option<Thinning>) -> Result<(PackedStacks, u128)> {
    let (mut count, mut weight, mut heap) = (0, 0_u128, BinaryHeap::with_capacity(parts.len()));
    for &part in parts {
        let size = part.measure()?;
        (count, weight) = (count + size.0, weight.saturating_add(size.1));
        let mut reader = Box::new(ListReader::new(&part.index, part)?);
        if reader.advance()? {
            heap.push(LowestFirst(reader));
        }
    }

    let mut writer = ListWriter::default();
    // Whole samples keep the weights out of the pages.
    let period = heap.peek().map_or(0, |lowest| lowest.0.page.period);
    let thinner = |interval: u128, seed: u64| {
        let beyond_samples = interval.checked_rem(period).filter(|_| interval > period);
        // Lists that are alike must not all err the same way.
        Thinner::new(interval - beyond_samples.unwrap_or(0), u128::from(seed) << 64 | u128::from(count))
    };
    let mut summaries = (count >= LONG_LIST)
        .then(|| Summaries::new(weight, thinner(weight / SAMPLE_SHARE + 1, weight as u64)));
    let mut keep = |key: &[u8], amount| {
        let shared = writer.push(key, amount);
        summaries.iter_mut().for_each(|summaries| summaries.push(key, shared, amount));
    };
    let mut thinner = thinning.map_or(thinner(0, 0), |it| thinner(weight / it.share, it.seed));
    let mut key = Vec::new();
    while let Some(LowestFirst(lowest)) = heap.peek() {
        key.clone_from(&lowest.page.key);
        let mut amount = Amount::ZERO;
        while let Some(mut same) = heap.peek_mut().filter(|next| next.0.page.key == key) {
            amount += same.0.page.amount;
            if !same.0.advance()? {
                PeekMut::pop(same);
            }
        }
        thinner.push(&key, amount, &mut keep);
    }
    thinner.flush(&mut keep);

    let summaries =
        summaries.filter(|_| writer.count() >= LONG_LIST).map(|it| it.finish(writer.count())).transpose()?;
    let link_count = parts.iter().map(|part| part.index.link_count).max().unwrap_or(0);
    let mut sum = writer.finish(link_count, summaries);
    if count > 0 && parts.iter().all(|part| part.has_figures()) {
        sum = sum.with_figures(&Figures::sum(parts)?.encode());
    }
    Ok((sum, thinner.thinned_weight))
}

struct Summaries {
    outline: OutlineWriter,
    sampler: Thinner,
    sample: PageWriter,
}

impl Summaries {
    fn new(weight: u128, sampler: Thinner) -> Self {
        Self { outline: OutlineWriter::new(weight), sampler, sample: PageWriter::default() }
    }

    fn push(&mut self, key: &[u8], shared: usize, amount: Amount) {
        self.outline.push(key, shared, false, amount);
        self.sampler.push(key, amount, &mut |key, amount| _ = self.sample.push(key, false, amount));
    }

    /// An outline that is nearly as long as its list would save nothing, and is left empty.
    fn finish(mut self, stack_count: u64) -> Result<[Vec<u8>; 2]> {
        self.sampler.flush(&mut |key, amount| _ = self.sample.push(key, false, amount));
        let (outline, count) = self.outline.finish()?;
        Ok([if 3 * count as u64 <= 2 * stack_count { outline } else { Vec::new() }, self.sample.take()])
    }
}

struct LowestFirst<'a>(Box<ListReader<'a>>);

impl Ord for LowestFirst<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.page.key.cmp(&self.0.page.key)
    }
}

impl PartialOrd for LowestFirst<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for LowestFirst<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for LowestFirst<'_> {}
