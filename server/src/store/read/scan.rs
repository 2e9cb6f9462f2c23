use futures_util::TryFutureExt;
use hashbrown::HashMap;
use sqlx::PgConnection;

use super::Selected;
use super::batch::Batch;
use super::plan::{Plan, ScanPart, Taken};
use super::rows::{Reads, Row, read_pages};
use super::scale::scaled;
use crate::clock::{DAY, TimeRange, rfc3339};
use crate::offload::offload;
use crate::store::codec::Block;
use crate::store::connect::has_newer_schema;
use crate::store::damage::ensure_none_left_out;
use crate::store::lease::Lease;
use crate::store::tiers::Tier;
use crate::store::{
    Cohort, CohortId, Coverage, Dictionary, Generation, PackedAddresses, PackedStacks, Result, Series,
    ServiceId, StoreError, Totals,
};

/// How finely a scan must tell its data apart. Coarser is faster.
#[derive(Clone, Copy, Debug)]
pub struct Grain {
    /// No piece spans a multiple of this, provided that it is a multiple of the range's resolution.
    pub slice_seconds: i64,
    /// Each piece is of one series.
    pub per_series: bool,
    pub with_stacks: bool,
}

impl Grain {
    pub const TOTALS: Self = Self { slice_seconds: DAY, per_series: false, with_stacks: false };
    pub const STACKS: Self = Self { with_stacks: true, ..Self::TOTALS };
}

/// Some of a scan's data. Pieces come in no order, and any number may share a bucket.
pub struct Piece<'a> {
    pub bucket: i64,
    pub cohort_id: CohortId,
    pub cohort: &'a Cohort,
    /// `None` for a sum over the cohort.
    pub series: Option<&'a Series>,
    pub totals: &'a Totals,
    /// Empty unless the grain asks for stacks.
    pub stacks: PackedStacks<'a>,
    /// Empty unless the selection is [`Selected::with_addresses`].
    pub addresses: PackedAddresses<'a>,
    pub generation: Generation,
    /// Names all of `stacks`, with the symbols that are stored now.
    pub dictionary: &'a Dictionary,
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
        grain: Grain,
        state: State,
        fold: Fold,
    ) -> Result<(State, Coverage)>
    where
        State: Send + 'static,
        Fold: FnMut(&mut State, Piece<'_>) -> Result<()> + Send + 'static,
    {
        let parts = [ScanPart { range, slice_seconds: grain.slice_seconds }];
        let state = self.scan_parts(&parts, grain, state, fold).await?;
        Ok((state, self.coverage(range, grain.per_series)))
    }

    /// Like [`Self::scan`], for ascending and disjoint ranges that each have slices of their own.
    pub async fn scan_parts<State, Fold>(
        &self,
        parts: &[ScanPart],
        grain: Grain,
        state: State,
        fold: Fold,
    ) -> Result<State>
    where
        State: Send + 'static,
        Fold: FnMut(&mut State, Piece<'_>) -> Result<()> + Send + 'static,
    {
        let (plan, reads) = self.plan(parts, grain);
        let Some(service) = self.service.filter(|_| !self.is_empty() && !reads.inbox_range.is_empty()) else {
            return Ok(state);
        };
        let folder = Folder { selected: self.clone(), plan, dictionaries: HashMap::new(), state, fold };
        if let Some(batch) = Batch::current().filter(|_| !reads.with_stacks && !reads.with_addresses) {
            return Ok(batch.scan((service, self), reads, folder, Folder::add_totals).await.state);
        }
        let mut connection = Lease::from(&self.store.queries).await?;
        let folder = folder.read(&mut connection, service, &reads).await;
        if matches!(folder, Err(StoreError::Damaged(_)))
            && has_newer_schema(&mut *self.store.lookups.acquire().await?).await?
        {
            return Err(StoreError::Outdated);
        }
        let folder = folder.map_err(|error| self.store.query_error(error, &self.service_name))?;
        connection.give_back();
        Ok(folder.state)
    }
}

struct Folder<State, Fold> {
    selected: Selected,
    plan: Plan,
    dictionaries: HashMap<Generation, Dictionary>,
    state: State,
    fold: Fold,
}

impl<State, Fold> Folder<State, Fold>
where
    State: Send + 'static,
    Fold: FnMut(&mut State, Piece<'_>) -> Result<()> + Send + 'static,
{
    async fn read(
        mut self,
        connection: &mut PgConnection,
        service: ServiceId,
        reads: &Reads,
    ) -> Result<Self> {
        let TimeRange { from, to } = reads.inbox_range;
        let in_range =
            |error: StoreError| error.at(|| format!("the blocks from {} to {}", rfc3339(from), rfc3339(to)));
        let mut pages = read_pages(connection, service, reads);
        let mut page = pages.next().await.map_err(in_range)?;
        while !page.is_empty() {
            (self, page) = tokio::try_join!(self.add(service, page), pages.next().map_err(in_range))?;
        }
        drop(pages);
        ensure_none_left_out(connection, service, reads).await?;
        Ok(self)
    }

    async fn add(mut self, service: ServiceId, page: Vec<Row>) -> Result<Self> {
        let mut rows = page.into_iter();
        loop {
            let wanted;
            (self, rows, wanted) = offload(move || {
                let wanted = self.add_while_named(&mut rows);
                (self, rows, wanted)
            })
            .await;
            // The row that could not be added is still the first.
            let place = rows.as_slice().first().map(Row::place);
            let in_block =
                |error: StoreError| error.at(|| place.map(|it| it.to_string()).unwrap_or_default());
            let Some((generation, node_count)) = wanted.map_err(in_block)? else { return Ok(self) };
            let store = &self.selected.store;
            let mut dictionary = store.cached_dictionary(service, generation);
            if dictionary.node_count() < node_count {
                dictionary = store
                    .dictionary_with(&mut *store.lookups.acquire().await?, service, generation, node_count)
                    .await
                    .map_err(in_block)?;
            }
            let dictionary =
                store.with_late_names((service, &self.selected.service_name), generation, dictionary).await?;
            self.dictionaries.insert(generation, dictionary);
        }
    }

    /// Stops before a row that needs more of a dictionary than is at hand, and says how much.
    fn add_while_named(&mut self, rows: &mut std::vec::IntoIter<Row>) -> Result<Option<(Generation, u32)>> {
        while let Some(row) = rows.as_slice().first() {
            let block = row.open()?;
            let generation = Generation(row.generation);
            let node_count = block.node_bound()?;
            if self.dictionaries.entry(generation).or_default().node_count() < node_count {
                return Ok(Some((generation, node_count)));
            }
            self.add_block(row, &block)?;
            rows.next();
        }
        Ok(None)
    }

    /// For a row without stacks, which needs no names.
    fn add_totals(&mut self, row: &Row) -> Result<()> {
        self.dictionaries.entry(Generation(row.generation)).or_default();
        self.add_block(row, &row.open()?)
    }

    fn add_block(&mut self, row: &Row, block: &Block) -> Result<()> {
        let generation = Generation(row.generation);
        let is_of_series = row.tier.and_then(Tier::from_stored).is_some_and(Tier::is_per_series);
        for member in block.members() {
            let (totals, stacks, addresses) = member?;
            let cohort_id = match totals.series.first() {
                Some(series) if is_of_series => self.plan.shelves.get(&series.shelf()).copied(),
                _ => Some(CohortId(row.owner_id)),
            };
            let Some((&cohort_id, chosen)) =
                cohort_id.and_then(|id| self.selected.cohorts.get_key_value(&id))
            else {
                continue;
            };
            let series = match self.plan.take((cohort_id, chosen), row.bucket, &totals.series) {
                Some(Taken::AsSum) => None,
                Some(Taken::AsSeries(series)) => Some(series),
                None => continue,
            };
            let kept = self.selected.left_out.as_ref().map_or(1.0, |left_out| (left_out.kept_share)(&totals));
            let factors = self.selected.factors.as_ref().zip(series);
            let factor = factors.map_or(1, |(factors, series)| factors.get(&series.id).copied().unwrap_or(0));
            let changed;
            let (totals, stacks, addresses) = if kept == 0.0 {
                continue;
            } else if kept == 1.0 && factor == 1 {
                (&totals, stacks, addresses)
            } else {
                changed = scaled((totals, stacks, addresses), kept, factor)?;
                (&changed.totals, PackedStacks(&changed.stacks), PackedAddresses(&changed.addresses))
            };
            let piece = Piece {
                bucket: row.bucket,
                cohort_id,
                cohort: &chosen.cohort,
                series,
                totals,
                stacks,
                addresses,
                generation,
                dictionary: &self.dictionaries[&generation],
            };
            (self.fold)(&mut self.state, piece)?;
        }
        Ok(())
    }
}
