use crate::view::FunctionCost;
use crate::{CallTree, FrameId, ProfileType};

/// One of the two selections that are compared.
#[derive(Clone, Debug, Default)]
pub struct Side {
    /// Every stack of the selection, or a sample of them with the same total.
    pub stacks: CallTree,
    /// `None` where `stacks` has every stack.
    pub sampled: Option<Sampled>,
    /// How long it was watched, summed over instances, in any unit that both sides share. For a snapshot
    /// type, it is the number of snapshots.
    pub exposure: f64,
    /// Turns a weight into a cost, such as nanoseconds into cores.
    pub cost_per_weight: f64,
    /// The selection split by time, keyed by each slice's start; or split into its runs.
    pub slices: Vec<Replicate>,
    /// Some or all of the instances, over some or all of the time. One that has only its key still tells
    /// whether both sides ran on it.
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
        self.slices.len() < 2 && self.instances.iter().filter(|it| it.exposure > 0.0).count() < 2
    }
}

/// What the caller knows about the work that each side was given.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Load {
    /// Nothing, so whatever all functions share is taken for traffic.
    #[default]
    Estimate,
    /// An instance got the same work each second on both sides.
    Equal,
    /// Each slice is one run of the same work, however long it took.
    Runs,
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
    pub profile_type: ProfileType,
    /// Whether each side is so short that a JIT compiler may be warming up in all of it.
    pub is_brief: [bool; 2],
}

impl Options {
    /// What is held at an instant is no cost of a request or of a run.
    pub fn load_in_effect(&self) -> Load {
        match self.load {
            load if !self.profile_type.is_snapshot() => load,
            Load::Estimate | Load::Requests { .. } => Load::Estimate,
            _ => Load::Equal,
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            load: Load::Estimate,
            tolerance_percent: 5.0,
            limit: 50,
            names: ["the base".to_owned(), "the target".to_owned()],
            cost_unit: "cores".to_owned(),
            profile_type: ProfileType::cpu(),
            is_brief: [false; 2],
        }
    }
}
