//! The executables and libraries of profiled processes: one `Binary` a file, however many map it.

mod c_library;
mod cache;
mod debug_file;
mod dwarf;
mod dynamic;
mod elf;
mod exports;
mod files;
mod flaw;
mod go;
mod room;
mod source_map;
mod steps;
mod symbols;
#[cfg(test)]
pub mod testing;
mod unwind_tables;
mod vdso;

use std::fs::{File, Metadata};
use std::ops::{Deref, Range};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use flamekeep_profile::symbols::{LINKAGE_SECTIONS, LONGEST_SYMBOL};

pub use c_library::is_c_library;
pub use cache::BinaryCache;
pub use files::BuildFile;
pub use flaw::Flaw;
pub use go::{GoFrame, GoTable};
pub use source_map::{Place, SourceMap};
pub use symbols::Symbols;
pub use unwind_tables::UnwindEntry;

use crate::arch::Abi;
use crate::host::RootDir;
use crate::sys;
use elf::{Elf, Segment};
use room::{Mapped, Room};
use unwind_tables::UnwindTables;

/// Never reused, so it can key a cache that outlives the binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BinaryId(u32);

/// An address as the binary's own symbol table has it, wherever a process has loaded the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileAddress(pub u64);

/// Opening one reads only its headers. Its symbols are loaded apart, by the thread that names frames.
pub struct Binary {
    pub id: BinaryId,
    /// The file's name without its folder.
    pub name: Arc<str>,
    /// Lower-case hex; empty where it has none.
    pub build_id: Arc<str>,
    pub abi: &'static Abi,
    pub entry: FileAddress,
    pub go: Option<GoTable>,
    /// What keeps a part of it from being read.
    pub flaw: Option<Flaw>,
    unwind: UnwindTables,
    bytes: Bytes,
    /// Those that are loaded.
    segments: Vec<Segment>,
    linkage_tables: Vec<Span>,
    /// `None` for the vDSO.
    origin: Option<Origin>,
}

struct Origin {
    file: File,
    version: FileVersion,
    /// Where the process sees it, under `root`.
    path: PathBuf,
    root: Option<RootDir>,
    room: Arc<Room>,
}

/// Differs for any other file, and for this one once it is written to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct FileVersion([u64; 5]);

impl FileVersion {
    fn of(meta: &Metadata) -> Self {
        Self([meta.dev(), meta.ino(), meta.size(), meta.mtime() as u64, meta.mtime_nsec() as u64])
    }
}

enum Bytes {
    Mapped(Mapped),
    Owned(Vec<u8>),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(mapped) => mapped,
            Self::Owned(owned) => owned,
        }
    }
}

/// A section or segment: bytes of the file, and the address that they are loaded at.
#[derive(Clone, Debug, Default)]
pub struct Span {
    pub address: u64,
    pub in_file: Range<usize>,
}

impl Span {
    fn new(address: u64, (offset, length): (u64, u64)) -> Self {
        Self { address, in_file: offset as usize..offset.saturating_add(length) as usize }
    }

    pub fn bytes<'a>(&self, file: &'a [u8]) -> &'a [u8] {
        file.get(self.in_file.clone()).unwrap_or_default()
    }

    fn offset_of(&self, address: FileAddress) -> Option<usize> {
        let offset = self.in_file.start.checked_add(address.0.checked_sub(self.address)? as usize)?;
        self.in_file.contains(&offset).then_some(offset)
    }
}

impl Binary {
    fn parse(name: &str, bytes: Bytes, origin: Option<Origin>) -> Result<Self, Flaw> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let elf = Elf::parse(&bytes)?;
        let go = GoTable::find(&elf);
        Ok(Self {
            id: BinaryId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            name: name.into(),
            build_id: elf.build_id.as_str().into(),
            abi: elf.abi,
            entry: elf.entry,
            flaw: go.as_ref().err().copied(),
            go: go.unwrap_or_default(),
            unwind: UnwindTables::find(&elf),
            segments: elf.loaded().cloned().collect(),
            linkage_tables: LINKAGE_SECTIONS.into_iter().filter_map(|name| elf.section(name)).collect(),
            bytes,
            origin,
        })
    }

    #[cfg(test)]
    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        Self::parse("test", Bytes::Owned(bytes), None).unwrap()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The same bytes, which can outlive it.
    fn map_again(&self) -> Result<Bytes, Flaw> {
        match &self.origin {
            Some(origin) => origin.room.map(&origin.file).map(Bytes::Mapped),
            None => Ok(Bytes::Owned(self.bytes.to_vec())),
        }
    }

    pub fn address_of(&self, file_offset: u64) -> Option<FileAddress> {
        let offset = file_offset as usize;
        let span = self.segments.iter().map(|it| &it.span).find(|span| span.in_file.contains(&offset))?;
        Some(FileAddress(span.address.wrapping_add((offset - span.in_file.start) as u64)))
    }

    pub fn code(&self, start: FileAddress, length: usize) -> Option<&[u8]> {
        let offset = self.segments.iter().find_map(|segment| segment.span.offset_of(start))?;
        self.bytes.get(offset..)?.get(..length)
    }

    /// Known even where a function has no symbol.
    pub fn function_start(&self, address: FileAddress) -> Option<FileAddress> {
        let in_go = self.go.as_ref().and_then(|table| table.function_start(self.bytes(), address));
        in_go.or_else(|| self.unwind_entry(address).map(|entry| entry.function_start()))
    }

    pub fn is_code(&self, FileAddress(address): FileAddress) -> bool {
        self.code_ranges().any(|code| code.contains(&address))
    }

    /// The file addresses of its executable segments.
    pub fn code_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let spans = self.segments.iter().filter(|it| it.is_code).map(|it| &it.span);
        spans.map(|span| span.address..span.address.saturating_add(span.in_file.len() as u64))
    }

    /// Where a mapping of its code from these offsets starts.
    pub fn code_mapped_from(&self, offsets: Range<u64>) -> Option<FileAddress> {
        let mut spans = self.segments.iter().filter(|it| it.is_code).map(|it| &it.span);
        let span = spans
            .find(|it| (it.in_file.start as u64) < offsets.end && offsets.start < it.in_file.end as u64)?;
        Some(FileAddress(span.address.wrapping_add(offsets.start).wrapping_sub(span.in_file.start as u64)))
    }

    /// The variables that the file gives a first value.
    pub fn writable_data(&self) -> impl Iterator<Item = (FileAddress, &[u8])> {
        let spans = self.segments.iter().filter(|it| it.is_writable).map(|it| &it.span);
        spans.map(|span| (FileAddress(span.address), span.bytes(self.bytes())))
    }

    /// Where a mapping of its data from this offset may start. One page of the file can be in two segments.
    pub fn data_addresses(&self, page_offset: u64, is_writable: bool) -> impl Iterator<Item = FileAddress> {
        let page = page_offset as usize..(page_offset as usize).saturating_add(sys::page_size());
        let data = self.segments.iter().filter(move |it| !it.is_code && (it.is_writable || !is_writable));
        let spans = data
            .map(|it| &it.span)
            .filter(move |it| it.in_file.start < page.end && page.start < it.in_file.end);
        spans.map(move |it| {
            FileAddress(it.address.wrapping_add(page_offset).wrapping_sub(it.in_file.start as u64))
        })
    }

    /// Whether this is one of the stubs through which calls reach another library.
    pub fn is_linkage_stub(&self, address: FileAddress) -> bool {
        self.linkage_tables.iter().any(|table| table.offset_of(address).is_some())
    }

    /// False once the file has been overwritten in place: what we have mapped is then another program.
    pub fn is_intact(&self) -> bool {
        self.origin.as_ref().is_none_or(|origin| {
            origin.file.metadata().is_ok_and(|meta| FileVersion::of(&meta) == origin.version)
        })
    }
}

/// Up to its NUL, or cut at `LONGEST_SYMBOL`.
fn text_at(strings: &[u8], offset: usize) -> Option<&[u8]> {
    let rest = strings.get(offset..)?;
    let rest = &rest[..rest.len().min(LONGEST_SYMBOL)];
    Some(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        /// Any user of a host can run a crafted binary, and we read it as root.
        #[test]
        fn a_damaged_binary_causes_no_panic(damage in prop::collection::vec(any::<(usize, u8)>(), 1..200)) {
            let mut bytes = vdso::read_own().unwrap();
            for (at, byte) in damage {
                let at = at % bytes.len();
                bytes[at] = byte;
            }
            if let Ok(binary) = Binary::parse("damaged", Bytes::Owned(bytes), None) {
                let symbols = Symbols::load(&binary);
                let mut context = gimli::UnwindContext::new();
                for address in (0..0x1400).step_by(61).map(FileAddress) {
                    symbols.function(&binary, address);
                    crate::unwind::Rule::find(&binary, address, &mut context);
                }
            }
        }
    }
}
