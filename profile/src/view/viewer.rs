//! Reshapes stacks one at a time.

use std::sync::Arc;

use hashbrown::HashMap;

use super::digest::name_digest;
use super::{Detail, Grouping, Inlined, Stack, StackSink, View, is_inlined, module_of, package_of};
use crate::{Amount, CallTree, Frame, FrameId, FrameKind};

/// What a view makes of one of its source's frames.
#[derive(Clone, Copy)]
struct Shown {
    id: FrameId,
    is_function: bool,
    is_folded: bool,
    /// Where its name first is in the focus.
    focus_place: Option<u32>,
}

pub struct Viewer {
    view: View,
    /// It has no nodes. Its frames are those that sinks are given.
    pub names: CallTree,
    /// Threads to show under another name.
    pub renamed_threads: Vec<[Arc<str>; 2]>,
    /// Whether a stack that the view keeps has all of its frames, in their order.
    keeps_frames: bool,
    by_name: HashMap<(FrameKind, Arc<str>), FrameId>,
    focus_places: Vec<Option<u32>>,
    /// By the source's frame id.
    shown: Vec<Option<Shown>>,
    /// The stack so far, and its length after each of the source's frames.
    stack: Vec<Shown>,
    lengths: Vec<usize>,
    /// How much of the stack the sink has seen.
    shared: usize,
}

impl Viewer {
    pub fn new(view: View) -> Self {
        let focus_places = view.focus.iter().map(|name| place_in(&view.focus, name)).collect();
        let (names, renamed_threads, by_name, shown, stack, lengths, shared) = Default::default();
        let keeps_frames = view.grouping == Grouping::Function
            && view.inlined == Inlined::Show
            && !view.collapse_recursion
            && view.function.is_none()
            && !view.invert;
        Self {
            view,
            names,
            renamed_threads,
            keeps_frames,
            by_name,
            focus_places,
            shown,
            stack,
            lengths,
            shared,
        }
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    /// Call this before stacks whose frame ids mean other frames than those so far.
    pub fn change_source(&mut self) {
        self.shown.clear();
    }

    pub fn feeding<'a, Sink: StackSink>(&'a mut self, sink: &'a mut Sink) -> impl StackSink {
        self.lengths.clear();
        Feed(self, sink)
    }

    pub fn bytes(&self) -> usize {
        // The text of a name is shared with its source for a time, and may then be the last copy.
        self.names.frames().len() * (size_of::<Frame>() + 150) + size_of_val(self.shown.as_slice())
    }

    /// The id under which sinks are given a frame.
    pub fn intern(&mut self, frame: &Frame) -> FrameId {
        self.show(frame).id
    }

    fn show(&mut self, frame: &Frame) -> Shown {
        let View { detail, inlined, grouping, function, focus, focus_is_digests, .. } = &self.view;
        let is_folded = *inlined == Inlined::Fold && is_inlined(frame);
        let mut frame = match (grouping, detail) {
            (Grouping::Module, _) => module_of(frame),
            (Grouping::Package, _) => package_of(frame),
            (_, Detail::Lines) => frame.clone(),
            _ => frame.function(),
        };
        if frame.kind == FrameKind::Thread
            && let Some([_, name]) = self.renamed_threads.iter().find(|[old, _]| *old == frame.name)
        {
            frame.name = name.clone();
        }
        let is_function = function.as_ref().is_some_and(|function| function.matches(&frame));
        let focus_place = match (focus.is_empty(), focus_is_digests) {
            (true, _) => None,
            (false, true) => place_in(focus, &name_digest(&frame.folded_name())),
            (false, false) => place_in(focus, &frame.folded_name()),
        };
        let id = if *detail == Detail::Names {
            let kind = if frame.kind == FrameKind::Jit { FrameKind::Function } else { frame.kind };
            *self.by_name.entry((kind, frame.name.clone())).or_insert_with(|| self.names.intern(frame))
        } else {
            self.names.intern(frame)
        };
        Shown { id, is_function, is_folded, focus_place }
    }

    #[inline(always)]
    fn shown(&mut self, source: &impl Stack, id: FrameId) -> Shown {
        match self.shown.get(id.index()) {
            Some(&Some(shown)) => shown,
            _ => self.learn(source, id),
        }
    }

    #[cold]
    fn learn(&mut self, source: &impl Stack, id: FrameId) -> Shown {
        let shown = self.show(source.frame(id));
        self.shown.resize(self.shown.len().max(id.index() + 1), None);
        *self.shown[id.index()].insert(shown)
    }

    /// Whether the focus lets a stack have this frame at `depth`.
    #[inline(always)]
    fn is_in_focus(&self, depth: usize, shown: Shown) -> bool {
        let has_module = |module: &String| self.names.frame(shown.id).folded_module() == **module;
        self.focus_places.get(depth).is_none_or(|&place| place == shown.focus_place)
            && self.view.focus_modules.get(&depth).is_none_or(has_module)
    }

    /// Takes frames from the source until the stack has one at `depth`.
    #[inline(always)]
    fn reach(&mut self, source: &mut impl Stack, depth: usize) -> Option<Shown> {
        while self.stack.len() <= depth {
            if self.view.grouping == Grouping::Process && !self.lengths.is_empty() {
                return None;
            }
            let id = source.get(self.lengths.len())?;
            let shown = self.shown(source, id);
            let View { grouping, collapse_recursion, function, invert, .. } = &self.view;
            let is_kept = match self.stack.last() {
                // A root has no caller to be folded into.
                _ if shown.is_folded && !self.lengths.is_empty() => false,
                Some(last) => {
                    last.id != shown.id
                        || !(*collapse_recursion || matches!(grouping, Grouping::Module | Grouping::Package))
                }
                None => shown.is_function || function.is_none() || *invert,
            };
            if is_kept {
                self.stack.push(shown);
            }
            self.lengths.push(self.stack.len());
        }
        Some(self.stack[depth])
    }
}

fn place_in(focus: &[String], name: &str) -> Option<u32> {
    focus.iter().position(|other| other == name).map(|place| place as u32)
}

struct Feed<'a, Sink>(&'a mut Viewer, &'a mut Sink);

impl<Sink: StackSink> StackSink for Feed<'_, Sink> {
    #[inline(always)]
    fn add(&mut self, source: &mut impl Stack, amount: Amount) -> bool {
        let Self(viewer, sink) = self;
        if viewer.keeps_frames {
            return add_focused(viewer, source, *sink, amount);
        }
        viewer.lengths.truncate(source.shared());
        viewer.stack.truncate(viewer.lengths.last().copied().unwrap_or(0));
        viewer.shared = viewer.shared.min(viewer.stack.len());
        let is_cut = source.is_cut() && viewer.view.grouping != Grouping::Process;
        if viewer.view.invert {
            return add_inverted(viewer, source, is_cut, *sink, amount);
        }
        for depth in 0..viewer.focus_places.len().max(viewer.view.function.is_some().into()) {
            let Some(shown) = viewer.reach(source, depth) else { return !is_cut };
            if !viewer.is_in_focus(depth, shown) {
                return true;
            }
        }
        let shared = std::mem::replace(&mut viewer.shared, usize::MAX);
        sink.add(&mut Viewed::<_, false> { viewer, source, shared, is_cut }, amount)
    }
}

/// The usual view needs no copy of the stack.
#[inline(always)]
fn add_focused(
    viewer: &mut Viewer,
    source: &mut impl Stack,
    sink: &mut impl StackSink,
    amount: Amount,
) -> bool {
    viewer.shared = viewer.shared.min(source.shared());
    for depth in 0..viewer.focus_places.len() {
        let Some(id) = source.get(depth) else { return !source.is_cut() };
        let shown = viewer.shown(source, id);
        if !viewer.is_in_focus(depth, shown) {
            return true;
        }
    }
    let shared = std::mem::replace(&mut viewer.shared, usize::MAX);
    sink.add(&mut Viewed::<_, true> { is_cut: source.is_cut(), viewer, source, shared }, amount)
}

fn add_inverted<Sink: StackSink>(
    viewer: &mut Viewer,
    source: &mut impl Stack,
    is_cut: bool,
    sink: &mut Sink,
    amount: Amount,
) -> bool {
    let mut length = viewer.stack.iter().take_while(|shown| !shown.is_function).count();
    loop {
        match viewer.reach(source, length) {
            Some(shown) if shown.is_function => break length += 1,
            Some(_) => length += 1,
            None if is_cut => return false,
            None if viewer.view.function.is_some() => return true,
            None => break,
        }
    }
    let steps = viewer.focus_places.len();
    if length < steps || !(0..steps).all(|depth| viewer.is_in_focus(depth, viewer.stack[length - 1 - depth]))
    {
        return true;
    }
    if Sink::NEEDS_LEAF && is_cut {
        return false;
    }
    while Sink::NEEDS_LEAF && viewer.reach(source, viewer.stack.len()).is_some() {}
    let leaf = viewer.stack.last().filter(|_| Sink::NEEDS_LEAF).map(|shown| shown.id);
    sink.add(&mut Inverted { root_first: &viewer.stack[..length], leaf, names: &viewer.names }, amount)
}

struct Viewed<'a, Source, const KEEPS_FRAMES: bool> {
    viewer: &'a mut Viewer,
    source: &'a mut Source,
    shared: usize,
    is_cut: bool,
}

impl<Source: Stack, const KEEPS_FRAMES: bool> Stack for Viewed<'_, Source, KEEPS_FRAMES> {
    fn shared(&self) -> usize {
        self.shared
    }

    #[inline(always)]
    fn get(&mut self, depth: usize) -> Option<FrameId> {
        if KEEPS_FRAMES {
            let id = self.source.get(depth)?;
            return Some(self.viewer.shown(self.source, id).id);
        }
        self.viewer.reach(self.source, depth).map(|shown| shown.id)
    }

    fn frame(&self, id: FrameId) -> &Frame {
        self.viewer.names.frame(id)
    }

    fn is_cut(&self) -> bool {
        self.is_cut
    }
}

struct Inverted<'a> {
    root_first: &'a [Shown],
    leaf: Option<FrameId>,
    names: &'a CallTree,
}

impl Stack for Inverted<'_> {
    fn shared(&self) -> usize {
        0
    }

    #[inline]
    fn get(&mut self, depth: usize) -> Option<FrameId> {
        self.root_first.iter().nth_back(depth).map(|shown| shown.id)
    }

    fn frame(&self, id: FrameId) -> &Frame {
        self.names.frame(id)
    }

    fn is_cut(&self) -> bool {
        false
    }

    fn leaf(&self) -> Option<FrameId> {
        self.leaf
    }
}
