//! Finds the series that some matchers select.

use std::collections::BTreeMap;
use std::sync::Arc;

use flamekeep_profile::ProfileType;
use hashbrown::HashMap;

use super::batch::Batch;
use super::{Chosen, Selected};
use crate::clock::{DAY, TimeRange, floor_to};
use crate::matchers::Matchers;
use crate::offload::offload;
use crate::store::catalog::{Catalog, CatalogVersion, SharedCatalog, WantedCatalog};
use crate::store::services::{find_service, find_services};
use crate::store::tiers::Horizons;
use crate::store::{CohortId, Result, Series, ServiceId, Store, column};

/// Choosing among this few series takes less time than handing the work to another thread.
const FEW_SERIES: usize = 64;

/// What a query must know of a service before it reads any data.
#[derive(Clone, Default)]
pub(super) struct ServiceHead {
    horizons: Horizons,
    /// `None` where there is no such service.
    service: Option<ServiceId>,
    longest_window_seconds: i64,
    catalog: SharedCatalog,
}

impl ServiceHead {
    /// How many series, of all types, have data on the day of `time` or later.
    pub fn series_since(&self, time: i64) -> usize {
        self.catalog.read().last_days.range(floor_to(time, DAY)..).map(|(_, count)| count).sum()
    }
}

impl Store {
    /// The series whose windows may reach into `range`; of every type if `type_name` is `None`.
    pub async fn select(
        &self,
        name: &str,
        type_name: Option<&str>,
        matchers: &Matchers,
        range: TimeRange,
    ) -> Result<Selected> {
        let head = match Batch::current().and_then(|batch| batch.head(name)) {
            Some(head) => head,
            None => self.head(name).await?,
        };
        let is_small = head.series_since(0) <= FEW_SERIES;
        let (store, service_name) = (self.clone(), name.into());
        let (type_name, matchers) = (type_name.map(str::to_owned), matchers.clone());
        let select = move || {
            let ServiceHead { horizons, service, longest_window_seconds, catalog } = head;
            let catalog = catalog.read();
            let range = TimeRange { from: range.from - longest_window_seconds, ..range };
            Selected {
                store,
                service,
                service_name,
                types: catalog.units.iter().map(|(name, &unit)| ProfileType::new(name, unit)).collect(),
                horizons,
                cohorts: Arc::new(choose(&catalog, type_name.as_deref(), &matchers, range)),
                longest_window_seconds,
                is_whole_type: type_name.is_some() && matchers.is_empty(),
                reads_addresses: false,
                spans: None,
                left_out: None,
                factors: None,
            }
        };
        Ok(if is_small { select() } else { offload(select).await })
    }

    async fn head(&self, name: &str) -> Result<ServiceHead> {
        let mut connection = self.queries.acquire().await?;
        let horizons = self.refresh_retention(&mut connection).await?.horizons;
        let unknown = ServiceHead { horizons, ..ServiceHead::default() };
        let Some(service) = find_service(&mut connection, name).await? else { return Ok(unknown) };
        let head = sqlx::query!(
            "SELECT series_epoch, series_revision, longest_window_seconds FROM service_heads WHERE service_id = $1",
            service.0,
        );
        let Some(head) = head.fetch_optional(&mut *connection).await? else { return Ok(unknown) };
        let version = CatalogVersion { epoch: head.series_epoch, revision: head.series_revision };
        let catalog = self.catalog(&mut connection, service, version).await;
        let catalog = catalog.map_err(|error| self.query_error(error, name))?;
        Ok(ServiceHead {
            horizons,
            service: Some(service),
            longest_window_seconds: head.longest_window_seconds,
            catalog,
        })
    }

    /// Of those that exist, by name.
    pub(super) async fn heads(&self, names: &[String]) -> Result<HashMap<String, ServiceHead>> {
        let mut connection = self.queries.acquire().await?;
        let horizons = self.refresh_retention(&mut connection).await?.horizons;
        let mut names = find_services(&mut connection, names).await?;
        let heads = sqlx::query!(
            "SELECT service_id, series_epoch, series_revision, longest_window_seconds FROM service_heads
             WHERE service_id = ANY($1)",
            &Vec::from_iter(names.keys().copied()),
        );
        let heads = heads.fetch_all(&mut *connection).await?;
        let wanted = column(&heads, |head| WantedCatalog {
            service: ServiceId(head.service_id),
            name: names[&head.service_id].clone(),
            version: CatalogVersion { epoch: head.series_epoch, revision: head.series_revision },
        });
        let catalogs = self.catalogs(&mut connection, wanted).await?;
        let named = heads.into_iter().zip(catalogs).filter_map(|(head, catalog)| {
            let (service, longest_window_seconds) =
                (Some(ServiceId(head.service_id)), head.longest_window_seconds);
            Some((
                names.remove(&head.service_id)?,
                ServiceHead { horizons, service, longest_window_seconds, catalog },
            ))
        });
        Ok(named.collect())
    }
}

fn choose(
    catalog: &Catalog,
    type_name: Option<&str>,
    matchers: &Matchers,
    range: TimeRange,
) -> BTreeMap<CohortId, Chosen> {
    let candidates = catalog.cohorts.iter().filter(|(_, entry)| {
        entry.days.overlaps(range) && type_name.is_none_or(|name| name == entry.cohort.profile_type.name)
    });
    let chosen = candidates.filter_map(|(&id, entry)| {
        let cohort = &entry.cohort;
        let (of_instance, shared) = matchers.partition(|name| cohort.omits(name));
        if !shared.select(|name| cohort.label(None, name)) {
            return None;
        }
        let mut series: Vec<Series> = (entry.series.values())
            .filter(|series| {
                series.days.overlaps(range) && of_instance.select(|name| cohort.label(Some(series), name))
            })
            .cloned()
            .collect();
        series.sort_unstable_by_key(|series| series.id);
        let is_whole = of_instance.is_empty();
        (!series.is_empty()).then(|| (id, Chosen { cohort: cohort.clone(), is_whole, series }))
    });
    chosen.collect()
}
