use flamekeep_profile::{FrameId, NodeId};

use super::bytes::{Cursor, open, put, put_slice, seal};
use crate::store::{Result, StoreError};

type Link = (NodeId, FrameId);

/// A run of a dictionary's nodes, and the frames that were new with them.
#[derive(Debug, Default)]
pub struct Chunk {
    pub first_frame: u32,
    /// As an upload spells them.
    pub frames: Vec<Vec<u8>>,
    pub first_node: u32,
    pub nodes: Vec<Link>,
    /// Whether a node may have the parent and frame of an earlier one.
    pub may_repeat: bool,
}

/// A row of `dictionary_chunks`.
#[derive(Debug)]
pub struct EncodedChunk {
    pub first_node: u32,
    pub end_node: u32,
    pub data: Vec<u8>,
}

impl Chunk {
    pub fn end_node(&self) -> u32 {
        self.first_node + self.nodes.len() as u32
    }

    pub fn end_frame(&self) -> u32 {
        self.first_frame + self.frames.len() as u32
    }

    /// What it adds to a dictionary with these counts. That may have its beginning already, since
    /// small chunks get joined.
    pub fn beyond(&self, frame_count: u32, node_count: u32) -> Result<(&[Vec<u8>], &[Link])> {
        let frames = frame_count.checked_sub(self.first_frame).and_then(|at| self.frames.get(at as usize..));
        let nodes = node_count.checked_sub(self.first_node).and_then(|at| self.nodes.get(at as usize..));
        frames.zip(nodes).ok_or_else(|| StoreError::damaged("a dictionary chunk is missing"))
    }

    pub fn append(&mut self, next: Self) {
        self.may_repeat |= next.may_repeat;
        self.frames.extend(next.frames);
        self.nodes.extend(next.nodes);
    }

    /// Parents and frames are separate columns: most parents are the node before, and a run of
    /// frames recurs under many callers, so both compress well.
    pub fn encode(&self) -> EncodedChunk {
        let mut out = Vec::new();
        for number in [self.first_frame, self.frames.len() as u32, self.first_node, self.nodes.len() as u32] {
            put(&mut out, number);
        }
        put(&mut out, self.may_repeat);
        self.frames.iter().for_each(|frame| put_slice(&mut out, frame));
        (self.first_node..).zip(&self.nodes).for_each(|(id, (parent, _))| put(&mut out, id - parent.0));
        self.nodes.iter().for_each(|(_, frame)| put(&mut out, frame.0));
        EncodedChunk { first_node: self.first_node, end_node: self.end_node(), data: seal(&out) }
    }

    /// Every parent is below its node, and every frame exists by the end of the chunk.
    pub fn decode(sealed: &[u8]) -> Result<Self> {
        let content = open(sealed)?;
        let mut cursor = Cursor(&content);
        let (first_frame, frame_count): (u32, u32) = (cursor.number()?, cursor.number()?);
        let (first_node, node_count): (u32, u32) = (cursor.number()?, cursor.number()?);
        let may_repeat = cursor.wide()? != 0;
        let frames = (0..frame_count).map(|_| cursor.slice().map(<[u8]>::to_vec)).collect::<Result<_>>()?;
        let distances: Vec<u32> = (0..node_count).map(|_| cursor.number()).collect::<Result<_>>()?;
        let mut nodes = Vec::with_capacity(distances.len());
        for (id, distance) in (first_node..).zip(distances) {
            let frame: u32 = cursor.number()?;
            if !(1..=id).contains(&distance) || frame >= first_frame.saturating_add(frame_count) {
                return Err(StoreError::damaged("a dictionary node refers to what does not exist"));
            }
            nodes.push((NodeId(id - distance), FrameId(frame)));
        }
        Ok(Self { first_frame, frames, first_node, nodes, may_repeat })
    }
}
