//! Reads what the search for findings needs: each function's weight over time, and the stacks around a rise.

use std::collections::BTreeMap;
use std::ops::Range;

use flamekeep_profile::findings::{History, Inquiry, Label, Resource, Scale, Watched};
use flamekeep_profile::{Amount, CallTree, ProfileType};
use hashbrown::{HashMap, HashSet};

use super::costs::CostReader;
use super::instances::{count_time_once, instance_key};
use super::measured::UPLOADS_SERVICE;
use super::rate::Meter;
use super::walk::PieceViewer;
use super::{Engine, Selection, View};
use crate::budget::Reservation;
use crate::clock::{TimeRange, floor_to};
use crate::matchers::Matchers;
use crate::store::{Cohort, Depth, Granularity, Need, Piece, Result, ScanPart, Selected, SeriesId, Totals};

/// The label by which a `wall` profile says what its threads did.
pub const STATE_LABEL: &str = "state";

/// One type of one service that is watched.
#[derive(Clone)]
pub struct Subject {
    pub profile_type: ProfileType,
    pub watched: Watched,
    /// The values of [`STATE_LABEL`] that are no cost here.
    pub free_states: &'static [&'static str],
    service: String,
    selected: Selected,
}

/// A history, with the names of its functions.
pub struct Read {
    pub history: History,
    viewer: PieceViewer,
    costs: CostReader,
    memory: Reservation,
}

impl Subject {
    pub fn cost_unit(&self) -> String {
        Meter::new(self.profile_type.clone(), []).unit()
    }
}

impl Read {
    pub fn names(&self) -> &CallTree {
        &self.viewer.viewer.names
    }
}

fn is_free(states: &[&str], cohort: &Cohort) -> bool {
    cohort.label(None, STATE_LABEL).is_some_and(|state| states.contains(&state))
}

impl Engine {
    /// Those that have profiles around `range`: CPU time first, and wall time last.
    pub async fn subjects(&self, service: &str, range: TimeRange) -> Result<Vec<Subject>> {
        // Files that were dropped on the page have nothing to do with each other.
        if service == UPLOADS_SERVICE {
            return Ok(Vec::new());
        }
        let all = self.store.select(service, None, &Matchers::default(), range).await?;
        let has_cpu = all.cohorts().any(|(_, cohort, _)| cohort.profile_type == ProfileType::cpu());
        let subject = |profile_type: &ProfileType| {
            let watched = Watched::of(profile_type)?;
            let free_states: &[&str] = match (&*profile_type.name, has_cpu) {
                ("wall", true) => &["idle", "running"],
                ("wall", false) => &["idle"],
                _ => &[],
            };
            let selected = all.narrowed(|cohort, _| cohort.profile_type == *profile_type);
            let (profile_type, service) = (profile_type.clone(), service.to_owned());
            (!selected.is_empty()).then_some(Subject {
                profile_type,
                watched,
                free_states,
                service,
                selected,
            })
        };
        let mut subjects = Vec::from_iter(all.types().iter().filter_map(subject));
        subjects.sort_by_key(|it| (it.watched.resource != Resource::Cpu, !it.free_states.is_empty()));
        Ok(subjects)
    }

    pub fn new_history(&self, scale: Scale) -> Read {
        let (viewer, costs) = (PieceViewer::new(View::default()), CostReader::default());
        Read { history: History::new(scale), viewer, costs, memory: self.memory.reservation() }
    }

    /// Adds ascending ranges that it lacks, each with its length of step. Time that is no longer kept so finely
    /// is left out.
    pub async fn read_history(
        &self,
        subject: &Subject,
        read: Read,
        ranges: &[(Range<i64>, i64)],
    ) -> Result<Read> {
        let (selected, parts) = self.parts(subject, ranges).await?;
        let (lengths, free_states) = (parts.clone(), subject.free_states);
        let fold = move |(read, steps): &mut (Read, BTreeMap<i64, Totals>), piece: Piece<'_>| {
            let part = lengths.iter().rfind(|part| part.range.from <= piece.bucket);
            let Some(part) = part.filter(|_| piece.totals.quality.earlier_weight == 0) else { return Ok(()) };
            let start = floor_to(piece.bucket, part.slice_seconds);
            steps.entry(start).or_default().add(piece.totals);
            let (mut amount, mut costs) = (Amount::ZERO, Vec::new());
            if !is_free(free_states, piece.cohort) {
                amount = piece.totals.amount;
                costs = read.costs.costs(&piece, |frame| read.viewer.viewer.intern(frame))?;
            }
            let step = read.history.add(start, amount, &costs);
            step.seconds = part.slice_seconds;
            for (name, value) in &piece.cohort.labels {
                let label = Label { name: name.clone(), value: value.clone() };
                *step.labels.entry(label).or_default() += amount.weight as f64;
            }
            // Its series take about as much again.
            Ok(read.memory.grow_to(2 * read.history.bytes() + read.viewer.viewer.bytes())?)
        };
        let granularity = Granularity::of_cohorts(Need::Functions);
        let (mut read, mut steps) =
            selected.scan_parts(&parts, granularity, (read, BTreeMap::new()), fold).await?;

        count_time_once(&selected, steps.values_mut());
        let meter = Meter::new(subject.profile_type.clone(), []);
        let series = selected.series().filter(|_| !meter.is_per_second());
        let instance_of: HashMap<SeriesId, u64> = series.map(|(_, it)| (it.id, instance_key(it))).collect();
        for (start, totals) in steps {
            let (Some(step), Some(seen)) = (read.history.steps.get_mut(&start), totals.seen) else {
                continue;
            };
            let seconds = totals.window_seconds().max(seen.seconds().min(step.seconds) as f64).max(1.0);
            let at_once = totals.quality.duration_ms as f64 / 1000.0 / seconds;
            if meter.is_per_second() {
                // A file that does not say how long it took has no rate.
                (step.instances, step.per_weight) =
                    (at_once, if at_once > 0.0 { meter.per(seconds) } else { 0.0 });
            } else {
                let count =
                    totals.series.iter().map(|id| instance_of.get(&id)).collect::<HashSet<_>>().len() as f64;
                // Instances that replace each other did not hold their memory together. Only windows show that.
                step.instances =
                    if at_once >= count / 4.0 { at_once.clamp(1.0, count.max(1.0)) } else { count };
                step.per_weight = step.instances * meter.per(meter.exposure(&totals.quality));
            }
        }
        Ok(read)
    }

    /// Gives an inquiry into `read` the stacks that it asks for.
    pub async fn read_calls(
        &self,
        subject: &Subject,
        read: Read,
        inquiry: Inquiry,
    ) -> Result<(Read, Inquiry)> {
        let step = read.history.scale.step_seconds;
        let (selected, parts) =
            self.parts(subject, &inquiry.ranges.clone().map(|range| (range, step))).await?;
        let (free_states, mut memory) = (subject.free_states, read.memory.sibling());
        let fold = move |(read, inquiry): &mut (Read, Inquiry), piece: Piece<'_>| {
            if !is_free(free_states, piece.cohort)
                && piece.totals.quality.earlier_weight == 0
                && let Some(calls) = inquiry.sink(floor_to(piece.bucket, step), &piece.cohort.labels)
            {
                read.viewer.walk(&piece, Depth::Functions, calls)?;
                memory.grow_to(calls.bytes())?;
            }
            Ok(())
        };
        let granularity = Granularity::of_cohorts(Need::Stacks(Depth::Functions));
        selected.scan_parts(&parts, granularity, (read, inquiry), fold).await
    }

    async fn parts(
        &self,
        subject: &Subject,
        ranges: &[(Range<i64>, i64)],
    ) -> Result<(Selected, Vec<ScanPart>)> {
        let ranges =
            ranges.iter().map(|(range, step)| (TimeRange { from: range.start, to: range.end }, *step));
        let selection = Selection {
            service: subject.service.clone(),
            type_name: subject.profile_type.name.clone(),
            matchers: Matchers::default(),
            spans: None,
            range: ranges.clone().map(|(range, _)| range).reduce(TimeRange::spanning).unwrap_or_default(),
        };
        let selected = self.count_once(&selection, subject.selected.clone()).await?;
        let parts = ranges.flat_map(|(range, step)| selected.finest_parts(range, step));
        let is_kept =
            |part: &ScanPart| selected.coverage(part.range, false).resolution_seconds <= part.slice_seconds;
        let parts = parts.filter(is_kept).collect();
        Ok((selected, parts))
    }
}
