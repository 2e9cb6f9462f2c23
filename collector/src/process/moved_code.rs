//! Code that a program has copied over its own mapping, to have it in huge pages.
//!
//! It is then plain memory, but the binary's data is still mapped beside it. That tells where the binary is
//! loaded, and its headers tell whether this memory is where its code belongs.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::address_space::{Code, MappedCode};
use crate::binary::{Binary, BinaryCache, FileAddress};
use crate::host::procfs::{MapsLine, Permissions};

/// Such code and its binary's data are at most a few mappings apart.
const MOST_PASSED: usize = 8;

pub(super) struct MovedCode {
    range: Range<u64>,
    /// The nearest data of a file on each side, with whether it is writable.
    neighbours: Vec<(Rc<MappedCode>, bool)>,
    /// The binary, and what the loader has added to its addresses.
    original: OnceCell<Option<(Arc<Binary>, u64)>>,
}

impl MovedCode {
    /// `None` where `code` cannot be such a copy.
    pub fn among(maps: &[(MapsLine, Permissions)], code: &MapsLine) -> Option<Rc<Self>> {
        if !code.name.is_memory() || code.name.path == *"[vdso]" {
            return None;
        }
        // A file's code says nothing: V8 maps a part of its own a second time, among what it compiles.
        let is_data = |(line, permissions): &&(MapsLine, Permissions)| {
            permissions.is_private && !permissions.is_code && !line.name.is_memory()
        };
        let (below, above) =
            maps.split_at(maps.partition_point(|(line, _)| line.range.start < code.range.start));
        let below = below.iter().rev().take(MOST_PASSED).find(is_data);
        let neighbours: Vec<_> = (above.iter().take(MOST_PASSED).find(is_data).into_iter().chain(below))
            .map(|(line, permissions)| (MappedCode::new(line.clone()), permissions.is_writable))
            .collect();
        (!neighbours.is_empty())
            .then(|| Rc::new(Self { range: code.range.clone(), neighbours, original: OnceCell::new() }))
    }

    pub fn files(&self) -> impl Iterator<Item = &Rc<MappedCode>> {
        self.neighbours.iter().map(|(file, _)| file)
    }

    pub fn code_at(&self, address: u64, binaries: &mut BinaryCache, owners: [u32; 2]) -> Option<Code<'_>> {
        let (binary, bias) = self.original.get_or_init(|| self.find_original(binaries, owners)).as_ref()?;
        let address = FileAddress(address.wrapping_sub(*bias));
        binary.is_code(address).then_some(Code::Binary(binary, address))
    }

    fn find_original(&self, binaries: &mut BinaryCache, owners: [u32; 2]) -> Option<(Arc<Binary>, u64)> {
        let mut best = None;
        let mut most_shared = 0;
        for (file, is_writable) in &self.neighbours {
            let Some(binary) = file.binary(binaries, owners) else { continue };
            // A file that starts above has its code above too. In a small one, all segments share the first page.
            let starts_with_code = binary.address_of(0).is_some_and(|start| binary.is_code(start));
            if file.offset == 0 && file.range.start > self.range.start && !starts_with_code {
                continue;
            }
            for FileAddress(start) in binary.data_addresses(file.offset, *is_writable) {
                let bias = file.range.start.wrapping_sub(start);
                let shared_with = |code: Range<u64>| {
                    let [start, end] = [code.start, code.end].map(|address| address.wrapping_add(bias));
                    end.min(self.range.end).saturating_sub(start.max(self.range.start))
                };
                let shared = binary.code_ranges().map(shared_with).max().unwrap_or(0);
                if shared > most_shared {
                    (best, most_shared) = (Some((binary.clone(), bias)), shared);
                }
            }
        }
        best
    }
}
