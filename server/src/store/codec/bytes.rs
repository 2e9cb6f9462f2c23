//! Varints, and the envelope of every stored value: a format byte, then the content.

use std::cell::RefCell;
use std::io::{self, Write};

use flamekeep_profile::Amount;
use zstd::bulk::Decompressor;
use zstd::stream::write::Encoder;
use zstd::zstd_safe::{CCtx, CParameter, ResetDirective};

use crate::store::{Result, StoreError};

/// Version 1 as it is, followed by a checksum.
const PLAIN_V1: u8 = 1;
/// Version 1 in a zstd frame, which has a checksum of its own.
const ZSTD_V1: u8 = 2;
/// Comes before one of those two in the values whose content release 0.1.0 would misread.
const VERSION_2: u8 = 3;
/// Below this, a zstd frame's header and tables cost more than they save.
const WORTH_COMPRESSING: usize = 200;
/// What a `bytea` can hold; a frame that claims more is damaged.
const MAX_CONTENT: u64 = 1 << 30;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// High takes three times as long. It saves a twentieth on stacks, and next to nothing on other varints.
#[derive(Clone, Copy)]
pub enum Effort {
    Low = 1,
    High = 5,
}

pub fn seal(content: &[u8]) -> Vec<u8> {
    seal_columns(content, &[], Effort::Low)
}

/// The content changes in kind at each of `column_ends`, so a zstd block with new tables begins there.
pub fn seal_columns(content: &[u8], column_ends: &[usize], effort: Effort) -> Vec<u8> {
    if content.len() < WORTH_COMPRESSING {
        return seal_plain(content);
    }
    let compress = |context: &mut CCtx<'static>| -> io::Result<Vec<u8>> {
        context.reset(ResetDirective::SessionAndParameters).map_err(|_| io::ErrorKind::Other)?;
        let mut encoder = Encoder::with_context(vec![ZSTD_V1], context);
        encoder.set_parameter(CParameter::CompressionLevel(effort as i32))?;
        if !column_ends.is_empty() {
            // A rank takes two or three bits, so a short match costs more than its bytes do.
            encoder.set_parameter(CParameter::MinMatch(7))?;
        }
        encoder.include_checksum(true)?;
        encoder.set_pledged_src_size(Some(content.len() as u64))?;
        let mut start = 0;
        for &end in column_ends {
            encoder.write_all(&content[std::mem::replace(&mut start, end)..end])?;
            encoder.flush()?;
        }
        encoder.write_all(&content[start..])?;
        encoder.finish()
    };
    COMPRESSOR.with_borrow_mut(compress).unwrap_or_else(|_| seal_plain(content))
}

pub fn seal_plain(content: &[u8]) -> Vec<u8> {
    [&[PLAIN_V1], content, &checksum(content).to_le_bytes()].concat()
}

pub fn open(sealed: &[u8]) -> Result<Vec<u8>> {
    match sealed.split_first() {
        Some((&PLAIN_V1, rest)) => match rest.split_last_chunk() {
            Some((content, sum)) if *sum == checksum(content).to_le_bytes() => Ok(content.to_vec()),
            _ => Err(StoreError::damaged("a checksum does not match")),
        },
        Some((&ZSTD_V1, frame)) => {
            let size = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten();
            let size =
                size.filter(|&size| size <= MAX_CONTENT).ok_or(StoreError::damaged("a bad zstd header"))?;
            DECOMPRESSOR
                .with_borrow_mut(|decompressor| decompressor.decompress(frame, size as usize))
                .map_err(|error| StoreError::Damaged(format!("zstd: {error}")))
        }
        _ => Err(StoreError::damaged("an unknown format version")),
    }
}

pub fn mark(sealed: Vec<u8>) -> Vec<u8> {
    [&[VERSION_2], sealed.as_slice()].concat()
}

pub fn unmark(stored: &[u8]) -> Result<&[u8]> {
    stored.strip_prefix(&[VERSION_2]).ok_or_else(|| StoreError::damaged("an unknown format version"))
}

pub fn checksum(content: &[u8]) -> u32 {
    xxhash_rust::xxh3::xxh3_64(content) as u32
}

/// The period, if every weight is its samples times the same one; else 0.
pub fn common_period(mut amounts: impl Iterator<Item = Amount> + Clone) -> u128 {
    let period = amounts.clone().find_map(|amount| amount.weight.checked_div(amount.samples)).unwrap_or(0);
    if amounts.all(|amount| amount.samples.checked_mul(period) == Some(amount.weight)) { period } else { 0 }
}

#[inline]
pub fn put(out: &mut Vec<u8>, number: impl Into<u128>) {
    let mut number = number.into();
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub fn put_signed(out: &mut Vec<u8>, number: i64) {
    put(out, ((number << 1) ^ (number >> 63)) as u64);
}

pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn wide(&mut self) -> Result<u128> {
        match *self.0 {
            [low, ref rest @ ..] if low < 0x80 => {
                self.0 = rest;
                Ok(low.into())
            }
            [low, high, ref rest @ ..] if high < 0x80 => {
                self.0 = rest;
                Ok((u32::from(low & 0x7f) | u32::from(high) << 7).into())
            }
            _ => {
                let (number, rest) = long_varint(self.0).ok_or_else(cut_off)?;
                self.0 = rest;
                Ok(number)
            }
        }
    }

    #[inline]
    pub fn number<N: TryFrom<u128>>(&mut self) -> Result<N> {
        N::try_from(self.wide()?).map_err(|_| StoreError::damaged("a number is out of range"))
    }

    pub fn signed(&mut self) -> Result<i64> {
        let zigzag: u64 = self.number()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A length, then that many bytes.
    pub fn slice(&mut self) -> Result<&'a [u8]> {
        let length = self.number()?;
        let (slice, rest) = self.0.split_at_checked(length).ok_or_else(cut_off)?;
        self.0 = rest;
        Ok(slice)
    }
}

pub fn put_slice(out: &mut Vec<u8>, slice: &[u8]) {
    put(out, slice.len() as u64);
    out.extend_from_slice(slice);
}

fn long_varint(bytes: &[u8]) -> Option<(u128, &[u8])> {
    let mut number = 0;
    for (index, &byte) in bytes.iter().take(19).enumerate() {
        number |= u128::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((number, &bytes[index + 1..]));
        }
    }
    None
}

#[cold]
fn cut_off() -> StoreError {
    StoreError::damaged("a value is cut off")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_compressed_each_by_itself() {
        let column = |first: u8| (0..4000u32).map(move |n| first + (checksum(&n.to_le_bytes()) % 16) as u8);
        let content = Vec::from_iter(column(0).chain(column(16)));
        let sealed = seal_columns(&content, &[4000], Effort::High);
        assert!(sealed.len() < seal(&content).len() * 9 / 10);
        assert_eq!(open(&sealed).unwrap(), content);
    }

    #[test]
    fn a_flipped_bit_is_never_read_as_other_content() {
        for content in [vec![7; 20], (0..900).map(|n| (n % 13) as u8).collect()] {
            let sealed = seal(&content);
            assert_eq!(open(&sealed).unwrap(), content);
            for at in 0..sealed.len() {
                let mut damaged = sealed.clone();
                damaged[at] ^= 4;
                assert!(open(&damaged).ok().is_none_or(|opened| opened == content), "byte {at}");
            }
        }
    }
}
