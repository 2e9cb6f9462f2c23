//! A service's append-only list of frames and of who calls whom, which makes a frame of a stack about one byte.

mod chunks;
mod interner;
mod late_names;
mod shared_vec;
mod text_hash;

use std::collections::BTreeSet;
use std::sync::Arc;

use flamekeep_profile::upload::decode_frame;
use flamekeep_profile::view::module_of;
use flamekeep_profile::{Frame, FrameId};
use hashbrown::HashMap;

use super::Result;
use super::codec::{Chunk, Link};
pub(super) use chunks::{close_dictionary, insert_chunk, open_dictionary, read_chunks};
pub(super) use interner::Interner;
pub(super) use late_names::NamedFrames;
use shared_vec::SharedVec;
pub use text_hash::TextHash;

const LINK_BYTES: usize = 8;

/// Roughly what a frame takes in memory.
fn frame_bytes(text: &[u8]) -> usize {
    size_of::<Frame>() + 64 + text.len()
}

/// A clone is cheap, so a query reads one while another query extends its own, with no lock between them.
#[derive(Clone, Debug)]
pub struct Dictionary {
    frames: SharedVec<Frame, 128>,
    /// Where each list starts in `listed`, and where the last one ends.
    list_starts: Arc<[u32]>,
    listed: Arc<[FrameId]>,
    link_count: u32,
    /// For each frame, the first one of its module.
    modules: SharedVec<FrameId, 4096>,
    first_of_module: Arc<HashMap<Frame, FrameId>>,
    bytes: usize,
    /// Of its unnamed frames.
    build_ids: Arc<BTreeSet<Arc<str>>>,
    has_late_names: bool,
}

impl Default for Dictionary {
    fn default() -> Self {
        let mut dictionary = Self {
            frames: SharedVec::default(),
            list_starts: Arc::default(),
            listed: Arc::default(),
            link_count: 0,
            modules: SharedVec::default(),
            first_of_module: Arc::default(),
            bytes: 0,
            build_ids: Arc::default(),
            has_late_names: false,
        };
        ["all", "[damaged]"].into_iter().for_each(|name| dictionary.push(Frame::marker(name)));
        dictionary
    }
}

impl Dictionary {
    /// The caller of every stack's first frame.
    pub const ROOT: FrameId = FrameId(0);
    /// Stands for what a dictionary has lost.
    pub const DAMAGED: FrameId = FrameId(1);
    /// The first that is stored.
    pub(super) const FIRST_FRAME: u32 = 2;

    pub fn link_count(&self) -> u32 {
        self.link_count
    }

    pub fn frame_count(&self) -> u32 {
        self.frames.len() as u32
    }

    #[inline]
    pub fn frame(&self, frame: FrameId) -> &Frame {
        &self.frames[self.known(frame).index()]
    }

    #[inline]
    pub(super) fn callee(&self, caller: FrameId, rank: u32) -> FrameId {
        self.listed(Link::callees_of(caller), rank).unwrap_or(Self::DAMAGED)
    }

    /// Number 0 is the function's first frame.
    pub(super) fn frame_of(&self, function: FrameId, number: u32) -> FrameId {
        let later = number.checked_sub(1).and_then(|place| self.listed(Link::frames_of(function), place));
        later.filter(|&frame| frame != Self::DAMAGED).unwrap_or(function)
    }

    /// The first frame of the same module.
    #[inline]
    pub(super) fn module(&self, frame: FrameId) -> FrameId {
        self.modules[self.known(frame).index()]
    }

    /// Roughly what it takes in memory.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    fn known(&self, frame: FrameId) -> FrameId {
        if frame.0 < self.frame_count() { frame } else { Self::DAMAGED }
    }

    #[inline]
    fn listed(&self, list: u32, place: u32) -> Option<FrameId> {
        let &[start, end] = self.list_starts.get(list as usize..)?.first_chunk()?;
        (place < end - start).then(|| self.listed[(start + place) as usize])
    }

    fn push(&mut self, frame: Frame) {
        if let Some(address) = frame.nameable_address().filter(|it| !self.build_ids.contains(&it.build_id)) {
            Arc::make_mut(&mut self.build_ids).insert(address.build_id.clone());
        }
        let (id, module) = (FrameId(self.frame_count()), module_of(&frame));
        let first = self.first_of_module.get(&module).copied();
        self.modules.push(
            first.unwrap_or_else(|| *Arc::make_mut(&mut self.first_of_module).entry(module).or_insert(id)),
        );
        self.frames.push(frame);
    }

    pub(super) fn extend(&mut self, chunks: &[Chunk]) -> Result<()> {
        let mut added: Vec<Link> = Vec::new();
        for chunk in chunks {
            let (frames, links) = chunk.beyond(self.frame_count(), self.link_count)?;
            frames.iter().for_each(|text| self.push(decode_frame(text)));
            self.bytes +=
                frames.iter().map(|text| frame_bytes(text)).sum::<usize>() + links.len() * LINK_BYTES;
            self.link_count += links.len() as u32;
            added.extend_from_slice(links);
        }
        let mut lengths: Vec<u32> = self.list_starts.windows(2).map(|ends| ends[1] - ends[0]).collect();
        lengths.resize(2 * self.frames.len(), 0);
        added
            .iter()
            .for_each(|link| lengths[link.list as usize] = lengths[link.list as usize].max(link.place + 1));
        let mut starts = vec![0];
        lengths.iter().for_each(|length| starts.push(starts[starts.len() - 1] + length));
        let mut listed = vec![Self::DAMAGED; starts[lengths.len()] as usize];
        for (ends, &start) in self.list_starts.windows(2).zip(&starts) {
            let old = &self.listed[ends[0] as usize..ends[1] as usize];
            listed[start as usize..][..old.len()].copy_from_slice(old);
        }
        added.iter().for_each(|link| listed[(starts[link.list as usize] + link.place) as usize] = link.frame);
        (self.list_starts, self.listed) = (starts.into(), listed.into());
        Ok(())
    }
}
