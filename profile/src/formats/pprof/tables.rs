//! Follows a pprof file's references, checking each.

use std::sync::Arc;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::{damaged, proto};
use crate::formats::names::{frame_name, module_name};
use crate::formats::{FormatError, ProfileSet, Work};
use crate::{CodeAddress, Frame, FrameId, FrameKind, SourceLine};

/// Where an x86-64 executable that is not position-independent is loaded. Its symbols have the
/// addresses that it runs at.
const FIXED_LOAD_ADDRESS: u64 = 0x40_0000;

pub(super) struct Tables<'m> {
    strings: Vec<Arc<str>>,
    mappings: HashMap<u64, &'m proto::Mapping>,
    locations: HashMap<u64, &'m proto::Location>,
    functions: HashMap<u64, &'m proto::Function>,
    /// By string index.
    names: HashMap<i64, Arc<str>>,
    /// By location id, innermost first.
    frames: HashMap<u64, Vec<FrameId>>,
}

impl<'m> Tables<'m> {
    pub fn new(message: &'m proto::Profile) -> Result<Self, FormatError> {
        if message.string_table.first().is_none_or(|first| !first.is_empty()) {
            return Err(damaged("its string table is missing"));
        }
        Ok(Self {
            strings: message.string_table.iter().map(|text| String::from_utf8_lossy(text).into()).collect(),
            mappings: message.mapping.iter().map(|mapping| (mapping.id, mapping)).collect(),
            locations: message.location.iter().map(|location| (location.id, location)).collect(),
            functions: message.function.iter().map(|function| (function.id, function)).collect(),
            names: HashMap::new(),
            frames: HashMap::new(),
        })
    }

    pub fn string(&self, index: i64) -> Result<Arc<str>, FormatError> {
        let text = usize::try_from(index).ok().and_then(|index| self.strings.get(index));
        text.cloned().ok_or_else(|| missing("string", index))
    }

    /// The frames at one address, innermost first.
    pub fn frames(&mut self, location_id: u64, set: &mut ProfileSet<'_>) -> Result<&[FrameId], FormatError> {
        if !self.frames.contains_key(&location_id) {
            let location =
                *self.locations.get(&location_id).ok_or_else(|| missing("location", location_id))?;
            let frames = self.make_frames(location, set)?;
            self.frames.insert(location_id, frames);
        }
        Ok(&self.frames[&location_id])
    }

    fn make_frames(
        &mut self,
        location: &proto::Location,
        set: &mut ProfileSet<'_>,
    ) -> Result<Vec<FrameId>, FormatError> {
        // pprof itself passes over a mapping that is not there.
        let mapping =
            self.mappings.get(&location.mapping_id).map_or_else(Default::default, |&&mapping| mapping);
        let path = self.string(mapping.filename)?;
        set.spend(path.len())?;
        let module: Arc<str> = module_name(&path).into();
        let kind = if module.starts_with("[kernel") { FrameKind::Kernel } else { FrameKind::Function };

        let mut frames = Vec::new();
        for (line, number) in location.line.iter().zip(1..).filter(|(line, _)| line.function_id != 0) {
            let function = **self
                .functions
                .get(&line.function_id)
                .ok_or_else(|| missing("function", line.function_id))?;
            let name = self.name(&function, set.work)?;
            if name.is_empty() {
                continue;
            }
            let source = SourceLine {
                file: self.string(function.filename)?,
                line: line.line.try_into().unwrap_or(0),
                start_line: function.start_line.try_into().unwrap_or(0),
                is_inlined: number < location.line.len(),
            };
            let source = Some(source).filter(|source| *source != SourceLine::default());
            frames.push(set.frame_id(Frame { source, ..Frame::new(kind, name, module.clone()) })?);
        }
        if frames.is_empty() {
            let (offset, is_file_offset) =
                binary_address(location.address, mapping.memory_start, mapping.file_offset);
            let build_id = self.string(mapping.build_id)?.to_ascii_lowercase().into();
            let address = (location.address != 0).then_some(CodeAddress { build_id, offset, is_file_offset });
            frames.push(set.frame_id(Frame::unnamed(&module, address))?);
        }
        Ok(frames)
    }

    fn name(&mut self, function: &proto::Function, work: &mut Work) -> Result<Arc<str>, FormatError> {
        let index = if function.name == 0 { function.system_name } else { function.name };
        let name = self.string(index)?;
        Ok(match self.names.entry(index) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(slot) => slot.insert(frame_name(&name, work)?.into()).clone(),
        })
    }
}

/// An address in a process, as one of the binary that is mapped there, and whether that is an offset
/// in the file. A mapping that is not placed anywhere has the binary's own addresses.
pub(in crate::formats) fn binary_address(address: u64, memory_start: u64, file_offset: u64) -> (u64, bool) {
    let bias = memory_start.wrapping_sub(file_offset);
    if bias == FIXED_LOAD_ADDRESS {
        (address, false)
    } else {
        (address.wrapping_sub(bias), memory_start != 0)
    }
}

fn missing(what: &str, id: impl std::fmt::Display) -> FormatError {
    damaged(&format!("it refers to {what} {id}, which it does not hold"))
}
