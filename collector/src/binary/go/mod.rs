//! The function table that Go's runtime needs, and that stripping therefore leaves in. It gives names, and
//! at each instruction the size of the frame, the line and the inlined calls. Go's `debug/gosym` and
//! `runtime/symtab.go` define it.

mod find;
mod inline_tree;
mod lines;
#[cfg(test)]
mod tests;

use gimli::{EndianSlice, LittleEndian, Reader};

pub(super) use lines::GoLines;

use super::steps::Steps;
use super::{FileAddress, text_at};

const LONGEST_VALUE_TABLE: usize = 64 << 10;
const IS_TOP_FRAME: u8 = 1;
const WRITES_STACK_POINTER: u8 = 2;

/// All offsets are from the start of the file.
pub struct GoTable {
    version: Version,
    /// Those of the table itself.
    address: u64,
    in_file: usize,
    length: u64,
    /// What the functions' starts are relative to.
    text_start: u64,
    instruction_step: u64,
    function_count: usize,
    names: usize,
    value_tables: usize,
    /// For each file's number, the offset of its name from `file_names`.
    file_offsets: usize,
    file_names: usize,
    /// For each function its start and the offset of its entry, and then the end of the last.
    pairs: usize,
    /// What those offsets are from.
    entries: usize,
    /// The size of each half of a pair, and of an entry's first field.
    field_bytes: usize,
    /// Takes the place of the pairs' starts, where the linker has left those to the loader.
    relocated_starts: Vec<u64>,
}

/// By the release that began to write it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Version {
    V1_2,
    V1_16,
    V1_18,
    V1_20,
}

impl Version {
    /// Where an entry's fixed fields end, after its first.
    fn lists_field(self) -> usize {
        match self {
            Self::V1_2 => 32,
            Self::V1_16 | Self::V1_18 => 36,
            Self::V1_20 => 40,
        }
    }

    /// Where its flags are. They are zero before Go 1.17.
    fn flags_field(self) -> Option<usize> {
        (self > Self::V1_2).then(|| self.lists_field() - 3)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum GoFrame {
    /// The first function of a goroutine or of a scheduler's stack.
    Outermost,
    /// Moves to another stack, where only the frame pointer leads.
    SwitchesStacks,
    /// The function has moved the stack pointer down by this many bytes.
    Sized(u32),
}

struct Function<'a> {
    start: u64,
    /// Its entry, after the first field.
    fields: &'a [u8],
}

impl GoTable {
    pub fn name<'a>(&self, file: &'a [u8], address: FileAddress) -> Option<&'a [u8]> {
        self.name_of(file, &self.function(file, address)?)
    }

    pub fn function_start(&self, file: &[u8], address: FileAddress) -> Option<FileAddress> {
        self.function(file, address).map(|function| FileAddress(function.start))
    }

    pub fn frame(&self, file: &[u8], address: FileAddress) -> Option<GoFrame> {
        let function = self.function(file, address)?;
        let flags = self.version.flags_field().map_or(Some(0), |at| function.fields.get(at).copied())?;
        let in_runtime = self.name_of(file, &function)?.strip_prefix(b"runtime.");
        match in_runtime.unwrap_or_default() {
            // These leave the goroutine behind, free to run elsewhere, and clear the frame pointer.
            b"mcall" | b"morestack" => Some(GoFrame::Outermost),
            b"sigtramp" => Some(GoFrame::SwitchesStacks),
            _ if flags & IS_TOP_FRAME != 0 => Some(GoFrame::Outermost),
            _ if flags & WRITES_STACK_POINTER != 0 => Some(GoFrame::SwitchesStacks),
            // The runtime itself knew these by name, until it had flags.
            b"goexit" | b"mstart" | b"rt0_go" => Some(GoFrame::Outermost),
            b"systemstack"
            | b"asmcgocall"
            | b"cgocallback_gofunc"
            | b"cgocallback"
            | b"nanotime1"
            | b"walltime1"
            | b"nanotime"
            | b"walltime" => Some(GoFrame::SwitchesStacks),
            _ => self.frame_size(file, &function, address.0 - function.start).map(GoFrame::Sized),
        }
    }

    fn name_of<'a>(&self, file: &'a [u8], function: &Function<'_>) -> Option<&'a [u8]> {
        text_at(file, self.names + field(function.fields, 0, 4)? as usize)
    }

    fn frame_size(&self, file: &[u8], function: &Function<'_>, into_function: u64) -> Option<u32> {
        let mut sizes = self.values(file, field(function.fields, 12, 4)?);
        u32::try_from(sizes.find(|&(end, _)| into_function < end)?.1).ok()
    }

    fn value_at(&self, file: &[u8], table: u64, into_function: u64, steps: &Steps) -> Option<i32> {
        let mut values = self.values(file, table).take_while(|_| steps.take(1).is_some());
        values.find(|&(end, _)| into_function < end).map(|(_, value)| value)
    }

    /// Each with how far into the function it holds. A table has pairs of varints: a zigzag change of the
    /// value, and a number of instructions.
    fn values(&self, file: &[u8], table: u64) -> impl Iterator<Item = (u64, i32)> {
        let table = file.get(self.value_tables + table as usize..).filter(|_| table != 0).unwrap_or_default();
        let mut bytes = EndianSlice::new(&table[..table.len().min(LONGEST_VALUE_TABLE)], LittleEndian);
        let (mut value, mut end) = (-1_i32, 0_u64);
        std::iter::from_fn(move || {
            let change = bytes.read_uleb128_u32().ok().filter(|&change| change != 0 || end == 0)?;
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end += u64::from(bytes.read_uleb128_u32().ok()?) * self.instruction_step;
            Some((end, value))
        })
    }

    fn function<'a>(&self, file: &'a [u8], FileAddress(address): FileAddress) -> Option<Function<'a>> {
        let (mut low, mut high) = (0, self.function_count);
        let mut start = self.start(file, low).filter(|&start| start <= address)?;
        self.start(file, high).filter(|&end| address < end)?;
        while high - low > 1 {
            let middle = low.midpoint(high);
            match self.start(file, middle)? {
                found if found <= address => (low, start) = (middle, found),
                _ => high = middle,
            }
        }
        let entry = field(file, self.pairs + (2 * low + 1) * self.field_bytes, self.field_bytes)?;
        let fields = file.get(self.entries..)?.get(entry as usize..)?.get(self.field_bytes..)?;
        Some(Function { start, fields })
    }

    fn start(&self, file: &[u8], index: usize) -> Option<u64> {
        let in_file = || field(file, self.pairs + 2 * index * self.field_bytes, self.field_bytes);
        self.relocated_starts.get(index).copied().or_else(in_file)?.checked_add(self.text_start)
    }
}

fn field(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    EndianSlice::new(bytes.get(at..)?, LittleEndian).read_address(size as u8).ok()
}
