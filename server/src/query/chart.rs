//! A selection over time. Timelines, sparklines and Grafana's series are all made of this.

use std::collections::BTreeMap;

use flamekeep_profile::Amount;
use hashbrown::{HashMap, HashSet};

use super::filter::{FilteredSums, StackFilter};
use super::rate::{Spread, parts_before};
use super::{Engine, Measured};
use crate::budget::Reservation;
use crate::clock::{DAY, TimeRange};
use crate::store::{Granularity, Piece, Result, ScanPart, Totals};

/// A point in a map, and its share of the answer.
pub(super) const POINT_BYTES: usize = 150;

/// Steps of equal length, numbered from 0 at `start`. Times are Unix seconds.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub start: f64,
    pub step: f64,
    /// The coarsest buckets that may be read.
    pub slice_seconds: i64,
}

impl Axis {
    /// Steps that are whole buckets.
    pub fn aligned(start: i64, step: i64) -> Self {
        Self { start: start as f64, step: step as f64, slice_seconds: step }
    }

    /// All of `range` is step 0.
    pub(super) fn one_step(range: TimeRange) -> Self {
        Self { start: range.from as f64, step: range.seconds().max(1) as f64, slice_seconds: DAY }
    }

    pub(super) fn step_at(self, time: i64) -> i64 {
        ((time as f64 - self.start) / self.step).floor() as i64
    }

    /// The steps that overlap `range`, each with the start and end of its part of that.
    pub(super) fn steps_in(self, range: TimeRange) -> impl Iterator<Item = (i64, f64, f64)> {
        let end = ((range.to as f64 - self.start) / self.step).ceil() as i64;
        let steps = (self.step_at(range.from)..end).map(move |step| {
            let (from, to) = self.part_of(step, range);
            (step, from, to)
        });
        steps.filter(|(_, from, to)| from < to)
    }

    fn part_of(self, step: i64, range: TimeRange) -> (f64, f64) {
        let start = self.start + step as f64 * self.step;
        (start.max(range.from as f64), (start + self.step).min(range.to as f64))
    }
}

/// Which figure of the profiles is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Figure {
    #[default]
    Weight,
    Samples,
    Profiles,
}

#[derive(Clone, Debug, Default)]
pub struct ChartOptions {
    /// Each set of values of these labels gets a line. The selection was measured by the same.
    pub by: Vec<String>,
    /// If given, only these sets get a line of their own, and all others share one that has no labels.
    pub only: Option<HashSet<Vec<String>>>,
    pub filter: Option<StackFilter>,
    pub figure: Figure,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Point {
    /// Of the profiles that start in the step.
    pub started: Amount,
    /// The figure that lies in the step. For a snapshot type, what the instances held together.
    pub value: f64,
}

impl Point {
    /// Its part of an answer's total.
    pub(super) fn weight(&self, is_snapshot: bool) -> u128 {
        if is_snapshot { self.value.round() as u128 } else { self.started.weight }
    }
}

#[derive(Debug, Default)]
pub struct Line {
    /// Empty for a label that the series lack.
    pub labels: Vec<String>,
    /// By step. One that is missing has nothing.
    pub points: BTreeMap<i64, Point>,
}

pub struct Chart {
    pub lines: Vec<Line>,
    /// Of the profiles that start in the range.
    pub totals: Totals,
    /// Keep it as long as the lines.
    pub memory: Reservation,
}

/// Sorts the pieces of a scan into lines.
pub(super) struct Sorter {
    options: ChartOptions,
    filtered: Option<FilteredSums>,
    by_labels: HashMap<Vec<String>, usize>,
    /// By cohort and series, so that a piece costs no strings.
    known: HashMap<(i32, Option<i32>), usize>,
    pub chart: Chart,
}

impl Sorter {
    pub fn new(options: &ChartOptions, memory: Reservation) -> Self {
        Self {
            filtered: options.filter.clone().map(FilteredSums::new),
            options: options.clone(),
            by_labels: HashMap::new(),
            known: HashMap::new(),
            chart: Chart { lines: Vec::new(), totals: Totals::default(), memory },
        }
    }

    /// The piece's line, its amount after the filter, and the figure to draw.
    pub fn sort(&mut self, piece: &Piece<'_>) -> Result<(usize, Amount, f64)> {
        let Self { options, by_labels, chart, .. } = self;
        let key = (piece.cohort_id.0, piece.series.map(|series| series.id.0));
        let line = *self.known.entry(key).or_insert_with(|| {
            let values = options.by.iter().map(|name| piece.label(name).unwrap_or_default().to_owned());
            let is_kept =
                |values: &Vec<String>| options.only.as_ref().is_none_or(|only| only.contains(values));
            *by_labels.entry(Some(values.collect()).filter(is_kept).unwrap_or_default()).or_insert_with_key(
                |labels: &Vec<String>| {
                    chart.lines.push(Line { labels: labels.clone(), points: BTreeMap::new() });
                    chart.lines.len() - 1
                },
            )
        });
        let mut amount = piece.totals.amount;
        if let Some(filtered) = &mut self.filtered {
            amount = filtered.amount(piece, &mut self.chart.totals.quality)?;
        }
        let figure = match options.figure {
            Figure::Weight => amount.weight,
            Figure::Samples => amount.samples,
            Figure::Profiles => piece.totals.quality.profiles,
        };
        Ok((line, amount, figure as f64))
    }

    pub fn point(&mut self, line: usize, step: i64) -> Result<&mut Point> {
        let points = &mut self.chart.lines[line].points;
        if !points.contains_key(&step) {
            self.chart.memory.grow(POINT_BYTES)?;
        }
        Ok(points.entry(step).or_default())
    }
}

impl Engine {
    /// With one step, which is enough to rank the lines.
    pub async fn whole_chart(&self, measured: &Measured, options: &ChartOptions) -> Result<Chart> {
        self.chart(measured, Axis::one_step(measured.coverage.range()), options).await
    }

    pub async fn chart(&self, measured: &Measured, axis: Axis, options: &ChartOptions) -> Result<Chart> {
        let (range, drawn) = (measured.coverage.range(), measured.drawn);
        if let Some(snapshots) = &measured.snapshots {
            return self.level_chart(snapshots, range, axis, options).await;
        }
        let fold = move |sorter: &mut Sorter, piece: Piece<'_>| {
            let Some((seen, spread)) = piece.totals.seen.zip(Spread::of(piece.totals)) else { return Ok(()) };
            let starts_inside = piece.bucket >= range.from;
            if !starts_inside && !seen.overlaps(drawn) {
                return Ok(());
            }
            let (line, amount, figure) = sorter.sort(&piece)?;
            if starts_inside {
                sorter.chart.totals.add(piece.totals);
                sorter.point(line, axis.step_at(piece.bucket))?.started += amount;
            }
            if piece.totals.quality.earlier_weight > 0 {
                return Ok(());
            }
            for (step, from, to) in axis.steps_in(seen.within(drawn)) {
                sorter.point(line, step)?.value += figure * spread.share(from, to);
            }
            Ok(())
        };
        let Measured { selected, per_series, .. } = measured;
        let mut parts = parts_before(selected, range.from, *per_series).to_vec();
        parts.push(ScanPart { range, slice_seconds: axis.slice_seconds });
        let granularity = Granularity {
            per_series: *per_series,
            need: options.filter.as_ref().map(StackFilter::need),
            ..Granularity::TOTALS
        };
        let sorter = Sorter::new(options, self.memory.reservation());
        Ok(selected.scan_parts(&parts, granularity, sorter, fold).await?.chart)
    }
}

impl Measured {
    /// The rate in each of the first `count` steps; `None` where the line has no profile.
    pub fn rates(&self, line: &Line, axis: Axis, count: usize) -> Vec<Option<f64>> {
        let rate = |step: i64| {
            let (from, to) = axis.part_of(step, self.drawn);
            let seconds = if self.snapshots.is_some() { 1.0 } else { to - from };
            Some(line.points.get(&step).filter(|_| from < to)?.value * self.meter.per(seconds))
        };
        (0..count as i64).map(rate).collect()
    }

    /// Each step's value at its rate for a whole step, so that one which the range cuts shows no dip.
    pub fn per_step(&self, line: &Line, axis: Axis) -> impl Iterator<Item = (i64, f64)> {
        let whole = axis.step.min(self.drawn.seconds() as f64);
        line.points.iter().filter(|(_, point)| point.value > 0.0).map(move |(&step, point)| {
            let (from, to) = axis.part_of(step, self.drawn);
            (step, if self.snapshots.is_some() { point.value } else { point.value * (whole / (to - from)) })
        })
    }
}
