//! Lines and inlined calls from DWARF.
//!
//! The server reads DWARF through `addr2line`, in a process that it can end. That crate keeps all that it has
//! parsed, recurses as deep as the input says, and does not give a function's first line. So this uses gimli,
//! which lies under it, and keeps only an index of each unit that has had a sample.

mod calls;
mod index;
mod lines;
mod names;
mod reader;
mod sections;
mod units;

use std::rc::Rc;

use flamekeep_profile::SourceLine;
use flamekeep_profile::symbols::shorten_inlined_calls;
use foldhash::HashMap;
use gimli::UnitOffset;

use super::steps::Steps;
use super::{Binary, FileAddress, Flaw, Place};
use calls::{Call, InlineTree, index_functions};
use index::{CodeRange, Index};
use lines::LineIndex;
use names::Names;
use sections::Sections;
use units::{Offset, Units};

/// Of a map's entry.
const ENTRY_BYTES: usize = 96;

pub struct Dwarf {
    code: CodeRange,
    steps: Rc<Steps>,
    units: Units,
    listed_units: Index,
    /// Indexed only once an address is in none of the others.
    unlisted_starts: Vec<u32>,
    unlisted_units: Option<Index>,
    /// By unit. They are empty for a damaged one.
    functions: HashMap<Offset, Index>,
    lines: HashMap<Offset, LineIndex>,
    index_bytes: usize,
    /// By unit, and the function's offset in it.
    trees: HashMap<(Offset, usize), Option<InlineTree>>,
    tree_bytes: usize,
    names: Names,
}

impl Dwarf {
    pub fn load(binary: &Binary, steps: &Rc<Steps>) -> Result<Option<Self>, Flaw> {
        let Some((code, sections)) = CodeRange::of(binary).zip(Sections::load(binary, steps)?) else {
            return Ok(None);
        };
        let units = Units::new(sections.dwarf, steps);
        let (listed_units, unlisted_starts) = units.listed(&code).ok_or(Flaw::LargeDebugInfo)?;
        Ok(Some(Self {
            index_bytes: sections.heap_bytes + units.index_bytes() + listed_units.heap_bytes(),
            code,
            steps: steps.clone(),
            units,
            listed_units,
            unlisted_starts,
            unlisted_units: None,
            functions: HashMap::default(),
            lines: HashMap::default(),
            trees: HashMap::default(),
            tree_bytes: 0,
            names: Names::default(),
        }))
    }

    pub fn places(&mut self, FileAddress(address): FileAddress) -> Option<Vec<Place>> {
        let offset = self.code.offset(address)?;
        let (unit, calls) = self.calls_in(self.listed_units.find(offset), offset).or_else(|| {
            let unit = self.unlisted_units().find(offset);
            self.calls_in(unit, offset)
        })?;
        // Each is at the line of the call that follows it.
        let sites = calls[1..].iter().map(Some).chain([None]);
        let mut calls: Vec<(&Call, Option<&Call>)> = calls.iter().zip(sites).collect();
        shorten_inlined_calls(&mut calls);

        let place = |(depth, (call, site)): (usize, (&Call, Option<&Call>))| {
            let function = self.names.function(call.callee, &mut self.units, &self.steps)?;
            let (file, line) = match site {
                Some(site) => (site.file, site.line),
                None => self.line(unit, address).map_or((None, 0), |(file, line)| (Some(file), line)),
            };
            let file = file.and_then(|number| self.names.file(unit, number, &mut self.units));
            let source = SourceLine {
                file: file.or(function.file).unwrap_or_default(),
                line,
                start_line: function.line,
                is_inlined: depth > 0,
            };
            Some(Place { function: function.name, source })
        };
        calls.into_iter().enumerate().map(place).collect()
    }

    fn unlisted_units(&mut self) -> &Index {
        self.unlisted_units.get_or_insert_with(|| {
            let starts = std::mem::take(&mut self.unlisted_starts);
            let index = self.units.index(&starts, &self.code).unwrap_or_default();
            self.index_bytes += index.heap_bytes();
            index
        })
    }

    /// `None` unless a function of the unit has the offset.
    fn calls_in(&mut self, unit: Option<usize>, offset: u32) -> Option<(Offset, Vec<Call>)> {
        let Self { code, steps, units, .. } = self;
        let unit = Offset::new(unit?, false)?;
        let functions = self.functions.entry(unit).or_insert_with(|| {
            let index = units.at(unit).and_then(|it| index_functions(&it, code, steps)).unwrap_or_default();
            self.index_bytes += ENTRY_BYTES + index.heap_bytes();
            index
        });
        let function = functions.find(offset)?;
        let tree = self.trees.entry((unit, function)).or_insert_with(|| {
            let tree = units.at(unit).and_then(|it| InlineTree::read(&it, UnitOffset(function), code, steps));
            self.tree_bytes += ENTRY_BYTES + tree.as_ref().map_or(0, InlineTree::heap_bytes);
            tree
        });
        Some((unit, tree.as_ref()?.calls_at(offset, steps).filter(|calls| !calls.is_empty())?))
    }

    fn line(&mut self, unit: Offset, address: u64) -> Option<(u32, u32)> {
        let unit = self.units.at(unit)?;
        let lines = self.lines.entry(unit.start).or_insert_with(|| {
            let lines = LineIndex::read(&unit, &self.code).unwrap_or_default();
            self.index_bytes += ENTRY_BYTES + lines.heap_bytes();
            lines
        });
        lines.find(&unit, &self.code, address)
    }

    pub fn index_bytes(&self) -> usize {
        self.index_bytes + size_of_val(&*self.unlisted_starts)
    }

    pub fn detail_bytes(&self) -> usize {
        self.tree_bytes + self.names.heap_bytes + self.units.open_bytes
    }

    pub fn forget_details(&mut self) {
        (self.trees, self.tree_bytes, self.names) = Default::default();
        self.units.close_all();
    }
}
