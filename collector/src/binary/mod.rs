//! The executables and libraries of profiled processes: one `Binary` a file, however many map it.

mod cache;
mod debug_file;
mod elf;
mod files;
mod go;
mod room;
mod symbols;
mod unwind_tables;

use std::fs::{File, Metadata};
use std::ops::{Deref, Range};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use flamekeep_profile::symbols::{LINKAGE_SECTIONS, LONGEST_SYMBOL};
use object::{Object, ObjectSection, ObjectSegment};

pub use cache::BinaryCache;
pub use files::BuildFile;
pub use go::{GoFrame, GoTable};
pub use symbols::Symbols;
pub use unwind_tables::{UnwindEntry, UnwindTables};

use crate::arch;
use crate::host::RootDir;
use elf::Elf;
use room::{Mapped, Room};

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
    pub entry: FileAddress,
    pub unwind: UnwindTables,
    pub go: Option<GoTable>,
    bytes: Bytes,
    segments: Vec<Span>,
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

    fn of_section(elf: &Elf<'_>, name: &str) -> Option<Self> {
        let section = elf.section_by_name(name)?;
        Some(Self::new(section.address(), section.file_range()?))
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
    fn parse(name: &str, bytes: Bytes, origin: Option<Origin>) -> Option<Self> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let elf = elf::parse(&bytes).filter(|elf| elf.architecture() == arch::ELF_MACHINE)?;
        let section = |name| Span::of_section(&elf, name);
        Some(Self {
            id: BinaryId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            name: name.into(),
            build_id: build_id(&elf).into(),
            entry: FileAddress(elf.entry()),
            unwind: UnwindTables::new(section(".eh_frame"), section(".eh_frame_hdr")),
            go: GoTable::find(&elf),
            segments: elf
                .segments()
                .map(|segment| Span::new(segment.address(), segment.file_range()))
                .collect(),
            linkage_tables: LINKAGE_SECTIONS.into_iter().filter_map(section).collect(),
            bytes,
            origin,
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn address_of(&self, file_offset: u64) -> Option<FileAddress> {
        let offset = file_offset as usize;
        let segment = self.segments.iter().find(|segment| segment.in_file.contains(&offset))?;
        Some(FileAddress(segment.address.wrapping_add((offset - segment.in_file.start) as u64)))
    }

    pub fn code(&self, start: FileAddress, length: usize) -> Option<&[u8]> {
        let offset = self.segments.iter().find_map(|segment| segment.offset_of(start))?;
        self.bytes.get(offset..)?.get(..length)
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

fn build_id(elf: &Elf<'_>) -> String {
    elf.build_id()
        .ok()
        .flatten()
        .unwrap_or_default()
        .iter()
        .take(64)
        .map(|byte| format!("{byte:02x}"))
        .collect()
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
            let mut bytes = cache::read_own_vdso().unwrap();
            for (at, byte) in damage {
                let at = at % bytes.len();
                bytes[at] = byte;
            }
            if let Some(binary) = Binary::parse("damaged", Bytes::Owned(bytes), None) {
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
