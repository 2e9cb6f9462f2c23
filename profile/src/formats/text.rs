//! Text as people save it: in UTF-8 or as its BOM says, with any line ends, in a terminal's colours.

use std::borrow::Cow;
use std::io::{Cursor, Read};
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::bytes::Regex;

use super::{Format, FormatError, compression};
use crate::Limits;

/// Read at a time, and looked at to recognise a format. `perf script --header -I` on a large host
/// prints tens of kilobytes before its first sample.
const CHUNK_BYTES: u64 = 256 << 10;

const UTF_8_BOM: &[u8] = b"\xef\xbb\xbf";
const ESCAPE: u8 = 0x1b;
/// Only what sets a colour or clears the line. Another sequence might swallow the line's count.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("it is valid"));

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

    pub fn extend_head_to_end(&mut self, limits: &Limits) -> Result<(), FormatError> {
        self.head = compression::read_bounded(self.rest.by_ref(), std::mem::take(&mut self.head), limits)?;
        Ok(())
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

/// The BOM of UTF-32 begins like that of UTF-16.
fn utf_16_encoding(head: &[u8]) -> Option<&'static Encoding> {
    let (encoding, _) = Encoding::for_bom(head)?;
    (encoding != UTF_8 && !head.starts_with(b"\xff\xfe\0\0")).then_some(encoding)
}

fn without_colours(line: &[u8]) -> Cow<'_, [u8]> {
    COLOUR.replace_all(line, b"")
}
