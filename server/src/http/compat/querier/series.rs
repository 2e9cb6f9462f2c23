//! Weight over time. A point stamped `t` holds what was measured in `(t - step, t]`.

use std::collections::BTreeMap;

use flamekeep_profile::Limits;
use flamekeep_profile::formats::pyroscope::querier::*;
use hashbrown::HashSet;

use super::scope::{Asker, Scope, parse_type_id, time_range};
use super::stacks::call_site;
use crate::clock::{DAY, HOUR, MINUTE, TimeRange};
use crate::http::ApiError;
use crate::query::{Axis, ChartOptions, Figure, Measured, StackFilter, View};
use crate::store::FINEST_STEP;

/// The step where a request gives none.
const DEFAULT_STEP_MS: i64 = 15_000;
/// A point in a map, and its share of the reply.
const POINT_BYTES: usize = 120;

/// By the values of the labels to group by, which are empty where a series lacks one; then by step.
type Lines = BTreeMap<Vec<String>, BTreeMap<i64, f64>>;

pub async fn select(
    asker: &mut Asker,
    mut request: SelectSeriesRequest,
) -> Result<SelectSeriesResponse, ApiError> {
    let mut named = HashSet::new();
    request.group_by.retain(|name| named.insert(name.clone()));
    let most = Limits::default().labels;
    if request.group_by.len() > most {
        return Err(ApiError::BadParameter(format!("`groupBy` has at most {most} labels")));
    }
    let type_id = parse_type_id(&request.profile_type_id)?;
    let range = time_range(request.start, request.end)?;
    let step_ms = match (request.step * 1000.0).round() as i64 {
        ..=0 => DEFAULT_STEP_MS,
        step_ms => step_ms.clamp(1000, TimeRange::EVER.to * 1000),
    };
    let start_ms = request.start.clamp(0, range.from * 1000);
    let axis = Axis {
        start: start_ms as f64 / 1000.0,
        step: step_ms as f64 / 1000.0,
        slice_seconds: [DAY, HOUR, 5 * MINUTE]
            .into_iter()
            .find(|it| it * 1000 <= step_ms)
            .unwrap_or(FINEST_STEP),
    };
    let path = call_site(request.stack_trace_selector.as_ref())?;
    let options = ChartOptions {
        by: request.group_by.clone(),
        only: None,
        filter: (!path.is_empty()).then(|| StackFilter::View(View { focus: path, ..View::default() })),
        figure: if type_id.counts_samples { Figure::Samples } else { Figure::Weight },
    };

    let limit = usize::try_from(request.limit).ok().filter(|&limit| limit > 0).unwrap_or(usize::MAX);
    let is_average = request.aggregation() == TimeSeriesAggregationType::Average;
    let scopes = asker.scopes(&request.label_selector, Some(&type_id), range).await?;
    let mut shown = None;
    // An average's rank depends on the steps.
    if limit < usize::MAX && !options.by.is_empty() && !is_average {
        shown = Some(heaviest_lines(asker, &scopes, &options, limit).await?.into_iter());
    }

    let (mut sums, mut profiles) = (Lines::new(), Lines::new());
    for scope in &scopes {
        let options = ChartOptions { only: shown.as_mut().and_then(Iterator::next), ..options.clone() };
        if options.only.as_ref().is_some_and(HashSet::is_empty) {
            continue;
        }
        let measured = asker.engine.measure(&scope.selection, &options.by).await?;
        add_lines(asker, (scope, &measured), axis, &options, &mut sums).await?;
        if is_average && !scope.profile_type.is_snapshot() {
            let counts = ChartOptions { filter: None, figure: Figure::Profiles, ..options };
            add_lines(asker, (scope, &measured), axis, &counts, &mut profiles).await?;
        }
    }

    // The last bucket may reach past the request's end, and must not make a point of its own there.
    let steps = (range.to * 1000 - start_ms + step_ms - 1) / step_ms;
    let mut lines: Vec<(f64, Series)> = Vec::with_capacity(sums.len());
    for (group, line) in sums {
        let point = |(&step, value): (&i64, &f64)| Point {
            // The average is per profile.
            value: value / profiles.get(&group).and_then(|counts| counts.get(&step)).unwrap_or(&1.0),
            timestamp: start_ms + (step + 1) * step_ms,
        };
        let points: Vec<Point> = line.range(0..steps.max(0)).map(point).collect();
        let labels = request.group_by.iter().cloned().zip(group).filter(|(_, value)| !value.is_empty());
        let labels = labels.map(|(name, value)| LabelPair { name, value }).collect();
        lines.push((points.iter().map(|point| point.value).sum(), Series { labels, points }));
    }
    lines.retain(|(_, series)| !series.points.is_empty());
    lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    lines.truncate(limit);
    Ok(SelectSeriesResponse { series: lines.into_iter().map(|(_, series)| series).collect() })
}

/// For each scope, its lines that are part of the `limit` heaviest. With those alone, memory follows the answer
/// and not the number of pods.
async fn heaviest_lines(
    asker: &mut Asker,
    scopes: &[Scope],
    options: &ChartOptions,
    limit: usize,
) -> Result<Vec<HashSet<Vec<String>>>, ApiError> {
    let (mut sums, mut lines) = (BTreeMap::<Vec<String>, f64>::new(), Vec::new());
    for scope in scopes {
        let measured = asker.engine.measure(&scope.selection, &options.by).await?;
        let chart = asker.engine.whole_chart(&measured, options).await?;
        for line in &chart.lines {
            let sum: f64 = line.points.values().map(|point| point.value).sum();
            *sums.entry(group_of(scope, options, &line.labels)).or_default() += sum;
        }
        asker.memory.take_over(chart.memory);
        lines.push(Vec::from_iter(chart.lines.into_iter().map(|line| line.labels)));
    }
    let mut ranked = Vec::from_iter(sums);
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let heaviest: HashSet<Vec<String>> = ranked.into_iter().take(limit).map(|(group, _)| group).collect();
    let shown = |(scope, lines): (&Scope, Vec<Vec<String>>)| {
        lines.into_iter().filter(|labels| heaviest.contains(&group_of(scope, options, labels))).collect()
    };
    Ok(scopes.iter().zip(lines).map(shown).collect())
}

fn group_of(scope: &Scope, options: &ChartOptions, stored: &[String]) -> Vec<String> {
    let labels = options.by.iter().zip(stored);
    labels.map(|(name, value)| scope.implied_labels.get(name).unwrap_or(value).clone()).collect()
}

async fn add_lines(
    asker: &mut Asker,
    (scope, measured): (&Scope, &Measured),
    axis: Axis,
    options: &ChartOptions,
    sums: &mut Lines,
) -> Result<(), ApiError> {
    let chart = asker.engine.chart(measured, axis, options).await?;
    for line in chart.lines.iter().filter(|line| options.only.is_none() || !line.labels.is_empty()) {
        let sum = sums.entry(group_of(scope, options, &line.labels)).or_default();
        let before = sum.len();
        measured.per_step(line, axis).for_each(|(step, value)| *sum.entry(step).or_default() += value);
        asker.memory.grow((sum.len() - before) * POINT_BYTES)?;
    }
    Ok(())
}
