use crate::view::FunctionCost;
use crate::{CallTree, FrameId};

/// One of the two selections that are compared.
#[derive(Clone, Debug, Default)]
pub struct Side {
    /// Every stack of the selection, or a sample of them with the same total.
    pub stacks: CallTree,
    /// `None` where `stacks` has every stack.
    pub sampled: Option<Sampled>,
    /// How long it was watched, summed over instances, in any unit that both sides share.
    pub exposure: f64,
    /// Turns a weight into a cost, such as nanoseconds into cores.
    pub cost_per_weight: f64,
    /// The selection split by time, keyed by each slice's start.
    pub slices: Vec<Replicate>,
    /// Some or all of the instances, over some or all of the time.
    pub instances: Vec<Replicate>,
    /// How many instances there are in all.
    pub instance_count: usize,
}

/// What goes with an unbiased sample of whole stacks. A stack that is heavier than the interval keeps its
/// own amount, and a lighter one that is drawn stands for one interval.
#[derive(Clone, Debug, Default)]
pub struct Sampled {
    /// The weight that a drawn stack stands for.
    pub interval: u128,
    /// Exact. The frame ids are those of the side's tree, and some may be on none of its nodes.
    pub functions: Vec<FunctionCost>,
}

/// A part of a side that varies on its own. Replicates with the same key on both sides are a pair,
/// and what they share cancels.
#[derive(Clone, Debug, Default)]
pub struct Replicate {
    pub key: u64,
    pub exposure: f64,
    /// Of all its stacks.
    pub weight: f64,
    /// Own and total weight, by frame id of the side's tree; a frame may be on none of its nodes. They
    /// only measure noise, so they are single precision.
    pub functions: Vec<(FrameId, [f32; 2])>,
}

impl Side {
    /// Whether this is one profile, which cannot show how much profiles vary.
    pub(super) fn is_unreplicated(&self) -> bool {
        self.slices.len() < 2 && self.instances.len() < 2
    }
}

/// What the caller knows about the work that each side was given.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Load {
    /// Nothing, so whatever all functions share is taken for traffic.
    #[default]
    Estimate,
    /// An instance got the same work on both sides.
    Equal,
    /// Requests served by each whole side.
    Requests { base: f64, target: f64 },
}

#[derive(Clone, Debug)]
pub struct Options {
    pub load: Load,
    /// "Unchanged" means that the service's cost is known to within this many percent.
    pub tolerance_percent: f64,
    /// How many functions to list, unless more than that changed or moved.
    pub limit: usize,
    /// What the sentence calls the base and the target.
    pub names: [String; 2],
    pub cost_unit: String,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            load: Load::Estimate,
            tolerance_percent: 5.0,
            limit: 50,
            names: ["the base".to_owned(), "the target".to_owned()],
            cost_unit: "cores".to_owned(),
        }
    }
}
