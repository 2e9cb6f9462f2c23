//! The costliest spans of a selection, or of one function.

use std::cmp::Reverse;

use flamekeep_profile::{Amount, Labels, SpanContext};
use hashbrown::{HashMap, HashSet};

use super::costs::CostReader;
use super::{Engine, FunctionName, Selection, Summary};
use crate::budget::Reservation;
use crate::clock::TimeRange;
use crate::store::{Granularity, Need, Piece, Result, Selected, SeriesId, SpanFilter, Totals};

/// How many spans are summed at once. At twice as many, the lighter half is forgotten.
const MOST_SPANS: usize = 16_384;

pub struct SpanCosts {
    /// Its total is that of all the selection's spans.
    pub summary: Summary,
    /// Heaviest first.
    pub spans: Vec<SpanCost>,
}

pub struct SpanCost {
    pub context: SpanContext,
    /// Of the stacks that pass through the function, if one was asked for.
    pub amount: Amount,
    pub whole_weight: u128,
    /// From the start of its first profile to the end of its last.
    pub seen: TimeRange,
    /// Those of the first profile that holds it.
    pub labels: Labels,
}

#[derive(Clone, Copy)]
struct SpanSum {
    amount: Amount,
    whole_weight: u128,
    seen: TimeRange,
    series: Option<SeriesId>,
}

struct Sums {
    by_span: HashMap<SpanContext, SpanSum>,
    has_forgotten: bool,
    totals: Totals,
    memory: Reservation,
}

impl Engine {
    pub async fn span_costs(
        &self,
        selection: &Selection,
        function: Option<FunctionName>,
        limit: usize,
    ) -> Result<SpanCosts> {
        let spans = Some(selection.spans.clone().unwrap_or_default());
        let measured = self.measure(&Selection { spans, ..selection.clone() }, &[]).await?;
        let (selected, range) = (&measured.selected, measured.coverage.range());
        let sums = self.sum_spans(selected, range, function.clone(), None).await?;
        let mut ranked = heaviest(&sums.by_span, limit);
        if sums.has_forgotten {
            // A span may have been forgotten between two of its profiles, so those that are shown are summed again.
            let shown: HashSet<SpanContext> = ranked.iter().map(|&(context, _)| context).collect();
            let filter = SpanFilter {
                spans: shown.iter().filter_map(|it| it.span).collect(),
                traces: shown.iter().filter(|it| it.span.is_none()).filter_map(|it| it.trace).collect(),
            };
            let again =
                self.sum_spans(&selected.clone().in_spans(filter), range, function, Some(shown)).await?;
            ranked = heaviest(&again.by_span, limit);
        }
        let wanted: HashSet<SeriesId> = ranked.iter().filter_map(|(_, sum)| sum.series).collect();
        let labels: HashMap<SeriesId, Labels> = (selected.series().filter(|(_, it)| wanted.contains(&it.id)))
            .map(|(cohort, series)| {
                let labels = cohort.labels.iter().chain(cohort.instance_labels(series));
                (series.id, labels.map(|(name, value)| (name.clone(), value.clone())).collect())
            })
            .collect();
        let spans = ranked.into_iter().map(|(context, SpanSum { amount, whole_weight, seen, series })| {
            let labels = series.and_then(|id| labels.get(&id)).cloned().unwrap_or_default();
            SpanCost { context, amount, whole_weight, seen, labels }
        });
        let spans = spans.collect();
        Ok(SpanCosts { summary: self.summary(&measured, &sums.totals).await?, spans })
    }

    async fn sum_spans(
        &self,
        selected: &Selected,
        range: TimeRange,
        function: Option<FunctionName>,
        only: Option<HashSet<SpanContext>>,
    ) -> Result<Sums> {
        let granularity =
            Granularity { need: function.as_ref().map(|_| Need::Functions), ..Granularity::TOTALS };
        let mut reader = CostReader::default();
        let fold = move |sums: &mut Sums, piece: Piece<'_>| {
            if only.as_ref().is_some_and(|only| !only.contains(&piece.span)) {
                return Ok(());
            }
            let amount = match &function {
                Some(function) => reader.matching(&piece, |frame| function.matches(frame))?.total,
                None => piece.totals.amount,
            };
            sums.add(&piece, amount)
        };
        let (by_span, has_forgotten, totals) = Default::default();
        let sums = Sums { by_span, has_forgotten, totals, memory: self.memory.reservation() };
        Ok(selected.scan(range, granularity, sums, fold).await?.0)
    }
}

impl Sums {
    fn add(&mut self, piece: &Piece<'_>, amount: Amount) -> Result<()> {
        self.totals.add(piece.totals);
        let (seen, series) = (piece.totals.seen.unwrap_or_default(), piece.totals.series.first());
        let first = SpanSum { amount: Amount::ZERO, whole_weight: 0, seen, series };
        let sum = self.by_span.entry(piece.span).or_insert(first);
        sum.amount += amount;
        sum.whole_weight += piece.totals.amount.weight;
        sum.seen = sum.seen.spanning(seen);
        if self.by_span.len() >= 2 * MOST_SPANS {
            self.by_span = heaviest(&self.by_span, MOST_SPANS).into_iter().collect();
            self.has_forgotten = true;
        }
        Ok(self.memory.grow_to(2 * self.by_span.allocation_size())?)
    }
}

fn heaviest(by_span: &HashMap<SpanContext, SpanSum>, count: usize) -> Vec<(SpanContext, SpanSum)> {
    let weighty = by_span.iter().filter(|(_, sum)| sum.amount.weight > 0);
    let mut ranked = Vec::from_iter(weighty.map(|(&context, &sum)| (context, sum)));
    ranked.sort_unstable_by_key(|&(context, sum)| (Reverse(sum.amount.weight), context));
    ranked.truncate(count);
    ranked
}
