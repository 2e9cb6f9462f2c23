//! One stack of a stream, and what takes it.

use crate::{Amount, CallTree, Frame, FrameId};

/// Its frames are worked out as they are asked for, so a reader that needs only the first few pays for no more.
pub trait Stack {
    /// How many of its first frames are known to be those of the stack before it. Ask before any [`Self::get`].
    fn shared(&self) -> usize;

    /// The root frame is at depth 0.
    fn get(&mut self, depth: usize) -> Option<FrameId>;

    fn frame(&self, id: FrameId) -> &Frame;

    /// Whether it stands for all the stacks that begin with its frames.
    fn is_cut(&self) -> bool;

    /// Of an inverted stack, the frame that was running. Only a sink that [needs it](StackSink::NEEDS_LEAF) is told.
    fn leaf(&self) -> Option<FrameId> {
        None
    }
}

pub trait StackSink {
    /// Callers end at their function, so finding the leaf takes reading on.
    const NEEDS_LEAF: bool = false;

    /// Returns false for a cut stack that it cannot take as one, and is then given the stacks that it stands for.
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool;
}

/// A stack whose frames are all at hand.
pub struct WholeStack<'a, Names> {
    pub frames: &'a [FrameId],
    pub shared: usize,
    pub names: Names,
}

impl<'a, Names: Fn(FrameId) -> &'a Frame> Stack for WholeStack<'a, Names> {
    fn shared(&self) -> usize {
        self.shared
    }

    #[inline]
    fn get(&mut self, depth: usize) -> Option<FrameId> {
        self.frames.get(depth).copied()
    }

    fn frame(&self, id: FrameId) -> &Frame {
        (self.names)(id)
    }

    fn is_cut(&self) -> bool {
        false
    }
}

/// Gives a sink each frame under another id. The sink must not ask for names.
pub struct Renamed<'a, Sink, Rename>(pub &'a mut Sink, pub Rename);

struct RenamedStack<'a, Source, Rename>(&'a mut Source, &'a mut Rename);

impl<Sink: StackSink, Rename: FnMut(FrameId) -> FrameId> StackSink for Renamed<'_, Sink, Rename> {
    #[inline]
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        self.0.add(&mut RenamedStack(stack, &mut self.1), amount)
    }
}

impl<Source: Stack, Rename: FnMut(FrameId) -> FrameId> Stack for RenamedStack<'_, Source, Rename> {
    fn shared(&self) -> usize {
        self.0.shared()
    }

    #[inline]
    fn get(&mut self, depth: usize) -> Option<FrameId> {
        self.0.get(depth).map(&mut self.1)
    }

    fn frame(&self, id: FrameId) -> &Frame {
        self.0.frame(id)
    }

    fn is_cut(&self) -> bool {
        self.0.is_cut()
    }
}

pub fn add_tree(tree: &CallTree, sink: &mut impl StackSink) {
    let (mut frames, mut previous) = (Vec::new(), Vec::new());
    for (leaf, amount) in tree.stacks() {
        std::mem::swap(&mut frames, &mut previous);
        frames.clear();
        frames.extend(tree.ancestry(leaf).map(|node| tree.frame_id(node)));
        frames.reverse();
        let shared = frames.iter().zip(&previous).take_while(|(one, other)| one == other).count();
        sink.add(&mut WholeStack { frames: &frames, shared, names: |id| tree.frame(id) }, amount);
    }
}
