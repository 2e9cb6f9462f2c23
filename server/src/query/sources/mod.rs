//! Two profilers on one process measure the same work, so a query counts one of them.

mod overlap;
mod rivals;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flamekeep_profile::SOURCE_LABEL;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::lives::Lives;
use super::{Engine, Selection};
use crate::clock::{MINUTE, TimeRange, floor_to, union};
use crate::matchers::Matchers;
use crate::offload::offload;
use crate::store::{Cohort, FINEST_STEP, Granularity, Piece, Result, STEPS, ScanPart, Selected, SeriesSet};
use overlap::{Block, Standing, overlaps};

/// How many buckets of each tier are read again from the next finer one. Handovers between sources
/// are few, and this bounds the work where one comes and goes all the time.
const MOST_REFINED: usize = 48;

/// The profilers behind an answer, by their `source` label. The empty name stands for no label.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Sources {
    pub counted: Vec<String>,
    /// Those that are not counted at times when another measured the same instances.
    pub left_out: Vec<String>,
}

impl Sources {
    pub(super) fn new(selected: &Selected, present: &SeriesSet, range: TimeRange) -> Self {
        let (mut counted, mut left_out) = (BTreeSet::new(), BTreeSet::new());
        for (id, cohort, series) in selected.cohorts() {
            let source = (preference(source_of(cohort)), source_of(cohort));
            counted.extend(series.iter().any(|series| present.contains(series.id)).then_some(source));
            left_out.extend(selected.readings(id).iter().any(|(it, _)| it.overlaps(range)).then_some(source));
        }
        let [counted, left_out] =
            [counted, left_out].map(|set| set.into_iter().map(|(_, name)| name.to_owned()).collect());
        Self { counted, left_out }
    }

    pub fn warning(&self) -> Option<String> {
        let last = self.left_out.last()?;
        let names = |sources: &mut dyn Iterator<Item = &String>| {
            let name = |it: &String| {
                if it.is_empty() { "the profiles with no source".to_owned() } else { format!("{it:?}") }
            };
            sources.map(name).collect::<Vec<_>>().join(" and ")
        };
        let taken = names(&mut self.counted.iter().filter(|it| preference(it) < preference(last)));
        Some(format!(
            "two profilers overlap, so this counts {} there and leaves out {}: to see that, match {}",
            if taken.is_empty() { "one" } else { &taken },
            names(&mut self.left_out.iter()),
            Matchers::default().and_equal(SOURCE_LABEL, &self.left_out[0]),
        ))
    }
}

pub(super) fn source_of(cohort: &Cohort) -> &str {
    cohort.label(None, SOURCE_LABEL).unwrap_or_default()
}

/// Lower is preferred. The order is fixed, so that an answer does not change source with its range.
/// The collector comes first, since it also sees native code and carries the counters.
fn preference(source: &str) -> (bool, bool, &str) {
    (source != "collector", source.is_empty(), source)
}

impl Engine {
    /// Leaves out of `selected` what a preferred source has measured too, unless the matchers name a source.
    pub(super) async fn count_once(&self, selection: &Selection, selected: Selected) -> Result<Selected> {
        let sources: BTreeSet<_> = selected.cohorts().map(|(_, it, _)| preference(source_of(it))).collect();
        if sources.len() < 2 || selection.matchers.names(SOURCE_LABEL) {
            return Ok(selected);
        }
        let rank = |cohort: &Cohort| sources.range(..preference(source_of(cohort))).count();
        let ranks: BTreeMap<_, _> = selected.cohorts().map(|(id, cohort, _)| (id, rank(cohort))).collect();
        let all = selected.clone();
        let rivals = Arc::new(offload(move || rivals::rivals(&all)).await);
        if rivals.is_empty() {
            return Ok(selected);
        }

        // Windows that start outside the range overlap those inside it.
        let from = selected.bucket_at(selection.range.from - selected.longest_window_seconds(), false);
        let coverage = selected.coverage(TimeRange { from, to: selection.range.to + MINUTE }, false);
        let range = coverage.range();
        let coarsest = STEPS.into_iter().rfind(|&step| step <= range.seconds()).unwrap_or(FINEST_STEP);
        let mut step = coarsest.max(coverage.resolution_seconds);
        let mut standing = None;
        if selected.profile_type(&selection.type_name).is_snapshot() {
            let (series, reports): (Vec<_>, _) = self.reports(&selected, range).await?.into_iter().unzip();
            let (rivals, arrived) = (rivals.clone(), self.arrived());
            let lives = move || series.into_iter().zip(Lives::new(reports, arrived).0).collect();
            standing = Some(Arc::new(offload(move || Standing::new(&rivals, &lives())).await));
        }
        let (mut blocks, mut wanted) = (Vec::new(), vec![range]);
        loop {
            let parts: Vec<ScanPart> =
                wanted.iter().map(|&range| ScanPart { range, slice_seconds: step }).collect();
            let key = move |piece: &Piece<'_>| Some((piece.cohort_id, floor_to(piece.bucket, step)));
            let read = self.grouped_totals_of(&selected, &parts, Granularity::TOTALS, key).await?;
            blocks.retain(|block: &Block| !wanted.iter().any(|range| range.overlaps(block.bucket)));
            blocks.extend(read.into_iter().map(|((cohort, from), totals)| Block {
                cohort,
                bucket: TimeRange { from, to: from + step }.within(range),
                rank: ranks[&cohort],
                totals,
            }));
            let (rivals, standing) = (rivals.clone(), standing.clone());
            let ((left_out, unsure), sorted) =
                offload(move || (overlaps(&mut blocks, rivals, standing), blocks)).await;
            blocks = sorted;

            let Some(finer) = STEPS.into_iter().rfind(|&finer| finer < step) else {
                return Ok(selected.without(left_out));
            };
            let mut unsure: Vec<(TimeRange, u128)> =
                unsure.into_iter().map(|((from, to), weight)| (TimeRange { from, to }, weight)).collect();
            unsure.retain(|&(bucket, _)| {
                bucket.seconds() <= step && selected.coverage(bucket, false).resolution_seconds <= finer
            });
            if unsure.is_empty() {
                return Ok(selected.without(left_out));
            }
            unsure.sort_by_key(|&(_, weight)| Reverse(weight));
            wanted = union(unsure.into_iter().take(MOST_REFINED).map(|(bucket, _)| bucket), 0);
            step = finer;
        }
    }
}
