use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use utoipa::ToSchema;

use super::Engine;
use crate::clock::TimeRange;
use crate::offload::offload;
use crate::store::{Coverage, Result, Selected};

#[derive(Debug, Serialize, ToSchema)]
pub struct Label {
    pub name: String,
    /// Whether it tells replicas apart.
    pub instance: bool,
    pub values: Vec<String>,
    /// Whether there are more values than these.
    pub truncated: bool,
}

impl Engine {
    /// The labels of those series that have data in `range`, each with its first `limit` values.
    pub async fn labels(
        &self,
        selected: Selected,
        range: TimeRange,
        limit: usize,
    ) -> Result<(Vec<Label>, Coverage)> {
        let (totals, coverage) = self.totals(&selected, range).await?;
        let labels = offload(move || {
            let mut values: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
            for (cohort, series) in selected.series().filter(|(_, series)| totals.series.contains(series.id))
            {
                for (name, value) in cohort.labels.iter().chain(cohort.instance_labels(series)) {
                    values.entry(name).or_default().insert(value);
                }
            }
            let label = |(name, values): (&String, BTreeSet<&String>)| Label {
                name: name.clone(),
                instance: selected.is_instance_label(name),
                truncated: values.len() > limit,
                values: values.into_iter().take(limit).cloned().collect(),
            };
            values.into_iter().map(label).collect()
        });
        Ok((labels.await, coverage))
    }
}
