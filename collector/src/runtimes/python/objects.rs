//! Strings and bytes on the heap of a Python process.

use foldhash::HashMap;

use super::layout::Objects;
use crate::process::Memory;
use crate::runtimes::fields::Fields;

const IS_BYTES: u64 = 1 << 27;
const IS_STRING: u64 = 1 << 28;
/// In characters.
const LONGEST_STRING: usize = 4096;
/// The table of lines of a module with some 100,000 lines.
const LONGEST_BYTES: usize = 4 << 20;
/// One read then gets most objects whole.
const FIRST_READ: usize = 256;

pub struct Heap {
    at: Objects,
    /// By the flag, the last type that was found to have it.
    types: HashMap<u64, u64>,
}

impl Heap {
    pub fn new(at: Objects) -> Self {
        Self { at, types: HashMap::default() }
    }

    /// Only one that has its text right after it, as names and paths do. It comes with what follows the head of
    /// an ASCII string.
    pub fn string(&mut self, memory: &Memory, address: u64) -> Option<(String, Vec<u8>)> {
        let start = self.start_of(memory, address, IS_STRING)?;
        let state = start.u32_at(self.at.state)? >> self.at.kind;
        let (width, is_compact, is_ascii) = (u64::from(state & 7), state & 8 != 0, state & 16 != 0);
        let length = start.u64_at(self.at.length).filter(|&it| is_compact && it <= LONGEST_STRING as u64)?;
        let offset = if is_ascii { self.at.ascii_text } else { self.at.wide_text };
        let bytes = content(memory, address, &start, offset, length * width)?;
        let points: Vec<u32> = match width {
            1 => bytes.into_iter().map(u32::from).collect(),
            2 => bytes.as_chunks().0.iter().map(|&it| u16::from_ne_bytes(it).into()).collect(),
            4 => bytes.as_chunks().0.iter().map(|&it| u32::from_ne_bytes(it)).collect(),
            _ => return None,
        };
        let text = points.into_iter().map(|it| char::from_u32(it).unwrap_or(char::REPLACEMENT_CHARACTER));
        Some((text.collect(), start.get(self.at.ascii_text as usize..)?.to_vec()))
    }

    pub fn bytes(&mut self, memory: &Memory, address: u64) -> Option<Vec<u8>> {
        let start = self.start_of(memory, address, IS_BYTES)?;
        content(memory, address, &start, self.at.bytes, start.u64_at(self.at.length)?)
    }

    fn start_of(&mut self, memory: &Memory, address: u64, flag: u64) -> Option<Vec<u8>> {
        let mut start = vec![0; FIRST_READ];
        let length = memory.read_some(address, &mut start)?;
        start.truncate(length);
        let object_type = start.u64_at(self.at.object_type)?;
        if self.types.get(&flag) != Some(&object_type) {
            let flags = memory.word(object_type.checked_add(self.at.type_flags)?)?;
            // Of the flags that say what a type is derived from, it has just this one.
            (flags & 0xff00_0000 == flag).then_some(())?;
            self.types.insert(flag, object_type);
        }
        Some(start)
    }
}

fn content(memory: &Memory, address: u64, start: &[u8], offset: u64, length: u64) -> Option<Vec<u8>> {
    let known = start.get(offset as usize..).and_then(|rest| rest.get(..length as usize));
    known.map(<[u8]>::to_vec).or_else(|| memory.bytes(address.checked_add(offset)?, length, LONGEST_BYTES))
}
