//! Weight over time, by label or of one function.

use flamekeep_profile::{Amount, FrameId, NodeId};
use hashbrown::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::summary::mean;
use super::{Aggregation, Engine, FunctionName, Selection, Summary};
use crate::budget::Reservation;
use crate::clock::{DAY, HOUR, MINUTE, ceil_to, floor_to};
use crate::store::{Coverage, Generation, Grain, Piece, Result, Selected, Totals};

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
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Timeline {
    #[serde(flatten)]
    pub summary: Summary,
    pub step_seconds: i64,
    /// The start of each step. The range may cut the first and the last.
    pub times: Vec<i64>,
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
    pub weights: Vec<u128>,
    pub samples: Vec<u128>,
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

impl Engine {
    pub async fn timeline(&self, selection: &Selection, options: &TimelineOptions) -> Result<Timeline> {
        let selected = self.select(selection).await?;
        let per_series = options.by.as_ref().is_some_and(|label| selected.is_instance_label(label));
        let coverage = selected.coverage(selection.range, per_series);
        let step = chosen_step(coverage, options.step_seconds);
        let times: Vec<i64> = (floor_to(coverage.from, step)..coverage.to).step_by(step as usize).collect();
        let axis = Axis { coverage, step, points: times.len(), per_series, by: options.by.clone() };

        let mut of_function = options.function.clone().map(FunctionFilter::new);
        let with_stacks = of_function.is_some();
        let measure = move |piece: &Piece<'_>| {
            of_function.as_mut().map_or(Ok(piece.totals.amount), |it| it.amount(piece))
        };
        let Lines { by_value, totals, .. } = self.lines(&selected, &axis, with_stacks, measure).await?;
        let summary = self.summary(selection, &selected, &totals, coverage).await?;
        let mut lines: Vec<(String, Vec<Amount>)> = by_value.into_iter().collect();
        if summary.aggregation == Aggregation::Mean {
            let count = |piece: &Piece<'_>| Ok(Amount::new(0, piece.totals.quality.snapshots));
            let counts =
                self.lines(&self.snapshot_series(selection).await?, &axis, false, count).await?.by_value;
            for (value, amounts) in &mut lines {
                for (index, amount) in amounts.iter_mut().enumerate() {
                    // Snapshots are counted on the series that lacks their sample labels.
                    let counted = [value.as_str(), ""].into_iter().filter_map(|value| counts.get(value));
                    amount.weight =
                        mean(amount.weight, counted.map(|it| it[index].weight).find(|&n| n > 0).unwrap_or(1));
                }
            }
        }

        lines.sort_by_cached_key(|(value, amounts)| {
            (std::cmp::Reverse(amounts.iter().copied().sum::<Amount>().weight), value.clone())
        });
        let rest = lines.split_off(options.limit.max(1).min(lines.len()));
        let mut series: Vec<TimelineSeries> =
            lines.iter().map(|(value, amounts)| series_of(value, false, amounts)).collect();
        if !rest.is_empty() || (series.is_empty() && options.by.is_none()) {
            let sums: Vec<Amount> =
                (0..times.len()).map(|index| rest.iter().map(|line| line.1[index]).sum()).collect();
            series.push(series_of("", !rest.is_empty(), &sums));
        }
        Ok(Timeline { summary, step_seconds: step, times, series })
    }

    async fn lines(
        &self,
        selected: &Selected,
        axis: &Axis,
        with_stacks: bool,
        mut measure: impl FnMut(&Piece<'_>) -> Result<Amount> + Send + 'static,
    ) -> Result<Lines> {
        let Axis { coverage, step, points, per_series, by } = axis.clone();
        let lines =
            Lines { by_value: HashMap::new(), totals: Totals::default(), memory: self.memory.reservation() };
        let fold = move |lines: &mut Lines, piece: Piece<'_>| {
            lines.totals.add(piece.totals);
            let value = by.as_ref().and_then(|label| piece.label(label)).unwrap_or_default();
            let amounts = lines.by_value.entry_ref(value).or_insert_with(|| vec![Amount::ZERO; points]);
            if let Some(amount) = amounts.get_mut((piece.bucket / step - coverage.from / step) as usize) {
                *amount += measure(&piece)?;
            }
            Ok(lines.memory.grow_to(lines.by_value.len() * points * size_of::<Amount>())?)
        };
        let grain = Grain { slice_seconds: step, per_series, with_stacks };
        Ok(selected.scan(coverage.range(), grain, lines, fold).await?.0)
    }
}

#[derive(Clone)]
struct Axis {
    coverage: Coverage,
    step: i64,
    points: usize,
    per_series: bool,
    by: Option<String>,
}

struct Lines {
    /// The empty value stands for no label.
    by_value: HashMap<String, Vec<Amount>>,
    totals: Totals,
    memory: Reservation,
}

fn series_of(value: &str, other: bool, amounts: &[Amount]) -> TimelineSeries {
    let (weights, samples) = amounts.iter().map(|amount| (amount.weight, amount.samples)).unzip();
    TimelineSeries { value: (!value.is_empty()).then(|| value.to_owned()), other, weights, samples }
}

/// Knows, for each dictionary, which frames are the function and which stacks pass through it.
struct FunctionFilter {
    function: FunctionName,
    dictionaries: HashMap<Generation, (Vec<bool>, Vec<bool>)>,
}

impl FunctionFilter {
    fn new(function: FunctionName) -> Self {
        Self { function, dictionaries: HashMap::new() }
    }

    fn amount(&mut self, piece: &Piece<'_>) -> Result<Amount> {
        let dictionary = piece.dictionary;
        let (is_function, passes) =
            self.dictionaries.entry(piece.generation).or_insert_with(|| (Vec::new(), vec![false]));
        for frame in is_function.len() as u32..dictionary.frame_count() {
            is_function.push(self.function.matches(dictionary.frame(FrameId(frame))));
        }
        for node in passes.len() as u32..dictionary.node_count() {
            let (parent, frame) = dictionary.node(NodeId(node));
            passes.push(passes[parent.index()] || is_function[frame.index()]);
        }
        let mut sum = Amount::ZERO;
        piece.stacks.for_each(|node, amount| {
            if passes[node.index()] {
                sum += amount;
            }
        })?;
        Ok(sum)
    }
}
