//! Names a dictionary's unnamed frames from the builds that are stored now. Nothing is rewritten: a
//! query gets a copy of the dictionary, which shares its links.

use std::sync::Arc;

use flamekeep_profile::symbols::SymbolLevel;
use flamekeep_profile::{CodeAddress, Frame, FrameId, FrameKind, SourceLine};

use super::read::Runs;
use super::{Purpose, ServedBuild};
use crate::budget::Budget;
use crate::offload::offload;
use crate::store::cache::Key;
use crate::store::codec::Part;
use crate::store::dictionary::NamedFrames;
use crate::store::{Dictionary, Generation, Result, ServiceId, Store};

/// Frames are looked up this many at a time, which bounds the memory that it takes.
const FRAMES_AT_ONCE: usize = 8192;

/// The first frames of a dictionary, as these revisions of its builds name them. Readers who are served
/// other copies have other revisions, so none gets names that are not meant for it.
#[derive(Clone, Default)]
struct Cached {
    revisions: Vec<i64>,
    frames: NamedFrames,
}

impl Store {
    /// Costs nothing for a dictionary that has no frame to name, and otherwise one short statement
    /// while its builds stay as they are.
    pub(in crate::store) async fn with_late_names(
        &self,
        (service, service_name): (ServiceId, &str),
        generation: Generation,
        dictionary: Dictionary,
    ) -> Result<Dictionary> {
        let ids: Vec<&str> = dictionary.build_ids().collect();
        if ids.is_empty() {
            return Ok(dictionary);
        }
        let builds = self.builds_for(service_name, &ids, Purpose::Naming).await?;
        let find = |id: &str| builds.binary_search_by(|build| build.id().cmp(id)).ok();
        let has_names = |id: &str| find(id).is_some_and(|at| builds[at].symbols() >= SymbolLevel::Names);
        self.note_lacking(ids.into_iter().filter(|id| !has_names(id)));
        if builds.is_empty() {
            return Ok(dictionary);
        }

        let key = Key::LateNames(service, generation);
        let revisions: Vec<i64> =
            builds.iter().flat_map(|build| &build.copies).map(|copy| copy.revision).collect();
        let cached = self.cache.get::<Cached>(key).filter(|cached| cached.revisions == revisions);
        let mut frames = cached.unwrap_or_default().frames;
        if frames.count() < dictionary.frame_count() {
            let mut unnamed = vec![Vec::new(); builds.len()];
            for id in (frames.count()..dictionary.frame_count()).map(FrameId) {
                let build = dictionary.frame(id).nameable_address().and_then(|at| find(&at.build_id));
                build.into_iter().for_each(|build| unnamed[build].push(id));
            }
            let mut names = Vec::new();
            for (build, ids) in builds.iter().zip(unnamed) {
                for ids in ids.chunks(FRAMES_AT_ONCE) {
                    names.append(&mut self.name_frames(build, &dictionary, ids).await?);
                }
            }
            let source = dictionary.clone();
            frames = offload(move || frames.caught_up(&source, names)).await;
            self.cache.put(key, frames.bytes(), Cached { revisions, frames: frames.clone() });
        }
        Ok(dictionary.with_frames(frames))
    }

    async fn name_frames(
        &self,
        build: &ServedBuild,
        dictionary: &Dictionary,
        ids: &[FrameId],
    ) -> Result<Vec<(FrameId, Frame)>> {
        let code_shift = build.copy_with(Part::Code).code_shift;
        let address_of = |&id: &FrameId| {
            let address = dictionary.frame(id).address.as_ref()?;
            Some((id, address.offset.wrapping_add(if address.is_file_offset { code_shift } else { 0 })))
        };
        let addresses: Vec<(FrameId, u64)> = ids.iter().filter_map(address_of).collect();
        let point = |&(_, address): &(FrameId, u64)| address..address.saturating_add(1);
        let mut memory = Budget::new(usize::MAX).reservation();
        let points: Vec<_> = addresses.iter().map(point).collect();
        let functions = self.runs(build, Part::Functions, points.clone(), &mut memory).await?;
        // A collector's frame stands for a whole function, and has no one line. Other profilers' do.
        let is_inside =
            |address| functions.at(address).is_some_and(|function| function.addresses.start < address);
        let inside: Vec<_> = points.into_iter().filter(|point| is_inside(point.start)).collect();
        let lines = self.runs(build, Part::Lines, inside, &mut memory).await?;
        let name = |(id, address)| Some((id, named(dictionary.frame(id), address, &functions, &lines)?));
        Ok(addresses.into_iter().filter_map(name).collect())
    }
}

/// It keeps its address, now as the binary has it.
fn named(frame: &Frame, offset: u64, functions: &Runs, lines: &Runs) -> Option<Frame> {
    let function = functions.at(offset)?;
    let start = function.places.first()?;
    let build_id = Arc::clone(&frame.address.as_ref()?.build_id);
    let address = CodeAddress { build_id, offset, is_file_offset: false };
    if start.function.is_empty() {
        // Its addresses at least become one frame, the one that a collector would send.
        let whole = CodeAddress { offset: function.addresses.start, ..address.clone() };
        return Some(Frame { address: Some(address), ..Frame::unnamed(&frame.module, Some(whole)) });
    }
    let here =
        lines.at(offset).filter(|_| function.addresses.start < offset).and_then(|run| run.places.first());
    let source = SourceLine {
        file: here.unwrap_or(start).file.clone(),
        line: here.map_or(0, |place| place.line),
        start_line: start.line,
        is_inlined: false,
    };
    Some(Frame {
        source: Some(source).filter(|source| !source.file.is_empty()),
        address: Some(address),
        ..Frame::new(FrameKind::Function, start.function.clone(), frame.module.clone())
    })
}
