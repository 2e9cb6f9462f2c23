//! The functions and variables that a binary exports.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{SHT_SYMTAB, Sym32, Sym64};
use object::read::elf::Sym;

use super::dynamic::entries;
use super::{Binary, Elf, FileAddress, Span};

/// Bounds the time that a crafted table takes.
const MOST_SEARCHED: usize = 1 << 19;

impl Binary {
    /// Takes the names of one variable.
    pub fn exported(&self, names: &[&str]) -> Option<FileAddress> {
        names.iter().find_map(|name| self.exported_range(name)).map(|range| FileAddress(range.start))
    }

    /// In the file's addresses.
    pub fn exported_range(&self, name: &str) -> Option<Range<u64>> {
        self.exports_starting(name).find(|(rest, _)| rest.first() == Some(&0)).map(|(_, range)| range)
    }

    /// Each with the bytes that follow `start`: the rest of its name, a NUL, and more. A thread's variable has
    /// its offset in place of an address.
    pub fn exports_starting<'a>(&'a self, start: &'a str) -> impl Iterator<Item = (&'a [u8], Range<u64>)> {
        self.starting(Elf::parse(self.bytes()).ok().and_then(|elf| elf.dynamic_symbols()), start)
    }

    /// As `exports_starting`, with those that are not exported unless the binary is stripped.
    pub fn symbols_starting<'a>(&'a self, start: &'a str) -> impl Iterator<Item = (&'a [u8], Range<u64>)> {
        let full = |elf: &Elf<'a>| {
            let section = elf.sections.iter().find(|section| section.kind == SHT_SYMTAB)?;
            Some((section.span.bytes(elf.bytes), elf.sections.get(section.link)?.span.clone()))
        };
        self.starting(
            Elf::parse(self.bytes()).ok().and_then(|elf| full(&elf).or(elf.dynamic_symbols())),
            start,
        )
    }

    fn starting<'a>(
        &'a self,
        tables: Option<(&'a [u8], Span)>,
        start: &'a str,
    ) -> impl Iterator<Item = (&'a [u8], Range<u64>)> {
        let (symbols, strings) = tables.map_or((&[][..], &[][..]), |(all, it)| (all, it.bytes(self.bytes())));
        let (narrow, wide) = if self.abi.word_bytes == 4 { (symbols, &[][..]) } else { (&[][..], symbols) };
        let all = defined::<Sym32<LE>>(narrow).chain(defined::<Sym64<LE>>(wide));
        all.filter_map(move |(name, range)| {
            Some((strings.get(name..)?.strip_prefix(start.as_bytes())?, range))
        })
    }
}

fn defined<S: Sym<Endian = LE>>(symbols: &[u8]) -> impl Iterator<Item = (usize, Range<u64>)> {
    let symbols = entries::<S>(symbols).iter().take(MOST_SEARCHED).filter(|symbol| !symbol.is_undefined(LE));
    symbols.map(|symbol| {
        let start: u64 = symbol.st_value(LE).into();
        (symbol.st_name(LE) as usize, start..start.saturating_add(symbol.st_size(LE).into()))
    })
}
