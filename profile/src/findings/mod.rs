//! Finds the functions of a service that got costlier and stayed so.
//!
//! The steps, a module each; `docs/findings.md` gives them in plain words:
//!
//! 1. `history` holds each function's weight in each step of time, at one of three `scale`s.
//! 2. `series` divides those by the service's `load`, so that traffic cancels.
//! 3. `fit` finds the jump or the growth that suits a series best, and `rise` tests it.
//! 4. `calls` sums the stacks before and after, from which `blame` picks one function for each cause.
//! 5. `baseline` follows a finding until its cost returns.
//!
//! `memo` spares a watcher most of this work while nothing happens.

mod baseline;
mod blame;
mod calls;
mod fit;
mod history;
mod load;
mod memo;
mod rise;
mod scale;
mod series;

pub use baseline::{Baseline, Standing};
pub use blame::{Cause, Inquiry};
pub use calls::Calls;
pub use fit::Shape;
pub use history::{Function, History, Label, Step};
pub use memo::Memo;
pub use rise::Rise;
pub use scale::{Resource, Scale, Watched};
pub use series::Series;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// Zero for no values.
fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// The lower of the two middle values, or zero for none.
fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by(last / 2, f64::total_cmp).1
}
