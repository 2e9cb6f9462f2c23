//! Ways of looking at a call tree: reshaped, summed by function, or trimmed for drawing.

mod flame;
mod functions;
mod invert;
mod reshape;

pub use flame::{Bar, flame, heaviest_nodes, pre_order};
pub use functions::{FunctionCost, function_costs, matching_total, ranked};
pub use invert::{callers, inverted};
pub use reshape::{Grouping, callees, focused, grouped, without_recursion};

#[cfg(test)]
mod tests;
