//! Objects on the heap of a Ruby process.

use std::cell::Cell;

use super::layout::Layout;
use crate::process::Memory;
use crate::runtimes::fields::Fields;

// An object's type is in the lowest bits of its flags. Internal objects have a second one.
const TYPE: u64 = 0x1f;
const INTERNAL: u64 = 0x1a;
const INTERNAL_TYPE: u64 = 0xf01f;
pub const CLASS: u64 = 2;
pub const MODULE: u64 = 3;
pub const STRING: u64 = 5;
pub const ARRAY: u64 = 7;
pub const METHOD_ENTRY: u64 = 0x601a;
pub const CODE: u64 = 0x701a;

/// Set in an array that holds its content, and in a string that does not.
const EMBEDDING: u64 = 0x2000;
/// Below it are nil, true and false.
const LOWEST_ADDRESS: u64 = 4096;
const LONGEST_STRING: usize = 4096;
/// A class, and most strings, are then read whole.
const FIRST_READ: usize = 160;

pub struct Heap<'a> {
    pub memory: &'a Memory,
    pub layout: &'a Layout,
    /// Whether any object that was read may have been made since the last collection.
    pub saw_new: Cell<bool>,
}

pub struct Object {
    pub address: u64,
    pub flags: u64,
    /// Its first bytes, and perhaps some of the next object.
    pub start: Vec<u8>,
}

impl Object {
    pub fn kind(&self) -> u64 {
        self.flags & if self.flags & TYPE == INTERNAL { INTERNAL_TYPE } else { TYPE }
    }
}

pub fn is_object(value: u64) -> bool {
    value >= LOWEST_ADDRESS && value.is_multiple_of(8)
}

impl<'a> Heap<'a> {
    pub fn new(memory: &'a Memory, layout: &'a Layout) -> Self {
        Self { memory, layout, saw_new: false.into() }
    }

    pub fn object(&self, address: u64) -> Option<Object> {
        let mut start = vec![0; FIRST_READ];
        let length = self.memory.read_some(Some(address).filter(|&it| is_object(it))?, &mut start)?;
        start.truncate(length);
        let flags = start.u64_at(0)?;
        let object = Object { address, flags, start };
        let has_survived = match object.kind() {
            // Its serial number vouches for it.
            METHOD_ENTRY => true,
            // They start one collection short of being old.
            CLASS | MODULE => flags & self.layout.age == self.layout.age,
            _ => flags & self.layout.age != 0,
        };
        self.saw_new.set(self.saw_new.get() || !has_survived);
        Some(object)
    }

    pub fn of_kind(&self, address: u64, kind: u64) -> Option<Object> {
        self.object(address).filter(|object| object.kind() == kind)
    }

    /// Call it after reading what an object refers to, which is another's if that has taken its slot meanwhile.
    pub fn check_again(&self, address: u64, kind: u64) -> Option<()> {
        self.of_kind(address, kind).map(drop)
    }

    /// The object that a field refers to. Compaction may move it meanwhile, and another may take its slot.
    pub fn in_field(&self, field: u64) -> Option<Object> {
        let object = self.object(self.memory.word(field)?)?;
        (self.memory.word(field)? == object.address).then_some(object)
    }

    pub fn text(&self, string: &Object) -> Option<String> {
        (string.kind() == STRING).then_some(())?;
        let (at, is_embedded) = (self.layout, string.flags & EMBEDDING == 0);
        let length = match at.embedded_length_mask {
            mask if is_embedded && mask != 0 => string.flags >> 14 & mask,
            _ => string.start.u64_at(16)?,
        };
        let bytes = if is_embedded {
            let known = string.start.get(at.embedded_text as usize..)?.get(..length as usize);
            let read =
                || self.memory.bytes(string.address.checked_add(at.embedded_text)?, length, LONGEST_STRING);
            known.map(<[u8]>::to_vec).or_else(read)?
        } else {
            self.memory.bytes(string.start.u64_at(24)?, length, LONGEST_STRING)?
        };
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The address of an array's element.
    pub fn element(&self, array: &Object, index: u64) -> Option<u64> {
        (array.kind() == ARRAY).then_some(())?;
        let (count, first) = match array.flags & EMBEDDING {
            0 => (array.start.u64_at(16)?, array.start.u64_at(32)?),
            _ => (array.flags >> 15 & self.layout.embedded_count_mask, array.address.checked_add(16)?),
        };
        first.checked_add(index.checked_mul(8)?).filter(|_| index < count)
    }
}
