//! Types that say what existed at an instant, such as `inuse_space`. Their value is the mean over time
//! of each instance, summed over the instances that ran together.

mod level;
mod steps;
mod sums;

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::lives::{Lives, Reports};
use super::{Engine, Selection};
use crate::clock::TimeRange;
use crate::offload::offload;
use crate::store::{Cohort, CohortId, Result, SERIES_GROUP_SIZE, Selected, Series, SeriesId};

/// If the instances' snapshots stand for equal times to within this share of all, they are summed as
/// equals, which reads cohorts instead of every series.
const UNEVEN_SHARE: f64 = 0.01;

/// The instances of a selection. Each is a series on which snapshots are counted: the one without
/// sample labels, which the matchers may leave out.
#[derive(Clone)]
pub(super) struct Snapshots {
    /// The selected series, and those on which their snapshots are counted.
    series: Selected,
    selected_cohorts: Arc<HashSet<CohortId>>,
    instance_of: Arc<HashMap<SeriesId, usize>>,
    /// For each instance, whether its uploads give no count of snapshots, so that each profile is one.
    counts_profiles: Arc<[bool]>,
    lives: Arc<Lives>,
    /// Whether each instance's mean is taken by itself.
    pub by_instance: bool,
}

impl Snapshots {
    pub fn instances_at_once(&self) -> f64 {
        self.lives.at_once()
    }

    /// The ranges in which each instance ran.
    pub fn runs(&self) -> impl Iterator<Item = TimeRange> {
        self.lives.0.iter().flatten().copied()
    }
}

impl Engine {
    /// `per_series` says that the caller tells series apart anyway.
    pub(super) async fn snapshots(
        &self,
        selection: &Selection,
        selected: &Selected,
        per_series: bool,
    ) -> Result<Snapshots> {
        let series = self.with_counted_series(selection, selected).await?;
        let reports = self.reports(&series, selection.range).await?;
        let selected_cohorts = Arc::new(selected.cohorts().map(|(id, ..)| id).collect());
        let (range, arrived) = (selection.range, self.arrived());
        Ok(offload(move || {
            let Instances { instance_of, reports, counts_profiles } = instances(&series, reports);
            let counts: Vec<u64> = reports.iter().map(|all| all.iter().map(|it| it.profiles).sum()).collect();
            let lives = Lives::new(reports, arrived);
            let is_cheap = counts.len() <= SERIES_GROUP_SIZE as usize
                && series.coverage(range, true) == series.coverage(range, false);
            let is_mixed = counts_profiles.contains(&true) && counts_profiles.contains(&false);
            let by_instance = per_series || is_cheap || is_mixed || is_uneven(&lives, &counts);
            Snapshots {
                lives: Arc::new(lives.within(series.coverage(range, by_instance).range())),
                series,
                selected_cohorts,
                instance_of: Arc::new(instance_of),
                counts_profiles: counts_profiles.into(),
                by_instance,
            }
        })
        .await)
    }

    async fn with_counted_series(&self, selection: &Selection, selected: &Selected) -> Result<Selected> {
        if selection.matchers.is_empty() {
            return Ok(selected.clone());
        }
        let lenient = Selection { matchers: selection.matchers.lenient(), ..selection.clone() };
        let (all, selected) = (self.select_all_sources(&lenient).await?, selected.clone());
        self.count_once(selection, offload(move || all.with_labels_of(&selected)).await).await
    }
}

fn is_uneven(lives: &Lives, counts: &[u64]) -> bool {
    let seconds = || (0..counts.len()).map(|instance| lives.seconds_of(instance) as f64);
    let in_all: f64 = seconds().sum();
    let per_snapshot = in_all / counts.iter().sum::<u64>() as f64;
    let off: f64 = seconds().zip(counts).map(|(own, &count)| (own - count as f64 * per_snapshot).abs()).sum();
    off > UNEVEN_SHARE * in_all
}

#[derive(Default)]
struct Instances {
    instance_of: HashMap<SeriesId, usize>,
    /// Here each profile is a snapshot.
    reports: Vec<Vec<Reports>>,
    counts_profiles: Vec<bool>,
}

impl Instances {
    fn add(&mut self, series: SeriesId, reports: Vec<Reports>, counts_profiles: bool) -> usize {
        self.instance_of.insert(series, self.reports.len());
        self.reports.push(reports);
        self.counts_profiles.push(counts_profiles);
        self.reports.len() - 1
    }
}

fn instances(selected: &Selected, mut reports: HashMap<SeriesId, Vec<Reports>>) -> Instances {
    let mut found = Instances::default();
    let mut counted: Vec<(&Cohort, HashMap<Vec<&str>, usize>)> = Vec::new();
    for (_, cohort, all) in selected.cohorts() {
        let mut by_values = HashMap::new();
        for series in all {
            let with_count = reports.get(&series.id).into_iter().flatten().filter(|it| it.snapshots > 0);
            let snapshots: Vec<Reports> =
                with_count.map(|&it| Reports { profiles: it.snapshots, ..it }).collect();
            if !snapshots.is_empty() {
                reports.remove(&series.id);
                let values = series.instance.iter().map(String::as_str).collect();
                by_values.insert(values, found.add(series.id, snapshots, false));
            }
        }
        counted.extend((!by_values.is_empty()).then_some((cohort, by_values)));
    }

    // Each other series is a part of the snapshots that have the most of its labels.
    counted.sort_by_key(|(cohort, _)| std::cmp::Reverse(cohort.labels.len() + cohort.omitted.len()));
    for (_, cohort, all) in selected.cohorts() {
        let has_labels = |whole: &Cohort| whole.labels.iter().all(|it| cohort.labels.get(it.0) == Some(it.1));
        let wholes: Vec<_> = counted.iter().filter(|(whole, _)| has_labels(whole)).collect();
        let instance = |series: &Series| {
            wholes.iter().find_map(|(whole, by_values)| {
                let values = whole.omitted.iter().map(|name| cohort.label(Some(series), name));
                by_values.get(&values.collect::<Option<Vec<&str>>>()?).copied()
            })
        };
        for series in all {
            match (reports.remove(&series.id), instance(series)) {
                (Some(_), Some(instance)) => drop(found.instance_of.insert(series.id, instance)),
                (Some(own), None) => drop(found.add(series.id, own, true)),
                (None, _) => {}
            }
        }
    }
    found
}
