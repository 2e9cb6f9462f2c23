//! What `perf stat` shows, for a selection: in all, and over time.

use std::collections::{BTreeMap, BTreeSet};

use flamekeep_profile::capture::captured_service;
use flamekeep_profile::counters::{Counter, Counters, RateUnit};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::timeline::{chosen_step, step_times};
use super::{Engine, Selection, Summary};
use crate::clock::{DAY, TimeRange, floor_to, seconds_in};
use crate::store::{Coverage, Granularity, Piece, Result, STEPS, Totals};

/// Pauses are looked for in the finest buckets of which the range has no more than this.
const MOST_PAUSE_BUCKETS: i64 = 2200;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CounterReport {
    /// By perf's names; `task-clock` is in nanoseconds. Null where no host counted it.
    pub counters: BTreeMap<String, Option<u128>>,
    /// The same counters with their rates, in perf's order. Empty if no profile carries counters.
    pub readings: Vec<CounterReading>,
    /// The time in which the selection has profiles.
    pub elapsed_seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CounterReading {
    pub name: String,
    /// Null for "not supported".
    #[schema(required)]
    pub value: Option<u128>,
    #[schema(required)]
    pub rate: Option<f64>,
    pub rate_unit: RateUnit,
    /// The part of the CPU time, from 0 to 1, that `value` covers: below 1 if only some hosts count it.
    pub share: f64,
    /// Whether some of it was scaled for multiplexing, or shared out among services by sampling.
    pub estimated: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct CounterTimeline {
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(flatten)]
    pub report: CounterReport,
    pub step_seconds: i64,
    /// The start of each step.
    pub times: Vec<i64>,
    /// One for each counter that some host counted.
    pub series: Vec<CounterSeries>,
}

/// Null in a step in which it was not counted.
#[derive(Debug, Serialize, ToSchema)]
pub struct CounterSeries {
    pub name: String,
    pub values: Vec<Option<u128>>,
    pub rates: Vec<Option<f64>>,
}

impl CounterReport {
    /// `seconds` is the time in which the profiles of `totals` were seen.
    pub fn new(totals: &Totals, seconds: i64) -> Self {
        let (counters, elapsed_seconds) = (&totals.counters, elapsed(totals, seconds));
        let listed: BTreeSet<Counter> = Counter::standard().chain(counters.iter().map(|it| it.0)).collect();
        let reading = |counter: Counter| CounterReading {
            name: counter.to_string(),
            value: counters.get(counter).map(|count| count.value),
            rate: counters.rate(counter, elapsed_seconds),
            rate_unit: RateUnit::of(counter),
            share: counters.share(counter),
            estimated: counters.get(counter).is_some_and(|count| count.estimated.is_some()),
        };
        let mut readings: Vec<CounterReading> = listed.into_iter().map(reading).collect();
        let by_name = readings.iter().map(|reading| (reading.name.clone(), reading.value)).collect();
        readings.retain(|_| !counters.is_empty());
        Self { counters: by_name, readings, elapsed_seconds }
    }

    /// So that a canary compares with a fleet. The other rates are ratios of two counts, and need no change.
    pub(super) fn for_each_of(mut self, instances_at_once: f64) -> Self {
        for reading in self.readings.iter_mut().filter(|it| it.rate_unit == RateUnit::CpusUtilized) {
            reading.rate = reading.rate.map(|rate| rate / instances_at_once);
        }
        self
    }
}

impl Engine {
    pub async fn counters(
        &self,
        selection: &Selection,
        step_seconds: Option<i64>,
    ) -> Result<CounterTimeline> {
        let measured = self.measure(selection, &[]).await?;
        let coverage = measured.coverage;
        let (step, pause_bucket) = (chosen_step(coverage, step_seconds), pause_bucket(coverage));
        // Slices nest in both, so that the step has no say in the elapsed time.
        let slice = common_divisor(step, pause_bucket);
        let granularity = Granularity { slice_seconds: slice, ..Granularity::TOTALS };
        let slice_of = move |piece: &Piece<'_>| Some(floor_to(piece.bucket, slice));
        let (slices, _) =
            self.grouped_totals(&measured.selected, coverage.range(), granularity, slice_of).await?;
        let mut steps: BTreeMap<i64, (Totals, Vec<TimeRange>)> = BTreeMap::new();
        let mut seen_in_buckets: BTreeMap<i64, TimeRange> = BTreeMap::new();
        for (&start, slice) in &slices {
            let Some(seen) = slice.seen else { continue };
            let (totals, all_seen) = steps.entry(floor_to(start, step)).or_default();
            totals.add(slice);
            all_seen.push(seen);
            let in_bucket = seen_in_buckets.entry(floor_to(start, pause_bucket)).or_insert(seen);
            *in_bucket = in_bucket.spanning(seen);
        }
        let mut totals = Totals::default();
        steps.values().for_each(|(step, _)| totals.add(step));

        let times = step_times(coverage, step);
        let over_time = |counter: Counter| {
            let point = |time| {
                let (totals, seen) = steps.get(time)?;
                let seconds = elapsed(totals, seconds_in(seen.iter().copied()));
                Some((Some(totals.counters.get(counter)?.value), totals.counters.rate(counter, seconds)))
            };
            let (values, rates) = times.iter().map(|time| point(time).unwrap_or_default()).unzip();
            CounterSeries { name: counter.to_string(), values, rates }
        };
        let series = totals.counters.iter().map(|(counter, _)| over_time(counter)).collect();
        let mut summary = self.summary(&measured, &totals).await?;
        summary.warnings.extend(gap(&selection.service, &totals.counters, totals.quality.profiles));
        let report = CounterReport::new(&totals, seconds_in(seen_in_buckets.into_values()));
        Ok(CounterTimeline { summary, report, step_seconds: step, times, series })
    }
}

fn pause_bucket(coverage: Coverage) -> i64 {
    let fits = |step: &i64| {
        *step >= coverage.resolution_seconds && coverage.range().seconds() <= MOST_PAUSE_BUCKETS * step
    };
    STEPS.into_iter().find(fits).unwrap_or(DAY)
}

fn common_divisor(one: i64, other: i64) -> i64 {
    if other == 0 { one } else { common_divisor(other, one % other) }
}

/// Profiles are seen in whole seconds, and one instance's own windows are more exact than that.
fn elapsed(totals: &Totals, seconds_seen: i64) -> f64 {
    (seconds_seen as f64).min(totals.quality.duration_ms as f64 / 1000.0)
}

fn gap(service: &str, counters: &Counters, profiles: u128) -> Option<String> {
    (counters.profiles < profiles).then(|| match counters.profiles {
        0 if captured_service(service).is_some() => {
            "a capture carries no counters: ask for those of its service over the same range".to_owned()
        }
        0 => "these profiles carry no counters: only a collector sends them, unless it has `--counters off`"
            .to_owned(),
        some => format!("only {some} of the {profiles} profiles carry counters, and the counts are of those"),
    })
}
