//! Text as people save it: with a BOM, in UTF-16, with any line ends, in a terminal's colours.

use std::borrow::Cow;
use std::io::{Cursor, Read};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Format, FormatError, compression};
use crate::Limits;

/// Read at a time, and looked at to recognise a format. `perf script --header -I` on a large host
/// prints tens of kilobytes before its first sample.
const CHUNK_BYTES: u64 = 256 << 10;

const UTF_8_BOM: &[u8] = b"\xef\xbb\xbf";
const ESCAPE: u8 = 0x1b;

/// An input whose start has been read. Text is UTF-8, though perhaps not valid; binary input is
/// left as it is.
pub(super) struct Text<'a> {
    head: Vec<u8>,
    rest: Box<dyn Read + 'a>,
}

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// Without its line end.
    pub text: &'a [u8],
    pub number: usize,
    /// Whether the input stops in this line, with no line end.
    pub is_unfinished: bool,
}

impl<'a> Text<'a> {
    pub fn open(input: impl Read + 'a, format: Option<Format>) -> Result<Self, FormatError> {
        let mut text = Self::start(Box::new(input))?;
        if let Some(encoding) = utf_16_encoding(&text.head).filter(|_| !format.is_some_and(Format::is_binary))
        {
            let whole = Cursor::new(text.head).chain(text.rest);
            text =
                Self::start(Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(whole)))?;
        }
        if text.head.starts_with(UTF_8_BOM) {
            text.head.drain(..UTF_8_BOM.len());
        }
        Ok(text)
    }

    fn start(mut rest: Box<dyn Read + 'a>) -> Result<Self, FormatError> {
        let mut head = Vec::new();
        rest.by_ref().take(CHUNK_BYTES).read_to_end(&mut head)?;
        Ok(Self { head, rest })
    }

    pub fn head(&self) -> &[u8] {
        &self.head
    }

    pub fn into_bytes(self, limits: &Limits) -> Result<Vec<u8>, FormatError> {
        compression::read_bounded(self.rest, self.head, limits)
    }

    /// An error from `visit` gets the number of its line.
    pub fn for_each_line(
        self,
        limits: &Limits,
        mut visit: impl FnMut(Line<'_>) -> Result<(), FormatError>,
    ) -> Result<(), FormatError> {
        let Self { head: mut buffer, mut rest } = self;
        let line_end = line_end(&buffer);
        let mut number = 0;
        let mut visit = |text: &[u8], is_unfinished| {
            number += 1;
            let text = text.strip_prefix(UTF_8_BOM).unwrap_or(text);
            visit(Line { text, number, is_unfinished }).map_err(|error| error.at_line(number))
        };
        let mut searched = 0;
        let mut has_colours = false;
        loop {
            has_colours |= memchr::memchr(ESCAPE, &buffer[searched..]).is_some();
            let mut start = 0;
            for end in memchr::memchr_iter(line_end, &buffer[searched..]).map(|end| end + searched) {
                let text = &buffer[start..end];
                if has_colours {
                    visit(&without_colours(text), false)?
                } else {
                    visit(text, false)?
                }
                start = end + 1;
            }
            buffer.drain(..start);
            searched = buffer.len();
            if searched > limits.decompressed_bytes {
                return Err(FormatError::too_many_bytes(limits));
            }
            if rest.by_ref().take(CHUNK_BYTES).read_to_end(&mut buffer)? == 0 {
                return if buffer.is_empty() { Ok(()) } else { visit(&without_colours(&buffer), true) };
            }
        }
    }
}

/// The lines of an input's start that are not blank.
pub(super) fn head_lines(head: &[u8]) -> impl Iterator<Item = Cow<'_, [u8]>> {
    let line_end = line_end(head);
    head.split(move |&byte| byte == line_end)
        .map(|line| without_colours(line.trim_ascii_end()))
        .filter(|line| !line.is_empty())
}

/// Text from a web page or a mail has no-break spaces where it was padded.
pub(super) fn with_plain_spaces(line: &[u8]) -> Option<Vec<u8>> {
    line.windows(2)
        .any(|pair| pair == "\u{a0}".as_bytes())
        .then(|| String::from_utf8_lossy(line).replace('\u{a0}', " ").into())
}

/// A carriage return before a line feed is left to the readers, which trim white space anyway.
fn line_end(head: &[u8]) -> u8 {
    if head.contains(&b'\r') && !head.trim_ascii_end().contains(&b'\n') { b'\r' } else { b'\n' }
}

/// With no BOM, UTF-16 shows in the zero half of each ASCII character.
fn utf_16_encoding(head: &[u8]) -> Option<&'static Encoding> {
    let (pairs, _) = head[..head.len().min(512)].as_chunks::<2>();
    let is_mostly = |ascii_half: usize| {
        let is_ascii = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        pairs.iter().filter(|pair| is_ascii(pair[ascii_half]) && pair[1 - ascii_half] == 0).count() * 2
            > pairs.len()
    };
    match head {
        [0xff, 0xfe, 0, 0, ..] => None,
        [0xff, 0xfe, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] => Some(UTF_16BE),
        _ if is_mostly(0) => Some(UTF_16LE),
        _ if is_mostly(1) => Some(UTF_16BE),
        _ => None,
    }
}

/// Drops the sequences `ESC [ parameters m` and `ESC [ parameters K`.
fn without_colours(line: &[u8]) -> Cow<'_, [u8]> {
    if !line.contains(&ESCAPE) {
        return line.into();
    }
    let mut plain = Vec::with_capacity(line.len());
    let mut rest = line;
    while let Some((&byte, after)) = rest.split_first() {
        if let [ESCAPE, b'[', sequence @ ..] = rest
            && let Some(end) = sequence.iter().position(|&byte| !byte.is_ascii_digit() && byte != b';')
            && matches!(sequence[end], b'm' | b'K')
        {
            rest = &sequence[end + 1..];
        } else {
            plain.push(byte);
            rest = after;
        }
    }
    plain.into()
}
