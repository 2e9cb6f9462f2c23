//! A service's series and cohorts, as a server caches them.

mod many;

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use flamekeep_profile::{Labels, ProfileType, Unit};
use hashbrown::HashMap;
use sqlx::PgConnection;

use super::cache::Key;
use super::{CohortId, Result, SeriesId, ServiceId, Store, StoreError};
use crate::clock::{DAY, TimeRange};
use crate::offload::offload;
pub(super) use many::WantedCatalog;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cohort {
    pub profile_type: ProfileType,
    pub labels: Labels,
    /// The instance labels that each of its series has, sorted. Its sums can answer no question
    /// about these.
    pub omitted: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub id: SeriesId,
    /// The values of the cohort's omitted labels, in their order.
    pub instance: Arc<[String]>,
    /// The whole days on which it has data.
    pub days: TimeRange,
}

impl Cohort {
    pub fn label<'a>(&'a self, series: Option<&'a Series>, name: &str) -> Option<&'a str> {
        let of_instance = || series?.instance.get(self.omitted.iter().position(|omitted| omitted == name)?);
        self.labels.get(name).or_else(of_instance).map(String::as_str)
    }

    pub fn instance_labels<'a>(
        &'a self,
        series: &'a Series,
    ) -> impl Iterator<Item = (&'a String, &'a String)> {
        self.omitted.iter().zip(series.instance.iter())
    }

    pub fn omits(&self, name: &str) -> bool {
        self.omitted.iter().any(|omitted| omitted == name)
    }
}

#[derive(Clone, Debug)]
pub(super) struct CohortEntry {
    pub cohort: Arc<Cohort>,
    pub series: HashMap<Arc<[String]>, Series>,
    pub newest_series: SeriesId,
    pub days: TimeRange,
}

/// What a service's head row says of its series.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CatalogVersion {
    pub epoch: i32,
    pub revision: i64,
}

#[derive(Debug, Default)]
pub(super) struct Catalog {
    pub cohorts: BTreeMap<CohortId, CohortEntry>,
    pub cohort_ids: HashMap<Arc<Cohort>, CohortId>,
    pub units: BTreeMap<String, Unit>,
    /// How many series have each day as their last.
    pub last_days: BTreeMap<i64, usize>,
    version: CatalogVersion,
    bytes: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct SharedCatalog(Arc<RwLock<Catalog>>);

impl SharedCatalog {
    pub fn read(&self) -> RwLockReadGuard<'_, Catalog> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Catalog> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct SeriesRow {
    pub series_id: i32,
    pub cohort_id: i32,
    pub type_name: String,
    pub unit: String,
    pub cohort_labels: String,
    pub instance_labels: String,
    pub first_day: i64,
    pub last_day: i64,
}

impl Store {
    /// The catalog at `version` or later. It holds nothing that has not been committed.
    pub(super) async fn catalog(
        &self,
        connection: &mut PgConnection,
        service: ServiceId,
        version: CatalogVersion,
    ) -> Result<SharedCatalog> {
        let shared = self.cached_catalog(service, version);
        let known_revision = shared.read().version.revision;
        if known_revision >= version.revision {
            return Ok(shared);
        }
        let rows = series_since(connection, service, known_revision).await?;
        let store = self.clone();
        offload(move || {
            let mut catalog = shared.write();
            rows.into_iter().try_for_each(|row| catalog.apply(row))?;
            drop(catalog);
            store.keep_catalog(service, version, &shared);
            Ok(shared)
        })
        .await
    }

    /// An empty one if none of that epoch is cached.
    fn cached_catalog(&self, service: ServiceId, version: CatalogVersion) -> SharedCatalog {
        let cached: Option<SharedCatalog> = self.cache.get(Key::Catalog(service));
        cached.filter(|catalog| catalog.read().version.epoch == version.epoch).unwrap_or_default()
    }

    /// Call this once it has all rows up to `version`.
    fn keep_catalog(&self, service: ServiceId, version: CatalogVersion, shared: &SharedCatalog) {
        let bytes = {
            let mut catalog = shared.write();
            catalog.version =
                CatalogVersion { revision: version.revision.max(catalog.version.revision), ..version };
            catalog.bytes
        };
        self.cache.put(Key::Catalog(service), bytes, shared.clone());
    }
}

pub(super) async fn verify_series(connection: &mut PgConnection, service: ServiceId) -> Result<()> {
    let mut catalog = Catalog::default();
    series_since(connection, service, 0).await?.into_iter().try_for_each(|row| catalog.apply(row))
}

async fn series_since(
    connection: &mut PgConnection,
    service: ServiceId,
    revision: i64,
) -> Result<Vec<SeriesRow>> {
    let rows = sqlx::query_as!(
        SeriesRow,
        "SELECT series_id, cohort_id, type AS type_name, unit, cohort_labels, instance_labels, first_day, last_day
             FROM series WHERE service_id = $1 AND revision > $2",
        service.0,
        revision,
    );
    Ok(rows.fetch_all(connection).await?)
}

impl Catalog {
    /// A row only ever widens its days, so rows may come twice and in any order.
    fn apply(&mut self, row: SeriesRow) -> Result<()> {
        let damaged = || StoreError::Damaged(format!("series {} cannot be read", row.series_id));
        let labels = |json: &str| serde_json::from_str::<Labels>(json).map_err(|_| damaged());
        let (omitted, instance): (Vec<String>, Vec<String>) =
            labels(&row.instance_labels)?.into_iter().unzip();
        let (id, cohort_id) = (SeriesId(row.series_id), CohortId(row.cohort_id));
        let mut days = TimeRange { from: row.first_day, to: row.last_day + DAY };

        let entry = match self.cohorts.entry(cohort_id) {
            std::collections::btree_map::Entry::Occupied(entry) => entry.into_mut(),
            std::collections::btree_map::Entry::Vacant(vacant) => {
                let unit = Unit::from_name(&row.unit).ok_or_else(damaged)?;
                let profile_type = ProfileType::new(row.type_name.clone(), unit);
                let cohort = Arc::new(Cohort { profile_type, labels: labels(&row.cohort_labels)?, omitted });
                self.units.insert(row.type_name, unit);
                self.cohort_ids.insert(cohort.clone(), cohort_id);
                self.bytes += 1200 + row.cohort_labels.len();
                vacant.insert(CohortEntry { cohort, series: HashMap::new(), newest_series: id, days })
            }
        };
        let instance: Arc<[String]> = instance.into();
        match entry.series.get(&instance) {
            Some(known) => {
                days = days.spanning(known.days);
                *self.last_days.entry(known.days.to - DAY).or_insert(1) -= 1;
            }
            None => self.bytes += 160 + row.instance_labels.len(),
        }
        *self.last_days.entry(days.to - DAY).or_default() += 1;
        entry.series.insert(instance.clone(), Series { id, instance, days });
        entry.newest_series = entry.newest_series.max(id);
        entry.days = entry.days.spanning(days);
        Ok(())
    }
}
