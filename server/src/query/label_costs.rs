//! A selection's weight by the values of one label.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Chart, ChartOptions, Engine, FunctionName, Line, Selection, StackFilter, Summary};
use crate::offload::offload;
use crate::store::Result;

#[derive(Debug, Serialize, ToSchema)]
pub struct LabelCosts {
    #[serde(flatten)]
    pub summary: Summary,
    pub label: String,
    /// Heaviest first.
    pub values: Vec<LabelCost>,
    /// Of the values beyond the limit.
    pub other_weight: u128,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LabelCost {
    /// Null for the profiles that lack the label.
    #[schema(required)]
    pub value: Option<String>,
    pub weight: u128,
    pub samples: u128,
    /// Its part of `rate`, in that one's unit.
    #[schema(required)]
    pub cost: Option<f64>,
}

impl Engine {
    /// With `function`, of the stacks that pass through it.
    pub async fn label_costs(
        &self,
        selection: &Selection,
        label: String,
        function: Option<FunctionName>,
        limit: usize,
    ) -> Result<LabelCosts> {
        let filter = function.map(StackFilter::Function);
        let options = ChartOptions { by: vec![label.clone()], filter, ..ChartOptions::default() };
        let measured = self.measure(selection, &options.by).await?;
        let Chart { lines, totals, memory: _memory } = self.whole_chart(&measured, &options).await?;
        let is_snapshot = measured.profile_type.is_snapshot();
        let cost = move |Line { mut labels, points }: Line| LabelCost {
            value: labels.pop().filter(|value| !value.is_empty()),
            weight: points.values().map(|point| point.weight(is_snapshot)).sum(),
            samples: points.values().map(|point| point.started.samples).sum(),
            cost: None,
        };
        let mut values = offload(move || {
            let mut values = Vec::from_iter(lines.into_iter().map(cost).filter(|cost| cost.weight > 0));
            values.sort_by(|one, other| {
                other.weight.cmp(&one.weight).then_with(|| one.value.cmp(&other.value))
            });
            values
        })
        .await;
        let other_weight: u128 = values.drain(limit.min(values.len())..).map(|cost| cost.weight).sum();
        let mut summary = self.summary(&measured, &totals).await?;
        for value in &mut values {
            value.cost = summary.rate.as_ref().map(|rate| value.weight as f64 * rate.per_weight);
        }
        if let ([LabelCost { value: None, .. }], 0) = (values.as_slice(), other_weight) {
            summary.warnings.push(format!("none of this weight has the label {label:?}"));
        }
        Ok(LabelCosts { summary, label, values, other_weight })
    }
}
