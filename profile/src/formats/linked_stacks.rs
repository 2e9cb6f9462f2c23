//! Stacks that a file gives as a table, in which each entry has a frame and refers to its caller's entry.

use hashbrown::HashMap;

use super::{FormatError, ProfileSet};
use crate::{FrameId, Limits, NodeId};

pub(super) struct Link {
    pub caller: Option<u32>,
    /// `None` for an entry that stands for no code, such as `(root)`.
    pub frame: Option<FrameId>,
}

/// Follows each entry once.
pub(super) struct LinkedStacks<'l> {
    /// Each stack with its depth.
    root: (NodeId, usize),
    known: HashMap<u32, (NodeId, usize)>,
    limits: &'l Limits,
}

impl<'l> LinkedStacks<'l> {
    /// All stacks continue `root`, which is empty or a thread's name.
    pub fn new(root: NodeId, limits: &'l Limits) -> Self {
        Self { root: (root, usize::from(root != NodeId::ROOT)), known: HashMap::new(), limits }
    }

    pub fn stack(
        &mut self,
        entry: Option<u32>,
        set: &mut ProfileSet<'_>,
        mut link_of: impl FnMut(u32, &mut ProfileSet<'_>) -> Result<Link, FormatError>,
    ) -> Result<NodeId, FormatError> {
        let (limits, mut next, mut leaf_first) = (self.limits, entry, Vec::new());
        while let Some(entry) = next.filter(|entry| !self.known.contains_key(entry)) {
            if leaf_first.len() > limits.depth {
                return Err(FormatError::new(format!(
                    "{}, and its callers must not form a circle",
                    FormatError::too_deep(limits)
                )));
            }
            // Each of a file's threads may go through the same table.
            set.spend(1)?;
            let link = link_of(entry, set)?;
            leaf_first.push((entry, link.frame));
            next = link.caller;
        }
        let (mut stack, mut depth) = next.map_or(self.root, |entry| self.known[&entry]);
        for (entry, frame) in leaf_first.into_iter().rev() {
            (stack, depth) = (set.stack(stack, frame)?, depth + usize::from(frame.is_some()));
            if depth > limits.depth {
                return Err(FormatError::too_deep(limits));
            }
            self.known.insert(entry, (stack, depth));
        }
        if self.known.len() > limits.nodes {
            return Err(FormatError::too_many_nodes(limits));
        }
        Ok(stack)
    }
}
