use crate::{CallTree, NodeId};

/// One of the two selections that are compared.
#[derive(Clone, Debug, Default)]
pub struct Side {
    /// Everything that the selection holds.
    pub stacks: CallTree,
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

/// A part of a side that varies on its own. Replicates with the same key on both sides are a pair,
/// and what they share cancels.
#[derive(Clone, Debug, Default)]
pub struct Replicate {
    pub key: u64,
    pub exposure: f64,
    /// Weights on nodes of the side's tree; a node may repeat. They only measure noise, and there are
    /// millions of them, so they are single precision.
    pub stacks: Vec<(NodeId, f32)>,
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
