//! Whether a release may pass, given how much costlier it is allowed to be.

use super::wording::size_text;
use super::{CommonCause, Report, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateOutcome {
    Passed,
    Failed,
    /// A rise beyond the limit is neither shown nor ruled out.
    Undecided,
}

#[derive(Clone, Debug)]
pub struct Gate {
    pub outcome: GateOutcome,
    /// The outcome and its reason, for people.
    pub sentence: String,
}

impl Report {
    /// Both are percents. No data can rule out a rise of 0%, so `tolerance`, that of the comparison, takes the
    /// place of a smaller limit for that.
    pub fn gate(&self, limit: f64, tolerance: f64) -> Gate {
        let bound = limit.max(tolerance);
        let high = self.change_percent.and_then(|change| change.high);
        let has_all_risen = (self.common).is_some_and(|common| {
            common.cause == CommonCause::Unknown && common.change_percent.value > bound
        });
        let (outcome, sentence) = match self.instance_change_percent {
            _ if self.verdict == Verdict::Regressed && self.blamed_percent > limit => (
                GateOutcome::Failed,
                format!("Gate failed: {} is over the limit of {limit}%.", size_text(self.blamed_percent)),
            ),
            _ if high.is_none_or(|high| high > bound) => (
                GateOutcome::Undecided,
                format!("Gate undecided: a rise of more than {bound}% cannot be ruled out."),
            ),
            Some(risen) if risen > bound && has_all_risen => (
                GateOutcome::Undecided,
                format!(
                    "Gate undecided: an instance costs {} more, and only request counts can show that this is \
                     traffic.",
                    size_text(risen)
                ),
            ),
            _ => (GateOutcome::Passed, format!("Gate passed: a rise of more than {bound}% is ruled out.")),
        };
        Gate { outcome, sentence }
    }
}
