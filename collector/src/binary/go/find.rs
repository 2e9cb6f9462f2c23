//! Finds Go's function table wherever a linker has put it, and reads its header.

use memchr::memmem;

use super::{GoTable, Version, field};
use crate::binary::{Elf, FileAddress, Flaw, Span};

/// Far more than any program has, but a crafted file must not keep us searching.
const MOST_SEARCHED_BYTES: usize = 256 << 20;
const MOST_CANDIDATES: usize = 8;
const MOST_FUNCTIONS: u64 = 1 << 21;

/// The first byte of the header, by the release that began to write it.
const GO_1_2: u8 = 0xfb;
const GO_1_16: u8 = 0xfa;
const GO_1_18: u8 = 0xf0;
const GO_1_20: u8 = 0xf1;
const AFTER_VERSION: [u8; 5] = [0xff, 0xff, 0xff, 0, 0];

/// Words of `runtime.moduledata`, whose first points to the table.
const FIRST_FUNCTION_WORD: u64 = 20;
const TEXT_WORD: u64 = 22;

impl GoTable {
    /// `None` for a binary that is not Go's.
    pub(in crate::binary) fn find(elf: &Elf<'_>) -> Result<Option<Self>, Flaw> {
        let named = [".gopclntab", ".data.rel.ro.gopclntab"].into_iter().find_map(|name| elf.section(name));
        let is_go = named.is_some()
            || [".go.buildinfo", ".note.go.buildid"].iter().any(|it| elf.section(it).is_some());
        let found = match named {
            Some(table) => Self::read(elf, &table),
            // An external linker folds the table of a position-independent program into this section.
            None if is_go => Self::search(elf, elf.section(".data.rel.ro").into_iter()),
            None if elf.section(".text").is_none() => {
                Self::search(elf, elf.loaded().map(|it| it.span.clone()))
            }
            None => None,
        };
        if is_go && found.is_none() { Err(Flaw::UnknownGoTable) } else { Ok(found) }
    }

    fn search(elf: &Elf<'_>, spans: impl Iterator<Item = Span>) -> Option<Self> {
        let is_header = |bytes: &[u8]| {
            matches!(bytes, [GO_1_2 | GO_1_16 | GO_1_18 | GO_1_20, _, _, _, _, _, 1 | 4, 4 | 8, ..])
        };
        let candidates = within_limit(elf, spans).flat_map(|(address, bytes)| {
            let starts = memmem::find_iter(bytes, &AFTER_VERSION).filter_map(|at| at.checked_sub(1));
            starts.filter(move |&at| is_header(&bytes[at..])).map(move |at| address.wrapping_add(at as u64))
        });
        // A program may carry another as data, but its runtime points to its own table only.
        let mut candidates = candidates.take(MOST_CANDIDATES).filter(|&it| module_data(elf, it).is_some());
        candidates.find_map(|address| Self::read(elf, &elf.span_from(address)?))
    }

    fn read(elf: &Elf<'_>, span: &Span) -> Option<Self> {
        let (header, start) = (span.bytes(elf.bytes), span.in_file.start);
        let word_bytes = usize::from(elf.abi.word_bytes);
        let &[magic, .., instruction_step, _] = header
            .first_chunk::<8>()
            .filter(|it| it[1..6] == AFTER_VERSION && it[7] == elf.abi.word_bytes)?;
        let word = |index: usize| field(header, 8 + index * word_bytes, word_bytes);
        let part = |index| Some(start + word(index).filter(|&offset| offset < header.len() as u64)? as usize);
        let function_count = word(0).filter(|count| (1..=MOST_FUNCTIONS).contains(count))? as usize;
        let parts_from = |first: usize| {
            Some([part(first)?, part(first + 1)?, part(first + 2)?, part(first + 3)?, part(first + 4)?])
        };
        let (version, [names, file_offsets, file_names, value_tables, entries]) = match magic {
            GO_1_2 => {
                let after_pairs = field(header, 8 + (2 * function_count + 2) * word_bytes, 4)?;
                (Version::V1_2, [start, start + after_pairs as usize, start, start, start])
            }
            GO_1_16 => (Version::V1_16, parts_from(2)?),
            GO_1_18 => (Version::V1_18, parts_from(3)?),
            GO_1_20 => (Version::V1_20, parts_from(3)?),
            _ => return None,
        };
        let mut table = Self {
            version,
            address: span.address,
            in_file: start,
            length: header.len() as u64,
            text_start: 0,
            instruction_step: instruction_step.into(),
            function_count,
            names,
            value_tables,
            file_offsets,
            file_names,
            pairs: if version == Version::V1_2 { start + 8 + word_bytes } else { entries },
            entries,
            field_bytes: if version >= Version::V1_18 { 4 } else { word_bytes },
            relocated_starts: Vec::new(),
        };
        let address_of = |offset: usize| span.address.wrapping_add((offset - start) as u64);
        let first = table.start(elf.bytes, 0)?;
        // It has a pair for each function, so its size limits what is allocated below.
        table.start(elf.bytes, table.function_count)?;
        if version >= Version::V1_18 {
            let in_header = || elf.pointer_at(address_of(start + 8 + 2 * word_bytes));
            table.text_start = in_header().or_else(|| text_start_in_module_data(elf, span.address, first))?;
        } else if first == 0 {
            table.relocated_starts = relocated_starts(elf, address_of(table.pairs), table.function_count)?;
        }
        // Names from a table that we have misread would look right.
        let first = FileAddress(table.start(elf.bytes, 0)?);
        elf.loaded().any(|it| it.is_code && it.span.offset_of(first).is_some()).then_some(table)
    }
}

/// From Go 1.26 on the header does not have it. It is not the start of `.text`, where C code may come first.
fn text_start_in_module_data(elf: &Elf<'_>, table_address: u64, first_offset: u64) -> Option<u64> {
    let module = module_data(elf, table_address)?;
    let word = |index: u64| elf.pointer_at(module.wrapping_add(index * u64::from(elf.abi.word_bytes)));
    word(TEXT_WORD).filter(|text| text.checked_add(first_offset) == word(FIRST_FUNCTION_WORD))
}

pub(super) fn module_data(elf: &Elf<'_>, table_address: u64) -> Option<u64> {
    let pointer = &table_address.to_le_bytes()[..elf.abi.word_bytes.into()];
    let in_data = || {
        let data = elf.loaded().filter(|it| it.is_writable).map(|it| it.span.clone());
        within_limit(elf, data).find_map(|(address, bytes)| {
            let mut found = memmem::find_iter(bytes, pointer).map(|at| address.wrapping_add(at as u64));
            found.find(|at| at.is_multiple_of(pointer.len() as u64))
        })
    };
    let in_own_section = elf.section(".go.module").map(|section| section.address);
    (in_own_section.filter(|&address| elf.pointer_at(address) == Some(table_address)))
        .or_else(|| elf.relocations().find(|&(_, value)| value == table_address).map(|(address, _)| address))
        .or_else(in_data)
}

/// Before Go 1.18 a function's start is a pointer. Only 64-bit files have such relocations.
fn relocated_starts(elf: &Elf<'_>, pairs_address: u64, function_count: usize) -> Option<Vec<u64>> {
    let mut starts = vec![0; function_count + 1];
    for (address, value) in elf.relocations() {
        let offset = address.wrapping_sub(pairs_address);
        if let Some(start) = starts.get_mut((offset / 16) as usize).filter(|_| offset.is_multiple_of(16)) {
            *start = value;
        }
    }
    (!starts.contains(&0)).then_some(starts)
}

/// The address and bytes of each span, as far as they may be searched.
fn within_limit<'a>(
    elf: &Elf<'a>,
    spans: impl Iterator<Item = Span>,
) -> impl Iterator<Item = (u64, &'a [u8])> {
    let (file, mut left) = (elf.bytes, MOST_SEARCHED_BYTES);
    spans.map(move |span| {
        let bytes = span.bytes(file);
        let bytes = &bytes[..bytes.len().min(left)];
        left -= bytes.len();
        (span.address, bytes)
    })
}
