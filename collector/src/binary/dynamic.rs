//! What the dynamic loader reads of an ELF file: its exported symbols, and the pointers that it fills in.

use object::LittleEndian as LE;
use object::elf::{self, FileHeader32, FileHeader64, Rela64, Sym64};
use object::read::elf::GnuHashTable;

use super::{Elf, Span};

const MOST_TAGS: usize = 4096;
const LARGEST_HASH_TABLE: usize = 64 << 20;
const MOST_RELOCATIONS: usize = 8 << 20;

impl<'a> Elf<'a> {
    /// The entries of the dynamic symbol table, and its strings.
    pub fn dynamic_symbols(&self) -> Option<(&'a [u8], Span)> {
        // Only a hash table tells how many there are.
        let count = self.table(elf::DT_HASH).and_then(|hash| hash.get(4..)?.first_chunk().copied());
        let count = count.map(u32::from_le_bytes).or_else(|| {
            let hash = self.table(elf::DT_GNU_HASH)?;
            let hash = &hash[..hash.len().min(LARGEST_HASH_TABLE)];
            match self.abi.word_bytes {
                4 => GnuHashTable::<FileHeader32<LE>>::parse(LE, hash).ok()?.symbol_table_length(LE),
                _ => GnuHashTable::<FileHeader64<LE>>::parse(LE, hash).ok()?.symbol_table_length(LE),
            }
        })?;
        let length = (count as usize).checked_mul(self.tag(elf::DT_SYMENT)? as usize)?;
        Some((self.table(elf::DT_SYMTAB)?.get(..length)?, self.span_from(self.tag(elf::DT_STRTAB)?)?))
    }

    /// The pointer at an address, as it would be if the file were loaded where it was linked.
    pub fn pointer_at(&self, address: u64) -> Option<u64> {
        let in_file = self.abi.word(self.span_from(address)?.bytes(self.bytes), 0).filter(|&word| word != 0);
        in_file.or_else(|| self.relocations().find(|&(at, _)| at == address).map(|(_, value)| value))
    }

    /// The address and value of each pointer that a relocation states. GNU ld also writes such a value
    /// in its place, and lld leaves a zero there. Relocations of the other forms keep it in its place.
    pub fn relocations(&self) -> impl Iterator<Item = (u64, u64)> {
        let table =
            self.table(elf::DT_RELA).zip(self.tag(elf::DT_RELASZ)).filter(|_| self.abi.word_bytes == 8);
        let table = table.and_then(|(table, length)| table.get(..length as usize)).unwrap_or_default();
        let symbols: &[Sym64<LE>] = entries(self.table(elf::DT_SYMTAB).unwrap_or_default());
        entries::<Rela64<LE>>(table).iter().take(MOST_RELOCATIONS).filter_map(move |relocation| {
            let base = symbols.get(relocation.r_sym(LE, false) as usize)?.st_value.get(LE);
            Some((relocation.r_offset.get(LE), base.wrapping_add_signed(relocation.r_addend.get(LE))))
        })
    }

    /// With whatever follows it in its segment.
    fn table(&self, tag: elf::DynamicTag) -> Option<&'a [u8]> {
        Some(self.span_from(self.tag(tag)?)?.bytes(self.bytes))
    }

    fn tag(&self, wanted: elf::DynamicTag) -> Option<u64> {
        let word = usize::from(self.abi.word_bytes);
        let pairs = self.segment(elf::PT_DYNAMIC)?.bytes(self.bytes).chunks_exact(2 * word).take(MOST_TAGS);
        let pairs = pairs.filter_map(|pair| self.abi.word(pair, 0).zip(self.abi.word(pair, word)));
        pairs
            .take_while(|&(tag, _)| tag != 0)
            .find(|&(tag, _)| tag == wanted.0 as u64)
            .map(|(_, value)| value)
    }
}

/// As many as the bytes hold.
pub(super) fn entries<T: object::Pod>(bytes: &[u8]) -> &[T] {
    object::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(entries, _)| entries)
}
