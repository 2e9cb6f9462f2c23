//! A binary's unwind tables: `.eh_frame`, searched in place, and for code that it lacks, `.debug_frame`.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, Expression, FrameDescriptionEntry,
    LittleEndian, ParsedEhFrameHdr, UnwindContext, UnwindExpression, UnwindSection, UnwindTableRow,
};
use object::elf::PT_GNU_EH_FRAME;

use super::room::Copied;
use super::{Binary, Elf, FileAddress, Span, debug_file};
use crate::arch::Abi;

const MOST_INDEXED: usize = 1 << 20;
/// An entry is run from its start for each address, and a sparse file's zeros are valid instructions.
const LONGEST_ENTRY: usize = 1 << 20;
const LARGEST_COPIED_TABLE: usize = 32 << 20;

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;
/// The start of each function, in order, with the offset of its entry.
type Index = Vec<(u64, usize)>;

pub(super) struct UnwindTables {
    frames: Span,
    search_table: Option<Span>,
    /// Made where the linker wrote no search table.
    own_index: OnceLock<Index>,
    /// Looked for when it is first needed, which in most binaries is never.
    debug_frame: OnceLock<Option<(DebugBytes, Index)>>,
}

enum DebugBytes {
    InBinary(Span),
    /// Unpacked, or from a debug file.
    Copied(Copied),
}

/// The rules of one function.
pub struct UnwindEntry<'a> {
    section: Section<'a>,
    bases: BaseAddresses,
    description: FrameDescriptionEntry<Reader<'a>>,
}

enum Section<'a> {
    Eh(EhFrame<Reader<'a>>),
    Debug(DebugFrame<Reader<'a>>),
}

impl UnwindTables {
    pub fn find(elf: &Elf<'_>) -> Self {
        let search_table = elf.segment(PT_GNU_EH_FRAME).or_else(|| elf.section(".eh_frame_hdr"));
        let header = search_table.as_ref().and_then(|span| parse_header(span, elf.bytes, elf.abi));
        let by_header = || elf.span_from(header.as_ref()?.eh_frame_ptr().direct().ok()?);
        Self {
            frames: by_header().or_else(|| elf.section(".eh_frame")).unwrap_or_default(),
            search_table: search_table.filter(|_| header.as_ref().is_some_and(|it| it.table().is_some())),
            own_index: OnceLock::new(),
            debug_frame: OnceLock::new(),
        }
    }
}

impl Binary {
    pub fn unwind_entry(&self, FileAddress(address): FileAddress) -> Option<UnwindEntry<'_>> {
        self.in_eh_frame(address).or_else(|| self.in_debug_frame(address))
    }

    fn in_eh_frame(&self, address: u64) -> Option<UnwindEntry<'_>> {
        let UnwindTables { frames, search_table, own_index, .. } = &self.unwind;
        let mut section = EhFrame::new(frames.bytes(self.bytes()), LittleEndian);
        section.set_address_size(self.abi.word_bytes);
        section.set_vendor(self.abi.dwarf_vendor);
        let mut bases = BaseAddresses::default().set_eh_frame(frames.address);
        let offset = match search_table {
            Some(span) => {
                bases = bases.set_eh_frame_hdr(span.address);
                let header = parse_header(span, self.bytes(), self.abi)?;
                let pointer = header.table()?.lookup(address, &bases).ok()?;
                pointer.direct().ok()?.checked_sub(frames.address)? as usize
            }
            None => offset_in(own_index.get_or_init(|| index(&section, &bases)), address)?,
        };
        let description = description_at(&section, &bases, offset, address)?;
        Some(UnwindEntry { section: Section::Eh(section), bases, description })
    }

    fn in_debug_frame(&self, address: u64) -> Option<UnwindEntry<'_>> {
        let bases = BaseAddresses::default();
        let load = || {
            let bytes = self.find_debug_frame()?;
            let index = index(&self.debug_frame(&bytes), &bases);
            Some((bytes, index))
        };
        let (bytes, index) = self.unwind.debug_frame.get_or_init(load).as_ref()?;
        let section = self.debug_frame(bytes);
        let description = description_at(&section, &bases, offset_in(index, address)?, address)?;
        Some(UnwindEntry { section: Section::Debug(section), bases, description })
    }

    fn debug_frame<'a>(&'a self, bytes: &'a DebugBytes) -> DebugFrame<Reader<'a>> {
        let bytes = match bytes {
            DebugBytes::InBinary(span) => span.bytes(self.bytes()),
            DebugBytes::Copied(copied) => copied.deref(),
        };
        let mut section = DebugFrame::new(bytes, LittleEndian);
        section.set_address_size(self.abi.word_bytes);
        section.set_vendor(self.abi.dwarf_vendor);
        section
    }

    fn find_debug_frame(&self) -> Option<DebugBytes> {
        let (elf, room) = (Elf::parse(self.bytes()).ok()?, &self.origin.as_ref()?.room);
        let in_other_file = |file: &[u8]| {
            let table = Elf::parse(file).ok()?.debug_section("frame", LARGEST_COPIED_TABLE)?;
            (table.len() <= LARGEST_COPIED_TABLE).then(|| table.into_owned())
        };
        let copy = match elf.debug_section("frame", LARGEST_COPIED_TABLE) {
            Some(Cow::Borrowed(_)) => return elf.section(".debug_frame").map(DebugBytes::InBinary),
            Some(Cow::Owned(unpacked)) => unpacked,
            None => debug_file::separate(self, &elf)
                .and_then(|file| in_other_file(&file))
                .or_else(|| in_other_file(&debug_file::mini_debug_info(&elf)?))?,
        };
        room.keep(copy).map(DebugBytes::Copied)
    }
}

impl<'a> UnwindEntry<'a> {
    pub fn function_start(&self) -> FileAddress {
        FileAddress(self.description.initial_address())
    }

    pub fn code_range(&self) -> std::ops::Range<u64> {
        self.description.initial_address()..self.description.end_address()
    }

    pub fn row<'c>(
        &self,
        FileAddress(address): FileAddress,
        context: &'c mut UnwindContext<usize>,
    ) -> Option<&'c UnwindTableRow<usize>> {
        match &self.section {
            Section::Eh(it) => self.description.unwind_info_for_address(it, &self.bases, context, address),
            Section::Debug(it) => self.description.unwind_info_for_address(it, &self.bases, context, address),
        }
        .ok()
    }

    pub fn evaluation(&self, expression: &UnwindExpression<usize>) -> Option<gimli::Evaluation<Reader<'a>>> {
        let expression: Expression<Reader<'a>> = match &self.section {
            Section::Eh(section) => expression.get(section).ok()?,
            Section::Debug(section) => expression.get(section).ok()?,
        };
        Some(expression.evaluation(self.description.cie().encoding()))
    }
}

fn parse_header<'a>(span: &Span, file: &'a [u8], abi: &Abi) -> Option<ParsedEhFrameHdr<Reader<'a>>> {
    let bases = BaseAddresses::default().set_eh_frame_hdr(span.address);
    EhFrameHdr::new(span.bytes(file), LittleEndian).parse(&bases, abi.word_bytes).ok()
}

fn description_at<'a, S: UnwindSection<Reader<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    offset: usize,
    address: u64,
) -> Option<FrameDescriptionEntry<Reader<'a>>> {
    let description = section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
    let length = description.entry_len().max(description.cie().entry_len());
    (description.contains(address) && length <= LONGEST_ENTRY).then_some(description)
}

fn index<'a, S: UnwindSection<Reader<'a>>>(section: &S, bases: &BaseAddresses) -> Index {
    let mut index = Vec::new();
    let mut entries = section.entries(bases);
    for entry in std::iter::from_fn(|| entries.next().ok()?).take(MOST_INDEXED) {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(description) = partial.parse(S::cie_from_offset)
            // The linker leaves the entries of the functions that it drops, at address 0.
            && description.initial_address() != 0
        {
            index.push((description.initial_address(), description.offset()));
        }
    }
    index.sort_unstable();
    index.shrink_to_fit();
    index
}

fn offset_in(index: &Index, address: u64) -> Option<usize> {
    index[..index.partition_point(|&(start, _)| start <= address)].last().map(|&(_, offset)| offset)
}
