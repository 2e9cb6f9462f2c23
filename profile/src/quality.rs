use std::ops::AddAssign;

use crate::{Amount, CallTree, Frame, FrameKind, NodeId};

/// Declares the figures once, with the order that stored blocks rely on: only ever append.
macro_rules! quality {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// How far a profile can be trusted. Every figure is a sum, so they roll up as stacks do.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Quality {
            $($(#[$doc])* pub $field: u128,)*
        }

        impl Quality {
            pub const NAMES: &[&str] = &[$(stringify!($field),)*];

            /// The figures in the order of `NAMES`.
            pub fn figures(&self) -> [u128; Self::NAMES.len()] {
                [$(self.$field,)*]
            }

            pub fn figures_mut(&mut self) -> [&mut u128; Self::NAMES.len()] {
                [$(&mut self.$field,)*]
            }
        }
    };
}

quality! {
    /// Profiles summed. The server counts them.
    profiles,
    /// The lengths of their windows. The server takes them from the windows.
    duration_ms,
    /// CPU time that the kernel charged to the service, where the collector could read it.
    charged_ns,
    /// The sampled weight of those profiles that carry `charged_ns`. The server sets it.
    charged_weight,
    /// Samples that the kernel took but could not deliver.
    lost_samples,
    /// Weight of stacks that do not reach their thread's entry point.
    truncated_weight,
    /// Weight of stacks whose leaf has no name.
    unnamed_weight,
    /// Times that the kernel paused sampling because it cost too much.
    throttles,
    /// CPU time that was shared out over the stacks of a `cycles` profile.
    estimated_weight,
    /// Weight of stacks that end in `[other]`, where release 0.1.0 cut them.
    other_weight,
    /// Snapshots summed, for the types that are shown as a mean.
    snapshots,
    /// Weight that a process had gathered, over an unknown time, before its first upload. Rates leave it out.
    earlier_weight,
    /// Weight of rare stacks of which a rollup has kept only a sample.
    thinned_weight,
}

impl Quality {
    /// Sets the figures that the stacks themselves show.
    pub fn measure(&mut self, stacks: &CallTree) {
        // Frames are far fewer than nodes, and in most trees they settle both figures.
        let truncated = Frame::truncated();
        (self.unnamed_weight, self.truncated_weight) = (0, 0);
        if stacks.frames().any(|frame| frame.kind == FrameKind::Unnamed) {
            let unnamed =
                stacks.stacks().filter(|&(leaf, _)| stacks.frame_at(leaf).kind == FrameKind::Unnamed);
            self.unnamed_weight = unnamed.map(|(_, amount)| amount).sum::<Amount>().weight;
        }
        if stacks.frames().any(|frame| frame.kind == truncated.kind && *frame == truncated) {
            let is_cut =
                |node: &NodeId| stacks.parent(*node) == NodeId::ROOT && *stacks.frame_at(*node) == truncated;
            self.truncated_weight =
                stacks.nodes().find(is_cut).map_or(0, |node| stacks.totals()[node.index()].weight);
        }
    }

    /// Adds to the same figures what one stack of `stacks` shows.
    pub fn add_stack(&mut self, stacks: &CallTree, leaf: NodeId, weight: u128) {
        if stacks.frame_at(leaf).kind == FrameKind::Unnamed {
            self.unnamed_weight += weight;
        }
        let root = stacks.ancestry(leaf).last().map(|root| stacks.frame_at(root));
        if root.is_some_and(|root| root.kind == FrameKind::Marker && *root == Frame::truncated()) {
            self.truncated_weight += weight;
        }
    }
}

impl AddAssign<&Quality> for Quality {
    fn add_assign(&mut self, other: &Quality) {
        for (sum, figure) in self.figures_mut().into_iter().zip(other.figures()) {
            *sum = sum.saturating_add(figure);
        }
    }
}
