//! A scan of the samples that carry a span or trace id. It gives a piece for each span of each profile.

use std::collections::BTreeSet;
use std::sync::Arc;

use flamekeep_profile::{SpanContext, SpanId, TraceId};
use futures_util::TryStreamExt;

use super::Selected;
use super::rows::{Reads, Row};
use super::scan::{Folder, Need, Piece};
use super::stack_scan::BATCH_BYTES;
use crate::clock::rfc3339;
use crate::offload::offload;
use crate::store::codec::{decode_span_ids, span_bytes, trace_bytes};
use crate::store::lease::Lease;
use crate::store::stacks::PackedStacks;
use crate::store::tiers::{Horizons, Tier};
use crate::store::{Dictionary, Generation, Result, ServiceId, StoreError, StoredStacks};

/// Postgres goes through a row once for each id, so with more than this it is faster to send every row.
const MOST_SEARCHED_IDS: usize = 32;

/// The samples that have any of these ids. With no ids, all that have one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpanFilter {
    pub spans: BTreeSet<SpanId>,
    pub traces: BTreeSet<TraceId>,
}

impl SpanFilter {
    pub fn names_ids(&self) -> bool {
        !self.spans.is_empty() || !self.traces.is_empty()
    }

    fn selects(&self, SpanContext { span, trace }: SpanContext) -> bool {
        !self.names_ids()
            || span.is_some_and(|id| self.spans.contains(&id))
            || trace.is_some_and(|id| self.traces.contains(&id))
    }

    /// A row that is wanted holds one of these, unless there are none.
    fn searched(&self) -> Vec<Vec<u8>> {
        let ids =
            self.spans.iter().copied().map(span_bytes).chain(self.traces.iter().copied().map(trace_bytes));
        Some(Vec::from_iter(ids)).filter(|ids| ids.len() <= MOST_SEARCHED_IDS).unwrap_or_default()
    }
}

impl Selected {
    /// The same, but its scans give only these samples, which are kept as long as the finest tier.
    pub fn in_spans(self, filter: SpanFilter) -> Self {
        let horizons = Horizons([self.horizons.of(Tier::Cohort10s); 4]);
        Self { spans: Some(Arc::new(filter)), horizons, ..self }
    }
}

struct SpanBlock {
    row: Row,
    ids: Vec<u8>,
    dictionary: Dictionary,
}

impl<State, Fold> Folder<State, Fold>
where
    State: Send + 'static,
    Fold: FnMut(&mut State, Piece<'_>) -> Result<()> + Send + 'static,
{
    pub(super) async fn read_spans(
        mut self,
        (service, filter): (ServiceId, &Arc<SpanFilter>),
        reads: Reads,
        need: Option<Need>,
    ) -> Result<Self> {
        let selector = self.selector.clone();
        let mut connection = Lease::from(&selector.selected.store.queries).await?;
        let searched = filter.searched();
        let mut rows = sqlx::query!(
            "SELECT cohort_id, bucket, generation, link_count, ids, totals,
                    CASE WHEN $6 THEN stacks END AS stacks, CASE WHEN $6 THEN pages END AS pages
             FROM span_blocks
             WHERE service_id = $1 AND cohort_id = ANY($2) AND bucket >= $3 AND bucket < $4
               AND (cardinality($5::bytea[]) = 0 OR EXISTS (SELECT FROM unnest($5) AS id WHERE position(id IN ids) > 0))
             ORDER BY bucket",
            service.0,
            &reads.inbox_cohorts,
            reads.inbox_range.from,
            reads.inbox_range.to,
            &searched,
            reads.with_stacks,
        )
        .fetch(&mut *connection);

        let mut named = (Generation(0), Dictionary::default());
        let (mut batch, mut bytes, mut has_ended) = (Vec::new(), 0, false);
        while !has_ended {
            if let Some(stored) = rows.try_next().await? {
                let (generation, link_count) = (Generation(stored.generation), stored.link_count as u32);
                if reads.with_stacks && (named.0 != generation || named.1.link_count() < link_count) {
                    named =
                        (generation, selector.selected.dictionary(service, generation, link_count).await?);
                }
                let (ids, totals, stacks, pages) = (stored.ids, stored.totals, stored.stacks, stored.pages);
                let content = [&ids, &totals].into_iter().chain(&stacks).chain(&pages);
                bytes += size_of::<SpanBlock>() + content.map(Vec::len).sum::<usize>();
                let (owner_id, bucket, generation) = (stored.cohort_id, stored.bucket, stored.generation);
                let row = Row { owner_id, bucket, generation, totals, stacks, pages, ..Row::default() };
                batch.push(SpanBlock { row, ids, dictionary: named.1.clone() });
            } else {
                has_ended = true;
            }
            if bytes > BATCH_BYTES || (has_ended && bytes > 0) {
                let (full, filter) = (std::mem::take(&mut batch), filter.clone());
                let add = move || {
                    for block in &full {
                        let place = || format!("the spans at {}", rfc3339(block.row.bucket));
                        self.add_spans(block, &filter, need).map_err(|error| error.at(place))?;
                    }
                    Ok::<_, StoreError>(self)
                };
                (self, bytes) = (offload(add).await?, 0);
            }
        }
        drop(rows);
        connection.give_back();
        Ok(self)
    }

    fn add_spans(&mut self, block: &SpanBlock, filter: &SpanFilter, need: Option<Need>) -> Result<()> {
        let SpanBlock { row, ids, dictionary } = block;
        let contexts = decode_span_ids(ids)?;
        if !contexts.iter().any(|&context| filter.selects(context)) {
            return Ok(());
        }
        let (selector, opened) = (self.selector.clone(), row.open()?);
        let (mut pages, mut is_first) = (row.pages.as_deref().unwrap_or_default(), true);
        for (member, context) in opened.members().zip(contexts) {
            let (totals, index, addresses) = member?;
            let packed = PackedStacks::split_off(index, &mut pages)?;
            if !filter.selects(context) {
                continue;
            }
            let Some(mut member) = selector.take(row, (totals, Default::default(), addresses))? else {
                continue;
            };
            member.span = context;
            // The profile counts once, however many of its spans are read.
            if !std::mem::take(&mut is_first) {
                (member.totals.quality.profiles, member.totals.quality.duration_ms) = (0, 0);
            }
            self.give(row, &member, StoredStacks::new(&packed.index, &packed, dictionary), need)?;
        }
        Ok(())
    }
}
