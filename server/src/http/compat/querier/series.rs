//! Weight over time. A point stamped `t` holds what was measured in `(t - step, t]`.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use flamekeep_profile::formats::pyroscope::querier::*;
use flamekeep_profile::{CallTree, Limits};

use super::scope::{Asker, Scope, parse_type_id, time_range};
use super::stacks::call_site;
use crate::budget::{OverBudget, Reservation};
use crate::clock::{DAY, HOUR, MINUTE, TimeRange, floor_to};
use crate::http::ApiError;
use crate::offload::offload;
use crate::query::{Detail, Engine, Selection};
use crate::store::{FINEST_STEP, Grain, Piece, Totals};

/// The step where a request gives none.
const DEFAULT_STEP_MS: i64 = 15_000;
/// A point in a map, and its share of the reply.
const POINT_BYTES: usize = 120;

/// The values of the labels to group by; empty for one that a series lacks. All of its buckets share one.
type Group = Arc<[String]>;
/// By the point's time.
type Line = BTreeMap<i64, f64>;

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
    let axis = Axis { start_ms: request.start.clamp(0, range.from * 1000), end_ms: range.to * 1000, step_ms };
    let path = call_site(request.stack_trace_selector.as_ref());
    let is_average = request.aggregation == AGGREGATION_AVERAGE;

    let (mut sums, mut profiles) = (BTreeMap::new(), BTreeMap::new());
    for scope in asker.scopes(&request.label_selector, Some(&type_id), range).await? {
        let (engine, memory) = (&asker.engine, &mut asker.memory);
        let slices = slices(engine, &scope, &scope.selection, &request.group_by, axis, &path).await?;
        let value = |it: &Totals| if type_id.counts_samples { it.amount.samples } else { it.amount.weight };
        if scope.profile_type.is_snapshot() {
            // A snapshot is counted on the series that lacks its sample labels.
            let counted =
                Selection { matchers: scope.selection.matchers.lenient(), ..scope.selection.clone() };
            let counted = self::slices(engine, &scope, &counted, &request.group_by, axis, &[]).await?;
            let (mut lines, mut snapshots) = (BTreeMap::new(), BTreeMap::new());
            axis.plot(&slices, value, &mut lines, memory)?;
            axis.plot(&counted, |it| it.quality.snapshots, &mut snapshots, memory)?;
            add_means(lines, &snapshots, &mut sums);
        } else {
            axis.plot(&slices, value, &mut sums, memory)?;
            if is_average {
                axis.plot(&slices, |it| it.quality.profiles, &mut profiles, memory)?;
            }
        }
    }
    if !profiles.is_empty() {
        add_means(std::mem::take(&mut sums), &profiles, &mut sums);
    }

    let mut lines: Vec<(f64, Group, Line)> =
        sums.into_iter().map(|(group, line)| (line.values().sum(), group, line)).collect();
    lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    lines.truncate(usize::try_from(request.limit).ok().filter(|&limit| limit > 0).unwrap_or(usize::MAX));
    let series = lines.into_iter().map(|(_, group, line)| Series {
        labels: (request.group_by.iter().cloned().zip(group.iter().cloned()))
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| LabelPair { name, value })
            .collect(),
        points: line.into_iter().map(|(timestamp, value)| Point { value, timestamp }).collect(),
    });
    Ok(SelectSeriesResponse { series: series.collect() })
}

/// The totals of each group in each stored bucket; of the stacks that begin with `path`, if there is one.
async fn slices(
    engine: &Engine,
    scope: &Scope,
    selection: &Selection,
    group_by: &[String],
    axis: Axis,
    path: &[String],
) -> Result<Vec<(Group, Totals)>, ApiError> {
    let selected = engine.select(selection).await?;
    let per_series = group_by.iter().any(|label| selected.is_instance_label(label));
    let grain = Grain { slice_seconds: axis.slice_seconds(), per_series, with_stacks: false };
    let labels: Vec<(String, Option<String>)> =
        group_by.iter().map(|name| (name.clone(), scope.implied_labels.get(name).cloned())).collect();
    let mut groups: HashSet<Group> = HashSet::new();
    let key = move |piece: &Piece<'_>| {
        let values = labels.iter().map(|(name, implied)| implied.as_deref().or_else(|| piece.label(name)));
        let group: Group = values.map(|value| value.unwrap_or_default().to_owned()).collect();
        let group = groups.get(&group).cloned().unwrap_or(group);
        groups.insert(group.clone());
        Some((group, floor_to(piece.bucket, grain.slice_seconds)))
    };
    if path.is_empty() {
        let (groups, _) = engine.grouped_totals(&selected, selection.range, grain, key).await?;
        return Ok(groups.into_iter().map(|((group, _), totals)| (group, totals)).collect());
    }
    let tree = engine.empty_tree(Detail::Functions);
    let (shared, groups, _) = engine.grouped_stacks(&selected, selection.range, grain, tree, key).await?;
    let path = path.to_vec();
    let slices = offload(move || {
        let is_wanted = begins_with(&shared.tree, &path);
        let slices = groups.into_iter().map(|((group, _), it)| {
            let wanted = it.stacks.iter().filter(|(node, _)| is_wanted[node.index()]);
            (group, Totals { amount: wanted.map(|&(_, amount)| amount).sum(), ..it.totals })
        });
        slices.collect()
    });
    Ok(slices.await)
}

/// For each node, whether its stack begins with `path`.
fn begins_with(tree: &CallTree, path: &[String]) -> Vec<bool> {
    let mut matched = vec![Some(0)];
    for node in tree.nodes() {
        matched.push(matched[tree.parent(node).index()].and_then(|count: usize| match path.get(count) {
            Some(name) => (tree.frame_at(node).folded_name() == *name).then_some(count + 1),
            None => Some(count),
        }));
    }
    matched.into_iter().map(|count| count == Some(path.len())).collect()
}

/// A group with no counts of its own is a part of the snapshots that lack some of its labels.
fn add_means(lines: BTreeMap<Group, Line>, counts: &BTreeMap<Group, Line>, sums: &mut BTreeMap<Group, Line>) {
    for (group, line) in lines {
        let holds = |whole: &Group| whole.iter().zip(group.iter()).all(|(a, b)| a.is_empty() || a == b);
        let divisors: Vec<&Line> = match counts.get(&group) {
            Some(own) => vec![own],
            None => counts.iter().filter(|(whole, _)| holds(whole)).map(|(_, line)| line).collect(),
        };
        let sum = sums.entry(group).or_default();
        for (time, value) in line {
            let count: f64 = divisors.iter().filter_map(|line| line.get(&time)).sum();
            *sum.entry(time).or_default() += if count > 0.0 { value / count } else { value };
        }
    }
}

#[derive(Clone, Copy)]
struct Axis {
    start_ms: i64,
    end_ms: i64,
    step_ms: i64,
}

impl Axis {
    /// The coarsest rollup that fits into a step.
    fn slice_seconds(self) -> i64 {
        [DAY, HOUR, 5 * MINUTE].into_iter().find(|slice| slice * 1000 <= self.step_ms).unwrap_or(FINEST_STEP)
    }

    /// The time of the point that holds the instant `millis`.
    fn point_of(self, millis: i64) -> i64 {
        self.start_ms - floor_to(self.start_ms - millis, self.step_ms)
    }

    fn plot(
        self,
        slices: &[(Group, Totals)],
        value: impl Fn(&Totals) -> u128,
        lines: &mut BTreeMap<Group, Line>,
        memory: &mut Reservation,
    ) -> Result<(), OverBudget> {
        for (group, totals) in slices {
            let (value, Some(seen)) = (value(totals) as f64, totals.seen) else { continue };
            if value == 0.0 {
                continue;
            }
            let line = lines.entry(group.clone()).or_default();
            for (time, share) in self.shares(seen) {
                if !line.contains_key(&time) {
                    memory.grow(POINT_BYTES)?;
                }
                *line.entry(time).or_default() += value * share;
            }
        }
        Ok(())
    }

    /// The points that hold what was measured over `seen`, and how much of it each does.
    ///
    /// Grafana's steps of 15 s would hold one and two windows of 10 s by turns, and a steady load would
    /// look like a saw. So unless steps are whole buckets, weight is shared out over its time.
    fn shares(self, seen: TimeRange) -> impl Iterator<Item = (i64, f64)> {
        let from = (seen.from * 1000).clamp(self.start_ms, self.end_ms);
        let to = (seen.to * 1000).clamp(from, self.point_of(self.end_ms));
        let fits_buckets = self.slice_seconds() == FINEST_STEP && self.step_ms % (FINEST_STEP * 1000) == 0;
        let is_whole = from == to || (fits_buckets && to - from <= self.step_ms + FINEST_STEP * 1000);
        let (first, last) = if is_whole {
            (self.point_of(from), self.point_of(from))
        } else {
            (self.point_of(from + 1), self.point_of(to))
        };
        (first..=last).step_by(self.step_ms as usize).map(move |time| {
            let overlap = time.min(to) - (time - self.step_ms).max(from);
            (time, if is_whole { 1.0 } else { overlap as f64 / (to - from) as f64 })
        })
    }
}
