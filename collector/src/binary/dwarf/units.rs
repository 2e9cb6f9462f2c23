//! Which unit has an address or an entry, and the headers of the units that were last used.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use gimli::{AttributeValue, DebugInfoOffset, UnitHeader, UnitOffset, UnitRef};

use super::index::{CodeRange, Index};
use super::reader::Reader;
use crate::binary::steps::Steps;

const MOST_UNITS: usize = 1 << 18;
/// A unit is indexed in one go.
const LARGEST_UNIT: usize = 128 << 20;
/// For its abbreviations and its list of files, which grow a hundredfold as they are parsed.
const MOST_HEADER_STEPS: u64 = 1 << 18;
/// What a byte of abbreviations becomes.
const BYTES_A_STEP: usize = 12;
const OPEN_UNITS_BUDGET: usize = 1 << 20;

/// Of a unit or of an entry, in `.debug_info`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Offset {
    pub bytes: u32,
    /// Whether it is in the supplementary file.
    pub is_shared: bool,
}

impl Offset {
    pub fn new(bytes: usize, is_shared: bool) -> Option<Self> {
        Some(Self { bytes: bytes.try_into().ok()?, is_shared })
    }
}

pub struct Unit {
    pub start: Offset,
    dwarf: Arc<gimli::Dwarf<Reader>>,
    parsed: gimli::Unit<Reader>,
}

impl Unit {
    pub fn get(&self) -> UnitRef<'_, Reader> {
        self.parsed.unit_ref(&self.dwarf)
    }

    pub fn offset_of(&self, entry: UnitOffset) -> Option<Offset> {
        Offset::new((self.start.bytes as usize).checked_add(entry.0)?, self.start.is_shared)
    }

    /// The entry that one of its attributes refers to.
    pub fn follow(&self, reference: AttributeValue<Reader>) -> Option<Offset> {
        match reference {
            AttributeValue::UnitRef(entry) => self.offset_of(entry),
            AttributeValue::DebugInfoRef(entry) => Offset::new(entry.0, self.start.is_shared),
            AttributeValue::DebugInfoRefSup(entry) => Offset::new(entry.0, true),
            _ => None,
        }
    }
}

pub struct Units {
    /// The binary's own, and the supplementary one.
    files: [Option<File>; 2],
    steps: Rc<Steps>,
    open: HashMap<Offset, Option<Rc<Unit>>>,
    pub open_bytes: usize,
}

struct File {
    dwarf: Arc<gimli::Dwarf<Reader>>,
    unit_starts: Vec<u32>,
}

impl Units {
    pub fn new(dwarf: gimli::Dwarf<Reader>, steps: &Rc<Steps>) -> Self {
        let file = |dwarf: Arc<gimli::Dwarf<Reader>>| {
            let mut headers = dwarf.units();
            let starts = std::iter::from_fn(|| u32::try_from(headers.next().ok()??.offset().0).ok());
            File { unit_starts: starts.take(MOST_UNITS).collect(), dwarf }
        };
        let shared = dwarf.sup.clone();
        Self {
            files: [Some(dwarf.into()), shared].map(|it| it.map(file)),
            steps: steps.clone(),
            open: HashMap::default(),
            open_bytes: 0,
        }
    }

    /// By `.debug_aranges`, which is quick to read. Also returns the units that it leaves out, as clang does all.
    pub fn listed(&self, code: &CodeRange) -> Option<(Index, Vec<u32>)> {
        let File { dwarf, unit_starts } = self.files[0].as_ref()?;
        let (mut index, mut is_listed) = (Index::default(), vec![false; unit_starts.len()]);
        let mut headers = dwarf.debug_aranges.headers();
        while let Ok(Some(header)) = headers.next() {
            let unit = header.debug_info_offset().0;
            let Ok(number) = unit_starts.binary_search_by_key(&unit, |&it| it as usize) else { continue };
            is_listed[number] = true;
            let mut entries = header.entries();
            while let Ok(Some(entry)) = entries.next() {
                code.offsets(entry.range()).map_or(Some(()), |range| index.add(range.start, unit))?;
            }
        }
        let others = unit_starts.iter().zip(is_listed).filter(|(_, is_listed)| !is_listed);
        Some((index.sorted(), others.map(|(&start, _)| start).collect()))
    }

    /// By the units' own first entries.
    pub fn index(&self, starts: &[u32], code: &CodeRange) -> Option<Index> {
        let mut index = Index::default();
        for &bytes in starts {
            let (unit, _) = self.parse(Offset { bytes, is_shared: false });
            let Some(mut ranges) = unit.and_then(|unit| unit.get().unit_ranges().ok()) else { continue };
            while let Ok(Some(range)) = ranges.next() {
                code.offsets(range).map_or(Some(()), |range| index.add(range.start, bytes as usize))?;
            }
        }
        Some(index.sorted())
    }

    /// The unit that holds an offset.
    pub fn at(&mut self, offset: Offset) -> Option<Rc<Unit>> {
        let starts = &self.files[usize::from(offset.is_shared)].as_ref()?.unit_starts;
        let bytes = *starts[..starts.partition_point(|&start| start <= offset.bytes)].last()?;
        let start = Offset { bytes, ..offset };
        if let Some(unit) = self.open.get(&start) {
            return unit.clone();
        }
        if self.open_bytes > OPEN_UNITS_BUDGET {
            self.close_all();
        }
        let (unit, bytes) = self.parse(start);
        self.open_bytes += bytes;
        self.open.entry(start).or_insert(unit.map(Rc::new)).clone()
    }

    /// With about the memory that it takes.
    fn parse(&self, start: Offset) -> (Option<Unit>, usize) {
        let Some(File { dwarf, .. }) = &self.files[usize::from(start.is_shared)] else { return (None, 0) };
        let is_small = |header: &UnitHeader<Reader>| header.length_including_self() <= LARGEST_UNIT;
        let (parsed, steps) = self.steps.at_most(MOST_HEADER_STEPS, || {
            dwarf.unit(dwarf.unit_header(DebugInfoOffset(start.bytes as usize)).ok().filter(is_small)?).ok()
        });
        let files = parsed.iter().flat_map(|unit| &unit.line_program).map(|it| it.header().file_names());
        let bytes = files.map(size_of_val).sum::<usize>() + BYTES_A_STEP * steps as usize;
        (parsed.map(|parsed| Unit { start, dwarf: dwarf.clone(), parsed }), size_of::<Unit>() + bytes)
    }

    pub fn index_bytes(&self) -> usize {
        self.files.iter().flatten().map(|file| size_of_val(&*file.unit_starts)).sum()
    }

    pub fn close_all(&mut self) {
        (self.open, self.open_bytes) = Default::default();
    }
}
