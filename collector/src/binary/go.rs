//! The function table that Go's runtime needs, and that stripping therefore leaves in (Go 1.18 on).
//! It gives names, and the size of a frame at each instruction.

use gimli::{EndianSlice, LittleEndian, Reader};
use object::Object;

use super::{Elf, FileAddress, Span, text_at};

const MAGIC_1_18: u32 = 0xffff_fff0;
const MAGIC_1_20: u32 = 0xffff_fff1;
/// Far more than any program has, but a crafted file must not keep us searching.
const MOST_SEARCHED_WORDS: usize = 16 << 20;
const LONGEST_VALUE_TABLE: usize = 64 << 10;
const IS_TOP_FRAME: u8 = 1;
const WRITES_STACK_POINTER: u8 = 2;

/// All offsets are from the start of the file.
pub struct GoTable {
    text_start: u64,
    instruction_step: u64,
    function_count: usize,
    names: usize,
    value_tables: usize,
    functions: usize,
    /// Where in a function's entry its flags are.
    flags_field: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum GoFrame {
    /// The first function of a goroutine or of a scheduler's stack.
    Outermost,
    /// Moves to another stack, where only the frame pointer leads.
    SwitchesStacks,
    /// This many bytes lie between the stack pointer and the return address.
    Sized(u32),
}

impl GoTable {
    pub(super) fn find(elf: &Elf<'_>) -> Option<Self> {
        let file = elf.data();
        let table = [".gopclntab", ".data.rel.ro.gopclntab"]
            .into_iter()
            .find_map(|name| Span::of_section(elf, name))
            .or_else(|| merged_table(elf))?;
        let header = table.bytes(file);
        let word = |index: usize| u64_at(header, 8 + 8 * index);
        let offset = |index| word(index).filter(|&offset| offset < header.len() as u64);
        let in_file = |index| Some(table.in_file.start + offset(index)? as usize);
        let flags_field = match u32_at(header, 0)? {
            MAGIC_1_18 => 37,
            MAGIC_1_20 => 41,
            _ => return None,
        };
        let text_start = word(2)
            .filter(|&start| start != 0)
            .or_else(|| text_start_in_module_data(elf, table.address))
            .or_else(|| Some(Span::of_section(elf, ".text")?.address))?;
        Some(Self {
            text_start,
            instruction_step: u64::from(*header.get(6)?),
            function_count: offset(0)? as usize,
            names: in_file(3)?,
            value_tables: in_file(6)?,
            functions: in_file(7)?,
            flags_field,
        })
    }

    pub fn name<'a>(&self, file: &'a [u8], address: FileAddress) -> Option<&'a [u8]> {
        let (entry, _) = self.function(file, address)?;
        text_at(file, self.names + u32_at(entry, 4)? as usize)
    }

    pub fn frame(&self, file: &[u8], address: FileAddress) -> Option<GoFrame> {
        let (entry, into_function) = self.function(file, address)?;
        let flags = *entry.get(self.flags_field)?;
        if flags & (IS_TOP_FRAME | WRITES_STACK_POINTER) != 0 {
            return Some(match self.name(file, address)? {
                // These leave the goroutine behind, free to run elsewhere, and clear the frame pointer.
                b"runtime.mcall" | b"runtime.morestack" => GoFrame::Outermost,
                b"runtime.sigtramp" => GoFrame::SwitchesStacks,
                _ if flags & IS_TOP_FRAME != 0 => GoFrame::Outermost,
                _ => GoFrame::SwitchesStacks,
            });
        }
        // Pairs of varints: a zigzag change of the size, and how many instructions it holds for.
        let table = u32_at(entry, 16).filter(|&offset| offset != 0)?;
        let table = file.get(self.value_tables + table as usize..)?;
        let mut bytes = EndianSlice::new(&table[..table.len().min(LONGEST_VALUE_TABLE)], LittleEndian);
        let (mut size, mut reached) = (-1_i64, 0_u64);
        while reached <= into_function {
            let change = varint(&mut bytes).filter(|&change| change != 0)?;
            size += i64::from(change >> 1) ^ -i64::from(change & 1);
            reached += u64::from(varint(&mut bytes)?) * self.instruction_step;
        }
        u32::try_from(size).ok().map(GoFrame::Sized)
    }

    /// The function's entry in the table, and how far into the function the address is.
    fn function<'a>(&self, file: &'a [u8], address: FileAddress) -> Option<(&'a [u8], u64)> {
        let offset = address.0.checked_sub(self.text_start)?;
        let table = file.get(self.functions..)?;
        // One more pair marks the end of the last function.
        let pairs = table.as_chunks::<8>().0.get(..=self.function_count)?;
        let start = |pair: &[u8; 8]| u32_at(pair, 0).map_or(0, u64::from);
        let index = pairs.partition_point(|pair| start(pair) <= offset).checked_sub(1)?;
        let pair = pairs[..self.function_count].get(index)?;
        Some((table.get(u32_at(pair, 4)? as usize..)?, offset.checked_sub(start(pair))?))
    }
}

/// An external linker folds the table of a position-independent program into another section.
fn merged_table(elf: &Elf<'_>) -> Option<Span> {
    elf.section_by_name(".go.buildinfo")?;
    let section = Span::of_section(elf, ".data.rel.ro")?;
    let is_header = |word: &[u8; 8]| matches!(word, [0xf0 | 0xf1, 0xff, 0xff, 0xff, 0, 0, 1 | 4, 8]);
    let at =
        8 * section.bytes(elf.data()).as_chunks().0.iter().take(MOST_SEARCHED_WORDS).position(is_header)?;
    let address = section.address.wrapping_add(at as u64);
    Some(Span { address, in_file: section.in_file.start + at..section.in_file.end })
}

/// From Go 1.26 on, only `runtime.moduledata` has it, 22 words after its pointer to the table.
fn text_start_in_module_data(elf: &Elf<'_>, table_address: u64) -> Option<u64> {
    let module = Span::of_section(elf, ".go.module")?.bytes(elf.data());
    u64_at(module, 22 * 8).filter(|_| u64_at(module, 0) == Some(table_address))
}

fn varint(bytes: &mut EndianSlice<'_, LittleEndian>) -> Option<u32> {
    bytes.read_uleb128_u32().ok()
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..)?.first_chunk().copied().map(u64::from_le_bytes)
}
