//! Turns an answer with nothing in it into an error that says why.

use anyhow::{Result, anyhow};
use flamekeep_profile::display::printable;
use serde::Deserialize;

use super::client::Json;
use crate::clock::{TimeRange, rfc3339};
use crate::query::Total;

/// What every answer says about its selection.
#[derive(Deserialize)]
pub struct Summary {
    pub total: Total,
    warnings: Vec<String>,
    nearest: Option<TimeRange>,
}

/// Fails if the answer's selection has no weight.
pub fn check_totals(answer: &Json) -> Result<()> {
    let summary: Summary = answer.parse()?;
    if summary.total.weight == 0 { Err(summary.why_empty()) } else { Ok(()) }
}

impl Summary {
    pub fn why_empty(mut self) -> anyhow::Error {
        if self.warnings.is_empty() {
            self.warnings.push("the selected profiles hold no samples".to_owned());
        }
        self.warnings.extend(self.nearest.map(|nearest| {
            format!(
                "the nearest data is at --from {} --to {}",
                rfc3339(nearest.from),
                rfc3339(nearest.to + 1)
            )
        }));
        anyhow!("{}", printable(&self.warnings.join("; ")))
    }
}
