//! Finds a binary's DWARF: in itself or its debug file, and in the file that `dwz` has moved shared parts to.

use std::rc::Rc;

use gimli::SectionId::{self, *};

use super::reader::{Blocks, Content, Reader};
use crate::binary::steps::Steps;
use crate::binary::{Binary, Bytes, Elf, Flaw, debug_file};

const USED: [SectionId; 10] = [
    DebugAbbrev,
    DebugAddr,
    DebugAranges,
    DebugInfo,
    DebugLine,
    DebugLineStr,
    DebugRanges,
    DebugRngLists,
    DebugStr,
    DebugStrOffsets,
];
const LARGEST_INFO: usize = 1 << 30;
/// Of all the compressed sections that a binary needs, which stay in our memory. Those of glibc take 3 MB.
const MOST_PACKED_BYTES: usize = 8 << 20;
const MOST_UNPACKED_BYTES: u64 = 64 << 20;

pub struct Sections {
    pub dwarf: gimli::Dwarf<Reader>,
    pub heap_bytes: usize,
}

impl Sections {
    /// `None` where the host has no DWARF for it.
    pub fn load(binary: &Binary, steps: &Rc<Steps>) -> Result<Option<Self>, Flaw> {
        let elf = Elf::parse(binary.bytes())?;
        let has_dwarf = |elf: &Elf<'_>| elf.stored_debug_section("info").is_some();
        // It gets a mapping of its own, since a binary that we held on to would never be closed.
        let file =
            if has_dwarf(&elf) { Some(binary.map_again()?) } else { debug_file::separate(binary, &elf) };
        let Some(file) = file.map(Rc::new) else { return Ok(None) };
        let elf = Elf::parse(&file)?;
        if !has_dwarf(&elf) {
            return Ok(None);
        }
        let shared = debug_file::supplementary(binary, &elf).map(Rc::new);
        let mut loader = Loader { steps, heap_bytes: 0, unpacked_bytes: 0 };
        let mut dwarf = loader.load(&file)?;
        if let Some(shared) = shared {
            dwarf.set_sup(loader.load(&shared)?);
        }
        Ok(Some(Self { dwarf, heap_bytes: loader.heap_bytes }))
    }
}

struct Loader<'a> {
    steps: &'a Rc<Steps>,
    heap_bytes: usize,
    unpacked_bytes: u64,
}

impl Loader<'_> {
    fn load(&mut self, file: &Rc<Bytes>) -> Result<gimli::Dwarf<Reader>, Flaw> {
        let elf = Elf::parse(file)?;
        let find = |id: SectionId| elf.stored_debug_section(id.name().strip_prefix(".debug_")?);
        // Nothing is unpacked of a file that is plainly too large.
        let mut packed_bytes = self.heap_bytes;
        for packed in USED.into_iter().filter_map(|id| find(id)?.packed) {
            packed_bytes += packed.data.len();
            self.unpacked_bytes = self.unpacked_bytes.saturating_add(packed.uncompressed_size);
        }
        if packed_bytes > MOST_PACKED_BYTES
            || self.unpacked_bytes > MOST_UNPACKED_BYTES
            || find(DebugInfo).is_some_and(|info| info.span.in_file.len() > LARGEST_INFO)
        {
            return Err(Flaw::LargeDebugInfo);
        }
        gimli::Dwarf::load(|id| {
            let content = match find(id).filter(|_| USED.contains(&id)).map(|it| (&it.span, it.packed)) {
                Some((_, Some(packed))) => {
                    // Small blocks do not pack as tightly as one stream.
                    let room = (MOST_PACKED_BYTES * 3 / 2).saturating_sub(self.heap_bytes);
                    let blocks = Blocks::repack(packed, room, self.steps).ok_or(Flaw::LargeDebugInfo)?;
                    self.heap_bytes += blocks.heap_bytes();
                    Content::Packed(blocks)
                }
                Some((span, None)) => Content::InFile(file.clone(), span.in_file.clone()),
                None => Content::InFile(file.clone(), 0..0),
            };
            Ok(Reader::new(content, self.steps))
        })
    }
}
