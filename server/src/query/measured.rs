//! A selection with the figures that every answer about it shares, so that no two routes can differ.

use flamekeep_profile::ProfileType;
use flamekeep_profile::capture::captured_service;

use super::instances::{RunningCost, count_time_once};
use super::rate::{Meter, Rate, SpreadWeight};
use super::snapshots::Snapshots;
use super::{Engine, Selection};
use crate::clock::{MINUTE, TimeRange, floor_to};
use crate::store::{Coverage, FINEST_STEP, Result, Selected, SpanFilter, Totals};

/// The page puts the files that are dropped on it into this service, with the label [`UPLOADED_LABEL`].
pub(super) const UPLOADS_SERVICE: &str = "uploads";
pub(super) const UPLOADED_LABEL: &str = "uploaded";

/// How long before a range the profile of a span is looked for. No SDK has longer windows.
const LONGEST_LEAD: i64 = 5 * MINUTE;

pub struct Measured {
    pub selection: Selection,
    pub profile_type: ProfileType,
    pub coverage: Coverage,
    /// `None` if none of the range can have arrived, and for spans. Its `per_weight` waits for an answer's total.
    pub rate: Option<Rate>,
    /// For a snapshot type, its weights are in proportion to the level.
    pub(super) selected: Selected,
    pub(super) meter: Meter,
    /// Whether its charts tell series apart.
    pub(super) per_series: bool,
    /// The time that its charts show.
    pub(super) drawn: TimeRange,
    pub(super) snapshots: Option<Snapshots>,
    /// For a snapshot type: what the instances held together.
    pub(super) level: Option<f64>,
    /// Of the profiles that have weight in the range, wherever they start. Empty for a snapshot type.
    pub(super) reaching: Totals,
    /// Of the profiles that start in the range, if measuring has read them.
    started: Option<Totals>,
}

impl Measured {
    /// For a snapshot type.
    pub(super) fn held(&self) -> Option<RunningCost> {
        let instances_at_once = self.snapshots.as_ref()?.instances_at_once();
        let cost = self.level? * self.meter.per(1.0);
        Some(RunningCost { cost, instance_cost: cost / instances_at_once, instances_at_once })
    }

    fn with_rate(self, value: f64, range: TimeRange, while_running: bool) -> Self {
        let rate = Rate { value, unit: self.meter.unit(), range, while_running, per_weight: 0.0 };
        Self { rate: Some(rate).filter(|_| !range.is_empty()), drawn: range, ..self }
    }
}

impl Engine {
    /// `by` names the labels whose values its charts will tell apart.
    pub async fn measure(&self, selection: &Selection, by: &[String]) -> Result<Measured> {
        let all = self.select_all_sources(selection).await?;
        let per_series = by.iter().any(|label| all.is_instance_label(label));
        if selection.spans.as_ref().is_some_and(SpanFilter::names_ids) {
            // A link from a trace has the span's own time, and its profile starts before that.
            let lead = all.longest_window_seconds().min(LONGEST_LEAD);
            let range =
                TimeRange { from: floor_to(selection.range.from - lead, FINEST_STEP), ..selection.range };
            return self.measure_selected(&Selection { range, ..selection.clone() }, all, per_series).await;
        }
        let asked = all.coverage(selection.range, per_series);
        let measured = self.measure_selected(selection, all.clone(), per_series).await?;
        if measured.coverage.from <= asked.from {
            return Ok(measured);
        }
        // It turned out to need series, whose buckets are coarser. The first of those must not be lost.
        let range = TimeRange { from: all.bucket_at(asked.from, true), ..selection.range };
        self.measure_selected(&Selection { range, ..selection.clone() }, all, per_series).await
    }

    /// Of the profiles that start in the range. For most selections it reads nothing.
    pub async fn started_totals(&self, measured: &Measured) -> Result<Totals> {
        match &measured.started {
            Some(totals) => Ok(totals.clone()),
            None => Ok(self.totals(&measured.selected, measured.coverage.range()).await?.0),
        }
    }

    async fn measure_selected(
        &self,
        selection: &Selection,
        all: Selected,
        per_series: bool,
    ) -> Result<Measured> {
        let selected = self.count_once(selection, all).await?;
        let profile_type = selected.profile_type(&selection.type_name);
        let coverage = selected.coverage(selection.range, per_series);
        let measured = Measured {
            selection: selection.clone(),
            meter: Meter::new(profile_type.clone(), []),
            profile_type,
            coverage,
            rate: None,
            selected,
            per_series,
            drawn: coverage.range(),
            snapshots: None,
            level: None,
            reaching: Totals::default(),
            started: None,
        };
        if selection.spans.is_some() {
            return Ok(measured);
        }
        if measured.profile_type.is_snapshot() {
            return self.with_level(measured).await;
        }
        if is_recording(&selection.service, &measured.selected) {
            return self.with_running_rate(measured).await;
        }
        let SpreadWeight { weight, range, totals, started } =
            self.spread_weight(&measured.selected, coverage.range()).await?;
        let value = weight * measured.meter.per(range.seconds() as f64);
        Ok(Measured { reaching: totals, started: Some(started), ..measured }.with_rate(value, range, false))
    }

    async fn with_level(&self, measured: Measured) -> Result<Measured> {
        let Measured { selection, selected, per_series, .. } = &measured;
        let snapshots = self.snapshots(selection, selected, *per_series).await?;
        let coverage = selected.coverage(selection.range, snapshots.by_instance);
        let (level, selected) = self.level(&snapshots, selected.clone(), coverage.range()).await?;
        let value = level * measured.meter.per(1.0);
        let measured =
            Measured { coverage, selected, snapshots: Some(snapshots), level: Some(level), ..measured };
        Ok(measured.with_rate(value, coverage.range(), false))
    }

    async fn with_running_rate(&self, measured: Measured) -> Result<Measured> {
        let (selected, range) = (&measured.selected, measured.coverage.range());
        let (mut totals, _) = self.totals(selected, range).await?;
        let Some(seen) = totals.seen.filter(|_| totals.quality.duration_ms > 0) else { return Ok(measured) };
        count_time_once(selected, [&mut totals]);
        let running = self.running_cost((selected, range), &totals, seen.seconds(), &measured.meter).await?;
        Ok(Measured { reaching: totals, ..measured }.with_rate(running.cost, seen, true))
    }
}

/// A capture or a dropped file is one recording, so the range around it says nothing.
fn is_recording(service: &str, selected: &Selected) -> bool {
    let is_dropped = || selected.cohorts().all(|(_, cohort, ..)| cohort.labels.contains_key(UPLOADED_LABEL));
    captured_service(service).is_some() || (service == UPLOADS_SERVICE && is_dropped())
}
