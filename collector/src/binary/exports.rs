//! Where a binary keeps a variable that it exports.

use object::LittleEndian as LE;
use object::elf::{Sym32, Sym64};
use object::read::elf::Sym;

use super::dynamic::entries;
use super::{Binary, Elf, FileAddress, text_at};

/// Bounds the time that a crafted table takes.
const MOST_SEARCHED: usize = 1 << 17;

impl Binary {
    /// Takes the names of one variable.
    pub fn exported(&self, names: &[&str]) -> Option<FileAddress> {
        let elf = Elf::parse(self.bytes()).ok()?;
        let (symbols, strings) = elf.dynamic_symbols()?;
        let find = if elf.abi.word_bytes == 4 { find::<Sym32<LE>> } else { find::<Sym64<LE>> };
        find(symbols, strings.bytes(elf.bytes), names)
    }
}

fn find<S: Sym<Endian = LE>>(symbols: &[u8], strings: &[u8], names: &[&str]) -> Option<FileAddress> {
    let mut defined =
        entries::<S>(symbols).iter().take(MOST_SEARCHED).filter(|symbol| !symbol.is_undefined(LE));
    let symbol = defined.find(|symbol| {
        let name = text_at(strings, symbol.st_name(LE) as usize);
        names.iter().any(|wanted| name == Some(wanted.as_bytes()))
    })?;
    Some(FileAddress(symbol.st_value(LE).into()))
}
