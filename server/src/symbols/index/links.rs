//! Where calls through the procedure linkage table and the global offset table lead.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use flamekeep_profile::symbols::{LINKAGE_SECTIONS, function_name};
use object::{Architecture, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use super::{END_OF_ADDRESSES, Elf};

const SLOT_SECTIONS: [&str; 2] = [".got", ".got.plt"];
/// What a stub may begin with, before its jump: `endbr64`, and the prefix `bnd`.
const X86_PREAMBLES: [&[u8]; 4] = [b"\xf3\x0f\x1e\xfa\xf2", b"\xf3\x0f\x1e\xfa", b"\xf2", b""];
const ARM_BTI_C: u32 = 0xd503_245f;

/// The first byte of each stub and slot, in ascending order, with what [`crate::store::Part::Links`] keeps of it.
pub fn list(elf: &Elf<'_>) -> impl Iterator<Item = (Range<u64>, Arc<str>)> + use<> {
    let mut links = slots(elf);
    for (start, code) in contents(elf, &LINKAGE_SECTIONS) {
        let stubs = match elf.architecture() {
            Architecture::X86_64 => x86_stubs(start, code),
            Architecture::Aarch64 => arm_stubs(start, code),
            _ => Vec::new(),
        };
        for (stub, slot) in stubs {
            if let Some(link) = links.get(&slot).cloned() {
                links.insert(stub, if link.starts_with("0x") { link } else { format!("{link}@plt").into() });
            }
        }
    }
    links.into_iter().filter(|&(address, _)| address < END_OF_ADDRESSES).map(|(at, link)| (at..at + 1, link))
}

fn slots(elf: &Elf<'_>) -> BTreeMap<u64, Arc<str>> {
    let local = |address: u64| Arc::from(format!("{address:#x}"));
    // A slot that the loader does not fill, or only moves, holds its address itself.
    let mut slots: BTreeMap<u64, Option<Arc<str>>> = BTreeMap::new();
    for (start, bytes) in contents(elf, &SLOT_SECTIONS) {
        let values = bytes.as_chunks().0.iter().map(|&value| u64::from_le_bytes(value));
        slots.extend((start..).step_by(8).zip(values.map(|value| (value != 0).then(|| local(value)))));
    }
    let symbols = elf.dynamic_symbol_table();
    for (address, relocation) in elf.dynamic_relocations().into_iter().flatten() {
        let Some(slot) = slots.get_mut(&address) else { continue };
        *slot = match relocation.target() {
            RelocationTarget::Symbol(index) => (symbols.as_ref())
                .and_then(|symbols| symbols.symbol_by_index(index).ok()?.name_bytes().ok())
                .map(|name| function_name(name).into()),
            _ => Some(local(relocation.addend() as u64)),
        };
    }
    slots.into_iter().filter_map(|(address, link)| Some((address, link?))).collect()
}

fn contents<'a>(elf: &Elf<'a>, names: &[&str]) -> Vec<(u64, &'a [u8])> {
    let sections = names.iter().filter_map(|name| elf.section_by_name(name));
    let sections = sections.filter(|section| section.address() < END_OF_ADDRESSES);
    sections.filter_map(|section| Some((section.address(), section.data().ok()?))).collect()
}

/// Each stub with its slot. A stub takes 8 or 16 bytes, and is `jmp *slot(%rip)`.
fn x86_stubs(start: u64, code: &[u8]) -> Vec<(u64, u64)> {
    let stub = |offset: usize| {
        let jump = X86_PREAMBLES.iter().find_map(|preamble| code[offset..].strip_prefix(*preamble))?;
        let (distance, rest) = jump.strip_prefix(b"\xff\x25")?.split_first_chunk()?;
        let end = start + (code.len() - rest.len()) as u64;
        Some((start + offset as u64, end.wrapping_add_signed(i32::from_le_bytes(*distance).into())))
    };
    (0..code.len()).step_by(8).filter_map(stub).collect()
}

/// A stub is `adrp x16, page; ldr x17, [x16, offset]`, perhaps after `bti c`.
fn arm_stubs(start: u64, code: &[u8]) -> Vec<(u64, u64)> {
    let words: Vec<u32> = code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let stub = |index: usize| {
        let &[page, load] = words[index..].first_chunk()?;
        if page & 0x9f00_001f != 0x9000_0010 || load & 0xffc0_03ff != 0xf940_0211 {
            return None;
        }
        let address = start + 4 * index as u64;
        let pages = ((page >> 5 & 0x7_ffff) << 2 | page >> 29 & 3) as i32;
        let page = (address & !0xfff).wrapping_add_signed(i64::from(pages << 11 >> 11) << 12);
        let is_guarded = index > 0 && words[index - 1] == ARM_BTI_C;
        Some((if is_guarded { address - 4 } else { address }, page + 8 * u64::from(load >> 10 & 0xfff)))
    };
    (0..words.len()).filter_map(stub).collect()
}
