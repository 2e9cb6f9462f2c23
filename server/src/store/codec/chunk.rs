//! A piece of a dictionary: the first frame's id and the number of frames, the same for links; each frame as an
//! upload spells it; and each link's list, place and frame.

use flamekeep_profile::FrameId;

use super::bytes::{Cursor, mark, open, put, put_slice, seal, unmark};
use crate::store::{Result, StoreError};

/// Gives a frame a place in a list. A function, which goes by its first frame, has two lists: its callees,
/// and its later frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub list: u32,
    pub place: u32,
    pub frame: FrameId,
}

impl Link {
    pub const fn callees_of(function: FrameId) -> u32 {
        2 * function.0
    }

    pub const fn frames_of(function: FrameId) -> u32 {
        2 * function.0 + 1
    }
}

/// A run of a dictionary's links, and the frames that were new with them.
#[derive(Debug, Default)]
pub struct Chunk {
    pub first_frame: u32,
    /// As an upload spells them.
    pub frames: Vec<Vec<u8>>,
    pub first_link: u32,
    pub links: Vec<Link>,
}

/// A row of `dictionary_chunks`.
#[derive(Debug)]
pub struct EncodedChunk {
    pub first_link: u32,
    pub end_link: u32,
    pub data: Vec<u8>,
}

impl Chunk {
    pub fn end_link(&self) -> u32 {
        self.first_link + self.links.len() as u32
    }

    pub fn end_frame(&self) -> u32 {
        self.first_frame + self.frames.len() as u32
    }

    /// What it adds to a dictionary with these counts. That may have its beginning already, since
    /// small chunks get joined.
    pub fn beyond(&self, frame_count: u32, link_count: u32) -> Result<(&[Vec<u8>], &[Link])> {
        let frames = frame_count.checked_sub(self.first_frame).and_then(|at| self.frames.get(at as usize..));
        let links = link_count.checked_sub(self.first_link).and_then(|at| self.links.get(at as usize..));
        frames.zip(links).ok_or_else(|| StoreError::damaged("a dictionary chunk is missing"))
    }

    pub fn append(&mut self, next: Self) {
        self.frames.extend(next.frames);
        self.links.extend(next.links);
    }

    pub fn encode(&self) -> EncodedChunk {
        let mut out = Vec::new();
        for number in [self.first_frame, self.frames.len() as u32, self.first_link, self.links.len() as u32] {
            put(&mut out, number);
        }
        self.frames.iter().for_each(|frame| put_slice(&mut out, frame));
        let numbers = self.links.iter().flat_map(|link| [link.list, link.place, link.frame.0]);
        numbers.for_each(|number| put(&mut out, number));
        EncodedChunk { first_link: self.first_link, end_link: self.end_link(), data: mark(seal(&out)) }
    }

    /// Every frame that it refers to exists by its end.
    pub fn decode(stored: &[u8]) -> Result<Self> {
        let content = open(unmark(stored)?)?;
        let mut cursor = Cursor(&content);
        let (first_frame, frame_count): (u32, u32) = (cursor.number()?, cursor.number()?);
        let (first_link, link_count): (u32, u32) = (cursor.number()?, cursor.number()?);
        let frames = (0..frame_count).map(|_| cursor.slice().map(<[u8]>::to_vec)).collect::<Result<_>>()?;
        let (end_frame, end_link) =
            (first_frame.saturating_add(frame_count), first_link.saturating_add(link_count));
        let link = |_| {
            let link =
                Link { list: cursor.number()?, place: cursor.number()?, frame: FrameId(cursor.number()?) };
            if link.frame.0.max(link.list / 2) >= end_frame || link.place >= end_link {
                return Err(StoreError::damaged("a dictionary refers to what does not exist"));
            }
            Ok(link)
        };
        Ok(Self { first_frame, frames, first_link, links: (0..link_count).map(link).collect::<Result<_>>()? })
    }
}
