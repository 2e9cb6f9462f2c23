//! Answers questions about stored profiles. It knows neither SQL nor HTTP.

pub mod annotate;
pub mod compare;
mod counters;
mod heaviest;
mod labels;
mod stacks;
mod summary;
mod summed;
mod sums;
mod timeline;
mod unnamed;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::budget::Budget;
use crate::clock::TimeRange;
use crate::matchers::Matchers;
use crate::store::{Coverage, Grain, Piece, Result, Selected, Store, Totals};
pub use counters::{CounterReading, CounterReport, CounterTimeline};
pub use labels::Label;
pub use stacks::{Answer, Detail, Group, SharedTree};
pub use summary::{Aggregation, QualityReport, Summary, Total};
pub use summed::Summed;
pub use timeline::{Timeline, TimelineOptions, TimelineSeries, round_step};
pub use unnamed::{UnnamedModule, UnnamedModules};
pub use view::{FunctionName, View};

/// What a query asks about.
#[derive(Clone, Debug)]
pub struct Selection {
    pub service: String,
    pub type_name: String,
    pub matchers: Matchers,
    pub range: TimeRange,
}

#[derive(Clone)]
pub struct Engine {
    pub store: Store,
    /// Shared by all running queries.
    pub memory: Arc<Budget>,
}

impl Engine {
    pub async fn select(&self, selection: &Selection) -> Result<Selected> {
        let Selection { service, type_name, matchers, range } = selection;
        self.store.select(service, Some(type_name), matchers, *range).await
    }

    /// Reads no stacks.
    pub async fn totals(&self, selected: &Selected, range: TimeRange) -> Result<(Totals, Coverage)> {
        let (mut groups, coverage) =
            self.grouped_totals(selected, range, Grain::TOTALS, |_| Some(())).await?;
        Ok((groups.remove(&()).unwrap_or_default(), coverage))
    }

    /// Totals by the key that each piece is given; a piece with none is left out.
    pub async fn grouped_totals<Key: Ord + Send + 'static>(
        &self,
        selected: &Selected,
        range: TimeRange,
        grain: Grain,
        mut key: impl FnMut(&Piece<'_>) -> Option<Key> + Send + 'static,
    ) -> Result<(BTreeMap<Key, Totals>, Coverage)> {
        let mut memory = self.memory.reservation();
        let fold = move |groups: &mut BTreeMap<Key, Totals>, piece: Piece<'_>| {
            if let Some(key) = key(&piece) {
                groups.entry(key).or_default().add(piece.totals);
            }
            Ok(memory.grow_to(groups.len() * 2 * size_of::<(Key, Totals)>())?)
        };
        selected.scan(range, grain, BTreeMap::new(), fold).await
    }
}
