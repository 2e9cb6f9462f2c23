//! The numbers of the frames that each address has been given.

use foldhash::HashMap;

use crate::binary::{BinaryId, FileAddress};

pub(super) const MOST_ADDRESSES: usize = 114_000;
const MOST_FRAMES: usize = 8 * MOST_ADDRESSES;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Kernel(u64),
    Native(BinaryId, FileAddress),
    /// The one frame of a function that has no lines, by its start.
    Function(BinaryId, FileAddress),
}

#[derive(Default)]
pub struct ByAddress {
    /// Where in `frames` its own start and end.
    ranges: HashMap<Key, (u32, u32)>,
    frames: Vec<u32>,
}

impl ByAddress {
    pub fn get(&self, key: Key) -> Option<&[u32]> {
        self.ranges.get(&key).map(|&(start, end)| &self.frames[start as usize..end as usize])
    }

    pub fn insert(&mut self, key: Key, frames: &[u32]) {
        if self.ranges.len() >= MOST_ADDRESSES || self.frames.len() >= MOST_FRAMES {
            self.ranges.clear();
            self.frames.clear();
        }
        let start = self.frames.len() as u32;
        self.frames.extend(frames);
        self.ranges.insert(key, (start, self.frames.len() as u32));
    }

    pub fn forget_kernel(&mut self) {
        self.ranges.retain(|key, _| !matches!(key, Key::Kernel(_)));
    }
}
