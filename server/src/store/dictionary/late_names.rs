//! A dictionary's frames with the names that the symbol store has given them.

use flamekeep_profile::{Frame, FrameId, FrameKind};

use super::Dictionary;
use super::shared_vec::SharedVec;

/// The first frames of a dictionary. A clone is cheap.
#[derive(Clone, Default)]
pub struct NamedFrames {
    frames: SharedVec<Frame, 128>,
    name_bytes: usize,
}

impl NamedFrames {
    pub fn count(&self) -> u32 {
        self.frames.len() as u32
    }

    pub fn bytes(&self) -> usize {
        self.frames.len() * size_of::<Frame>() + self.name_bytes
    }

    /// With the rest of the dictionary's frames, of which `names` replace some.
    pub fn caught_up(mut self, dictionary: &Dictionary, mut names: Vec<(FrameId, Frame)>) -> Self {
        self.name_bytes += names.iter().map(|(_, frame)| 64 + frame.name.len()).sum::<usize>();
        names.sort_unstable_by_key(|&(id, _)| std::cmp::Reverse(id));
        for id in (self.count()..dictionary.frame_count()).map(FrameId) {
            let named = names.pop_if(|(named, _)| *named == id).map(|(_, frame)| frame);
            self.frames.push(named.unwrap_or_else(|| dictionary.frame(id).clone()));
        }
        self
    }
}

impl Dictionary {
    /// Of its unnamed frames, in ascending order.
    pub fn build_ids(&self) -> impl Iterator<Item = &str> {
        self.build_ids.iter().map(|id| &**id)
    }

    /// For reading only. `named` must have caught up with it.
    pub(in crate::store) fn with_frames(self, named: NamedFrames) -> Self {
        Self { frames: named.frames, has_late_names: named.name_bytes > 0, ..self }
    }

    pub(in crate::store) fn has_late_names(&self) -> bool {
        self.has_late_names
    }

    /// Whether it was stored with no name, and has one now.
    pub(in crate::store) fn is_named_late(&self, frame: FrameId) -> bool {
        let frame = self.frame(frame);
        frame.kind == FrameKind::Function && frame.address.is_some()
    }
}
