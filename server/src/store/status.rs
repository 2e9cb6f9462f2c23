//! The space that each service and tier takes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::services::service_names;
use super::tiers::Tier;
use super::{Backlog, Result, STEPS, Store};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Status {
    /// What Postgres has on disk for this database, with indexes and free space. Under Citus, the
    /// coordinator's alone.
    pub database_bytes: i64,
    pub backlog: Backlog,
    pub retention: Vec<RetentionStatus>,
    /// Largest first.
    pub services: Vec<ServiceSpace>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RetentionStatus {
    pub resolution_seconds: i64,
    pub keep_seconds: i64,
    /// The oldest time that is answered at this resolution.
    pub oldest: i64,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ServiceSpace {
    pub name: String,
    pub bytes: i64,
    /// The inbox, each tier of rollups, the spans, the dictionaries and the series.
    pub parts: Vec<PartSpace>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PartSpace {
    pub name: String,
    pub rows: i64,
    /// The stored values, plus 100 bytes a row for its header and index entry.
    pub bytes: i64,
}

const ROW_BYTES: i64 = 100;

impl Store {
    pub async fn status(&self) -> Result<Status> {
        let backlog = self.backlog().await?;
        // A scan of every block's row may take longer than a query may. One at a time leaves rollups their connections.
        let _turn = self.status_turn.lock().await;
        let mut connection = self.background.acquire().await?;
        let retention = self.refresh_retention(&mut connection).await?;
        let names = service_names(&mut connection).await?;
        let parts = sqlx::query!(
            r#"SELECT service_id AS "service_id!", tier AS "tier!", part, count(*) AS "rows!", sum(bytes)::bigint AS "bytes!"
               FROM (
                   SELECT service_id, tier, NULL AS part, octet_length(totals) + octet_length(stacks) + coalesce(octet_length(pages), 0) + coalesce(octet_length(addresses), 0) AS bytes FROM blocks
                   UNION ALL SELECT service_id, -1, 'inbox', octet_length(totals) + octet_length(stacks) + coalesce(octet_length(pages), 0) + coalesce(octet_length(addresses), 0) FROM inbox
                   UNION ALL SELECT service_id, 99, 'spans', octet_length(ids) + octet_length(totals) + octet_length(stacks) + coalesce(octet_length(pages), 0) FROM span_blocks
                   UNION ALL SELECT service_id, 100, 'dictionaries', octet_length(data) FROM dictionary_chunks
                   UNION ALL SELECT service_id, 101, 'series', octet_length(cohort_labels || instance_labels) FROM series
               ) AS stored GROUP BY 1, 2, 3 ORDER BY 1, 2"#
        );
        let mut services: BTreeMap<&str, ServiceSpace> = BTreeMap::new();
        for row in parts.fetch_all(&mut *connection).await? {
            let Some(name) = names.get(&row.service_id) else { continue };
            let tier =
                i16::try_from(row.tier).ok().and_then(Tier::from_stored).map(|tier| tier.name().to_owned());
            let bytes = row.bytes + ROW_BYTES * row.rows;
            let service = services
                .entry(name)
                .or_insert_with(|| ServiceSpace { name: name.clone(), ..Default::default() });
            service.bytes += bytes;
            service.parts.push(PartSpace {
                name: row.part.or(tier).unwrap_or_default(),
                rows: row.rows,
                bytes,
            });
        }
        let mut services: Vec<ServiceSpace> = services.into_values().collect();
        services.sort_by_key(|service| -service.bytes);
        let database_bytes =
            sqlx::query_scalar!(r#"SELECT pg_database_size(current_database()) AS "bytes!""#)
                .fetch_one(&mut *connection)
                .await?;
        let retention = (0..STEPS.len()).map(|level| RetentionStatus {
            resolution_seconds: STEPS[level],
            keep_seconds: retention.keep_seconds[level],
            oldest: retention.horizons.0[level],
        });
        Ok(Status { database_bytes, backlog, retention: retention.collect(), services })
    }
}
