//! The executable memory of one process.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use crate::binary::{Binary, BinaryCache, FileAddress};
use crate::host::procfs::{MappedName, MapsLine};

/// What is at an address of a process.
#[derive(Clone, Copy)]
pub enum Code<'a> {
    Binary(&'a Arc<Binary>, FileAddress),
    /// A file that cannot be had or is no ELF file, by name.
    Unreadable(&'a Arc<str>),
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
}

/// A file as it was mapped. It is opened only when needed.
pub struct MappedCode {
    pub name: MappedName,
    range: Range<u64>,
    offset: u64,
    binary: OnceCell<Arc<Binary>>,
    /// A relative that shares the mapping may still succeed where this process has failed.
    failed_for: Cell<u32>,
    file_name: OnceCell<Arc<str>>,
}

impl MappedCode {
    /// `owners` are the process and its parent.
    pub fn binary(&self, binaries: &mut BinaryCache, owners: [u32; 2]) -> Option<&Arc<Binary>> {
        if self.binary.get().is_none() && self.failed_for.replace(owners[0]) != owners[0] {
            let found = if self.name.inode == 0 {
                binaries.vdso()
            } else {
                binaries.open(&self.name, &self.range, owners)
            };
            if found.is_none() && binaries.is_full() {
                // It is tried again once there is room.
                self.failed_for.take();
            }
            let _ = self.binary.set(found?);
        }
        self.binary.get()
    }
}

impl AddressSpace {
    pub fn from_lines(lines: Vec<MapsLine>) -> Self {
        let mut space = Self::default();
        for line in lines {
            space.map(line);
        }
        space
    }

    /// Adds a mapping over whatever was there, and returns its file.
    pub fn map(&mut self, MapsLine { range, offset, name }: MapsLine) -> Option<Rc<MappedCode>> {
        if range.is_empty() {
            return None;
        }
        let file = (name.inode != 0 || name.path == *"[vdso]").then(|| {
            let (binary, failed_for, file_name) = Default::default();
            Rc::new(MappedCode { name, range: range.clone(), offset, binary, failed_for, file_name })
        });
        let mappings = Rc::make_mut(&mut self.0);
        let first = mappings.partition_point(|old| old.range.end <= range.start);
        let end = mappings.partition_point(|old| old.range.start < range.end);
        let covered = &mappings[first..end];
        let rest = |old: &Mapping, range| Mapping { range, file: old.file.clone() };
        let below = covered.first().map(|old| rest(old, old.range.start..range.start));
        let above = covered.last().map(|old| rest(old, range.end..old.range.end));
        let pieces = [below, Some(Mapping { range, file: file.clone() }), above];
        mappings.splice(first..end, pieces.into_iter().flatten().filter(|piece| !piece.range.is_empty()));
        file
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn files(&self) -> impl Iterator<Item = &Rc<MappedCode>> {
        self.0.iter().filter_map(|mapping| mapping.file.as_ref())
    }

    pub fn code_at(&self, address: u64, binaries: &mut BinaryCache, owners: [u32; 2]) -> Option<Code<'_>> {
        let mapping = self.0.get(self.0.partition_point(|mapping| mapping.range.end <= address))?;
        if address < mapping.range.start {
            return None;
        }
        let Some(file) = &mapping.file else { return Some(Code::Jit) };
        let offset = file.offset.wrapping_add(address - file.range.start);
        let in_binary = file
            .binary(binaries, owners)
            .and_then(|binary| Some(Code::Binary(binary, binary.address_of(offset)?)));
        Some(in_binary.unwrap_or_else(|| match file.file_name.get_or_init(|| file.name.file_name().into()) {
            // Some runtimes compile into shared memory, to map it twice.
            name if name.starts_with("memfd:") || matches!(&**name, "zero" | "anon_hugepage") => Code::Jit,
            name => Code::Unreadable(name),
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
        let space = AddressSpace::from_lines(vec![
            line(10..50, 1),
            line(20..30, 2),
            line(60..70, 3),
            line(45..65, 4),
        ]);
        let inode = |mapping: &Mapping| mapping.file.as_ref().unwrap().name.inode;
        let left: Vec<_> = space.0.iter().map(|mapping| (mapping.range.clone(), inode(mapping))).collect();
        assert_eq!(left, [(10..20, 1), (20..30, 2), (30..45, 1), (45..65, 4), (65..70, 3)]);
    }
}
