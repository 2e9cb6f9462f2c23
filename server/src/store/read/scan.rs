use std::sync::{Arc, LazyLock};

use flamekeep_profile::SpanContext;
use futures_util::TryFutureExt;
use tokio_util::sync::CancellationToken;

use super::Selected;
use super::batch::Batch;
use super::plan::ScanPart;
use super::rows::{Reads, Row, read_pages};
use super::selector::{Selector, TakenMember};
use super::snapshot::Snapshot;
use super::stack_scan::StackScan;
use crate::clock::{DAY, TimeRange};
use crate::offload::offload;
use crate::store::connect::has_newer_schema;
use crate::store::damage::ensure_none_left_out;
use crate::store::lease::Lease;
use crate::store::stacks::PackedStacks;
use crate::store::tiers::Tier;
use crate::store::{
    Cohort, CohortId, Coverage, Depth, Dictionary, Generation, PackedAddresses, Result, Series, ServiceId,
    StoreError, StoredStacks, Totals,
};

/// How finely a scan must tell its data apart. Coarser is faster.
#[derive(Clone, Copy, Debug)]
pub struct Granularity {
    /// No piece spans a multiple of this, provided that it is a multiple of the range's resolution.
    pub slice_seconds: i64,
    /// Each piece is of one series.
    pub per_series: bool,
    /// Each piece is of one cohort. Otherwise its cohort is any one of those that it sums.
    pub per_cohort: bool,
    pub need: Option<Need>,
}

/// What the reader will ask of each piece's stacks. It may ask for more, which is slower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Functions,
    Stacks(Depth),
    Both(Depth),
}

impl Granularity {
    pub const TOTALS: Self = Self { slice_seconds: DAY, per_series: false, per_cohort: true, need: None };

    pub const fn of_cohorts(need: Need) -> Self {
        Self { need: Some(need), ..Self::TOTALS }
    }

    /// For a reader that tells nothing apart.
    pub const fn whole(need: Need) -> Self {
        Self { slice_seconds: Tier::Type32d.step(), per_cohort: false, ..Self::of_cohorts(need) }
    }
}

/// Some of a scan's data. Pieces come in no order, and any number may share a bucket.
pub struct Piece<'a> {
    pub bucket: i64,
    pub cohort_id: CohortId,
    pub cohort: &'a Cohort,
    /// `None` for a sum over the cohort.
    pub series: Option<&'a Series>,
    /// Empty unless the selection is [`Selected::in_spans`].
    pub span: SpanContext,
    /// Its thinned weight is 0 unless the reader needs stacks.
    pub totals: &'a Totals,
    /// Empty unless the granularity has a need. They are named with the symbols that are stored now.
    pub stacks: StoredStacks<'a>,
    /// Of its stacks, whatever the reader needs.
    pub thinned_weight: u128,
    /// Empty unless the selection is [`Selected::with_addresses`].
    pub addresses: PackedAddresses<'a>,
    /// Of the stacks' dictionary. The pieces of one come together.
    pub generation: Generation,
}

impl Piece<'_> {
    pub fn label(&self, name: &str) -> Option<&str> {
        self.cohort.label(self.series, name)
    }
}

impl Selected {
    /// Folds each piece of data in `range` into `state`, off the async threads and in bounded memory.
    /// Dropping the future stops the work, in Postgres too.
    pub async fn scan<State, Fold>(
        &self,
        range: TimeRange,
        granularity: Granularity,
        state: State,
        fold: Fold,
    ) -> Result<(State, Coverage)>
    where
        State: Send + 'static,
        Fold: FnMut(&mut State, Piece<'_>) -> Result<()> + Send + 'static,
    {
        let parts = [ScanPart { range, slice_seconds: granularity.slice_seconds }];
        let state = self.scan_parts(&parts, granularity, state, fold).await?;
        Ok((state, self.coverage(range, granularity.per_series)))
    }

    /// Like [`Self::scan`], for ascending and disjoint ranges that each have slices of their own.
    pub async fn scan_parts<State, Fold>(
        &self,
        parts: &[ScanPart],
        granularity: Granularity,
        state: State,
        fold: Fold,
    ) -> Result<State>
    where
        State: Send + 'static,
        Fold: FnMut(&mut State, Piece<'_>) -> Result<()> + Send + 'static,
    {
        let (plan, reads) = self.plan(parts, granularity);
        let Some(service) = self.service.filter(|_| !self.is_empty() && !reads.inbox_range.is_empty()) else {
            return Ok(state);
        };
        let folder = Folder { selector: Arc::new(Selector { selected: self.clone(), plan }), state, fold };
        let reads_totals = !reads.with_stacks && !reads.with_addresses && self.spans.is_none();
        if let Some(batch) = Batch::current().filter(|_| reads_totals) {
            return Ok(batch.scan((service, self), reads, folder, Folder::add_totals).await.state);
        }
        let folder = match (&self.spans, granularity.need) {
            (Some(filter), need) => folder.read_spans((service, filter), reads, need).await,
            (None, None) => folder.read_totals(service, reads).await,
            (None, Some(need)) => folder.read_stacks(service, reads, need).await,
        };
        if matches!(folder, Err(StoreError::Damaged(_)))
            && has_newer_schema(&mut *self.store.lookups.acquire().await?).await?
        {
            return Err(StoreError::Outdated);
        }
        Ok(folder.map_err(|error| self.store.query_error(error, &self.service_name))?.state)
    }
}

pub(super) struct Folder<State, Fold> {
    pub selector: Arc<Selector>,
    state: State,
    fold: Fold,
}

impl<State, Fold> Folder<State, Fold>
where
    State: Send + 'static,
    Fold: FnMut(&mut State, Piece<'_>) -> Result<()> + Send + 'static,
{
    async fn read_totals(mut self, service: ServiceId, reads: Reads) -> Result<Self> {
        let mut connection = Lease::from(&self.selector.selected.store.queries).await?;
        let locate = |error| reads.locate(error);
        let mut pages = read_pages(&mut connection, service, &reads);
        let mut page = pages.next().await.map_err(locate)?;
        while !page.is_empty() {
            let add = move || {
                page.iter()
                    .try_for_each(|row| self.add_totals(row).map_err(|error| row.locate(error)))
                    .map(|()| self)
            };
            (self, page) = tokio::try_join!(offload(add), pages.next().map_err(locate))?;
        }
        drop(pages);
        ensure_none_left_out(&mut connection, service, &reads).await?;
        connection.give_back();
        Ok(self)
    }

    async fn read_stacks(mut self, service: ServiceId, reads: Reads, need: Need) -> Result<Self> {
        let given_up = CancellationToken::new();
        let _on_drop = given_up.clone().drop_guard();
        let connection = Lease::from(&self.selector.selected.store.queries).await?;
        let snapshot = Snapshot::begin(connection, service, given_up).await?;
        offload(move || {
            StackScan { folder: &mut self, snapshot: &snapshot, service, need }.run(&reads)?;
            snapshot.end(&reads).map(|()| self)
        })
        .await
    }
}

impl<State, Fold: FnMut(&mut State, Piece<'_>) -> Result<()>> Folder<State, Fold> {
    fn add_totals(&mut self, row: &Row) -> Result<()> {
        static NOTHING: LazyLock<(PackedStacks, Dictionary)> = LazyLock::new(Default::default);
        let (selector, stacks) =
            (self.selector.clone(), StoredStacks::new(&NOTHING.0.index, &NOTHING.0, &NOTHING.1));
        for member in row.open()?.members() {
            selector.take(row, member?)?.map_or(Ok(()), |member| self.give(row, &member, stacks, None))?;
        }
        Ok(())
    }

    pub fn give(
        &mut self,
        row: &Row,
        member: &TakenMember<'_>,
        stacks: StoredStacks<'_>,
        need: Option<Need>,
    ) -> Result<()> {
        let TakenMember { cohort_id, cohort, series, span, ref totals, stored_weight, .. } = *member;
        let stacks = stacks.scaled(stored_weight, totals.amount.weight);
        let named_late = if totals.quality.unnamed_weight > 0 { stacks.weight_named_late()? } else { 0 };
        let thinned_weight = totals.quality.thinned_weight;
        let is_exact = matches!(need, None | Some(Need::Functions));
        let mut changed = (named_late > 0 || (thinned_weight > 0 && is_exact)).then(|| totals.clone());
        if let Some(Totals { quality, .. }) = &mut changed {
            quality.unnamed_weight = quality.unnamed_weight.saturating_sub(named_late);
            quality.thinned_weight *= u128::from(!is_exact);
        }
        let piece = Piece {
            bucket: row.bucket,
            cohort_id,
            cohort,
            series,
            span,
            totals: changed.as_ref().unwrap_or(totals),
            stacks,
            thinned_weight,
            addresses: member.scaled_addresses.as_deref().map_or(member.addresses, PackedAddresses),
            generation: Generation(row.generation),
        };
        (self.fold)(&mut self.state, piece)
    }
}
