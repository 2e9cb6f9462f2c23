//! The bytes of a debug section, as gimli reads them. Each read costs steps, so no loop inside gimli is
//! without a bound.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::io::{BufRead, Read};
use std::ops::Range;
use std::rc::Rc;

use flamekeep_profile::symbols::LONGEST_SYMBOL;
use gimli::{Error, LittleEndian, ReaderOffsetId, Result};
use object::{CompressedData, CompressionFormat};

use crate::binary::Bytes;
use crate::binary::steps::Steps;

const BLOCK_BYTES: usize = 32 << 10;
/// That of `zstd -19`.
const LARGEST_WINDOW_LOG: u32 = 23;
const ENDED: Error = Error::UnexpectedEof(ReaderOffsetId(0));

#[derive(Clone)]
pub struct Reader {
    section: Rc<Section>,
    at: usize,
    end: usize,
}

struct Section {
    content: Content,
    steps: Rc<Steps>,
}

pub enum Content {
    InFile(Rc<Bytes>, Range<usize>),
    Packed(Blocks),
}

/// A compressed section can only be read from its start, and unpacked it is three times as large. So it is
/// packed again, in blocks that can each be read alone.
#[derive(Default)]
pub struct Blocks {
    packed: Vec<Box<[u8]>>,
    length: usize,
    /// The last one read, with its number.
    open: RefCell<(Option<usize>, Vec<u8>)>,
}

impl Blocks {
    /// `None` if it is damaged, or would take more than `most_bytes`.
    pub fn repack(section: CompressedData<'_>, most_bytes: usize, steps: &Steps) -> Option<Self> {
        let unpacker: Box<dyn Read> = match section.format {
            CompressionFormat::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(section.data)),
            CompressionFormat::Zstandard => Box::new(zstd_reader(section.data)?),
            _ => return None,
        };
        let mut unpacker = unpacker.take(section.uncompressed_size);
        let mut packer = zstd::bulk::Compressor::new(1).ok()?;
        let (mut blocks, mut block, mut bytes) = (Self::default(), Vec::with_capacity(BLOCK_BYTES), 0);
        while blocks.length.is_multiple_of(BLOCK_BYTES)
            && unpacker.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block).ok()? > 0
        {
            let packed = packer.compress(&block).ok()?;
            bytes += packed.len();
            steps.take(block.len()).filter(|()| bytes <= most_bytes)?;
            blocks.packed.push(packed[..].into());
            blocks.length += block.len();
            block.clear();
        }
        Some(blocks)
    }

    pub fn heap_bytes(&self) -> usize {
        self.packed.iter().map(|block| block.len()).sum::<usize>() + self.length.min(BLOCK_BYTES)
    }
}

fn zstd_reader(packed: impl BufRead) -> Option<impl Read> {
    let mut reader = zstd::Decoder::with_buffer(packed).ok()?;
    reader.window_log_max(LARGEST_WINDOW_LOG).ok().map(|()| reader)
}

impl Reader {
    pub fn new(content: Content, steps: &Rc<Steps>) -> Self {
        let end = match &content {
            Content::InFile(file, range) => file.get(range.clone()).map_or(0, <[u8]>::len),
            Content::Packed(blocks) => blocks.length,
        };
        Self { section: Rc::new(Section { content, steps: steps.clone() }), at: 0, end }
    }

    /// Gives `read` as many of the bytes from `at` on as lie together, and at least one.
    #[inline]
    fn piece<T>(&self, at: usize, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let Section { content, steps } = &*self.section;
        steps.take(1).filter(|()| at < self.end).ok_or(ENDED)?;
        match content {
            Content::InFile(file, range) => Ok(read(&file[range.start + at..range.start + self.end])),
            Content::Packed(blocks) => {
                let (open, bytes) = &mut *blocks.open.borrow_mut();
                let number = at / BLOCK_BYTES;
                if *open != Some(number) {
                    steps.take(BLOCK_BYTES / 4).ok_or(ENDED)?;
                    *bytes =
                        zstd::bulk::decompress(&blocks.packed[number], BLOCK_BYTES).map_err(|_| ENDED)?;
                    *open = Some(number);
                }
                Ok(read(&bytes[at % BLOCK_BYTES..bytes.len().min(self.end - number * BLOCK_BYTES)]))
            }
        }
    }

    fn within(&self, length: usize) -> Result<usize> {
        self.at.checked_add(length).filter(|&end| end <= self.end).ok_or(ENDED)
    }
}

impl gimli::Reader for Reader {
    type Endian = LittleEndian;
    type Offset = usize;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.end - self.at
    }

    fn empty(&mut self) {
        self.at = self.end;
    }

    fn truncate(&mut self, length: usize) -> Result<()> {
        self.end = self.within(length)?;
        Ok(())
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.at.wrapping_sub(base.at)
    }

    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.at as u64)
    }

    fn lookup_offset_id(&self, _: ReaderOffsetId) -> Option<usize> {
        None
    }

    fn find(&self, byte: u8) -> Result<usize> {
        let mut at = self.at;
        loop {
            let search = |bytes: &[u8]| {
                let bytes = &bytes[..bytes.len().min(256)];
                memchr::memchr(byte, bytes).ok_or(bytes.len())
            };
            match self.piece(at, search)? {
                Ok(found) => return Ok(at + found - self.at),
                Err(searched) => at += searched,
            }
        }
    }

    fn skip(&mut self, length: usize) -> Result<()> {
        self.at = self.within(length)?;
        Ok(())
    }

    fn split(&mut self, length: usize) -> Result<Self> {
        let first = Self { end: self.within(length)?, ..self.clone() };
        self.at = first.end;
        Ok(first)
    }

    /// Only texts are asked for, so it is cut as a symbol is.
    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        let mut bytes = vec![0; self.len().min(LONGEST_SYMBOL)];
        self.section.steps.take(bytes.len()).ok_or(ENDED)?;
        self.clone().read_slice(&mut bytes)?;
        Ok(bytes.into())
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        String::from_utf8(self.to_slice()?.into_owned()).map(Cow::Owned).map_err(|_| Error::BadUtf8)
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(&self.to_slice()?).into_owned().into())
    }

    #[inline]
    fn read_slice(&mut self, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let copied = self.piece(self.at, |bytes| {
                let length = bytes.len().min(buffer.len());
                buffer[..length].copy_from_slice(&bytes[..length]);
                length
            })?;
            self.at += copied;
            buffer = &mut buffer[copied..];
        }
        Ok(())
    }

    #[inline]
    fn read_u8(&mut self) -> Result<u8> {
        let byte = self.piece(self.at, |bytes| bytes[0])?;
        self.at += 1;
        Ok(byte)
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.at..self.end).fmt(formatter)
    }
}
