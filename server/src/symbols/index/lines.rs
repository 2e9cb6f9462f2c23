//! The source lines and inlined calls of a file's instructions, from its own DWARF. Other files that it
//! names, such as split or supplementary debug files, are never opened.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use addr2line::{Context, Location};
use anyhow::{Context as _, Result};
use flamekeep_profile::symbols::{function_name, shorten_inlined_calls, source_path};
use gimli::{DwarfSections, EndianSlice, LittleEndian, SectionId};
use hashbrown::HashMap;
use object::{Object, ObjectSection};

use super::Elf;
use crate::store::{Place, Run};

pub type Sections<'a> = DwarfSections<Cow<'a, [u8]>>;

pub fn load<'a>(elf: &Elf<'a>) -> Result<Sections<'a>> {
    // Where variables are is a large part of DWARF, and of no use here.
    let unused =
        [SectionId::DebugLoc, SectionId::DebugLocLists, SectionId::DebugMacro, SectionId::DebugTypes];
    DwarfSections::load(|id| match elf.section_by_name(id.name()).filter(|_| !unused.contains(&id)) {
        Some(section) => section
            .uncompressed_data()
            .with_context(|| format!("its {} is damaged, or too large for --symbol-memory", id.name())),
        None => Ok(Cow::default()),
    })
}

pub struct Lines<'a> {
    context: Context<EndianSlice<'a, LittleEndian>>,
    texts: Texts<'a>,
    pub first_error: Option<gimli::Error>,
}

#[derive(Default)]
struct Texts<'a> {
    names: HashMap<&'a [u8], Arc<str>>,
    files: HashMap<String, Arc<str>>,
}

impl<'a> Lines<'a> {
    pub fn new(sections: &'a Sections<'_>) -> Result<Self> {
        let dwarf = sections.borrow(|section| EndianSlice::new(section, LittleEndian));
        let context = Context::from_dwarf(dwarf).context("its debug information is damaged")?;
        Ok(Self { context, texts: Texts::default(), first_error: None })
    }

    /// In ascending order and apart.
    pub fn within(&mut self, function: &Range<u64>) -> Vec<Run> {
        let rows = self.context.find_location_range(function.start, function.end);
        let rows = rows.map_err(|error| self.first_error.get_or_insert(error));
        let mut rows: Vec<_> = rows.into_iter().flatten().collect();
        rows.sort_by_key(|&(start, ..)| start);
        let mut runs: Vec<Run> = Vec::new();
        for (start, length, location) in rows {
            let reached = runs.last().map_or(function.start, |run| run.addresses.end);
            let addresses = start.max(reached)..start.saturating_add(length).min(function.end);
            if addresses.is_empty() {
                continue;
            }
            let mut places = self.texts.places_at(&self.context, addresses.start).unwrap_or_else(|error| {
                self.first_error.get_or_insert(error);
                Vec::new()
            });
            if places.is_empty() {
                places.push(self.texts.place(None, Some(location)));
            }
            match runs
                .last_mut()
                .filter(|last| last.addresses.end == addresses.start && last.places == places)
            {
                Some(last) => last.addresses.end = addresses.end,
                None => runs.push(Run { addresses, places }),
            }
        }
        runs
    }

    pub fn into_files(self) -> BTreeSet<String> {
        self.texts.files.into_values().filter(|file| !file.is_empty()).map(|file| file.to_string()).collect()
    }
}

impl<'a> Texts<'a> {
    fn places_at(
        &mut self,
        context: &Context<EndianSlice<'a, LittleEndian>>,
        address: u64,
    ) -> gimli::Result<Vec<Place>> {
        let (mut frames, mut places) = (context.find_frames(address).skip_all_loads()?, Vec::new());
        while let Some(frame) = frames.next()? {
            places.push(self.place(frame.function.map(|function| function.name.slice()), frame.location));
        }
        places.reverse();
        shorten_inlined_calls(&mut places);
        Ok(places)
    }

    fn place(&mut self, symbol: Option<&'a [u8]>, location: Option<Location<'_>>) -> Place {
        let symbol = symbol.unwrap_or_default();
        let (file, line) = location.map_or((None, None), |location| (location.file, location.line));
        let file = file.unwrap_or_default();
        Place {
            function: self.names.entry(symbol).or_insert_with(|| function_name(symbol).into()).clone(),
            file: self.files.entry_ref(file).or_insert_with(|| source_path(file).into()).clone(),
            line: line.unwrap_or(0),
        }
    }
}
