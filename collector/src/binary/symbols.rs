//! A binary's function symbols. Names stay in the file; only an index of 16 bytes a symbol is kept.

use flamekeep_profile::symbols::obscurity;
use object::LittleEndian as LE;
use object::elf::{SHF_TLS, SHT_DYNSYM, SHT_SYMTAB, STT_FUNC, STT_GNU_IFUNC, SectionType, Sym32, Sym64};
use object::read::elf::Sym;

use super::dynamic::entries;
use super::{Binary, Bytes, Elf, FileAddress, Span, debug_file, text_at};

/// Several times what a browser has. A crafted file must not take all our memory.
const MOST_SYMBOLS: usize = 1 << 22;
/// Of the names of symbols that share an address. Past this, any of them names the function.
const MOST_COMPARED_BYTES: usize = 256 << 20;

pub struct Symbols {
    /// The fullest first.
    tables: Vec<Table>,
    /// False where only the exported functions have names.
    pub are_full: bool,
}

struct Table {
    /// `None` where the table is in the binary itself.
    file: Option<Bytes>,
    strings: Span,
    /// By address, one for each.
    functions: Vec<Function>,
}

#[derive(Clone, Copy)]
struct Function {
    start: u64,
    size: u32,
    name: u32,
}

impl Symbols {
    pub fn load(binary: &Binary) -> Self {
        let Ok(elf) = Elf::parse(binary.bytes()) else {
            return Self { tables: Vec::new(), are_full: false };
        };
        let in_own_file = |bytes: Bytes| {
            let table = Table::in_section(&Elf::parse(&bytes).ok()?, SHT_SYMTAB)?;
            Some(Table { file: Some(bytes), ..table })
        };
        let full = Table::in_section(&elf, SHT_SYMTAB)
            .or_else(|| debug_file::separate(binary, &elf).and_then(in_own_file));
        let are_full = full.is_some() || elf.section(".gnu_debugdata").is_some();
        let tables = match full {
            Some(full) => vec![full],
            None => Table::in_section(&elf, SHT_DYNSYM)
                .or_else(|| Table::index(&elf, elf.dynamic_symbols()?))
                .into_iter()
                .chain(debug_file::mini_debug_info(&elf).and_then(in_own_file))
                .collect(),
        };
        Self { tables, are_full }
    }

    /// Where the function starts, and its name as the file has it, still mangled.
    pub fn function<'a>(
        &'a self,
        binary: &'a Binary,
        address: FileAddress,
    ) -> Option<(FileAddress, &'a [u8])> {
        self.tables.iter().find_map(|table| {
            let after = table.functions.partition_point(|function| function.start <= address.0);
            // A function can have others inside it, and a stripped one must not take its neighbour's name.
            let mut nearest = table.functions[..after].iter().rev().take(4);
            let function = nearest.find(|function| address.0 - function.start < u64::from(function.size))?;
            let file = table.file.as_deref().unwrap_or(binary.bytes());
            let name =
                text_at(table.strings.bytes(file), function.name as usize).filter(|name| !name.is_empty())?;
            Some((FileAddress(function.start), name))
        })
    }

    pub fn heap_bytes(&self) -> usize {
        let unpacked =
            |table: &Table| if let Some(Bytes::Owned(bytes)) = &table.file { bytes.len() } else { 0 };
        self.tables.iter().map(|table| size_of_val(&*table.functions) + unpacked(table)).sum()
    }
}

impl Table {
    fn in_section(elf: &Elf<'_>, kind: SectionType) -> Option<Self> {
        let section = elf.sections.iter().find(|section| section.kind == kind)?;
        Self::index(elf, (section.span.bytes(elf.bytes), elf.sections.get(section.link)?.span.clone()))
    }

    fn index(elf: &Elf<'_>, (symbols, strings): (&[u8], Span)) -> Option<Self> {
        let mut functions = match elf.abi.word_bytes {
            4 => functions_among::<Sym32<LE>>(symbols),
            _ => functions_among::<Sym64<LE>>(symbols),
        };
        let text = strings.bytes(elf.bytes);
        functions.sort_unstable_by_key(|function| function.start);
        let mut compared = 0;
        functions.dedup_by(|alias, kept| {
            if alias.start == kept.start && compared < MOST_COMPARED_BYTES {
                let [new, old] =
                    [&alias, &kept].map(|it| text_at(text, it.name as usize).unwrap_or_default());
                compared += new.len() + old.len();
                if obscurity(new, alias.size > 0) < obscurity(old, kept.size > 0) {
                    *kept = *alias;
                }
            }
            alias.start == kept.start
        });
        functions.shrink_to_fit();
        // Thread-local zeros take no room, so the next section's addresses overlap theirs.
        let mut sections: Vec<_> = (elf.sections.iter())
            .filter(|it| it.span.address != 0 && it.size > 0 && !it.flags.contains(SHF_TLS))
            .map(|it| (it.span.address, it.span.address.saturating_add(it.size)))
            .collect();
        sections.sort_unstable();
        let section_end = |start: u64| {
            let before = &sections[..sections.partition_point(|&(address, _)| address <= start)];
            before.last().map_or(start, |&(_, end)| end.max(start))
        };
        // Assembly often states no size. Such a function is taken to reach the next, within reason.
        for at in 0..functions.len() {
            let Function { start, size, .. } = functions[at];
            if size == 0 {
                let next = functions.get(at + 1).map_or(u64::MAX, |next| next.start);
                functions[at].size = (next.min(section_end(start)) - start).min(1 << 16) as u32;
            }
        }
        (!functions.is_empty()).then_some(Self { file: None, strings, functions })
    }
}

fn functions_among<S: Sym<Endian = LE>>(symbols: &[u8]) -> Vec<Function> {
    let is_function = |it: &&S| matches!(it.st_type(), STT_FUNC | STT_GNU_IFUNC) && !it.is_undefined(LE);
    let function = |symbol: &S| Function {
        start: symbol.st_value(LE).into(),
        size: u32::try_from(symbol.st_size(LE).into()).unwrap_or(u32::MAX),
        name: symbol.st_name(LE),
    };
    let symbols = entries::<S>(symbols).iter().take(MOST_SYMBOLS);
    symbols.filter(is_function).map(function).filter(|function| function.start != 0).collect()
}

#[cfg(test)]
mod tests {
    use flamekeep_profile::symbols::LONGEST_SYMBOL;

    use super::*;
    use crate::binary::elf;

    fn names<const N: usize>(file: Vec<u8>, addresses: [u64; N]) -> [Option<Vec<u8>>; N] {
        let binary = Binary::of_bytes(file);
        let symbols = Symbols::load(&binary);
        addresses
            .map(|address| symbols.function(&binary, FileAddress(address)).map(|(_, name)| name.to_vec()))
    }

    /// Searching all sections for each symbol would take three billion steps.
    #[test]
    fn a_function_without_a_size_ends_at_the_next_or_with_its_section() {
        let mut functions = vec![(0x1000, 0, 0), (0x2000, 0, 2)];
        functions.extend((0..50_000).map(|at| (0x10_000 + at, 0, 0)));
        let found = names(elf::crafted(60_000, &functions, b"a\0b\0"), [0x1fff, 0x2fff, 0x3000]);
        assert_eq!(found, [Some(b"a".to_vec()), Some(b"b".to_vec()), None]);
    }

    /// Comparing these names in full would read 400 GB.
    #[test]
    fn the_plainest_alias_is_chosen_and_huge_names_are_cut() {
        let strings = [&b"__libc_malloc\0"[..], &vec![b'x'; 4 << 20], b"\0"].concat();
        let mut functions = vec![(0x1000, 8, 0), (0x1000, 8, 7), (0x1000, 0, 8), (0x1000, 8, 1)];
        functions.extend((0..50_000).map(|at| (0x2000, 8, 14 + at)));
        let found = names(elf::crafted(0, &functions, &strings), [0x1000, 0x2000]);
        assert!(found == [Some(b"malloc".to_vec()), Some(vec![b'x'; LONGEST_SYMBOL])]);
    }
}
