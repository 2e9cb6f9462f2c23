//! gzip and zstd, recognised by their first bytes.

use std::borrow::Cow;
use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use zstd::zstd_safe;

use super::FormatError;
use crate::Limits;

/// A pprof file is gzipped already when someone compresses it to send it.
const MOST_LAYERS: usize = 2;

/// Input that is larger than this is measured before it is kept.
const KEPT_ON_TRUST: u64 = 8 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    Gzip,
    Zstd,
}

/// Returns plain input as it is.
pub fn decompress<'a>(bytes: &'a [u8], limits: &Limits) -> Result<Cow<'a, [u8]>, FormatError> {
    let mut bytes = Cow::Borrowed(bytes);
    for _ in 0..MOST_LAYERS {
        let Some(compression) = Compression::of(&bytes) else { break };
        bytes = match sized_zstd_frame(&bytes, limits)? {
            Some(plain) => plain.into(),
            None => compression.decode_whole(&bytes, limits)?.into(),
        };
    }
    Ok(bytes)
}

/// The same for a stream, of any length.
pub fn decompressing<'a>(input: impl Read + 'a) -> Result<Box<dyn Read + 'a>, FormatError> {
    let mut input: Box<dyn Read + 'a> = Box::new(input);
    for _ in 0..MOST_LAYERS {
        let mut magic = Vec::new();
        input.by_ref().take(4).read_to_end(&mut magic)?;
        let compression = Compression::of(&magic);
        input = Box::new(Cursor::new(magic).chain(input));
        let Some(compression) = compression else { break };
        input = Box::new(compression.decoder(input)?);
    }
    Ok(input)
}

/// Appends all of `input` to `bytes`.
pub(super) fn read_bounded(
    input: impl Read,
    mut bytes: Vec<u8>,
    limits: &Limits,
) -> Result<Vec<u8>, FormatError> {
    let room = limits.decompressed_bytes.saturating_sub(bytes.len()) as u64;
    input.take(room.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > limits.decompressed_bytes {
        return Err(FormatError::too_many_bytes(limits));
    }
    Ok(bytes)
}

/// The collectors' case: a single frame that states its size takes one allocation and no window.
fn sized_zstd_frame(bytes: &[u8], limits: &Limits) -> Result<Option<Vec<u8>>, FormatError> {
    let Ok(Some(size)) = zstd_safe::get_frame_content_size(bytes) else { return Ok(None) };
    if zstd_safe::find_frame_compressed_size(bytes) != Ok(bytes.len()) {
        return Ok(None);
    }
    if size > limits.decompressed_bytes as u64 {
        return Err(FormatError::too_many_bytes(limits));
    }
    let mut plain = Vec::with_capacity(size as usize);
    zstd_safe::decompress(&mut plain, bytes)
        .map_err(|code| Compression::Zstd.damaged(zstd_safe::get_error_name(code)))?;
    Ok(Some(plain))
}

impl Compression {
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// A bomb so takes no memory, and a large file just its size: a buffer that doubles takes thrice that.
    fn decode_whole(self, bytes: &[u8], limits: &Limits) -> Result<Vec<u8>, FormatError> {
        let most = limits.decompressed_bytes as u64;
        let (mut decoder, mut plain) = (self.decoder(bytes)?.take(most.saturating_add(1)), Vec::new());
        decoder.by_ref().take(KEPT_ON_TRUST).read_to_end(&mut plain)?;
        let rest = io::copy(&mut decoder, &mut io::sink())?;
        let size = plain.len() as u64 + rest;
        if size > most {
            return Err(FormatError::too_many_bytes(limits));
        }
        if rest > 0 {
            drop(decoder);
            plain = Vec::with_capacity(size as usize);
            self.decoder(bytes)?.read_to_end(&mut plain)?;
        }
        Ok(plain)
    }

    fn decoder<'a>(self, input: impl Read + 'a) -> io::Result<Decoder<'a>> {
        let plain: Box<dyn Read + 'a> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::new(input)?),
        };
        Ok(Decoder { compression: self, plain })
    }

    fn damaged(self, detail: &str) -> FormatError {
        let name = if self == Self::Gzip { "gzip" } else { "zstd" };
        FormatError::new(format!(
            "the {name} data is truncated or damaged ({detail}): copy or record it again"
        ))
    }
}

/// Names the compression in its errors.
struct Decoder<'a> {
    compression: Compression,
    plain: Box<dyn Read + 'a>,
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.plain.read(buffer).map_err(|error| {
            let is_from_below = error.raw_os_error().is_some()
                || error.get_ref().is_some_and(|inner| inner.is::<FormatError>());
            if is_from_below { error } else { io::Error::other(self.compression.damaged(&error.to_string())) }
        })
    }
}
