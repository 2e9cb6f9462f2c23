use futures_util::TryFutureExt;
use hashbrown::HashMap;
use sqlx::PgConnection;

use super::rows::{Reads, Row, read_pages};
use super::{Chosen, Selected};
use crate::clock::{DAY, TimeRange, rfc3339};
use crate::offload::offload;
use crate::store::codec::Block;
use crate::store::connect::has_newer_schema;
use crate::store::damage::ensure_none_left_out;
use crate::store::lease::Lease;
use crate::store::tiers::{Tier, tile};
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
        let coverage = self.coverage(range, grain.per_series);
        let Some(service) = self.service.filter(|_| !self.is_empty() && !coverage.range().is_empty()) else {
            return Ok((state, coverage));
        };
        let (reads, shelves) = self.plan(coverage, grain);
        let folder =
            Folder { selected: self.clone(), grain, shelves, dictionaries: HashMap::new(), state, fold };
        let mut connection = Lease::from(&self.store.queries).await?;
        let folder = folder.read(&mut connection, service, &reads).await;
        if matches!(folder, Err(StoreError::Damaged(_)))
            && has_newer_schema(&mut *self.store.lookups.acquire().await?).await?
        {
            return Err(StoreError::Outdated);
        }
        let folder = folder.map_err(|error| self.store.query_error(error, &self.service_name))?;
        connection.give_back();
        Ok((folder.state, coverage))
    }

    /// What to read, and the cohort of each shelf that is read by series.
    fn plan(&self, coverage: Coverage, grain: Grain) -> (Reads, HashMap<i32, CohortId>) {
        let cohort_spans = tile(Tier::COHORT_CHAIN, coverage, grain.slice_seconds);
        let series_spans = tile(Tier::SERIES_CHAIN, coverage, grain.slice_seconds);
        let mut reads = Reads {
            inbox_range: coverage.range(),
            with_stacks: grain.with_stacks,
            with_addresses: self.reads_addresses,
            ..Reads::default()
        };
        let mut shelves = HashMap::new();
        for (&id, chosen) in self.cohorts.iter() {
            reads.inbox_cohorts.push(id.0);
            if chosen.is_whole && !grain.per_series {
                reads.spans.extend(cohort_spans.iter().map(|&span| (span, id.0)));
                continue;
            }
            shelves.extend(chosen.series.iter().map(|series| (series.id.shelf(), id)));
            for &span in &series_spans {
                let live = chosen
                    .series
                    .iter()
                    .filter(|it| it.days.from < span.range.to && span.range.from < it.days.to);
                let mut owners: Vec<i32> = live.map(|series| span.tier.owner_of(series.id)).collect();
                owners.dedup();
                reads.spans.extend(owners.into_iter().map(|owner| (span, owner)));
            }
        }
        (reads, shelves)
    }
}

struct Folder<State, Fold> {
    selected: Selected,
    grain: Grain,
    shelves: HashMap<i32, CohortId>,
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

    fn add_block(&mut self, row: &Row, block: &Block) -> Result<()> {
        let generation = Generation(row.generation);
        let is_of_series = row.tier.and_then(Tier::from_stored).is_some_and(Tier::is_per_series);
        for member in block.members() {
            let (totals, stacks, addresses) = member?;
            let first = totals.series.first();
            let cohort = match first {
                Some(series) if is_of_series => self.shelves.get(&series.shelf()).copied(),
                _ => Some(CohortId(row.owner_id)),
            };
            let Some(chosen): Option<&Chosen> = cohort.and_then(|id| self.selected.cohorts.get(&id)) else {
                continue;
            };
            let is_summed = chosen.is_whole && !self.grain.per_series;
            let series = first.filter(|_| !is_summed).and_then(|id| chosen.find(id));
            if is_summed || series.is_some() {
                let (cohort, dictionary) = (&*chosen.cohort, &self.dictionaries[&generation]);
                let piece = Piece {
                    bucket: row.bucket,
                    cohort,
                    series,
                    totals: &totals,
                    stacks,
                    addresses,
                    generation,
                    dictionary,
                };
                (self.fold)(&mut self.state, piece)?;
            }
        }
        Ok(())
    }
}
