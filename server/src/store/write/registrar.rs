//! Finds or makes the series of each profile, within the caps. It changes no cache: what it makes is
//! read back once it is committed.

use std::collections::BTreeMap;
use std::sync::Arc;

use flamekeep_profile::{Labels, ProfileType, Unit};
use hashbrown::{HashMap, HashSet};

use crate::clock::{DAY, TimeRange};
use crate::store::catalog::{Catalog, SeriesRow};
use crate::store::ids::SERIES_GROUP_SIZE;
use crate::store::{Cohort, CohortId, Series, SeriesId, StoreOptions};

/// How many series are looked at to find the label that has exploded.
const SAMPLE: usize = 200;

type Instance = Arc<[String]>;

pub struct Registrar<'a> {
    catalog: &'a Catalog,
    options: &'a StoreOptions,
    pub next_series_group: i32,
    units: HashMap<String, Unit>,
    new_cohorts: HashMap<Arc<Cohort>, CohortId>,
    newest_series: HashMap<CohortId, SeriesId>,
    /// Series that are new, or have data on a new day.
    changed: HashMap<(CohortId, Instance), (Arc<Cohort>, Series)>,
    /// By day, since counting them takes a pass over all cohorts.
    active_cohorts: HashMap<i64, usize>,
}

#[derive(Clone, Copy)]
enum Cap {
    Cohorts,
    Series,
}

impl<'a> Registrar<'a> {
    pub fn new(catalog: &'a Catalog, options: &'a StoreOptions, next_series_group: i32) -> Self {
        Self {
            catalog,
            options,
            next_series_group,
            units: HashMap::new(),
            new_cohorts: HashMap::new(),
            newest_series: HashMap::new(),
            changed: HashMap::new(),
            active_cohorts: HashMap::new(),
        }
    }

    /// A name has one unit within a service, so a profile in another unit gets a longer name.
    pub fn resolve_type(&mut self, wanted: &ProfileType, warnings: &mut Vec<String>) -> ProfileType {
        let mut name = wanted.name.clone();
        loop {
            let stored = self.catalog.units.get(&name).copied();
            let unit = stored.unwrap_or_else(|| *self.units.entry_ref(name.as_str()).or_insert(wanted.unit));
            if unit == wanted.unit {
                return ProfileType::new(name, unit);
            }
            let longer = format!("{name}:{}", wanted.unit);
            warnings.push(format!(
                "this service has the type {name:?} in {unit}, so this one is stored as {longer:?}"
            ));
            name = longer;
        }
    }

    pub fn resolve(
        &mut self,
        profile_type: &ProfileType,
        labels: &Labels,
        day: i64,
        warnings: &mut Vec<String>,
    ) -> (CohortId, SeriesId) {
        let mut labels = labels.clone();
        let mut has_dropped = false;
        loop {
            let (of_instance, shared): (Labels, Labels) =
                labels.clone().into_iter().partition(|(name, _)| self.options.instance_labels.contains(name));
            let (omitted, instance): (Vec<String>, Vec<String>) = of_instance.into_iter().unzip();
            let cohort = Cohort { profile_type: profile_type.clone(), labels: shared, omitted };
            let instance = Instance::from(instance);
            let cohort_id =
                self.catalog.cohort_ids.get(&cohort).or_else(|| self.new_cohorts.get(&cohort)).copied();
            let known = cohort_id.and_then(|id| self.find(id, &instance));

            let cap =
                if known.is_some() { None } else { self.cap_reached(cohort_id.is_none(), day, has_dropped) };
            let Some((cap, name)) = cap.and_then(|cap| Some((cap, self.most_varied(&labels, cap)?))) else {
                return self.register(cohort, cohort_id, instance, known, day);
            };
            let (limit, what, flag) = match cap {
                Cap::Cohorts => {
                    (self.options.max_cohorts, "sets of labels other than instance labels", "max-cohorts")
                }
                Cap::Series => (self.options.max_series, "series", "max-series"),
            };
            warnings.push(format!(
                "the label {name:?} was dropped, and its weight kept: the service has {limit} active {what} (--{flag})"
            ));
            labels.remove(&name);
            has_dropped = true;
        }
    }

    /// Once for each series that is new, or has data on a new day.
    pub fn changed_cohorts(&self) -> impl Iterator<Item = &Cohort> {
        self.changed.values().map(|(cohort, _)| &**cohort)
    }

    pub fn into_rows(self) -> Vec<SeriesRow> {
        let json = |labels: BTreeMap<&String, &String>| serde_json::to_string(&labels).unwrap_or_default();
        let rows = self.changed.into_iter().map(|((cohort_id, _), (cohort, series))| SeriesRow {
            series_id: series.id.0,
            cohort_id: cohort_id.0,
            type_name: cohort.profile_type.name.clone(),
            unit: cohort.profile_type.unit.to_string(),
            cohort_labels: json(cohort.labels.iter().collect()),
            instance_labels: json(cohort.instance_labels(&series).collect()),
            first_day: series.days.from,
            last_day: series.days.to - DAY,
        });
        rows.collect()
    }

    fn find(&self, cohort: CohortId, instance: &Instance) -> Option<Series> {
        let changed = self.changed.get(&(cohort, instance.clone())).map(|(_, series)| series);
        changed.or_else(|| self.catalog.cohorts.get(&cohort)?.series.get(instance)).cloned()
    }

    fn register(
        &mut self,
        cohort: Cohort,
        cohort_id: Option<CohortId>,
        instance: Instance,
        known: Option<Series>,
        day: i64,
    ) -> (CohortId, SeriesId) {
        let cohort = Arc::new(cohort);
        // A cohort has the number of its first series group.
        let cohort_id = cohort_id.unwrap_or_else(|| {
            self.new_cohorts.insert(cohort.clone(), CohortId(self.next_series_group));
            CohortId(self.next_series_group)
        });
        let today = TimeRange { from: day, to: day + DAY };
        let (id, days) = match known {
            Some(series) if series.days.spanning(today) == series.days => return (cohort_id, series.id),
            Some(series) => (series.id, series.days.spanning(today)),
            None => (self.next_series_id(cohort_id), today),
        };
        self.changed.insert((cohort_id, instance.clone()), (cohort, Series { id, instance, days }));
        (cohort_id, id)
    }

    fn next_series_id(&mut self, cohort: CohortId) -> SeriesId {
        let stored = self.catalog.cohorts.get(&cohort).map(|entry| entry.newest_series);
        let next = self.newest_series.get(&cohort).copied().or(stored).map(|newest| newest.0 + 1);
        let id = SeriesId(next.filter(|next| next % SERIES_GROUP_SIZE != 0).unwrap_or_else(|| {
            self.next_series_group += 1;
            (self.next_series_group - 1) * SERIES_GROUP_SIZE
        }));
        self.newest_series.insert(cohort, id);
        id
    }

    /// What is left when a label has been dropped is a new series too, so those get a quarter more room.
    fn cap_reached(&mut self, is_new_cohort: bool, day: i64, has_dropped: bool) -> Option<Cap> {
        let room = |cap: usize| if has_dropped { cap + cap.div_ceil(4) } else { cap };
        let active = day - DAY..=day + DAY;
        if is_new_cohort {
            let stored = *self.active_cohorts.entry(day).or_insert_with(|| {
                self.catalog.cohorts.values().filter(|entry| active.contains(&(entry.days.to - DAY))).count()
            });
            if stored + self.new_cohorts.len() >= room(self.options.max_cohorts) {
                return Some(Cap::Cohorts);
            }
        }
        let stored: usize = self.catalog.last_days.range(active).map(|(_, count)| count).sum();
        (stored + self.changed.len() >= room(self.options.max_series)).then_some(Cap::Series)
    }

    /// The one of `labels` that has the most values among the series that filled the cap.
    fn most_varied(&self, labels: &Labels, cap: Cap) -> Option<String> {
        let cohorts = self.catalog.cohorts.values();
        let mut sample: Vec<(&Cohort, Option<&Series>)> = match cap {
            Cap::Cohorts => cohorts.rev().take(SAMPLE).map(|entry| (&*entry.cohort, None)).collect(),
            Cap::Series => (cohorts.max_by_key(|entry| entry.series.len()).into_iter())
                .flat_map(|entry| {
                    entry.series.values().take(SAMPLE).map(|series| (&*entry.cohort, Some(series)))
                })
                .collect(),
        };
        let changed = self.changed.values().take(SAMPLE);
        sample.extend(
            changed.map(|(cohort, series)| (&**cohort, matches!(cap, Cap::Series).then_some(series))),
        );
        let variety = |name: &&String| {
            sample
                .iter()
                .filter_map(|(cohort, series)| cohort.label(*series, name))
                .collect::<HashSet<_>>()
                .len()
        };
        labels.keys().max_by_key(variety).cloned()
    }
}
