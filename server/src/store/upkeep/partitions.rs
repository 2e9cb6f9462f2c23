//! Partitions of `blocks`. They are attached and detached rather than created and dropped in place,
//! which would lock the whole table.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::Retention;
use crate::clock::{DAY, floor_to};
use crate::store::Result;
use crate::store::tiers::Tier;

/// How far ahead there are partitions. A query could miss one that is attached while it is planned.
const AHEAD: i64 = DAY / 2;

fn table_name(tier: Tier, starts_at: i64) -> String {
    format!("blocks_{}_{starts_at}", tier.name())
}

/// Each one's tier and start.
pub async fn missing(
    connection: &mut PgConnection,
    retention: &Retention,
    now: i64,
) -> Result<Vec<(Tier, i64)>> {
    let existing = sqlx::query!("SELECT tier, starts_at FROM block_partitions").fetch_all(connection).await?;
    let wanted = Tier::all().flat_map(|tier| {
        let first = floor_to(retention.oldest_written(tier), tier.partition_seconds());
        (first..now + AHEAD).step_by(tier.partition_seconds() as usize).map(move |start| (tier, start))
    });
    let exists = |&(tier, start): &(Tier, i64)| {
        existing.iter().any(|row| (row.tier, row.starts_at) == (tier as i16, start))
    };
    Ok(wanted.filter(|partition| !exists(partition)).collect())
}

pub async fn create(connection: &mut PgConnection, retention: &Retention, now: i64) -> Result<()> {
    // A few to a transaction: each takes locks, on every shard under Citus.
    for partitions in missing(connection, retention, now).await?.chunks(8) {
        let mut transaction = connection.begin().await?;
        for &(tier, start) in partitions {
            let (table, number, end) =
                (table_name(tier, start), tier as i16, start + tier.partition_seconds());
            // One at a time, since Citus passes a statement's whole text on to its workers.
            for statement in [
                format!(
                    "CREATE TABLE {table} (LIKE blocks INCLUDING STORAGE) WITH (toast_tuple_target = 4080)"
                ),
                format!(
                    "ALTER TABLE blocks ATTACH PARTITION {table} FOR VALUES FROM ({number}, {start}) TO ({number}, {end})"
                ),
                format!(
                    "INSERT INTO block_partitions (tier, starts_at, ends_at) VALUES ({number}, {start}, {end})"
                ),
            ] {
                sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut *transaction).await?;
            }
        }
        transaction.commit().await?;
    }
    Ok(())
}

/// Drops the partitions that nothing reads or writes any more, once all in them is rolled up.
pub async fn drop_expired(connection: &mut PgConnection, retention: &Retention) -> Result<()> {
    // While one detach that was cut short is unfinished, Postgres refuses every other.
    let unfinished = sqlx::query_scalar!(
        r#"SELECT inhrelid::regclass::text AS "table!" FROM pg_inherits
           WHERE inhparent = 'blocks'::regclass AND inhdetachpending"#
    );
    if let Some(table) = unfinished.fetch_optional(&mut *connection).await? {
        let finish = format!("ALTER TABLE blocks DETACH PARTITION {table} FINALIZE");
        sqlx::raw_sql(AssertSqlSafe(finish)).execute(&mut *connection).await?;
    }
    let partitions =
        sqlx::query!("SELECT tier, starts_at, ends_at FROM block_partitions ORDER BY tier, starts_at");
    for partition in partitions.fetch_all(&mut *connection).await? {
        let Some(tier) = Tier::from_stored(partition.tier) else { continue };
        if partition.ends_at > retention.write_horizons.of(tier) {
            continue;
        }
        let is_pending = sqlx::query_scalar!(
            "SELECT owner_id FROM pending_rollups WHERE tier = $1 AND starts_at < $2 AND ends_at > $3 LIMIT 1",
            partition.tier,
            partition.ends_at,
            partition.starts_at,
        );
        if is_pending.fetch_optional(&mut *connection).await?.is_none() {
            drop_partition(connection, tier, partition.starts_at).await?;
        }
    }
    Ok(())
}

async fn drop_partition(connection: &mut PgConnection, tier: Tier, starts_at: i64) -> Result<()> {
    let table = table_name(tier, starts_at);
    let if_attached = sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') AS "is_citus!"
           FROM pg_inherits WHERE inhrelid = to_regclass($1)"#,
        table,
    );
    if let Some(is_citus) = if_attached.fetch_optional(&mut *connection).await? {
        // Citus cannot detach concurrently. Queries and rollups may wait for the lock; uploads never do.
        let how = if is_citus { "" } else { "CONCURRENTLY" };
        let detach = format!("ALTER TABLE blocks DETACH PARTITION {table} {how}");
        sqlx::raw_sql(AssertSqlSafe(detach)).execute(&mut *connection).await?;
    }
    sqlx::raw_sql(AssertSqlSafe(format!("DROP TABLE IF EXISTS {table}"))).execute(&mut *connection).await?;
    sqlx::query!("DELETE FROM block_partitions WHERE tier = $1 AND starts_at = $2", tier as i16, starts_at)
        .execute(connection)
        .await?;
    Ok(())
}
