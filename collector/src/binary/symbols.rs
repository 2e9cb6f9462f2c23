//! A binary's function symbols. Names stay in the file; only an index of 16 bytes a symbol is kept.

use flamekeep_profile::symbols::obscurity;
use object::read::elf::{ElfSymbol64, Sym};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::{Binary, Bytes, Elf, FileAddress, Span, debug_file, text_at};

/// Several times what a browser has. A crafted file must not take all our memory.
const MOST_SYMBOLS: usize = 1 << 22;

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
        let Ok(elf) = Elf::parse(binary.bytes()) else { return Self { tables: Vec::new(), are_full: false } };
        let in_own_file = |bytes: Bytes| {
            let elf = Elf::parse(&*bytes).ok()?;
            let table = Table::index(&elf, elf.symbols(), ".strtab")?;
            Some(Table { file: Some(bytes), ..table })
        };
        let full = Table::index(&elf, elf.symbols(), ".strtab")
            .or_else(|| debug_file::separate(binary, &elf).and_then(in_own_file));
        let are_full = full.is_some() || elf.section_by_name(".gnu_debugdata").is_some();
        let tables = match full {
            Some(full) => vec![full],
            None => Table::index(&elf, elf.dynamic_symbols(), ".dynstr")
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
    fn index<'a: 'b, 'b>(
        elf: &Elf<'a>,
        symbols: impl Iterator<Item = ElfSymbol64<'a, 'b, LittleEndian>>,
        strings: &str,
    ) -> Option<Self> {
        let strings = Span::of_section(elf, strings)?;
        let mut functions: Vec<Function> = symbols
            .take(MOST_SYMBOLS)
            .filter(|symbol| {
                symbol.kind() == SymbolKind::Text && !symbol.is_undefined() && symbol.address() != 0
            })
            .map(|symbol| Function {
                start: symbol.address(),
                size: symbol.size().try_into().unwrap_or(u32::MAX),
                name: symbol.elf_symbol().st_name(LittleEndian),
            })
            .collect();
        let text = strings.bytes(elf.data());
        let obscurity = |function: &Function| {
            obscurity(text_at(text, function.name as usize).unwrap_or_default(), function.size > 0)
        };
        functions
            .sort_unstable_by(|a, b| a.start.cmp(&b.start).then_with(|| obscurity(a).cmp(&obscurity(b))));
        functions.dedup_by_key(|function| function.start);
        functions.shrink_to_fit();
        let section_end = |start| {
            let mut spans = elf
                .sections()
                .map(|section| section.address()..section.address().saturating_add(section.size()));
            spans.find(|span| span.contains(&start)).map_or(start, |span| span.end)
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
