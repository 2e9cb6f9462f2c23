//! Answers questions about stored profiles. It knows neither SQL nor HTTP.

pub mod annotate;
mod chart;
pub mod compare;
mod costs;
mod counters;
mod filter;
mod functions;
mod history;
mod instances;
mod inventory;
mod label_costs;
mod labels;
mod lives;
mod measured;
mod rate;
mod snapshots;
mod sources;
mod spans;
mod stacks;
mod summary;
mod timeline;
mod unnamed;
mod walk;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::budget::Budget;
use crate::clock::TimeRange;
use crate::matchers::Matchers;
use crate::store::{Coverage, Granularity, Piece, Result, ScanPart, Selected, SpanFilter, Store, Totals};
use crate::tokens::Services;
pub use chart::{Axis, Chart, ChartOptions, Figure, Line};
pub use counters::{CounterReading, CounterReport, CounterTimeline};
pub use filter::StackFilter;
pub use flamekeep_profile::view::{Detail, FunctionName, Inlined, View};
pub use history::{Read, STATE_LABEL, Subject};
pub use instances::RunningCost;
pub use label_costs::{LabelCost, LabelCosts};
pub use labels::Label;
pub use measured::Measured;
pub use rate::Rate;
pub use sources::Sources;
pub use spans::{SpanCost, SpanCosts};
pub use stacks::{Answer, Extent};
pub use summary::{Aggregation, QualityReport, Summary, Total};
pub use timeline::{Timeline, TimelineOptions, TimelineSeries, round_step};
pub use unnamed::{UnnamedModule, UnnamedModules};
pub use walk::StackSet;

/// What a query asks about.
#[derive(Clone, Debug)]
pub struct Selection {
    pub service: String,
    pub type_name: String,
    pub matchers: Matchers,
    pub range: TimeRange,
    /// `None` for all samples, in a span or not.
    pub spans: Option<SpanFilter>,
}

#[derive(Clone)]
pub struct Engine {
    store: Store,
    /// Shared by all running queries.
    pub memory: Arc<Budget>,
}

impl Engine {
    pub fn new(store: Store, memory: Arc<Budget>) -> Self {
        Self { store, memory }
    }

    pub fn now(&self) -> i64 {
        self.store.clock().now()
    }

    pub fn for_reader(&self, reach: Services) -> Self {
        Self { store: self.store.for_reader(reach), ..self.clone() }
    }

    /// What two sources both measured counts once.
    pub async fn select(&self, selection: &Selection) -> Result<Selected> {
        self.count_once(selection, self.select_all_sources(selection).await?).await
    }

    /// For lists of what there is. Its sums may count some work twice.
    pub async fn select_all_sources(&self, selection: &Selection) -> Result<Selected> {
        let Selection { service, type_name, matchers, range, spans } = selection;
        let selected = self.store.select(service, Some(type_name), matchers, *range).await?;
        Ok(spans.clone().into_iter().fold(selected, Selected::in_spans))
    }

    /// Reads no stacks.
    pub async fn totals(&self, selected: &Selected, range: TimeRange) -> Result<(Totals, Coverage)> {
        let (mut groups, coverage) =
            self.grouped_totals(selected, range, Granularity::TOTALS, |_| Some(())).await?;
        Ok((groups.remove(&()).unwrap_or_default(), coverage))
    }

    /// Totals by the key that each piece is given; a piece with none is left out.
    pub async fn grouped_totals<Key: Ord + Send + 'static>(
        &self,
        selected: &Selected,
        range: TimeRange,
        granularity: Granularity,
        key: impl FnMut(&Piece<'_>) -> Option<Key> + Send + 'static,
    ) -> Result<(BTreeMap<Key, Totals>, Coverage)> {
        let parts = [ScanPart { range, slice_seconds: granularity.slice_seconds }];
        let groups = self.grouped_totals_of(selected, &parts, granularity, key).await?;
        Ok((groups, selected.coverage(range, granularity.per_series)))
    }

    async fn grouped_totals_of<Key: Ord + Send + 'static>(
        &self,
        selected: &Selected,
        parts: &[ScanPart],
        granularity: Granularity,
        mut key: impl FnMut(&Piece<'_>) -> Option<Key> + Send + 'static,
    ) -> Result<BTreeMap<Key, Totals>> {
        let mut memory = self.memory.reservation();
        let fold = move |groups: &mut BTreeMap<Key, Totals>, piece: Piece<'_>| {
            if let Some(key) = key(&piece) {
                groups.entry(key).or_default().add(piece.totals);
            }
            Ok(memory.grow_to(groups.len() * 2 * size_of::<(Key, Totals)>())?)
        };
        selected.scan_parts(parts, granularity, BTreeMap::new(), fold).await
    }
}
