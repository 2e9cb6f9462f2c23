//! Joins the frames that an interpreter keeps on the heap with the native stack, in call order.
//!
//! The interpreter's own native frames are left out, so its work is the self time of the function that
//! asked for it, whether or not its binary is stripped.

use std::ops::Range;
use std::sync::Arc;

use super::functions::{Functions, Marker};
use crate::binary::{Binary, BinaryId, FileAddress, is_c_library};
use crate::location::{Location, UserStack};

/// What is known of an interpreter's binary.
pub(super) struct Interpreter {
    binary: BinaryId,
    file_names: &'static [&'static str],
    /// Whether it is linked into another program, whose frames could not be told from its own.
    is_embedded: bool,
    /// The native functions that run its code.
    pub loops: Vec<Range<u64>>,
    pub markers: Vec<(Range<u64>, Marker)>,
    /// Whether compiled code in its processes is its own.
    pub owns_jit_code: bool,
}

/// The frames of one sample.
#[derive(Default)]
pub(super) struct Interpreted {
    /// Leaf first.
    pub frames: Vec<Location>,
    pub runs: Vec<Run>,
    pub is_whole: bool,
    /// What the interpreter says that the thread is doing.
    pub marker: Option<Marker>,
}

/// The frames that one native call of a loop runs.
pub(super) struct Run {
    /// In `frames`.
    pub end: usize,
    /// An address in that call's native frame, where one is known.
    pub anchor: Option<u64>,
}

impl Interpreted {
    /// Ends the run of the frames that were added since the last one, if there are any.
    pub fn end_run(&mut self, anchor: Option<u64>) {
        if self.runs.last().map_or(0, |run| run.end) < self.frames.len() {
            self.runs.push(Run { end: self.frames.len(), anchor });
        }
    }
}

impl Interpreter {
    pub fn new(binary: &Arc<Binary>, file_names: &'static [&'static str]) -> Self {
        Self {
            binary: binary.id,
            file_names,
            is_embedded: !starts_with_any(&binary.name, file_names),
            loops: Vec::new(),
            markers: Vec::new(),
            owns_jit_code: false,
        }
    }

    /// A thread that runs none of the interpreter's code keeps its native stack.
    pub fn join(&self, mut interpreted: Interpreted, stack: &mut UserStack, functions: &mut Functions) {
        interpreted.end_run(None);
        let places = self.places(&interpreted.runs, stack);
        self.join_at(places, interpreted, stack, functions);
    }

    /// For a runtime that knows how many native frames are nearer to the leaf than each run. `places` ascend.
    pub fn join_at(
        &self,
        places: Vec<usize>,
        interpreted: Interpreted,
        stack: &mut UserStack,
        functions: &mut Functions,
    ) {
        let (Some(&innermost), Some(&outermost)) = (places.first(), places.last()) else { return };
        let mut native = std::mem::take(&mut stack.frames);
        let has_gap = !stack.is_whole && !native.iter().any(|frame| self.address_in(frame).is_some());
        if native[outermost..].iter().all(|frame| self.only_starts(frame)) {
            native.truncate(outermost);
        }
        let by_function = || native[..innermost].iter().rev().find_map(|frame| self.marker_of(frame));
        let marker = interpreted.marker.or_else(by_function);

        let (mut native, mut frames) = (native.into_iter(), interpreted.frames.into_iter());
        let (mut passed, mut added) = (0, 0);
        for (run, place) in interpreted.runs.iter().zip(places) {
            stack
                .frames
                .extend(native.by_ref().take(place - passed).filter(|frame| !self.is_left_out(frame)));
            if added == 0 {
                let is_cut_in_library = has_gap && !stack.frames.is_empty();
                stack.frames.extend(is_cut_in_library.then(|| functions.unnamed("")));
                stack.frames.extend(marker.map(|marker| functions.marker(marker)));
            }
            stack.frames.extend(frames.by_ref().take(run.end - added));
            (passed, added) = (place, run.end);
        }
        if interpreted.is_whole {
            stack.frames.extend(native.filter(|frame| !self.is_left_out(frame)));
        }
        stack.is_whole = interpreted.is_whole && (stack.is_whole || !self.is_embedded);
    }

    /// For each run, how many native frames are nearer to the leaf.
    fn places(&self, runs: &[Run], stack: &UserStack) -> Vec<usize> {
        let frames = &stack.frames;
        let loops = Vec::from_iter((0..frames.len()).filter(|&at| self.is_loop(&frames[at])));
        let innermost =
            loops.first().copied().or_else(|| frames.iter().position(|it| self.address_in(it).is_some()));
        // The innermost loop may have no frame yet, so a whole stack is counted from its root.
        let spare_loops = if stack.is_whole { loops.len() as isize - runs.len() as isize } else { 0 };
        let mut place = 0;
        let place_of = |(index, run): (usize, &Run)| {
            let by_anchor = run.anchor.and_then(|anchor| {
                let above = stack.stack_pointers.partition_point(|&pointer| pointer <= anchor);
                if above == frames.len() && !stack.is_whole { Some(above) } else { above.checked_sub(1) }
            });
            let by_count =
                || index.checked_add_signed(spare_loops).map_or(innermost, |it| loops.get(it).copied());
            place = place.max(by_anchor.or_else(by_count).unwrap_or(frames.len()));
            place
        };
        runs.iter().enumerate().map(place_of).collect()
    }

    pub fn address_in(&self, frame: &Location) -> Option<u64> {
        match frame {
            Location::Binary(binary, FileAddress(address)) if binary.id == self.binary => Some(*address),
            _ => None,
        }
    }

    fn is_loop(&self, frame: &Location) -> bool {
        self.address_in(frame).is_some_and(|address| self.loops.iter().any(|code| code.contains(&address)))
    }

    fn marker_of(&self, frame: &Location) -> Option<Marker> {
        let address = self.address_in(frame)?;
        self.markers.iter().find(|(code, _)| code.contains(&address)).map(|&(_, marker)| marker)
    }

    fn is_left_out(&self, frame: &Location) -> bool {
        match frame {
            Location::Jit(_) => self.owns_jit_code,
            _ if self.is_embedded => self.is_loop(frame),
            _ => self.address_in(frame).is_some(),
        }
    }

    /// Whether it is among the frames with which every thread of the interpreter starts.
    fn only_starts(&self, frame: &Location) -> bool {
        self.is_left_out(frame)
            || matches!(frame, Location::Binary(binary, _)
                if starts_with_any(&binary.name, self.file_names) || is_c_library(&binary.name))
    }
}

pub(super) fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}
