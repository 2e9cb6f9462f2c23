//! A run of ascending keys with their amounts.
//!
//! Packed, it is varints: the number of keys; the period, if every weight is its samples times one period,
//! else 0; and three columns, the first two with their lengths. One has how many bytes each key shares with the
//! one before. The next has, for each key: four times the number of its other bytes, plus 2 if it is cut and 1
//! if its samples are not 1; those samples; and its weight if there is no period. The last has the other bytes.

use flamekeep_profile::Amount;

use super::shared_length;
use crate::store::codec::{Cursor, Effort, common_period, put, put_slice, seal_columns};
use crate::store::{Result, StoreError};

#[derive(Default)]
pub(super) struct PageWriter {
    /// The shared length, the head and the amount of each key.
    entries: Vec<(u32, u32, Amount)>,
    suffixes: Vec<u8>,
    last_key: Vec<u8>,
}

impl PageWriter {
    /// Returns how many bytes the key shares with the one before, on this page or not.
    #[inline]
    pub fn push(&mut self, key: &[u8], is_cut: bool, amount: Amount) -> usize {
        let shared = shared_length(key, &self.last_key);
        self.last_key.truncate(shared);
        self.last_key.extend_from_slice(&key[shared..]);
        let omitted = if self.entries.is_empty() { 0 } else { shared };
        let head =
            ((key.len() - omitted) as u32) << 2 | u32::from(is_cut) << 1 | u32::from(amount.samples != 1);
        self.entries.push((omitted as u32, head, amount));
        self.suffixes.extend_from_slice(&key[omitted..]);
        shared
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// About the number of call-tree nodes.
    pub fn key_bytes(&self) -> usize {
        self.suffixes.len()
    }

    /// Empty for no keys. The next key starts another page.
    pub fn take(&mut self) -> Vec<u8> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        let period = common_period(self.entries.iter().map(|entry| entry.2));
        let [mut shares, mut numbers] = [1, 3].map(|bytes| Vec::with_capacity(bytes * self.entries.len()));
        for &(shared, head, amount) in &self.entries {
            put(&mut shares, shared);
            put(&mut numbers, head);
            if amount.samples != 1 {
                put(&mut numbers, amount.samples);
            }
            if period == 0 {
                put(&mut numbers, amount.weight);
            }
        }
        let mut page = Vec::with_capacity(32 + shares.len() + numbers.len() + self.suffixes.len());
        put(&mut page, self.entries.len() as u64);
        put(&mut page, period);
        put_slice(&mut page, &shares);
        put_slice(&mut page, &numbers);
        page.append(&mut self.suffixes);
        self.entries.clear();
        page
    }
}

/// Takes what a [`PageWriter`] gave.
pub(super) fn seal_page(page: &[u8], effort: Effort) -> Vec<u8> {
    let mut cursor = Cursor(page);
    let _count_and_period = (cursor.wide(), cursor.wide());
    let [shares_end, numbers_end] = [(); 2].map(|()| {
        let _column = cursor.slice();
        page.len() - cursor.0.len()
    });
    seal_columns(page, &[shares_end, numbers_end], effort)
}

/// Stands at one key of a page. The default has none.
#[derive(Default)]
pub(super) struct PageReader {
    content: Vec<u8>,
    /// 0 if the weights are spelt out.
    pub period: u128,
    next_share: usize,
    next_number: usize,
    next_suffix: usize,
    /// How many keys are still to come.
    pub left: usize,
    pub key: Vec<u8>,
    /// With the key before it on the page.
    pub shared: usize,
    pub is_cut: bool,
    pub amount: Amount,
}

impl PageReader {
    /// It stands before the first key.
    pub fn new(content: Vec<u8>) -> Result<Self> {
        if content.is_empty() {
            return Ok(Self::default());
        }
        let mut cursor = Cursor(&content);
        let (left, period) = (cursor.number()?, cursor.wide()?);
        let mut column = || cursor.slice().map(|column| content.len() - cursor.0.len() - column.len());
        let (next_share, next_number) = (column()?, column()?);
        let next_suffix = content.len() - cursor.0.len();
        Ok(Self { content, period, next_share, next_number, next_suffix, left, ..Self::default() })
    }

    /// Says whether there was another key.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        if self.left == 0 {
            return Ok(false);
        }
        self.left -= 1;
        let mut cursor = Cursor(&self.content[self.next_share..]);
        let shared = cursor.wide()? as usize;
        self.next_share = self.content.len() - cursor.0.len();
        cursor = Cursor(&self.content[self.next_number..]);
        let head = cursor.wide()? as usize;
        let samples = if head & 1 == 0 { 1 } else { cursor.wide()? };
        // The writer has checked the product.
        let weight = if self.period == 0 { cursor.wide()? } else { samples.wrapping_mul(self.period) };
        self.next_number = self.content.len() - cursor.0.len();
        let suffix = self.content[self.next_suffix..].get(..head >> 2).filter(|_| shared <= self.key.len());
        let suffix = suffix.ok_or_else(|| StoreError::damaged("a stack lies beyond its page"))?;
        self.next_suffix += suffix.len();
        self.key.truncate(shared);
        self.key.extend_from_slice(suffix);
        (self.shared, self.is_cut, self.amount) = (shared, head & 2 != 0, Amount::new(samples, weight));
        Ok(true)
    }
}
