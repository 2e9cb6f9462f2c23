//! What `perf stat` shows, for a selection: in all, and over time.

use std::collections::{BTreeMap, BTreeSet};

use flamekeep_profile::counters::{Counter, Counters, RateUnit};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::compare::seconds_in;
use super::timeline::chosen_step;
use super::{Engine, Selection, Summary};
use crate::clock::floor_to;
use crate::store::{Grain, Piece, Result, Totals};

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
            estimated: counters.get(counter).is_some_and(|count| count.estimated > 0),
        };
        let mut readings: Vec<CounterReading> = listed.into_iter().map(reading).collect();
        let by_name = readings.iter().map(|reading| (reading.name.clone(), reading.value)).collect();
        readings.retain(|_| !counters.is_empty());
        Self { counters: by_name, readings, elapsed_seconds }
    }
}

impl Engine {
    pub async fn counters(
        &self,
        selection: &Selection,
        step_seconds: Option<i64>,
    ) -> Result<CounterTimeline> {
        let selected = self.select(selection).await?;
        let step = chosen_step(selected.coverage(selection.range, false), step_seconds);
        let grain = Grain { slice_seconds: step, ..Grain::TOTALS };
        let step_of = move |piece: &Piece<'_>| Some(floor_to(piece.bucket, step));
        let (steps, coverage) = self.grouped_totals(&selected, selection.range, grain, step_of).await?;
        let mut totals = Totals::default();
        steps.values().for_each(|step| totals.add(step));

        let times: Vec<i64> = (floor_to(coverage.from, step)..coverage.to).step_by(step as usize).collect();
        let over_time = |counter: Counter| {
            let point = |time| {
                let totals: &Totals = steps.get(time)?;
                let seconds = elapsed(totals, totals.seen?.seconds());
                Some((Some(totals.counters.get(counter)?.value), totals.counters.rate(counter, seconds)))
            };
            let (values, rates) = times.iter().map(|time| point(time).unwrap_or_default()).unzip();
            CounterSeries { name: counter.to_string(), values, rates }
        };
        let series = totals.counters.iter().map(|(counter, _)| over_time(counter)).collect();
        let mut summary = self.summary(selection, &selected, &totals, coverage).await?;
        summary.warnings.extend(gap(&totals.counters, totals.quality.profiles));
        let report = CounterReport::new(&totals, seconds_in(steps.values().filter_map(|step| step.seen)));
        Ok(CounterTimeline { summary, report, step_seconds: step, times, series })
    }
}

/// Profiles are seen in whole seconds, and one instance's own windows are more exact than that.
fn elapsed(totals: &Totals, seconds_seen: i64) -> f64 {
    (seconds_seen as f64).min(totals.quality.duration_ms as f64 / 1000.0)
}

fn gap(counters: &Counters, profiles: u128) -> Option<String> {
    (counters.profiles < profiles).then(|| match counters.profiles {
        0 => "these profiles carry no counters: only a collector sends them, unless it has `--counters off`"
            .to_owned(),
        some => format!("only {some} of the {profiles} profiles carry counters, and the counts are of those"),
    })
}
