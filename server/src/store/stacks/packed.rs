//! Where the parts of a member's stacks lie, and how they are written and read in order.

use std::ops::Range;

use flamekeep_profile::Amount;

use super::page::{PageReader, PageWriter, seal_page};
use crate::store::codec::{Cursor, Effort, checksum, open, put, put_slice, seal};
use crate::store::{Result, StoreError};

/// A page is closed at about this size, before compression.
const PAGE_BYTES: usize = 64 << 10;
/// A list up to this size stays in its index, where it is compressed with its row's others.
const INLINE_BYTES: usize = 6 << 10;

/// All that is known of a member's stacks without reading their bytes. Those are sealed parts, one after
/// another: the function figures, the outline, the sample, and the pages. Any may be missing.
///
/// Encoded, it is `link_count` and the number of pages. With none, the inline page follows. Otherwise the other
/// fields do, with each page's length in place of its end.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// How many links a dictionary must have to name the stacks.
    pub link_count: u32,
    /// The only page, if it is small.
    pub(super) inline: Vec<u8>,
    /// These three are 0 for an inline page.
    pub(super) stack_count: u64,
    weight: u128,
    checksum: u32,
    /// The lengths of the first three parts.
    lengths: [usize; 3],
    /// Each page's first key, and its end counted from the start of the first.
    pages: Vec<(Vec<u8>, usize)>,
}

impl Index {
    pub fn figures(&self) -> Range<usize> {
        self.part(0)
    }

    pub fn outline(&self) -> Range<usize> {
        self.part(1)
    }

    pub fn sample(&self) -> Range<usize> {
        self.part(2)
    }

    pub fn pages(&self) -> Range<usize> {
        let start = self.sample().end;
        start..start + self.pages.last().map_or(0, |page| page.1)
    }

    fn part(&self, number: usize) -> Range<usize> {
        self.lengths[..number].iter().sum()..self.lengths[..=number].iter().sum()
    }

    fn page(&self, number: usize) -> Range<usize> {
        let (first, start) = (self.sample().end, number.checked_sub(1).map_or(0, |last| self.pages[last].1));
        first + start..first + self.pages[number].1
    }

    /// Empty for no stacks.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        if self.inline.is_empty() && self.pages.is_empty() {
            return out;
        }
        put(&mut out, self.link_count);
        put(&mut out, self.pages.len() as u64);
        if self.pages.is_empty() {
            return [out.as_slice(), &self.inline].concat();
        }
        put(&mut out, self.stack_count);
        put(&mut out, self.weight);
        put(&mut out, self.checksum);
        self.lengths.iter().for_each(|&length| put(&mut out, length as u64));
        for (number, (first_key, _)) in self.pages.iter().enumerate() {
            put_slice(&mut out, first_key);
            put(&mut out, self.page(number).len() as u64);
        }
        out
    }

    pub fn decode(encoded: &[u8]) -> Result<Self> {
        if encoded.is_empty() {
            return Ok(Self::default());
        }
        let mut cursor = Cursor(encoded);
        let (link_count, page_count): (u32, usize) = (cursor.number()?, cursor.number()?);
        if page_count == 0 {
            return Ok(Self { link_count, inline: cursor.0.to_vec(), ..Self::default() });
        }
        let (stack_count, weight, checksum) = (cursor.number()?, cursor.wide()?, cursor.number()?);
        let length = |cursor: &mut Cursor<'_>| cursor.number::<u32>().map(|length| length as usize);
        let lengths = [length(&mut cursor)?, length(&mut cursor)?, length(&mut cursor)?];
        let (mut pages, mut end) = (Vec::new(), 0);
        for _ in 0..page_count {
            let first_key = cursor.slice()?.to_vec();
            end += length(&mut cursor)?;
            pages.push((first_key, end));
        }
        Ok(Self { link_count, inline: Vec::new(), stack_count, weight, checksum, lengths, pages })
    }
}

/// Gives the content of a sealed part of a member's bytes.
pub trait Source {
    fn open(&self, part: Range<usize>) -> Result<Vec<u8>>;
}

/// A member's stacks, all in memory.
#[derive(Clone, Debug, Default)]
pub struct PackedStacks {
    pub index: Index,
    pub bytes: Vec<u8>,
}

impl Source for PackedStacks {
    fn open(&self, part: Range<usize>) -> Result<Vec<u8>> {
        open(&self.bytes[part])
    }
}

impl PackedStacks {
    /// Takes its bytes from the start of `bytes`, and checks them.
    pub fn split_off(index: Index, bytes: &mut &[u8]) -> Result<Self> {
        let own = bytes.split_off(..index.pages().end).ok_or(StoreError::damaged("pages are cut off"))?;
        if !own.is_empty() && checksum(own) != index.checksum {
            return Err(StoreError::damaged("a checksum does not match"));
        }
        Ok(Self { index, bytes: own.to_vec() })
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + self.index.inline.len() + self.bytes.len()
    }

    pub fn has_figures(&self) -> bool {
        !self.index.figures().is_empty()
    }

    /// Whether working out its function figures would take much longer than reading them.
    pub fn is_large(&self) -> bool {
        self.index.pages.len() > 1
    }

    /// The number of stacks, and their weight.
    pub fn measure(&self) -> Result<(u64, u128)> {
        let mut page = PageReader::new(self.index.inline.clone())?;
        let (count, mut weight) = (self.index.stack_count + page.left as u64, self.index.weight);
        while page.advance()? {
            weight = weight.saturating_add(page.amount.weight);
        }
        Ok((count, weight))
    }

    /// It must have none yet.
    pub(super) fn with_figures(mut self, figures: &[u8]) -> Self {
        if !self.index.inline.is_empty() {
            let mut writer = ListWriter::default();
            writer.index.link_count = self.index.link_count;
            (writer.index.stack_count, writer.index.weight) = self.measure().unwrap_or_default();
            writer.add_page(Vec::new(), &self.index.inline, Effort::Low);
            (self.index, self.bytes) = (writer.index, writer.bytes);
        }
        let sealed = seal(figures);
        self.index.lengths[0] = sealed.len();
        self.bytes.splice(..0, sealed);
        self.index.checksum = checksum(&self.bytes);
        self
    }
}

/// Takes distinct keys in ascending order.
#[derive(Default)]
pub(super) struct ListWriter {
    page: PageWriter,
    first_key: Vec<u8>,
    index: Index,
    bytes: Vec<u8>,
}

impl ListWriter {
    /// Returns how many bytes the key shares with the one before.
    #[inline]
    pub fn push(&mut self, key: &[u8], amount: Amount) -> usize {
        if self.page.key_bytes() + 3 * self.page.count() >= PAGE_BYTES {
            let (first_key, page) = (std::mem::replace(&mut self.first_key, key.to_vec()), self.page.take());
            self.add_page(first_key, &page, Effort::High);
        }
        self.index.stack_count += 1;
        self.index.weight = self.index.weight.saturating_add(amount.weight);
        self.page.push(key, false, amount)
    }

    pub fn count(&self) -> u64 {
        self.index.stack_count
    }

    /// With the outline and the sample, as pages, if it has them.
    pub fn finish(mut self, link_count: u32, summaries: Option<[Vec<u8>; 2]>) -> PackedStacks {
        let (first_key, page) = (std::mem::take(&mut self.first_key), self.page.take());
        if self.bytes.is_empty() && page.len() <= INLINE_BYTES {
            return PackedStacks {
                index: Index { link_count, inline: page, ..Index::default() },
                bytes: Vec::new(),
            };
        }
        // A list of one page is mostly an upload's own, which is soon summed into others.
        self.add_page(first_key, &page, if self.bytes.is_empty() { Effort::Low } else { Effort::High });
        let [outline, sample] = summaries
            .map(|pages| pages.map(|page| if page.is_empty() { page } else { seal_page(&page, Effort::Low) }))
            .unwrap_or_default();
        let lengths = [0, outline.len(), sample.len()];
        let bytes = [outline, sample, self.bytes].concat();
        PackedStacks { index: Index { link_count, lengths, checksum: checksum(&bytes), ..self.index }, bytes }
    }

    fn add_page(&mut self, first_key: Vec<u8>, page: &[u8], effort: Effort) {
        self.bytes.append(&mut seal_page(page, effort));
        self.index.pages.push((first_key, self.bytes.len()));
    }
}

/// Goes forward through a member's pages, and holds one at a time.
pub(super) struct ListReader<'a> {
    index: &'a Index,
    source: &'a dyn Source,
    next_page: usize,
    pub page: PageReader,
}

impl<'a> ListReader<'a> {
    pub fn new(index: &'a Index, source: &'a dyn Source) -> Result<Self> {
        Ok(Self { index, source, next_page: 0, page: PageReader::new(index.inline.clone())? })
    }

    /// Says whether there was another key.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        if self.page.left == 0 && self.next_page < self.index.pages.len() {
            self.open_page(self.next_page)?;
        }
        self.page.advance()
    }

    /// Goes on to the first key that is not below `key`, which is not empty. Says whether there is one.
    pub fn seek(&mut self, key: &[u8]) -> Result<bool> {
        let page = self.index.pages.partition_point(|(first, _)| first.as_slice() <= key).saturating_sub(1);
        if (self.next_page..self.index.pages.len()).contains(&page) {
            self.open_page(page)?;
        }
        while self.page.key.as_slice() < key {
            if !self.advance()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn open_page(&mut self, number: usize) -> Result<()> {
        self.page = PageReader::new(self.source.open(self.index.page(number))?)?;
        self.next_page = number + 1;
        Ok(())
    }
}
