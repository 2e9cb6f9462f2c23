//! Refuses ELF files whose headers alone would take long to read. A sparse file can claim tables of
//! gigabytes at no cost to its owner, and while we read it nothing else is profiled.

use flamekeep_profile::symbols::LONGEST_SYMBOL;
use object::LittleEndian as LE;
use object::elf::{FileHeader64, PT_NOTE, SHT_NOTE};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader, SectionHeader};

use super::text_at;

/// Some linkers leave a section for each function's exception table.
const MOST_SECTIONS: usize = 1 << 16;
const MOST_SEGMENTS: usize = 256;
/// The names of all sections, and all notes. Each search reads them from the start.
const MOST_SEARCHED_BYTES: u64 = 32 << 20;

pub(super) type Elf<'a> = ElfFile64<'a, LE>;

pub(super) fn parse(bytes: &[u8]) -> Option<Elf<'_>> {
    let header = FileHeader64::<LE>::parse(bytes).ok()?;
    let segments = header.program_headers(LE, bytes).ok().filter(|all| all.len() <= MOST_SEGMENTS)?;
    let sections = header.section_headers(LE, bytes).ok().filter(|all| all.len() <= MOST_SECTIONS)?;
    let names =
        header.shstrndx(LE, bytes).ok().and_then(|at| sections.get(at as usize)?.data(LE, bytes).ok());
    let names = sections.iter().map(|section| {
        match text_at(names.unwrap_or_default(), section.sh_name(LE) as usize).map_or(0, <[u8]>::len) {
            LONGEST_SYMBOL => u64::MAX,
            length => length as u64,
        }
    });
    let note_sections = sections.iter().filter(|it| it.sh_type(LE) == SHT_NOTE).map(|it| it.sh_size(LE));
    let note_segments = segments.iter().filter(|it| it.p_type(LE) == PT_NOTE).map(|it| it.p_filesz(LE));
    names.chain(note_sections).chain(note_segments).try_fold(MOST_SEARCHED_BYTES, u64::checked_sub)?;
    Elf::parse(bytes).ok()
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
    let mut file = super::cache::read_own_vdso().unwrap()[..64].to_vec();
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
    fn huge_tables_of_headers_names_and_notes_are_refused() {
        let usual = crafted(1, &[], &[b'a'; 1 << 17]);
        assert!(parse(&usual).is_some());
        let changed = |changes: &[(usize, &[u8])]| {
            let mut bytes = usual.clone();
            bytes.resize(5 << 20, 0);
            changes.iter().for_each(|&(at, new)| bytes[at..at + new.len()].copy_from_slice(new));
            bytes
        };
        let (first, empty) = (64, 64 + 4 * 64);
        let many_segments = changed(&[(32, &[0, 0, 0x10]), (54, &[56, 0, 0, 4])]);
        let many_sections = changed(&[(60, &[0, 0]), (first + 32, &[1, 0, 1])]);
        let long_names = changed(&[(62, &[2])]);
        let huge_note = changed(&[(empty + 4, &[7]), (empty + 32, &[0, 0, 0, 0x40])]);
        assert_eq!(
            [many_segments, many_sections, long_names, huge_note].map(|it| parse(&it).is_some()),
            [false; 4]
        );
    }
}
