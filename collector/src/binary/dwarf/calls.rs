//! A unit's functions, and the calls that are inlined in one of them.

use std::ops::Range;

use gimli::{Abbreviation, AttributeValue, DebuggingInformationEntry, EntriesRaw, UnitOffset, constants};

use super::index::{CodeRange, Index};
use super::reader::Reader;
use super::units::{Offset, Unit};
use crate::binary::steps::Steps;

/// In one function.
const MOST_RANGES: usize = 1 << 18;

pub type Entry = DebuggingInformationEntry<Reader>;

/// The offsets of a unit's functions within it.
pub fn index_functions(unit: &Unit, code: &CodeRange, steps: &Steps) -> Option<Index> {
    let mut index = Index::default();
    let mut walk = Walk::new(unit, None, steps)?;
    while !walk.entries.is_empty() {
        let offset = walk.entries.next_offset();
        if let Some(entry) = walk.next_if(|it| it.tag() == constants::DW_TAG_subprogram)? {
            for_each_range(unit, entry, code, |range| index.add(range.start, offset.0))?;
        }
    }
    Some(index.sorted())
}

pub struct InlineTree {
    /// The first is the function itself.
    calls: Vec<Call>,
    /// Each with the number of its call. A caller's come before its callees'.
    ranges: Vec<(Range<u32>, u32)>,
}

#[derive(Clone, Copy)]
pub struct Call {
    /// Where the function that is called is described.
    pub callee: Offset,
    /// Those of the call, in its caller.
    pub file: Option<u32>,
    pub line: u32,
    parent: Option<u32>,
}

impl InlineTree {
    pub fn read(unit: &Unit, function: UnitOffset, code: &CodeRange, steps: &Steps) -> Option<Self> {
        let mut tree = Self { calls: Vec::new(), ranges: Vec::new() };
        let mut walk = Walk::new(unit, Some(function), steps)?;
        // The calls that the walk is inside, with their depths.
        let mut open: Vec<(isize, u32)> = Vec::new();
        while tree.calls.is_empty() || walk.entries.next_depth() > 0 {
            let (depth, offset) = (walk.entries.next_depth(), walk.entries.next_offset());
            open.truncate(open.partition_point(|&(outer, _)| outer < depth));
            let tags = [constants::DW_TAG_subprogram, constants::DW_TAG_inlined_subroutine];
            let Some(entry) = walk.next_if(|it| tags.contains(&it.tag()))? else { continue };
            let number = tree.calls.len() as u32;
            let origin = entry.attr_value(constants::DW_AT_abstract_origin).filter(|_| number > 0);
            tree.calls.push(Call {
                callee: origin.map_or(unit.offset_of(offset), |origin| unit.follow(origin))?,
                file: file_in(entry, constants::DW_AT_call_file),
                line: line_in(entry, constants::DW_AT_call_line).unwrap_or(0),
                // A function that is nested in the source has code of its own, so it is made its own parent.
                parent: open.last().map(|&(_, it)| if entry.tag() == tags[0] { number } else { it }),
            });
            open.push((depth, number));
            for_each_range(unit, entry, code, |range| {
                (tree.ranges.len() < MOST_RANGES).then(|| tree.ranges.push((range, number)))
            })?;
            (tree.calls.len() < MOST_RANGES).then_some(())?;
        }
        tree.calls.shrink_to_fit();
        tree.ranges.shrink_to_fit();
        Some(tree)
    }

    /// From the function to the innermost call. Empty if the function does not reach the offset.
    pub fn calls_at(&self, offset: u32, steps: &Steps) -> Option<Vec<Call>> {
        steps.take(self.ranges.len() / 4)?;
        let (mut calls, mut innermost) = (Vec::new(), None);
        for &(_, number) in self.ranges.iter().filter(|(range, _)| range.contains(&offset)) {
            if self.calls[number as usize].parent == innermost {
                calls.push(self.calls[number as usize]);
                innermost = Some(number);
            }
        }
        Some(calls)
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.calls) + size_of_val(&*self.ranges)
    }
}

/// Goes through entries, and parses only those that are wanted.
pub struct Walk<'a> {
    entries: EntriesRaw<'a, Reader>,
    entry: Entry,
    steps: &'a Steps,
}

impl<'a> Walk<'a> {
    pub fn new(unit: &'a Unit, from: Option<UnitOffset>, steps: &'a Steps) -> Option<Self> {
        Some(Self { entries: unit.get().unit.entries_raw(from).ok()?, entry: Entry::null(), steps })
    }

    /// `None` if the unit is damaged, and `Some(None)` for an entry that is passed over.
    pub fn next_if(&mut self, is_wanted: impl Fn(&Abbreviation) -> bool) -> Option<Option<&Entry>> {
        let Some(abbreviation) = self.entries.read_abbreviation().ok()? else { return Some(None) };
        // An attribute need not take a byte.
        self.steps.take(abbreviation.attributes().len() / 2)?;
        if !is_wanted(abbreviation) {
            return self.entries.skip_attributes(abbreviation.attributes()).ok().map(|()| None);
        }
        self.entry.tag = abbreviation.tag();
        self.entries.read_attributes(abbreviation.attributes(), &mut self.entry.attrs).ok()?;
        Some(Some(&self.entry))
    }
}

fn for_each_range(
    unit: &Unit,
    entry: &Entry,
    code: &CodeRange,
    mut take: impl FnMut(Range<u32>) -> Option<()>,
) -> Option<()> {
    let mut ranges = unit.get().die_ranges(entry).ok()?;
    while let Some(range) = ranges.next().ok()? {
        code.offsets(range).map_or(Some(()), &mut take)?;
    }
    Some(())
}

pub fn file_in(entry: &Entry, attribute: constants::DwAt) -> Option<u32> {
    let AttributeValue::FileIndex(number) = entry.attr_value(attribute)? else { return None };
    number.try_into().ok()
}

pub fn line_in(entry: &Entry, attribute: constants::DwAt) -> Option<u32> {
    entry.attr(attribute)?.udata_value()?.try_into().ok()
}
