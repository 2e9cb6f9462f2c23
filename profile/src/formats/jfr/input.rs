//! JFR's numbers and strings.

use crate::formats::FormatError;

/// A position in one chunk.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub rest: &'a [u8],
    /// Whether integers wider than a byte are variable-length, as in every recent recording.
    pub is_compressed: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Text<'a> {
    Utf8(&'a [u8]),
    Latin1(&'a [u8]),
    /// So many UTF-16 code units, each an integer.
    Chars(Input<'a>, usize),
    /// The key of a constant.
    Pooled(i64),
}

impl<'a> Input<'a> {
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], FormatError> {
        self.rest.split_off(..length).ok_or_else(|| damaged("a record passes the end of its chunk"))
    }

    pub fn byte(&mut self) -> Result<u8, FormatError> {
        Ok(self.take(1)?[0])
    }

    /// An integer of `width` bytes. Compressed, it has seven bits a byte, and eight in a ninth.
    pub fn integer(&mut self, width: usize) -> Result<i64, FormatError> {
        let mut value = 0_u64;
        if width == 1 || !self.is_compressed {
            value = self.take(width)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
        } else {
            for index in 0..9 {
                let byte = self.byte()?;
                value |= u64::from(if index == 8 { byte } else { byte & 0x7f }) << (7 * index);
                if byte < 0x80 {
                    break;
                }
            }
        }
        let unused_bits = 64 - 8 * width;
        Ok((value << unused_bits) as i64 >> unused_bits)
    }

    pub fn long(&mut self) -> Result<i64, FormatError> {
        self.integer(8)
    }

    /// The length of a list, which cannot be more than the bytes that are left.
    pub fn length(&mut self) -> Result<usize, FormatError> {
        let length = usize::try_from(self.integer(4)?).ok().filter(|&length| length <= self.rest.len());
        length.ok_or_else(|| damaged("a list is longer than its chunk"))
    }

    pub fn text(&mut self) -> Result<Text<'a>, FormatError> {
        Ok(match self.byte()? {
            // Null and empty.
            0 | 1 => Text::Utf8(b""),
            2 => Text::Pooled(self.long()?),
            3 => Text::Utf8(self.length().and_then(|length| self.take(length))?),
            4 => {
                let length = self.length()?;
                let chars = Text::Chars(*self, length);
                (0..length).try_for_each(|_| self.integer(2).map(drop))?;
                chars
            }
            5 => Text::Latin1(self.length().and_then(|length| self.take(length))?),
            _ => return Err(damaged("a string has an unknown encoding")),
        })
    }
}

impl Text<'_> {
    /// Empty for a constant, which only its chunk can look up.
    pub fn decode(self) -> String {
        match self {
            Self::Utf8(bytes) => String::from_utf8_lossy(bytes).into(),
            Self::Latin1(bytes) => bytes.iter().copied().map(char::from).collect(),
            Self::Chars(mut input, length) => {
                let units: Vec<u16> = (0..length).map(|_| input.integer(2).unwrap_or(0) as u16).collect();
                String::from_utf16_lossy(&units)
            }
            Self::Pooled(_) => String::new(),
        }
    }
}

pub(super) fn damaged(detail: &str) -> FormatError {
    FormatError::new(format!("the JFR recording is truncated or damaged: {detail}"))
}
