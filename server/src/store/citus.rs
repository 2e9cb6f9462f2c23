//! Spreads the store over the workers of a Citus cluster.

use sqlx::Connection;

use super::connect::connect_and_migrate;
use super::{OpenError, Result};

/// All are co-located with the first, so one service's statements reach one shard. The other tables
/// are small, and stay on the coordinator.
const BY_SERVICE: [&str; 13] = [
    "service_heads",
    "series",
    "dictionaries",
    "dictionary_chunks",
    "inbox",
    "blocks",
    "pending_rollups",
    "damaged_blocks",
    "receipts",
    "span_blocks",
    "last_profiles",
    "diverse_days",
    "pending_verdicts",
];

/// Distributes the tables, with the data that they hold. Returns those that it had to.
pub async fn enable_citus(url: &str, shards: u16) -> Result<Vec<&'static str>, OpenError> {
    let (_, mut connection) = connect_and_migrate(url).await?;
    // These statements are checked when they run, since a build has no Citus to ask.
    let workers: i64 = sqlx::query_scalar("SELECT count(*) FROM citus_get_active_worker_nodes()")
        .fetch_one(&mut connection)
        .await
        .map_err(|_| {
            OpenError::Unsuitable("this database has no Citus: run CREATE EXTENSION citus in it".into())
        })?;
    if workers == 0 {
        return Err(OpenError::Unsuitable("the cluster has no workers: add them with citus_add_node".into()));
    }
    let mut transaction = connection.begin().await?;
    sqlx::query("SELECT set_config('citus.shard_count', $1, true)")
        .bind(shards.to_string())
        .execute(&mut *transaction)
        .await?;
    let mut distributed = Vec::new();
    let by_service = BY_SERVICE
        .iter()
        .zip(0..)
        .map(|(&table, index)| (table, "service_id", if index == 0 { "none" } else { BY_SERVICE[0] }));
    let others = [
        ("upload_keys", "key_hash", "none"),
        ("build_pages", "build_id", "none"),
        ("build_sources", "build_id", "build_pages"),
    ];
    for (table, column, colocated_with) in by_service.chain(others) {
        let created = sqlx::query(
            "SELECT create_distributed_table($1::regclass, $2, colocate_with => $3)
             WHERE NOT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = $1::regclass AND partmethod = 'h')",
        )
        .bind(table)
        .bind(column)
        .bind(colocated_with)
        .fetch_optional(&mut *transaction)
        .await?;
        distributed.extend(created.map(|_| table));
    }
    transaction.commit().await?;
    for table in &distributed {
        sqlx::query("SELECT truncate_local_data_after_distributing_table($1::regclass)")
            .bind(table)
            .execute(&mut connection)
            .await?;
    }
    Ok(distributed)
}
