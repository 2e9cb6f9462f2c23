//! The names of functions and files, spelled as the server's symbol store does.

use std::path::PathBuf;
use std::sync::Arc;

use flamekeep_profile::symbols::{function_name, source_path};
use foldhash::HashMap;
use gimli::{Reader as _, UnitOffset, constants};

use super::calls::{Walk, file_in, line_in};
use super::units::{Offset, Unit, Units};
use crate::binary::steps::Steps;

/// A copy of a function refers to its origin, and that to its declaration.
const MOST_REFERENCES: usize = 16;
/// Of a map's entry and a text's head.
const ENTRY_BYTES: usize = 96;

#[derive(Default)]
pub struct Names {
    functions: HashMap<Offset, Option<Declaration>>,
    /// By unit and number.
    files: HashMap<(Offset, u32), Option<Arc<str>>>,
    pub heap_bytes: usize,
}

#[derive(Clone)]
pub struct Declaration {
    pub name: Arc<str>,
    pub file: Option<Arc<str>>,
    /// Zero where unknown.
    pub line: u32,
}

impl Names {
    pub fn function(&mut self, entry: Offset, units: &mut Units, steps: &Steps) -> Option<Declaration> {
        if let Some(known) = self.functions.get(&entry) {
            return known.clone();
        }
        let found = self.read_function(entry, units, steps);
        self.heap_bytes += ENTRY_BYTES + found.as_ref().map_or(0, |it| it.name.len());
        self.functions.insert(entry, found.clone());
        found
    }

    fn read_function(&mut self, entry: Offset, units: &mut Units, steps: &Steps) -> Option<Declaration> {
        let (mut name, mut file, mut line, mut next) = (None, None, None, Some(entry));
        for _ in 0..MOST_REFERENCES {
            let Some(offset) = next.filter(|_| name.is_none() || file.is_none() || line.is_none()) else {
                break;
            };
            let unit = units.at(offset)?;
            let mut walk =
                Walk::new(&unit, Some(UnitOffset((offset.bytes - unit.start.bytes) as usize)), steps)?;
            let entry = walk.next_if(|_| true)??;
            let first_of = |names: &[constants::DwAt]| names.iter().find_map(|&name| entry.attr_value(name));
            let names =
                [constants::DW_AT_linkage_name, constants::DW_AT_MIPS_linkage_name, constants::DW_AT_name];
            if let Some(symbol) = first_of(&names).filter(|_| name.is_none()) {
                let text = function_name(&unit.get().attr_string(symbol).ok()?.to_slice().ok()?);
                // Demangling is slow.
                steps.take(8 * text.len())?;
                name = Some(text);
            }
            file = file.or_else(|| self.file(unit.start, file_in(entry, constants::DW_AT_decl_file)?, units));
            line = line.or_else(|| line_in(entry, constants::DW_AT_decl_line));
            next = first_of(&[constants::DW_AT_abstract_origin, constants::DW_AT_specification])
                .and_then(|reference| unit.follow(reference));
        }
        Some(Declaration {
            name: name.filter(|name| !name.is_empty())?.into(),
            file,
            line: line.unwrap_or(0),
        })
    }

    pub fn file(&mut self, unit: Offset, number: u32, units: &mut Units) -> Option<Arc<str>> {
        let read = || {
            let path = units.at(unit).and_then(|unit| path_of(&unit, number));
            self.heap_bytes += ENTRY_BYTES + path.as_ref().map_or(0, |path| path.len());
            path
        };
        self.files.entry((unit, number)).or_insert_with(read).clone()
    }
}

/// As the compiler saw it, so it is the same on every host.
fn path_of(unit: &Unit, number: u32) -> Option<Arc<str>> {
    let unit = unit.get();
    let header = unit.unit.line_program.as_ref()?.header();
    // Before DWARF 5, zero means no file.
    let file = header.file(number.into()).filter(|_| number > 0 || header.version() >= 5)?;
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let mut path = PathBuf::new();
    let parts = folder.into_iter().chain([file.path_name()]).map(|part| unit.attr_string(part).ok());
    for part in unit.comp_dir.clone().map(Some).into_iter().chain(parts) {
        path.push(&*part?.to_string_lossy().ok()?);
    }
    Some(source_path(path.to_str()?).into())
}
