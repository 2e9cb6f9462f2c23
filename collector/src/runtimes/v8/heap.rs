//! Objects and strings on V8's heap. A pointer is tagged: it is one more than the object's address.

use std::cell::RefCell;
use std::ops::Range;

use foldhash::HashMap;

use super::layout::Layout;
use crate::process::Memory;
use crate::runtimes::fields::Fields;

/// One read then gets most objects whole.
const FIRST_READ: usize = 256;
const ELEMENTS: u64 = 16;
const LONGEST_ARRAY: usize = 4 << 20;
/// In characters.
const LONGEST_STRING: usize = 4096;
const MOST_STRING_PARTS: usize = 128;
const MOST_MAPS: usize = 256;
/// The maps of lower types are read-only, and never move.
const FIRST_MOVING_TYPE: u16 = 300;

// The bits of a string's type.
const FIRST_NON_STRING: u16 = 128;
const IS_NARROW: u16 = 8;
const IS_UNCACHED: u16 = 16;
const SEQUENTIAL: u16 = 0;
const CONS: u16 = 1;
const EXTERNAL: u16 = 2;
const SLICED: u16 = 3;
const THIN: u16 = 5;

pub type MapTypes = RefCell<HashMap<u64, u16>>;

#[derive(Clone, Copy)]
pub struct Heap<'a> {
    pub memory: &'a Memory,
    pub at: &'a Layout,
    pub map_types: &'a MapTypes,
}

pub struct Object {
    pub address: u64,
    pub kind: u16,
    /// May go on beyond its end.
    pub start: Vec<u8>,
}

/// Characters that are in one piece.
#[derive(Clone, Copy, PartialEq)]
pub struct Text {
    address: u64,
    pub is_narrow: bool,
    pub length: u32,
}

pub fn is_pointer(word: u64) -> bool {
    word & 0xffff_8000_0000_0007 == 1 && word > 0xffff
}

pub fn small_integer(word: u64) -> Option<i32> {
    (word as u32 == 0).then_some((word >> 32) as i32)
}

impl Object {
    pub fn word(&self, offset: u64) -> Option<u64> {
        self.start.u64_at(offset)
    }

    pub fn count(&self, offset: u64) -> Option<u32> {
        small_integer(self.word(offset)?)?.try_into().ok()
    }

    pub fn is_string(&self) -> bool {
        self.kind < FIRST_NON_STRING
    }
}

impl Heap<'_> {
    pub fn object(self, pointer: u64) -> Option<Object> {
        let address = is_pointer(pointer).then(|| pointer - 1)?;
        let mut start = vec![0; FIRST_READ];
        let length = self.memory.read_some(address, &mut start)?;
        start.truncate(length);
        Some(Object { address, kind: self.type_of(start.u64_at(0)?)?, start })
    }

    pub fn typed(self, pointer: u64, kind: u16) -> Option<Object> {
        self.object(pointer).filter(|object| object.kind == kind)
    }

    pub fn type_of(self, map: u64) -> Option<u16> {
        let mut known = self.map_types.borrow_mut();
        if let Some(&kind) = known.get(&map) {
            return Some(kind);
        }
        let kind = u16::from_ne_bytes(self.memory.array(is_pointer(map).then(|| map + 11)?)?);
        if known.len() >= MOST_MAPS {
            known.clear();
        }
        known.extend((kind < FIRST_MOVING_TYPE).then_some((map, kind)));
        Some(kind)
    }

    /// The word at any offset, where `Object::word` has only the first few.
    pub fn field(self, object: &Object, offset: u64) -> Option<u64> {
        object.word(offset).or_else(|| self.memory.word(object.address + offset))
    }

    pub fn element(self, array: &Object, index: u64) -> Option<u64> {
        self.field(array, (index < array.count(8)?.into()).then(|| ELEMENTS + 8 * index)?)
    }

    pub fn byte_array(self, pointer: u64) -> Option<Vec<u8>> {
        let array = self.object(pointer).filter(|it| self.at.types.byte_arrays.contains(&it.kind))?;
        self.content(&array, ELEMENTS)
    }

    /// Of an object that starts with its length in bytes.
    pub fn content(self, object: &Object, offset: u64) -> Option<Vec<u8>> {
        let length = object.count(8)?;
        let known = object.start.get(offset as usize..).and_then(|rest| rest.get(..length as usize));
        let read = || self.memory.bytes(object.address + offset, length.into(), LONGEST_ARRAY);
        known.map(<[u8]>::to_vec).or_else(read)
    }

    /// Cut at `LONGEST_STRING`.
    pub fn string(self, string: Object) -> Option<String> {
        let mut units = Vec::new();
        for part in self.parts(string)? {
            units.extend(self.units(part, 0..part.length.min((LONGEST_STRING - units.len()) as u32))?);
        }
        Some(String::from_utf16_lossy(&units))
    }

    /// Only of a string that is in one piece, as a script's source is once it has been parsed.
    pub fn text(self, pointer: u64) -> Option<Text> {
        <[Text; 1]>::try_from(self.parts(self.object(pointer)?)?).ok().map(|[text]| text)
    }

    pub fn units(self, text: Text, range: Range<u32>) -> Option<Vec<u16>> {
        let bytes = self.bytes(text, range)?;
        Some(match text.is_narrow {
            true => bytes.into_iter().map(u16::from).collect(),
            false => bytes.as_chunks().0.iter().map(|&it| u16::from_ne_bytes(it)).collect(),
        })
    }

    /// One byte for each character: `narrow` gives it for those of a string that has wider ones.
    pub fn narrowed(self, text: Text, narrow: impl Fn(u16) -> u8) -> Option<Vec<u8>> {
        const STEP: u32 = 1 << 16;
        let mut all = Vec::with_capacity(text.length as usize);
        for start in (0..text.length).step_by(STEP as usize) {
            let range = start..text.length.min(start.saturating_add(STEP));
            match text.is_narrow {
                true => all.append(&mut self.bytes(text, range)?),
                false => all.extend(self.units(text, range)?.into_iter().map(&narrow)),
            }
        }
        Some(all)
    }

    fn bytes(self, text: Text, Range { start, end }: Range<u32>) -> Option<Vec<u8>> {
        let width = if text.is_narrow { 1 } else { 2 };
        let length = u64::from(end.checked_sub(start).filter(|_| end <= text.length)?);
        self.memory.bytes(text.address.wrapping_add(width * u64::from(start)), width * length, LONGEST_ARRAY)
    }

    /// Those that are not empty, in order.
    fn parts(self, string: Object) -> Option<Vec<Text>> {
        let (mut parts, mut waiting) = (Vec::new(), vec![string]);
        for _ in 0..MOST_STRING_PARTS {
            let Some(string) = waiting.pop() else { return Some(parts) };
            let length = string.start.u32_at(12).filter(|_| string.is_string())?;
            match string.kind & 7 {
                _ if length == 0 => {}
                CONS => waiting.extend([self.object(string.word(24)?)?, self.object(string.word(16)?)?]),
                THIN => waiting.push(self.object(string.word(16)?)?),
                SLICED => {
                    let mut parent = self.object(string.word(16)?)?;
                    if parent.kind & 7 == THIN {
                        parent = self.object(parent.word(16)?)?;
                    }
                    let (whole, offset) = (Text::of(&parent)?, string.count(24)?);
                    (offset.checked_add(length)? <= whole.length).then_some(())?;
                    let address = whole.address.wrapping_add(u64::from(offset) << u8::from(!whole.is_narrow));
                    parts.push(Text { address, length, ..whole });
                }
                _ => parts.push(Text::of(&string)?),
            }
        }
        None
    }
}

impl Text {
    fn of(string: &Object) -> Option<Self> {
        let address = match string.kind & 7 {
            _ if !string.is_string() => return None,
            SEQUENTIAL => string.address + ELEMENTS,
            EXTERNAL if string.kind & IS_UNCACHED == 0 => string.word(24)?,
            _ => return None,
        };
        Some(Self { address, is_narrow: string.kind & IS_NARROW != 0, length: string.start.u32_at(12)? })
    }
}
