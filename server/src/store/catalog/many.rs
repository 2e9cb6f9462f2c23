//! Brings the catalogs of many services up to date with one statement.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use hashbrown::HashMap;
use sqlx::PgConnection;

use super::{CatalogVersion, SeriesRow, SharedCatalog};
use crate::offload::offload;
use crate::store::{Result, ServiceId, Store, column};

const PAGE_ROWS: usize = 4096;

pub struct WantedCatalog {
    pub service: ServiceId,
    pub name: String,
    pub version: CatalogVersion,
}

impl Store {
    /// [`Self::catalog`] for each, in their order.
    pub(in crate::store) async fn catalogs(
        &self,
        connection: &mut PgConnection,
        wanted: Vec<WantedCatalog>,
    ) -> Result<Vec<SharedCatalog>> {
        let catalogs = column(&wanted, |it| self.cached_catalog(it.service, it.version));
        let mut behind = HashMap::new();
        for (wanted, catalog) in wanted.into_iter().zip(&catalogs) {
            if catalog.read().version.revision < wanted.version.revision {
                behind.insert(wanted.service.0, (wanted, catalog.clone()));
            }
        }
        if behind.is_empty() {
            return Ok(catalogs);
        }
        let (services, revisions): (Vec<i32>, Vec<i64>) =
            behind.iter().map(|(&id, (_, catalog))| (id, catalog.read().version.revision)).unzip();
        // The lookups hang on the heads and not on an unnest, so that Citus can run them on each shard.
        let rows = sqlx::query!(
            "SELECT head.service_id, series_id, cohort_id, type AS type_name, unit, cohort_labels, instance_labels,
                    first_day, last_day
             FROM service_heads AS head, LATERAL (
                 SELECT series_id, cohort_id, type, unit, cohort_labels, instance_labels, first_day, last_day
                 FROM series
                 WHERE service_id = head.service_id
                   AND revision > ($2::bigint[])[array_position($1::integer[], head.service_id)]
                 OFFSET 0
             ) AS changed
             WHERE head.service_id = ANY($1::integer[])",
            &services,
            &revisions,
        );
        let (mut pages, behind) = (rows.fetch(connection).try_chunks(PAGE_ROWS), Arc::new(behind));
        while let Some(page) = pages.next().await {
            let page = page.map_err(|error| self.batch_error(error.1.into()))?;
            let (store, behind) = (self.clone(), behind.clone());
            offload(move || {
                page.into_iter().try_for_each(|row| {
                    let (wanted, catalog) = &behind[&row.service_id];
                    let applied = catalog.write().apply(SeriesRow {
                        series_id: row.series_id,
                        cohort_id: row.cohort_id,
                        type_name: row.type_name,
                        unit: row.unit,
                        cohort_labels: row.cohort_labels,
                        instance_labels: row.instance_labels,
                        first_day: row.first_day,
                        last_day: row.last_day,
                    });
                    applied.map_err(|error| store.query_error(error, &wanted.name))
                })
            })
            .await?;
        }
        let store = self.clone();
        offload(move || {
            behind.values().for_each(|(it, catalog)| store.keep_catalog(it.service, it.version, catalog))
        })
        .await;
        Ok(catalogs)
    }
}
