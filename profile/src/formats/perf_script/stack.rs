//! The frames of the sample that is being read.

use hashbrown::HashMap;

use super::frame::parse_frame;
use crate::formats::{FormatError, ProfileSet};
use crate::{Frame, FrameId, SourceLine};

/// The cache is emptied at this size, so that memory follows the stacks and not the file.
const CACHE_BYTES: usize = 32 << 20;
const CACHE_ENTRY_BYTES: usize = 96;

#[derive(Clone, Copy)]
struct Level {
    frame: FrameId,
    address: u64,
    is_inlined: bool,
}

#[derive(Default)]
pub(super) struct Stack {
    leaf_first: Vec<Level>,
    wants_addresses: bool,
    /// Most lines recur, so each is parsed once. The key leaves out the address, which differs from
    /// process to process.
    known_lines: HashMap<Box<[u8]>, Vec<Level>>,
    cached_bytes: usize,
    /// An inlined frame and its caller, and the frame with the caller's module.
    placed: HashMap<(FrameId, FrameId), FrameId>,
}

impl Stack {
    pub fn new(wants_addresses: bool) -> Self {
        Self { wants_addresses, ..Self::default() }
    }

    pub fn depth(&self) -> usize {
        self.leaf_first.len()
    }

    pub fn clear(&mut self) {
        self.leaf_first.clear();
    }

    /// Adds the caller of the frames so far.
    #[inline]
    pub fn push(&mut self, address: u64, text: &[u8], set: &mut ProfileSet<'_>) -> Result<(), FormatError> {
        match self.known_lines.get(text) {
            Some(levels) => self.leaf_first.extend(levels.iter().map(|&level| Level { address, ..level })),
            None => self.push_new(address, text, set)?,
        }
        Ok(())
    }

    fn push_new(&mut self, address: u64, text: &[u8], set: &mut ProfileSet<'_>) -> Result<(), FormatError> {
        let line = parse_frame(address, text, self.wants_addresses, set.work)?;
        let is_named_by_address = line.frames[0].address.is_some();
        let levels = (line.frames.into_iter())
            .map(|frame| Ok(Level { frame: set.frame_id(frame)?, address, is_inlined: line.is_inlined }))
            .collect::<Result<Vec<_>, FormatError>>()?;
        self.leaf_first.extend(&levels);
        if !is_named_by_address {
            self.cached_bytes += text.len() + CACHE_ENTRY_BYTES;
            if self.cached_bytes > CACHE_BYTES {
                self.known_lines.clear();
                self.cached_bytes = 0;
            }
            self.known_lines.insert(text.into(), levels);
        }
        Ok(())
    }

    /// Applies a source line to the frame above it.
    pub fn place_last(
        &mut self,
        source: Option<SourceLine>,
        is_inlined: bool,
        set: &mut ProfileSet<'_>,
    ) -> Result<(), FormatError> {
        let Some(last) = self.leaf_first.last_mut() else { return Ok(()) };
        last.is_inlined |= is_inlined;
        if source.is_some() {
            last.frame = set.frame_id(Frame { source, ..set.frame(last.frame).clone() })?;
        }
        Ok(())
    }

    /// An inlined function gets the module of the function at the same address. With no such function, it was
    /// really called: perf also says `(inlined)` where a function's symbol and its DWARF name differ.
    pub fn root_first(
        &mut self,
        set: &mut ProfileSet<'_>,
    ) -> Result<impl Iterator<Item = FrameId> + use<'_>, FormatError> {
        for index in (1..self.leaf_first.len()).rev() {
            let (inner, outer) = (self.leaf_first[index - 1], self.leaf_first[index]);
            if !inner.is_inlined || inner.address != outer.address {
                continue;
            }
            self.leaf_first[index - 1].frame = match self.placed.get(&(inner.frame, outer.frame)) {
                Some(&frame) => frame,
                None => {
                    let module = set.frame(outer.frame).module.clone();
                    let mut frame = Frame { module, ..set.frame(inner.frame).clone() };
                    frame.source.get_or_insert_default().is_inlined = true;
                    let frame = set.frame_id(frame)?;
                    self.placed.insert((inner.frame, outer.frame), frame);
                    frame
                }
            };
        }
        Ok(self.leaf_first.iter().rev().map(|level| level.frame))
    }
}
