//! What changed between two selections of a service, how sure that is, and what it costs.
//!
//! The steps, a module each; `docs/comparing.md` gives them in plain words:
//!
//! 1. `joint` lays both sides over one tree, with the functions that `matching` finds to be the same, and
//!    `moves` undoes renames and inlining in it.
//! 2. `sums` adds up each function, or has `exact` read its figures where the tree is a sample, and
//!    `measures` picks those that weigh enough to be judged.
//! 3. `noise` learns from time slices and instances how much each varies when nothing changes, and `total` how
//!    much their sum does. `quantity` says how memory and waiting differ from CPU time in that.
//! 4. `common` finds the factor by which all functions changed alike, which is mostly traffic.
//! 5. `contrast` tests each function against that factor, and `blame` keeps those that explain the rest.
//! 6. `headline` draws one figure from all that. The verdict, its `wording` and the `gate` follow from it.

mod blame;
mod caveats;
mod common;
mod contrast;
mod diff;
mod evidence;
mod exact;
mod gate;
mod headline;
mod input;
mod joint;
mod judge;
mod matching;
mod measures;
mod moves;
mod noise;
mod paths;
mod quantity;
mod remainder;
mod report;
mod residuals;
mod rows;
mod spread;
mod sums;
mod total;
mod wording;

pub use diff::{DiffNode, DiffTree};
pub use gate::{Gate, GateOutcome};
pub use input::{Load, Options, Replicate, Sampled, Side};
pub use judge::{Comparison, compare};
pub use report::{
    CommonCause, CommonChange, Estimate, FunctionChange, FunctionVerdict, PerRequest, Presence, Report,
    Scales, Scope, Verdict,
};
pub use wording::{cost_text, interval_text, percent_text};

/// Indices into the pairs that hold a figure for each side.
const BASE: usize = 0;
const TARGET: usize = 1;

/// Functions, and changes, below this share of the service are not judged.
const MATERIAL_SHARE: f64 = 0.001;
