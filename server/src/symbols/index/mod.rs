//! Turns an ELF file into the pages that the store keeps. It runs in a [process of its own](super::sandbox).

mod functions;
mod lines;
mod links;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use flamekeep_profile::is_build_id;
use flamekeep_profile::symbols::SymbolLevel;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, LittleEndian, Object, ObjectKind, ObjectSection, SectionKind, elf};

use crate::store::{BuildHead, Page, PageWriter, Part, Place, Run};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// The upper half is the kernel's, whose frames keep no address.
const END_OF_ADDRESSES: u64 = i64::MAX as u64;

pub struct Index {
    pub head: BuildHead,
    pub pages: Vec<Page>,
    /// Those that its lines are in.
    pub files: BTreeSet<String>,
    pub warnings: Vec<String>,
}

pub fn index(file: &[u8]) -> Result<Index> {
    ensure!(
        file.starts_with(b"\x7fELF"),
        "this is not an ELF file: send an executable, a library or a debug file"
    );
    let elf = Elf::parse(file).context("this is not a whole 64-bit little-endian ELF file")?;
    if !matches!(elf.kind(), ObjectKind::Executable | ObjectKind::Dynamic) {
        bail!("this ELF file is not linked: send an executable, a library or a debug file of one");
    }
    let head = head_of(&elf)?;
    let (mut pages, mut warnings) = (code_pages(&elf)?, Vec::new());

    let sections = (head.symbols == SymbolLevel::Lines).then(|| lines::load(&elf)).transpose()?;
    let mut lines = sections.as_ref().map(lines::Lines::new).transpose()?;
    let (mut function_pages, mut line_pages) =
        (PageWriter::new(Part::Functions), PageWriter::new(Part::Lines));
    for (addresses, name) in functions::list(&elf) {
        let runs = lines.as_mut().map(|lines| lines.within(&addresses)).unwrap_or_default();
        let start = runs.first().and_then(|run| run.places.first()).cloned().unwrap_or_default();
        function_pages.push(Run { addresses, places: vec![Place { function: name, ..start }] });
        runs.into_iter().for_each(|run| line_pages.push(run));
    }
    let mut link_pages = PageWriter::new(Part::Links);
    for (addresses, function) in links::list(&elf) {
        link_pages.push(Run { addresses, places: vec![Place { function, ..Place::default() }] });
    }
    pages.extend([function_pages, line_pages, link_pages].into_iter().flat_map(PageWriter::finish));

    if let Some(error) = lines.as_ref().and_then(|lines| lines.first_error) {
        warnings.push(format!(
            "some of its debug information cannot be read, so lines or inlined calls are missing: {error}"
        ));
    }
    Ok(Index { head, pages, files: lines.map(lines::Lines::into_files).unwrap_or_default(), warnings })
}

fn head_of(elf: &Elf<'_>) -> Result<BuildHead> {
    let build_id = elf.build_id().context("its notes are damaged")?.unwrap_or_default();
    let build_id: String = build_id.iter().take(64).map(|byte| format!("{byte:02x}")).collect();
    ensure!(
        is_build_id(&build_id),
        "it has no build id, so no profile can refer to it: link it with -Wl,--build-id (for Go, -ldflags=-B=gobuildid)"
    );
    let has_content =
        |section: object::read::elf::ElfSection64<'_, '_, LittleEndian>| section.file_range().is_some();
    let architecture = match elf.architecture() {
        Architecture::X86_64 => "x86_64",
        Architecture::Aarch64 => "aarch64",
        _ => "other",
    };
    Ok(BuildHead {
        build_id,
        architecture: architecture.to_owned(),
        has_code: elf.section_by_name(".text").is_some_and(has_content),
        symbols: SymbolLevel::of_file(|name| elf.section_by_name(name).is_some_and(has_content)),
        code_shift: code_shift(elf),
    })
}

/// A debug file has lost the offsets of its segments. Linkers put each at the first offset that its
/// alignment allows, so they can be worked out again.
fn code_shift(elf: &Elf<'_>) -> u64 {
    let has_code = elf.section_by_name(".text").is_some_and(|text| text.file_range().is_some());
    let mut end = 0_u64;
    for segment in elf.elf_program_headers().iter().filter(|it| it.p_type(LittleEndian) == elf::PT_LOAD) {
        let address = segment.p_vaddr(LittleEndian);
        let padding = address.wrapping_sub(end) % segment.p_align(LittleEndian).max(1);
        let offset = if has_code { segment.p_offset(LittleEndian) } else { end.wrapping_add(padding) };
        if segment.p_flags(LittleEndian).contains(elf::PF_X) {
            return address.wrapping_sub(offset);
        }
        end = offset.wrapping_add(segment.p_memsz(LittleEndian));
    }
    0
}

fn code_pages(elf: &Elf<'_>) -> Result<Vec<Page>> {
    let mut sections: Vec<_> = elf.sections().filter(|section| section.kind() == SectionKind::Text).collect();
    sections.sort_by_key(|section| section.address());
    let (mut pages, mut end, mut bytes) = (Vec::new(), 0, 0);
    for section in sections {
        let code = section.data().context("a section lies beyond the end of the file")?;
        bytes += code.len();
        ensure!(bytes <= elf.data().len(), "its sections of code overlap");
        if section.address() >= end && section.address().saturating_add(code.len() as u64) < END_OF_ADDRESSES
        {
            end = section.address() + code.len() as u64;
            pages.extend(Page::of_code(section.address(), code));
        }
    }
    Ok(pages)
}
