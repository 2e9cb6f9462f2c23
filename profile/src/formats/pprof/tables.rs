//! Follows a pprof file's references, checking each.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::decode::{Decoded, Location};
use super::{damaged, proto};
use crate::formats::names::{frame_name, module_name};
use crate::formats::{FormatError, ProfileSet, Work};
use crate::{CodeAddress, Frame, FrameId, FrameKind, SourceLine};

/// Where an x86-64 executable that is not position-independent is loaded. Its symbols have the
/// addresses that it runs at.
const FIXED_LOAD_ADDRESS: u64 = 0x40_0000;

pub(super) struct Tables<'d> {
    file: &'d Decoded,
    mappings: Positions,
    locations: Positions,
    functions: Positions,
    /// By the index of a function's name.
    names: Vec<Option<Arc<str>>>,
    /// By the index of a mapping's path.
    modules: HashMap<i64, Arc<str>>,
    /// Each location's part of `frames`, by its position. Empty until a sample needs it.
    location_frames: Vec<Range<usize>>,
    frames: Vec<FrameId>,
}

impl<'d> Tables<'d> {
    pub fn new(file: &'d Decoded) -> Result<Self, FormatError> {
        if file.strings.first().is_none_or(|first| !first.is_empty()) {
            return Err(damaged("its string table is missing"));
        }
        Ok(Self {
            file,
            mappings: Positions::of(file.header.mapping.iter().map(|mapping| mapping.id)),
            locations: Positions::of(file.locations.iter().map(|location| location.id)),
            functions: Positions::of(file.header.function.iter().map(|function| function.id)),
            names: vec![None; file.strings.len()],
            modules: HashMap::new(),
            location_frames: vec![0..0; file.locations.len()],
            frames: Vec::new(),
        })
    }

    pub fn string(&self, index: i64) -> Result<&'d Arc<str>, FormatError> {
        let text = usize::try_from(index).ok().and_then(|index| self.file.strings.get(index));
        text.ok_or_else(|| missing("string", index))
    }

    /// The frames at one address, innermost first.
    #[inline]
    pub fn frames(&mut self, location_id: u64, set: &mut ProfileSet<'_>) -> Result<&[FrameId], FormatError> {
        let position = self.locations.find(location_id).ok_or_else(|| missing("location", location_id))?;
        if self.location_frames[position].is_empty() {
            self.location_frames[position] = self.add_frames(&self.file.locations[position], set)?;
        }
        Ok(&self.frames[self.location_frames[position].clone()])
    }

    fn add_frames(
        &mut self,
        location: &Location,
        set: &mut ProfileSet<'_>,
    ) -> Result<Range<usize>, FormatError> {
        let (file, first) = (self.file, self.frames.len());
        // pprof itself passes over a mapping that is not there.
        let mapping = self.mappings.find(location.mapping_id);
        let mapping = mapping.map_or_else(Default::default, |position| file.header.mapping[position]);
        let path = self.string(mapping.filename)?;
        set.spend(path.len())?;
        let module = self.modules.entry(mapping.filename).or_insert_with(|| module_name(path).into()).clone();
        let kind = if module.starts_with("[kernel") { FrameKind::Kernel } else { FrameKind::Function };

        let lines = file.lines(location);
        for (line, number) in lines.iter().zip(1..).filter(|(line, _)| line.function_id != 0) {
            let function = self.functions.find(line.function_id);
            let function =
                &file.header.function[function.ok_or_else(|| missing("function", line.function_id))?];
            let name = self.name(function, set.work)?;
            if name.is_empty() {
                continue;
            }
            let source = self.source(function, line, number < lines.len())?;
            self.frames.push(set.frame_id(Frame { source, ..Frame::new(kind, name, module.clone()) })?);
        }
        if self.frames.len() == first {
            let (offset, is_file_offset) =
                binary_address(location.address, mapping.memory_start, mapping.file_offset);
            let build_id = self.string(mapping.build_id)?.to_ascii_lowercase().into();
            let address = (location.address != 0).then_some(CodeAddress { build_id, offset, is_file_offset });
            self.frames.push(set.frame_id(Frame::unnamed(&module, address))?);
        }
        Ok(first..self.frames.len())
    }

    fn name(&mut self, function: &proto::Function, work: &mut Work) -> Result<Arc<str>, FormatError> {
        let index = if function.name == 0 { function.system_name } else { function.name };
        let symbol = self.string(index)?;
        let slot = &mut self.names[index as usize];
        if let Some(name) = slot {
            return Ok(name.clone());
        }
        let name = frame_name(symbol, work)?;
        Ok(slot.insert(if *name == **symbol { symbol.clone() } else { name.into() }).clone())
    }

    fn source(
        &self,
        function: &proto::Function,
        line: &proto::Line,
        is_inlined: bool,
    ) -> Result<Option<SourceLine>, FormatError> {
        let file = self.string(function.filename)?;
        let [line, start_line] = [line.line, function.start_line].map(|line| line.try_into().unwrap_or(0));
        let is_known = !file.is_empty() || line > 0 || start_line > 0 || is_inlined;
        Ok(is_known.then(|| SourceLine { file: file.clone(), line, start_line, is_inlined }))
    }
}

/// Where each id is in its table.
enum Positions {
    /// So many entries, numbered from 1 in their order. Most writers do that, and it needs no hashing.
    Consecutive(u64),
    Scattered(HashMap<u64, usize>),
}

impl Positions {
    fn of(ids: impl ExactSizeIterator<Item = u64> + Clone) -> Self {
        let count = ids.len() as u64;
        if ids.clone().eq(1..=count) {
            Self::Consecutive(count)
        } else {
            Self::Scattered(ids.zip(0..).collect())
        }
    }

    #[inline]
    fn find(&self, id: u64) -> Option<usize> {
        match self {
            Self::Consecutive(count) => (1..=*count).contains(&id).then(|| id as usize - 1),
            Self::Scattered(positions) => positions.get(&id).copied(),
        }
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
