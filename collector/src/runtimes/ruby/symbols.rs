//! The names of IDs. An ID keeps its name for as long as the process lives.

use std::rc::Rc;

use foldhash::HashMap;

use super::objects::Heap;
use crate::binary::{Binary, FileAddress};
use crate::runtimes::fields::Fields;

/// In `ruby_global_symbols`: an array of arrays, which hold a string and a symbol for each of so many IDs.
const IDS: u64 = 16;
const IDS_AN_ARRAY: u64 = 512;
/// The table starts with a counter, which starts above the IDs that are built in.
const FIRST_COUNTS: std::ops::Range<u64> = 200..400;
const MOST_CANDIDATES: usize = 256;
const ENTRY_BYTES: usize = 64;

pub struct Symbols {
    table: u64,
    names: HashMap<u64, Rc<str>>,
    pub bytes: usize,
}

/// No build exports the table. These variables start as it does: a counter, and two null pointers.
pub fn candidates(binary: &Binary) -> Vec<FileAddress> {
    let candidates = binary.writable_data().flat_map(|(FileAddress(start), bytes)| {
        let offsets = (start.wrapping_neg() % 8..bytes.len() as u64).step_by(8).filter(|&offset| {
            bytes.u64_at(offset).is_some_and(|count| FIRST_COUNTS.contains(&count))
                && bytes.array_at(offset + 8) == Some([0; 16])
        });
        offsets.map(move |offset| FileAddress(start.wrapping_add(offset)))
    });
    candidates.take(MOST_CANDIDATES).collect()
}

impl Symbols {
    /// `None` unless the table there has the right names for operators, whose IDs are their characters.
    pub fn at(table: u64, heap: &Heap<'_>) -> Option<Self> {
        let mut symbols = Self { table, names: HashMap::default(), bytes: 0 };
        let is_right = |id: &u8| symbols.name(heap, (*id).into()).is_some_and(|it| it.as_bytes() == [*id]);
        b"+<~".iter().all(is_right).then_some(symbols)
    }

    pub fn name(&mut self, heap: &Heap<'_>, id: u64) -> Option<Rc<str>> {
        if let Some(name) = self.names.get(&id) {
            return Some(name.clone());
        }
        // These objects are never freed, so their age says nothing.
        let heap = Heap::new(heap.memory, heap.layout);
        let serial = if id > heap.layout.last_operator { id >> 4 } else { id };
        let arrays = heap.in_field(self.table.wrapping_add(IDS))?;
        let array = heap.in_field(heap.element(&arrays, serial / IDS_AN_ARRAY)?)?;
        let string = heap.in_field(heap.element(&array, serial % IDS_AN_ARRAY * 2)?)?;
        let name = Rc::<str>::from(heap.text(&string)?);
        self.bytes += ENTRY_BYTES + name.len();
        self.names.insert(id, name.clone());
        Some(name)
    }

    pub fn clear(&mut self) {
        (self.names, self.bytes) = Default::default();
    }
}
