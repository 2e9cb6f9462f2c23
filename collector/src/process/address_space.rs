//! The executable memory of one process.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::moved_code::MovedCode;
use crate::binary::{Binary, BinaryCache, FileAddress, Flaw};
use crate::host::procfs::{MappedName, MapsLine, Permissions};

/// What is at an address of a process.
#[derive(Clone, Copy)]
pub enum Code<'a> {
    Binary(&'a Arc<Binary>, FileAddress),
    /// A file, by name.
    Unreadable(&'a Arc<str>, Flaw),
    /// Executable memory that is no file.
    Jit,
}

/// Cheap to clone, as a fork does. The kernel reports no unmapping, so a mapping stays until another
/// covers it; no sample can land in it meanwhile.
#[derive(Clone, Default)]
pub struct AddressSpace(Rc<Vec<Mapping>>);

#[derive(Clone)]
struct Mapping {
    range: Range<u64>,
    /// `None` for anonymous memory.
    file: Option<Rc<MappedCode>>,
    /// Where it may be a copy of a binary's code.
    moved: Option<Rc<MovedCode>>,
}

/// A file as it was mapped. It is opened only when needed.
pub struct MappedCode {
    pub name: MappedName,
    pub(super) range: Range<u64>,
    pub(super) offset: u64,
    binary: OnceCell<Arc<Binary>>,
    /// A relative that shares the mapping may still succeed where this process has failed.
    failed_for: Cell<u32>,
    flaw: Cell<Flaw>,
    file_name: OnceCell<Arc<str>>,
}

impl MappedCode {
    pub(super) fn new(MapsLine { range, offset, name }: MapsLine) -> Rc<Self> {
        let (binary, failed_for, flaw, file_name) = Default::default();
        Rc::new(Self { name, range, offset, binary, failed_for, flaw, file_name })
    }

    /// `owners` are the process and its parent.
    pub fn binary(&self, binaries: &mut BinaryCache, owners: [u32; 2]) -> Option<&Arc<Binary>> {
        if self.binary.get().is_none() && self.failed_for.replace(owners[0]) != owners[0] {
            match binaries.open(&self.name, &self.range, owners) {
                Ok(binary) => return Some(self.binary.get_or_init(|| binary)),
                Err(flaw) => self.flaw.set(flaw),
            }
            if self.flaw.get() == Flaw::NoRoom {
                // It is tried again once there is room.
                self.failed_for.take();
            }
        }
        self.binary.get()
    }

    /// How far from its file's addresses the binary is loaded.
    pub(super) fn bias(&self, binary: &Binary) -> Option<u64> {
        let in_file = self.offset..self.offset.saturating_add(self.range.end - self.range.start);
        binary.code_mapped_from(in_file).map(|FileAddress(start)| self.range.start.wrapping_sub(start))
    }

    fn code_at(&self, address: u64, binaries: &mut BinaryCache, owners: [u32; 2]) -> Option<Code<'_>> {
        let binary = self.binary(binaries, owners)?;
        let found = binary.address_of(self.offset.wrapping_add(address - self.range.start));
        if found.is_none() {
            self.flaw.set(Flaw::NotElf);
        }
        Some(Code::Binary(binary, found?))
    }
}

impl AddressSpace {
    pub fn from_maps(maps: &[(MapsLine, Permissions)]) -> Self {
        let mut space = Self::default();
        for (line, _) in maps.iter().filter(|(_, permissions)| permissions.is_code) {
            space.insert(line.clone(), MovedCode::among(maps, line));
        }
        space
    }

    /// Adds a mapping over whatever was there, and returns its file. `maps` reads all that the process has.
    pub fn map(
        &mut self,
        line: MapsLine,
        maps: impl FnOnce() -> Vec<(MapsLine, Permissions)>,
    ) -> Option<Rc<MappedCode>> {
        let covered = &self.0[self.overlapping(&line.range)];
        let is_file = |old: &Mapping| old.file.as_ref().is_some_and(|file| !file.name.is_memory());
        let moved = if !line.name.is_memory() {
            None
        } else if covered.iter().any(is_file) {
            // The file may have been unloaded, or its code moved. Only the rest of its mappings can tell.
            MovedCode::among(&maps(), &line)
        } else {
            covered.iter().find_map(|old| old.moved.clone())
        };
        self.insert(line, moved)
    }

    fn insert(&mut self, line: MapsLine, moved: Option<Rc<MovedCode>>) -> Option<Rc<MappedCode>> {
        let range = Some(line.range.clone()).filter(|range| !range.is_empty())?;
        let file = (line.name.inode != 0 || line.name.path == *"[vdso]").then(|| MappedCode::new(line));
        let indices = self.overlapping(&range);
        let mappings = Rc::make_mut(&mut self.0);
        let covered = &mappings[indices.clone()];
        let below = covered.first().map(|old| Mapping { range: old.range.start..range.start, ..old.clone() });
        let above = covered.last().map(|old| Mapping { range: range.end..old.range.end, ..old.clone() });
        let pieces = [below, Some(Mapping { range, file: file.clone(), moved }), above];
        mappings.splice(indices, pieces.into_iter().flatten().filter(|piece| !piece.range.is_empty()));
        file
    }

    fn overlapping(&self, range: &Range<u64>) -> Range<usize> {
        let first = self.0.partition_point(|old| old.range.end <= range.start);
        first..self.0.partition_point(|old| old.range.start < range.end).max(first)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn files(&self) -> impl Iterator<Item = &Rc<MappedCode>> {
        self.0.iter().flat_map(|it| it.file.iter().chain(it.moved.iter().flat_map(|moved| moved.files())))
    }

    pub fn has_jit_code(&self) -> bool {
        let is_memory = |file: &Rc<MappedCode>| file.name.inode != 0 && file.name.is_memory();
        // Above 2⁶³ is only x86's `[vsyscall]`, which every process has.
        self.0.iter().any(|it| it.range.start < 1 << 63 && it.file.as_ref().is_none_or(is_memory))
    }

    pub fn code_at(&self, address: u64, binaries: &mut BinaryCache, owners: [u32; 2]) -> Option<Code<'_>> {
        let mapping = self.0.get(self.0.partition_point(|mapping| mapping.range.end <= address))?;
        if address < mapping.range.start {
            return None;
        }
        let in_binary = (mapping.moved.as_ref().and_then(|moved| moved.code_at(address, binaries, owners)))
            .or_else(|| mapping.file.as_ref()?.code_at(address, binaries, owners));
        Some(in_binary.unwrap_or_else(|| match &mapping.file {
            // Some runtimes compile into shared memory, to map it twice.
            Some(file) if file.name.inode == 0 || !file.name.is_memory() => {
                Code::Unreadable(file.file_name.get_or_init(|| file.name.file_name().into()), file.flaw.get())
            }
            _ => Code::Jit,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mapping_splits_and_covers_older_ones() {
        let line = |range, inode| MapsLine {
            range,
            offset: 0,
            name: MappedName { path: "/lib".into(), device: 0, inode, generation: 0 },
        };
        let mut space = AddressSpace::default();
        for line in [line(10..50, 1), line(20..30, 2), line(60..70, 3), line(45..65, 4)] {
            space.map(line, Vec::new);
        }
        let inode = |mapping: &Mapping| mapping.file.as_ref().unwrap().name.inode;
        let left: Vec<_> = space.0.iter().map(|mapping| (mapping.range.clone(), inode(mapping))).collect();
        assert_eq!(left, [(10..20, 1), (20..30, 2), (30..45, 1), (45..65, 4), (65..70, 3)]);
    }
}
