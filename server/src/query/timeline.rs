//! Weight over time, by label or of one function.

use std::cmp::Reverse;

use hashbrown::HashSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::chart::Point;
use super::{
    Axis, Chart, ChartOptions, Engine, FunctionName, Inlined, Line, Selection, StackFilter, Summary, View,
};
use crate::clock::{DAY, HOUR, MINUTE, ceil_to, floor_to};
use crate::store::{Coverage, Result, Selected};

const ROUND_STEPS: [i64; 12] = [
    10,
    20,
    30,
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    30 * MINUTE,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
];
const DEFAULT_POINTS: i64 = 400;
const MAX_POINTS: i64 = 11_000;

#[derive(Clone, Debug, Default)]
pub struct TimelineOptions {
    pub step_seconds: Option<i64>,
    pub by: Option<String>,
    /// How many values of `by` get a series of their own.
    pub limit: usize,
    pub function: Option<FunctionName>,
    /// Whether the inlined calls of `function` count.
    pub inlined: Inlined,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Timeline {
    #[serde(flatten)]
    pub summary: Summary,
    pub step_seconds: i64,
    /// The start of each step. The range may cut the first and the last.
    pub times: Vec<i64>,
    /// Of each series' `rates`, such as `cores` or `bytes/s`.
    pub rate_unit: String,
    /// Heaviest first.
    pub series: Vec<TimelineSeries>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TimelineSeries {
    /// Null where the timeline is not split, for series that lack the label, and for `other`.
    #[schema(required)]
    pub value: Option<String>,
    /// Whether this is the sum of the values beyond the limit.
    pub other: bool,
    /// Of the profiles that start in each step, so they add up to the total. For a snapshot type, what
    /// the instances held together.
    pub weights: Vec<u128>,
    pub samples: Vec<u128>,
    /// What to draw: the mean rate in each step, with each profile spread over its own window. Null
    /// where no profile covers the step, and after the end of `rate.range`.
    pub rates: Vec<Option<f64>>,
}

/// The shortest round step that the data allows and that gives at most about `points` points.
pub fn round_step(coverage: Coverage, points: i64) -> i64 {
    let shortest = ceil_to(coverage.range().seconds().max(1), points) / points;
    let fits = |step: &i64| *step >= shortest && step % coverage.resolution_seconds == 0;
    ROUND_STEPS.into_iter().find(fits).unwrap_or(ceil_to(shortest, DAY))
}

/// The step that was asked for, as far as the data allows.
pub(super) fn chosen_step(coverage: Coverage, asked_seconds: Option<i64>) -> i64 {
    match asked_seconds.map(|step| ceil_to(step.max(1), coverage.resolution_seconds)) {
        Some(step) if coverage.range().seconds() / step <= MAX_POINTS => step,
        Some(_) => round_step(coverage, MAX_POINTS),
        None => round_step(coverage, DEFAULT_POINTS),
    }
}

/// The start of each step.
pub(super) fn step_times(coverage: Coverage, step: i64) -> Vec<i64> {
    (floor_to(coverage.from, step)..coverage.to).step_by(step as usize).collect()
}

impl Engine {
    pub async fn timeline(&self, selection: &Selection, options: &TimelineOptions) -> Result<Timeline> {
        let by = Vec::from_iter(options.by.clone());
        let measured = self.measure(selection, &by).await?;
        let step = chosen_step(measured.coverage, options.step_seconds);
        let times = step_times(measured.coverage, step);
        let axis = Axis::aligned(floor_to(measured.coverage.from, step), step);
        let filter = options.function.clone().map(|function| match options.inlined {
            Inlined::Show => StackFilter::Function(function),
            inlined => StackFilter::View(View { inlined, function: Some(function), ..View::default() }),
        });
        let mut chart_options = ChartOptions { by, filter, ..ChartOptions::default() };
        let is_snapshot = measured.profile_type.is_snapshot();
        let weight = |point: &Point| point.weight(is_snapshot);
        let rank = |line: &Line| {
            let sum = line.points.values().map(weight).fold(0, u128::saturating_add);
            (line.labels.is_empty(), Reverse(sum), line.labels.clone())
        };

        // The heaviest values are found first, so that memory follows the answer and not the number of pods.
        let limit = options.limit.max(1);
        if options.by.as_ref().is_some_and(|label| has_more_values(&measured.selected, label, limit)) {
            let mut whole = self.whole_chart(&measured, &chart_options).await?;
            whole.lines.sort_by_cached_key(rank);
            chart_options.only = Some(whole.lines.into_iter().take(limit).map(|line| line.labels).collect());
        }
        let Chart { mut lines, totals, memory: _memory } =
            self.chart(&measured, axis, &chart_options).await?;
        lines.sort_by_cached_key(rank);
        if lines.is_empty() && options.by.is_none() {
            lines.push(Line::default());
        }

        let series_of = |line: &Line| {
            let points =
                || (0..times.len() as i64).map(|step| line.points.get(&step).copied().unwrap_or_default());
            TimelineSeries {
                value: line.labels.first().filter(|value| !value.is_empty()).cloned(),
                other: options.by.is_some() && line.labels.is_empty(),
                weights: points().map(|point| weight(&point)).collect(),
                samples: points().map(|point| point.started.samples).collect(),
                rates: measured.rates(line, axis, times.len()),
            }
        };
        let series = lines.iter().map(series_of).collect();
        let summary = self.summary(&measured, &totals).await?;
        Ok(Timeline { summary, step_seconds: step, times, rate_unit: measured.meter.unit(), series })
    }
}

fn has_more_values(selected: &Selected, label: &str, limit: usize) -> bool {
    let mut values = HashSet::new();
    selected
        .series()
        .any(|(cohort, series)| values.insert(cohort.label(Some(series), label)) && values.len() > limit)
}
