//! From the walker's record to functions and lines.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::layout::Layout;
use super::names::Names;
use super::opcache::{Opcache, Segment};
use super::record::{Entry, SeenFunction, entries};
use crate::location::{Function, Location};
use crate::runtimes::interpreter::Interpreted;
use crate::runtimes::reader::Thread;

/// Enough for most records.
const USUAL_ENTRIES: usize = 56;

/// What is known of the code of one process, or of all that share an opcache.
pub struct Frames {
    layout: Layout,
    opcache: Opcache,
    names: Names,
}

type Texts<'a> = HashMap<u64, &'a [u8]>;

impl Frames {
    pub fn new(layout: Layout, segment: Segment) -> Self {
        Self { layout, opcache: Opcache::new(segment, 0), names: Names::default() }
    }

    pub fn read(&mut self, thread: &mut Thread<'_>) -> Option<Interpreted> {
        let &[is_whole, restarts, ref words @ ..] = thread.walked? else { return None };
        let Self { layout, opcache, names } = self;
        opcache.start_sample(restarts);
        let mut interpreted = Interpreted { is_whole: is_whole != 0, ..Interpreted::default() };
        let (mut texts, mut copied) =
            (Texts::with_capacity(USUAL_ENTRIES), HashMap::with_capacity(USUAL_ENTRIES));
        let (mut register, mut delegating, mut has_left_fiber) = (0, 0, false);
        for entry in entries(words) {
            match entry {
                Entry::Text(address, text) => drop(texts.insert(address, text)),
                Entry::Register(instruction) => register = instruction,
                Entry::Function(address, seen) => {
                    drop(copied.insert(address, (seen, declare(thread, names, opcache, &texts, seen))));
                }
                Entry::Frame(frame) => {
                    let (found, is_internal) = match copied.get(&frame.function) {
                        // A fiber starts with such a frame. Its callers ran on another native stack, so
                        // they join the last run on this one.
                        Some((SeenFunction { name: 0, file: 0, .. }, _)) => {
                            if !std::mem::replace(&mut has_left_fiber, true) {
                                interpreted.runs.pop_if(|run| run.end == interpreted.frames.len());
                            }
                            continue;
                        }
                        Some((seen, function)) => (function.clone().zip(Some(frame.line)), seen.file == 0),
                        None => {
                            let source = (&thread.process.memory, &*layout);
                            let instructions = [std::mem::take(&mut register), frame.instruction];
                            let declare =
                                |opcache: &mut _, seen| declare(thread, names, opcache, &texts, seen);
                            (opcache.locate(source, frame.function, instructions, declare), false)
                        }
                    };
                    let location = match found {
                        Some((function, line)) => Location::at_line(function, line),
                        None => thread.functions.unnamed("[php]"),
                    };
                    let before = if frame.is_delegating { delegating } else { 0 };
                    interpreted.frames.insert(interpreted.frames.len() - before, location);
                    delegating = before + usize::from(frame.is_delegating);
                    if frame.is_top && !is_internal && !has_left_fiber {
                        interpreted.end_run(None);
                    }
                }
            }
        }
        Some(interpreted)
    }

    pub fn bytes(&self) -> usize {
        self.opcache.bytes + self.names.bytes
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.layout, self.opcache.segment().clone());
    }
}

/// Each string is in the record, or else in shared memory.
fn declare(
    thread: &mut Thread<'_>,
    names: &mut Names,
    opcache: &mut Opcache,
    copied: &Texts<'_>,
    seen: SeenFunction,
) -> Option<Arc<Function>> {
    let mut shared: [Option<Rc<[u8]>>; 3] = Default::default();
    let mut texts = [&[][..]; 3];
    for ((address, text), shared) in
        [seen.name, seen.class, seen.file].into_iter().zip(&mut texts).zip(&mut shared)
    {
        if address != 0 {
            *text = match copied.get(&address) {
                Some(text) => text,
                None => shared.insert(opcache.text(&thread.process.memory, address)?),
            };
            (!text.is_empty()).then_some(())?;
        }
    }
    names.function(texts, seen.start_line, thread.process.root.as_ref(), thread.functions)
}
