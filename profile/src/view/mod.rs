//! Ways of looking at stacks: reshaped, summed by function, sampled, or trimmed for drawing.
//!
//! Stacks come one at a time, from a call tree or from storage. A [`Viewer`] reshapes each and hands it
//! to a [`StackSink`], whose memory follows its answer and not the number of stacks.

mod digest;
mod flame;
mod functions;
mod heaviest;
mod options;
mod sample;
mod search;
mod shape;
mod stack;
mod viewer;

pub use digest::path_digests;
pub use flame::{Bar, flame, heaviest_nodes, pre_order};
pub use functions::{FunctionCost, FunctionSums, function_costs, ranked};
pub use heaviest::HeaviestNodes;
pub use options::{Detail, FunctionName, Grouping, Inlined, View, is_inlined, module_of, package_of};
pub use sample::StackSample;
pub use search::{MatchingStacks, MatchingSum};
pub use stack::{Renamed, Stack, StackSink, WholeStack, add_tree};
pub use viewer::Viewer;

#[cfg(test)]
mod tests;
