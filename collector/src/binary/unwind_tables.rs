//! A binary's `.eh_frame`, searched in place.

use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, EhFrameOffset, EndianSlice, FrameDescriptionEntry,
    LittleEndian, UnwindSection,
};

use super::{FileAddress, Span};

const MOST_INDEXED: usize = 1 << 20;
/// An entry is run from its start for each address, and a sparse file's zeros are valid instructions.
const LONGEST_ENTRY: usize = 1 << 20;

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

pub struct UnwindTables {
    frames: Span,
    search_table: Option<Span>,
    /// Function starts and their entries, made where the linker wrote no search table.
    own_index: OnceLock<Vec<(u64, usize)>>,
}

pub struct UnwindEntry<'a> {
    pub section: EhFrame<Reader<'a>>,
    pub bases: BaseAddresses,
    pub description: FrameDescriptionEntry<Reader<'a>>,
}

impl UnwindTables {
    pub fn new(frames: Option<Span>, search_table: Option<Span>) -> Self {
        Self { frames: frames.unwrap_or_default(), search_table, own_index: OnceLock::new() }
    }

    /// Known even where a function has no symbol.
    pub fn function_start(&self, file: &[u8], address: FileAddress) -> Option<FileAddress> {
        self.entry(file, address).map(|entry| FileAddress(entry.description.initial_address()))
    }

    pub fn entry<'a>(&self, file: &'a [u8], FileAddress(address): FileAddress) -> Option<UnwindEntry<'a>> {
        let mut section = EhFrame::new(self.frames.bytes(file), LittleEndian);
        section.set_vendor(crate::arch::DWARF_VENDOR);
        let mut bases = BaseAddresses::default().set_eh_frame(self.frames.address);
        let offset = match &self.search_table {
            Some(span) => {
                bases = bases.set_eh_frame_hdr(span.address);
                let header = EhFrameHdr::new(span.bytes(file), LittleEndian).parse(&bases, 8).ok()?;
                let pointer = header.table()?.lookup(address, &bases).ok()?;
                pointer.direct().ok()?.checked_sub(self.frames.address)? as usize
            }
            None => {
                let index = self.own_index.get_or_init(|| index(&section, &bases));
                index[..index.partition_point(|&(start, _)| start <= address)].last()?.1
            }
        };
        let description =
            section.fde_from_offset(&bases, EhFrameOffset(offset), EhFrame::cie_from_offset).ok()?;
        let length = description.entry_len().max(description.cie().entry_len());
        (description.contains(address) && length <= LONGEST_ENTRY).then_some(UnwindEntry {
            section,
            bases,
            description,
        })
    }
}

fn index(section: &EhFrame<Reader<'_>>, bases: &BaseAddresses) -> Vec<(u64, usize)> {
    let mut index = Vec::new();
    let mut entries = section.entries(bases);
    for entry in std::iter::from_fn(|| entries.next().ok()?).take(MOST_INDEXED) {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(description) = partial.parse(EhFrame::cie_from_offset)
        {
            index.push((description.initial_address(), description.offset()));
        }
    }
    index.sort_unstable();
    index
}
