//! The headers of an ELF file of either class, and the tables that they lead to.
//!
//! Only the segments are needed to run a program. Its section headers may be missing or nonsense, so
//! whatever a segment also describes is found without them.
//!
//! Every search has a limit. A sparse file can claim tables of gigabytes at no cost to its owner, and
//! while we read it nothing else is profiled.

use std::borrow::Cow;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{CompressionHeader, FileHeader, ProgramHeader, SectionHeader};
use object::{CompressedData, CompressionFormat, LittleEndian as LE};

use super::{FileAddress, Flaw, Span, text_at};
use crate::arch::Abi;

/// Some linkers leave a section for each function's exception table.
const MOST_SECTIONS: usize = 1 << 16;
const MOST_SEGMENTS: usize = 256;
/// Longer than any that we look for.
const LONGEST_SECTION_NAME: usize = 64;
const MOST_NOTE_TABLES: usize = 32;
const MOST_NOTES: usize = 4096;

pub(super) struct Elf<'a> {
    pub bytes: &'a [u8],
    pub abi: &'static Abi,
    pub entry: FileAddress,
    /// Lower-case hex; empty where it has none.
    pub build_id: String,
    pub segments: Vec<Segment>,
    pub sections: Vec<Section<'a>>,
}

#[derive(Clone)]
pub(super) struct Segment {
    pub kind: elf::ProgramType,
    pub is_code: bool,
    pub is_writable: bool,
    pub span: Span,
}

pub(super) struct Section<'a> {
    name: &'a [u8],
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub link: usize,
    pub size: u64,
    /// Has no bytes for a section that takes no room in the file.
    pub span: Span,
    pub packed: Option<CompressedData<'a>>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Flaw> {
        match bytes.get(4) {
            Some(1) => Self::of_class::<FileHeader32<LE>>(bytes),
            _ => Self::of_class::<FileHeader64<LE>>(bytes),
        }
    }

    fn of_class<H: FileHeader<Endian = LE>>(bytes: &'a [u8]) -> Result<Self, Flaw> {
        let header = H::parse(bytes).map_err(|_| Flaw::NotElf)?;
        let abi =
            Abi::of_elf(header.e_machine(LE).0, size_of::<H::Word>() as u8).ok_or(Flaw::OtherProcessor)?;
        let segments = header.program_headers(LE, bytes).map_err(|_| Flaw::NotElf)?;
        if segments.len() > MOST_SEGMENTS {
            return Err(Flaw::TooLarge);
        }
        let sections = header.section_headers(LE, bytes).ok().filter(|all| all.len() <= MOST_SECTIONS);
        let sections = sections.unwrap_or_default();
        let names =
            header.shstrndx(LE, bytes).ok().and_then(|at| sections.get(at as usize)?.data(LE, bytes).ok());

        let note_sections = sections.iter().filter_map(|it| it.notes(LE, bytes).ok()?);
        let note_segments = segments.iter().filter_map(|it| it.notes(LE, bytes).ok()?);
        let build_id = (note_sections.chain(note_segments).take(MOST_NOTE_TABLES))
            .flat_map(|mut notes| std::iter::from_fn(move || notes.next().ok()?).take(MOST_NOTES))
            .find(|note| note.n_type(LE) == elf::NT_GNU_BUILD_ID && note.name_bytes() == b"GNU\0")
            .map_or(&[][..], |note| note.desc());

        let segment = |it: &H::ProgramHeader| Segment {
            kind: it.p_type(LE),
            is_code: it.p_flags(LE).contains(elf::PF_X),
            is_writable: it.p_flags(LE).contains(elf::PF_W),
            span: Span::new(it.p_vaddr(LE).into(), it.file_range(LE)),
        };
        Ok(Self {
            bytes,
            abi,
            entry: FileAddress(header.e_entry(LE).into()),
            build_id: hex(build_id),
            segments: segments.iter().map(segment).collect(),
            sections: sections.iter().map(|it| Section::of(it, names.unwrap_or_default(), bytes)).collect(),
        })
    }

    pub fn loaded(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD)
    }

    pub fn segment(&self, kind: elf::ProgramType) -> Option<Span> {
        self.segments.iter().find(|segment| segment.kind == kind).map(|segment| segment.span.clone())
    }

    /// From an address to the end of its segment.
    pub fn span_from(&self, address: u64) -> Option<Span> {
        self.loaded().find_map(|Segment { span, .. }| {
            Some(Span { address, in_file: span.offset_of(FileAddress(address))?..span.in_file.end })
        })
    }

    /// `None` too for one that has no content in this file.
    pub fn section(&self, name: &str) -> Option<Span> {
        self.named(name).map(|section| section.span.clone())
    }

    fn named(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|it| it.name == name.as_bytes() && !it.span.in_file.is_empty())
    }

    /// `.debug_NAME`, as the file has it.
    pub fn stored_debug_section(&self, name: &str) -> Option<&Section<'a>> {
        self.named(&format!(".debug_{name}")).or_else(|| self.named(&format!(".zdebug_{name}")))
    }

    /// Its content. If that is compressed, it is unpacked up to `most_bytes`.
    pub fn debug_section(&self, name: &str, most_bytes: usize) -> Option<Cow<'a, [u8]>> {
        let section = self.stored_debug_section(name)?;
        match section.packed {
            Some(packed) if packed.uncompressed_size > most_bytes as u64 => None,
            Some(packed) => packed.decompress().ok(),
            None => Some(section.span.bytes(self.bytes).into()),
        }
    }

    /// The name of the separate debug file, and its checksum.
    pub fn debug_link(&self) -> Option<(&'a [u8], u32)> {
        let link = self.section(".gnu_debuglink")?.bytes(self.bytes);
        let name = text_at(link, 0)?;
        let checksum = link.get((name.len() + 1).next_multiple_of(4)..)?.first_chunk()?;
        Some((name, u32::from_le_bytes(*checksum)))
    }

    /// The path and build id of the file that holds the DWARF which it shares with others.
    pub fn supplementary_link(&self) -> Option<(&'a [u8], String)> {
        let link = self.section(".gnu_debugaltlink")?.bytes(self.bytes);
        let path = text_at(link, 0)?;
        Some((path, hex(link.get(path.len() + 1..)?)))
    }
}

impl<'a> Section<'a> {
    fn of<H: SectionHeader<Endian = LE>>(header: &H, names: &'a [u8], file: &'a [u8]) -> Self {
        let name = names.get(header.sh_name(LE) as usize..).unwrap_or_default();
        let name = text_at(&name[..name.len().min(LONGEST_SECTION_NAME)], 0).unwrap_or_default();
        let span = Span::new(header.sh_addr(LE).into(), header.file_range(LE).unwrap_or_default());
        let packed = match header.compression(LE, file) {
            Ok(Some((head, offset, length))) => Some(CompressedData {
                format: match head.ch_type(LE) {
                    elf::ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
                    elf::ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
                    _ => CompressionFormat::Unknown,
                },
                data: Span::new(0, (offset, length)).bytes(file),
                uncompressed_size: head.ch_size(LE).into(),
            }),
            _ if name.starts_with(b".zdebug_") => gnu_compressed(span.bytes(file)),
            _ => None,
        };
        let (kind, flags, size) = (header.sh_type(LE), header.sh_flags(LE), header.sh_size(LE).into());
        Self { name, kind, flags, link: header.sh_link(LE) as usize, size, span, packed }
    }
}

fn hex(build_id: &[u8]) -> String {
    build_id.iter().take(64).map(|byte| format!("{byte:02x}")).collect()
}

/// The older form: `ZLIB`, the size, and the stream.
fn gnu_compressed(content: &[u8]) -> Option<CompressedData<'_>> {
    let (size, data) = content.strip_prefix(b"ZLIB")?.split_first_chunk()?;
    Some(CompressedData {
        format: CompressionFormat::Zlib,
        data,
        uncompressed_size: u64::from_be_bytes(*size),
    })
}

/// An ELF file with code at 0x1000..0x3000 in the last of its sections, and `functions` as address,
/// size and offset in `strings`.
#[cfg(test)]
pub(super) fn crafted(empty_sections: usize, functions: &[(u64, u64, u32)], strings: &[u8]) -> Vec<u8> {
    let count = 5 + empty_sections;
    let names = b"\0.strtab\0";
    let mut symbols = vec![0; 24];
    for &(address, size, name) in functions {
        symbols
            .extend([u64::from(name) | 0x12 << 32 | 1 << 48, address, size].map(u64::to_le_bytes).concat());
    }
    let mut file = super::vdso::read_own().unwrap()[..64].to_vec();
    file[32..48].copy_from_slice(&[0, 64].map(u64::to_le_bytes).concat());
    file[56..64].copy_from_slice(&[0, 64, count as u16, 1].map(u16::to_le_bytes).concat());
    let mut offset = 64 + 64 * count;
    let mut section = |name: u64, kind: u64, address, size: usize, link| {
        let words = [name | kind << 32, 0, address, offset as u64, size as u64, link, 0, 0];
        file.extend(words.map(u64::to_le_bytes).concat());
        offset += size;
    };
    section(0, 0, 0, 0, 0);
    section(0, 3, 0, names.len(), 0);
    section(1, 3, 0, strings.len(), 0);
    section(0, 2, 0, symbols.len(), 2);
    (0..empty_sections).for_each(|_| section(0, 1, 0, 0, 0));
    section(0, 8, 0x1000, 0x2000, 0);
    [&file, &names[..], strings, &symbols].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn huge_tables_of_headers_are_not_read_and_a_refusal_has_its_reason() {
        let sections_after = |changes: &[(usize, &[u8])]| {
            let mut bytes = crafted(1, &[], b"");
            bytes.resize(5 << 20, 0);
            changes.iter().for_each(|&(at, new)| bytes[at..at + new.len()].copy_from_slice(new));
            Elf::parse(&bytes).map(|elf| elf.sections.len())
        };
        assert_eq!(sections_after(&[]), Ok(6));
        assert_eq!(sections_after(&[(60, &[0, 0]), (64 + 32, &[1, 0, 1])]), Ok(0), "65,537 sections");
        assert_eq!(sections_after(&[(32, &[0, 0, 0x10]), (54, &[56, 0, 0, 4])]), Err(Flaw::TooLarge));
        assert_eq!(sections_after(&[(18, &[40, 0])]), Err(Flaw::OtherProcessor));
        assert_eq!(sections_after(&[(0, b"MZ")]), Err(Flaw::NotElf));
    }
}
