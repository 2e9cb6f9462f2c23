//! The line of an instruction. A unit's line program can only be run forwards, and its rows would take
//! megabytes, so only points are kept from which to run it on.

use gimli::{FileEntry, LineInstructions, LineProgram, LineProgramHeader, LineRow};

use super::index::{CodeRange, Index};
use super::reader::Reader;
use super::units::Unit;

const SPANS_A_CHECKPOINT: usize = 128;
const MOST_CHECKPOINTS: usize = 1 << 16;

#[derive(Default)]
pub struct LineIndex {
    checkpoints: Vec<Cursor>,
    /// Their numbers.
    index: Index,
}

#[derive(Clone)]
struct Cursor {
    instructions: LineInstructions<Reader>,
    row: LineRow,
    /// Whether the present sequence is of code that the linker has kept. `None` between sequences.
    is_kept: Option<bool>,
}

/// Instructions of one line.
struct Span {
    addresses: std::ops::Range<u64>,
    file: u64,
    line: u64,
}

impl LineIndex {
    /// Of a damaged program, the rows before the damage count.
    pub fn read(unit: &Unit, code: &CodeRange) -> Option<Self> {
        let header = unit.get().unit.line_program.as_ref()?.header();
        let mut cursor =
            Cursor { instructions: header.instructions(), row: LineRow::new(header), is_kept: None };
        let mut lines = Self::default();
        while lines.checkpoints.len() < MOST_CHECKPOINTS {
            let (checkpoint, mut reached) = (cursor.clone(), None);
            for Span { addresses, .. } in cursor.spans(header, code) {
                if reached.replace(addresses.end) != Some(addresses.start)
                    && let Some(start) = code.offset(addresses.start)
                {
                    lines.index.add(start, lines.checkpoints.len())?;
                }
            }
            if reached.is_none() {
                break;
            }
            lines.checkpoints.push(checkpoint);
        }
        lines.checkpoints.shrink_to_fit();
        Some(Self { index: lines.index.sorted(), ..lines })
    }

    /// The number of its file, and its line.
    pub fn find(&self, unit: &Unit, code: &CodeRange, address: u64) -> Option<(u32, u32)> {
        let header = unit.get().unit.line_program.as_ref()?.header();
        let mut cursor = self.checkpoints.get(self.index.find(code.offset(address)?)?)?.clone();
        let span = cursor.spans(header, code).find(|span| span.addresses.contains(&address))?;
        span.file.try_into().ok().zip(span.line.try_into().ok())
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.checkpoints) + self.index.heap_bytes()
    }
}

impl Cursor {
    /// As far as the next checkpoint.
    fn spans(&mut self, header: &LineProgramHeader<Reader>, code: &CodeRange) -> impl Iterator<Item = Span> {
        std::iter::from_fn(move || self.next_span(header, code)).take(SPANS_A_CHECKPOINT)
    }

    fn next_span(&mut self, header: &LineProgramHeader<Reader>, code: &CodeRange) -> Option<Span> {
        loop {
            let (last, was_kept) = (self.row, self.is_kept);
            self.row.reset(header);
            while !self
                .row
                .execute(self.instructions.next_instruction(header).ok()??, &mut Program(header))
                .ok()?
            {}
            let is_kept = was_kept.unwrap_or_else(|| code.offset(self.row.address()).is_some());
            self.is_kept = (!self.row.end_sequence()).then_some(is_kept);
            if was_kept == Some(true) && last.address() < self.row.address() {
                let line = last.line().map_or(0, u64::from);
                return Some(Span {
                    addresses: last.address()..self.row.address(),
                    file: last.file_index(),
                    line,
                });
            }
        }
    }
}

struct Program<'a>(&'a LineProgramHeader<Reader>);

impl LineProgram<Reader> for Program<'_> {
    fn header(&self) -> &LineProgramHeader<Reader> {
        self.0
    }

    /// No compiler defines a file halfway, and DWARF 5 has dropped the instruction.
    fn add_file(&mut self, _: FileEntry<Reader>) {}
}
