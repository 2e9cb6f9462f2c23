//! Finds the series that some matchers select.

use std::collections::BTreeMap;
use std::sync::Arc;

use flamekeep_profile::ProfileType;

use super::{Chosen, Selected};
use crate::clock::TimeRange;
use crate::matchers::Matchers;
use crate::offload::offload;
use crate::store::catalog::{Catalog, CatalogVersion};
use crate::store::services::find_service;
use crate::store::{CohortId, Result, Series, Store};

impl Store {
    /// The series whose windows may reach into `range`; of every type if `type_name` is `None`.
    pub async fn select(
        &self,
        name: &str,
        type_name: Option<&str>,
        matchers: &Matchers,
        range: TimeRange,
    ) -> Result<Selected> {
        let mut connection = self.queries.acquire().await?;
        let horizons = self.refresh_retention(&mut connection).await?.horizons;
        let service = find_service(&mut connection, name).await?;
        let mut selected = Selected {
            store: self.clone(),
            service,
            service_name: name.into(),
            types: Arc::default(),
            horizons,
            cohorts: Arc::default(),
            longest_window_seconds: 0,
            reads_addresses: false,
            left_out: None,
            factors: None,
        };
        let Some(service) = service else { return Ok(selected) };
        let head = sqlx::query!(
            "SELECT series_epoch, series_revision, longest_window_seconds FROM service_heads WHERE service_id = $1",
            service.0,
        );
        let Some(head) = head.fetch_optional(&mut *connection).await? else { return Ok(selected) };
        selected.longest_window_seconds = head.longest_window_seconds;
        let version = CatalogVersion { epoch: head.series_epoch, revision: head.series_revision };
        let catalog = self.catalog(&mut connection, service, version).await;
        let catalog = catalog.map_err(|error| self.query_error(error, name))?;
        drop(connection);

        let (type_name, matchers) = (type_name.map(str::to_owned), matchers.clone());
        Ok(offload(move || {
            let catalog = catalog.read();
            selected.types = catalog.units.iter().map(|(name, &unit)| ProfileType::new(name, unit)).collect();
            let range = TimeRange { from: range.from - selected.longest_window_seconds, ..range };
            selected.cohorts = Arc::new(choose(&catalog, type_name.as_deref(), &matchers, range));
            selected
        })
        .await)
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
