//! The series that a query asks for, and how their data is read.

mod batch;
mod left_out;
mod plan;
pub(super) mod rows;
mod scan;
mod select;
mod selector;
mod snapshot;
mod spans;
mod stack_scan;

use std::collections::BTreeMap;
use std::sync::Arc;

use flamekeep_profile::ProfileType;
use hashbrown::{HashMap, HashSet};

use super::tiers::{Chain, Horizons, Tier};
use super::{
    Cohort, CohortId, Coverage, Dictionary, Generation, Result, Series, SeriesId, SeriesSet, ServiceId, Store,
};
use crate::clock::{TimeRange, floor_to};
pub use batch::BatchLimit;
pub use left_out::{LeftOut, Reading};
pub use plan::ScanPart;
pub use scan::{Granularity, Need, Piece};
pub use spans::SpanFilter;

pub const HOST_LABELS: [&str; 4] = ["host", "host.name", "hostname", "k8s.node.name"];

/// The series of one service that some matchers select. It is cheap to clone.
#[derive(Clone)]
pub struct Selected {
    store: Store,
    /// `None` where there is no such service.
    service: Option<ServiceId>,
    service_name: Arc<str>,
    /// All of the service's, selected or not.
    types: Arc<[ProfileType]>,
    horizons: Horizons,
    cohorts: Arc<BTreeMap<CohortId, Chosen>>,
    longest_window_seconds: i64,
    /// Whether it is all that the service has of one type, so that the sums over the type can answer.
    is_whole_type: bool,
    reads_addresses: bool,
    /// If given, scans read these spans and no sums.
    spans: Option<Arc<SpanFilter>>,
    left_out: Option<Arc<LeftOut>>,
    /// What each series' weights are multiplied by. Those that it lacks weigh nothing.
    factors: Option<Arc<HashMap<SeriesId, u128>>>,
}

#[derive(Clone)]
struct Chosen {
    cohort: Arc<Cohort>,
    /// Whether the cohort's own sums can answer, because no matcher names a label that they omit.
    is_whole: bool,
    /// By ascending id.
    series: Vec<Series>,
}

impl Selected {
    /// A type that the service lacks has the unit that its name suggests.
    pub fn profile_type(&self, name: &str) -> ProfileType {
        let known = self.types.iter().find(|known| known.name == name).cloned();
        known.unwrap_or_else(|| {
            if name == ProfileType::CPU_NAME { ProfileType::cpu() } else { ProfileType::of_event(name) }
        })
    }

    /// On how many hosts the selected series among `present` run. An instance that names no host
    /// counts as one.
    pub fn host_count(&self, present: &SeriesSet) -> usize {
        let mut hosts: HashSet<&[String]> = HashSet::new();
        for Chosen { cohort, series, .. } in self.cohorts.values() {
            let mut series = series.iter().filter(|series| present.contains(series.id));
            let host =
                HOST_LABELS.into_iter().find(|&name| cohort.labels.contains_key(name) || cohort.omits(name));
            if let Some(shared) = host.and_then(|name| cohort.labels.get(name)) {
                hosts.extend(series.next().map(|_| std::slice::from_ref(shared)));
            } else if let Some(at) = cohort.omitted.iter().position(|name| Some(name.as_str()) == host) {
                hosts.extend(series.map(|series| &series.instance[at..=at]));
            } else {
                hosts.extend(series.map(|series| &*series.instance).filter(|instance| !instance.is_empty()));
            }
        }
        hosts.len()
    }

    /// Every type that the service has.
    pub fn types(&self) -> &[ProfileType] {
        &self.types
    }

    pub fn is_empty(&self) -> bool {
        self.cohorts.is_empty()
    }

    pub fn series(&self) -> impl Iterator<Item = (&Cohort, &Series)> {
        self.cohorts.values().flat_map(|chosen| chosen.series.iter().map(|series| (&*chosen.cohort, series)))
    }

    /// Each with its selected series.
    pub fn cohorts(&self) -> impl Iterator<Item = (CohortId, &Cohort, &[Series])> {
        self.cohorts.iter().map(|(&id, chosen)| (id, &*chosen.cohort, chosen.series.as_slice()))
    }

    /// The ranges in which some of a cohort's data is left out.
    pub fn readings(&self, cohort: CohortId) -> &[(TimeRange, Reading)] {
        self.left_out.as_ref().and_then(|left_out| left_out.ranges.get(&cohort)).map_or(&[], Vec::as_slice)
    }

    /// Of any of the service's profiles.
    pub fn longest_window_seconds(&self) -> i64 {
        self.longest_window_seconds
    }

    /// Whether telling the values of `label` apart takes a per-series [`Granularity`].
    pub fn is_instance_label(&self, label: &str) -> bool {
        self.cohorts.values().any(|chosen| chosen.cohort.omits(label))
    }

    /// The same, but its scans read hot addresses too.
    pub fn with_addresses(&self) -> Self {
        Self { reads_addresses: true, ..self.clone() }
    }

    pub fn without(self, left_out: LeftOut) -> Self {
        Self { left_out: Some(Arc::new(left_out)), ..self }
    }

    /// The same, but its scans multiply each series' weights, and its count of snapshots, by a factor.
    pub fn multiplied(mut self, factors: HashMap<SeriesId, u128>) -> Self {
        Arc::make_mut(&mut self.cohorts).values_mut().for_each(|chosen| chosen.is_whole = false);
        Self { factors: Some(Arc::new(factors)), ..self }
    }

    /// Only the series that `keep` accepts.
    pub fn narrowed(&self, keep: impl Fn(&Cohort, &Series) -> bool) -> Self {
        let cohorts = self.cohorts.iter().filter_map(|(&id, chosen)| {
            let series: Vec<Series> =
                chosen.series.iter().filter(|series| keep(&chosen.cohort, series)).cloned().collect();
            let is_whole = chosen.is_whole && series.len() == chosen.series.len();
            (!series.is_empty()).then(|| (id, Chosen { cohort: chosen.cohort.clone(), is_whole, series }))
        });
        Self { cohorts: Arc::new(cohorts.collect()), is_whole_type: false, ..self.clone() }
    }

    /// Only the series all of whose labels some series of `others` has too.
    pub fn with_labels_of(&self, others: &Self) -> Self {
        let mut kept: HashSet<SeriesId> = HashSet::new();
        for Chosen { cohort, series, .. } in self.cohorts.values() {
            let has_labels = |other: &&Chosen| {
                cohort.labels.iter().all(|(name, value)| other.cohort.labels.get(name) == Some(value))
            };
            let mut instances: HashSet<Vec<&str>> = HashSet::new();
            for other in others.cohorts.values().filter(has_labels) {
                instances.extend(other.series.iter().filter_map(|series| {
                    cohort
                        .omitted
                        .iter()
                        .map(|name| other.cohort.label(Some(series), name))
                        .collect::<Option<Vec<_>>>()
                }));
            }
            let is_known = |series: &&Series| {
                instances.contains(&Vec::from_iter(series.instance.iter().map(String::as_str)))
            };
            kept.extend(series.iter().filter(is_known).map(|series| series.id));
        }
        self.narrowed(|_, series| kept.contains(&series.id))
    }

    /// What a scan of `range` really covers. Between two and fourteen days back, by default, cohorts
    /// have finer buckets than series do.
    pub fn coverage(&self, range: TimeRange, per_series: bool) -> Coverage {
        self.horizons.cover(self.chain(per_series), range)
    }

    /// The start of the bucket that holds `time`, in the finest tier that is kept then.
    pub fn bucket_at(&self, time: i64, per_series: bool) -> i64 {
        let time = time.max(self.horizons.oldest());
        floor_to(time, self.coverage(TimeRange { from: time, to: time }, per_series).resolution_seconds)
    }

    /// `range`, cut so that each part is read from the finest tier that it has, if that is no finer than
    /// `slice_seconds`. Left whole, all of it would be read from tiers that its start has.
    pub fn finest_parts(&self, range: TimeRange, slice_seconds: i64) -> Vec<ScanPart> {
        let mut cuts = [&self.horizons.0[..], &[range.from, range.to]].concat();
        cuts.sort_unstable();
        let parts = cuts.windows(2).map(|ends| TimeRange { from: ends[0], to: ends[1] }.within(range));
        parts.filter(|range| !range.is_empty()).map(|range| ScanPart { range, slice_seconds }).collect()
    }

    /// With at least `link_count` links, and named with the symbols that are stored now.
    async fn dictionary(
        &self,
        service: ServiceId,
        generation: Generation,
        link_count: u32,
    ) -> Result<Dictionary> {
        let mut dictionary = self.store.cached_dictionary(service, generation);
        if dictionary.link_count() < link_count {
            let mut connection = self.store.lookups.acquire().await?;
            dictionary = self.store.dictionary_with(&mut connection, service, generation, link_count).await?;
        }
        self.store.with_late_names((service, &self.service_name), generation, dictionary).await
    }

    /// The chain whose buckets bound a scan. Cohorts that are whole are read from their own sums anyway.
    fn chain(&self, per_series: bool) -> Chain {
        let is_partial = |(&id, chosen): (&CohortId, &Chosen)| {
            !chosen.is_whole || self.readings(id).iter().any(|(_, it)| matches!(it, Reading::BySeries(_)))
        };
        if per_series || self.cohorts.iter().any(is_partial) {
            Tier::SERIES_CHAIN
        } else {
            Tier::COHORT_CHAIN
        }
    }
}

impl Chosen {
    fn find(&self, id: SeriesId) -> Option<&Series> {
        self.series.binary_search_by_key(&id, |series| series.id).ok().map(|at| &self.series[at])
    }
}
