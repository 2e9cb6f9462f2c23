//! The statements that find old rows and replace them.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::Old;
use crate::store::read::rows::Row;
use crate::store::tiers::Tier;
use crate::store::{Generation, Result, ServiceId, StoreError, column};

/// About 15 MB of memory.
const LISTED_ROWS: i64 = 100_000;

/// `None` if Postgres cannot read one of their pages.
pub async fn count(connection: &mut PgConnection) -> Result<Option<i64>> {
    let mut transaction = connection.begin_with("BEGIN; SET LOCAL enable_seqscan = on").await?;
    let count = sqlx::query_scalar!(
        r#"SELECT count(*) AS "count!"
           FROM (SELECT service_id, generation FROM blocks UNION ALL SELECT service_id, generation FROM inbox) AS stored
           JOIN dictionaries USING (service_id, generation) WHERE is_old"#
    );
    let count = count.fetch_one(&mut *transaction).await;
    transaction.rollback().await?;
    count.map(Some).or_else(|error| StoreError::from(error).into_damage().map(|_| None))
}

/// Some of the rows that still have this dictionary, without their content.
pub async fn list(connection: &mut PgConnection, old: Old) -> Result<Vec<Row>> {
    let rows = sqlx::query_as!(
        Row,
        r#"SELECT tier AS "tier?", owner_id AS "owner_id!", bucket AS "bucket!", generation AS "generation!", run AS "id!",
                  octet_length(stacks)::bigint AS "size!", ''::bytea AS "totals!", NULL::bytea AS stacks,
                  NULL::bytea AS pages, NULL::bytea AS addresses
           FROM (
               SELECT tier, owner_id, bucket, generation, run, stacks FROM blocks WHERE service_id = $1 AND generation = $2
               UNION ALL
               SELECT NULL, cohort_id, bucket, generation, inbox_id, stacks FROM inbox WHERE service_id = $1 AND generation = $2
           ) AS stored LIMIT $3"#,
        old.service.0,
        old.generation.0,
        LISTED_ROWS,
    );
    Ok(rows.fetch_all(connection).await?)
}

/// Stores the rows' `stacks` and `pages` under a new generation.
///
/// Every row exists, so every insert conflicts. Unlike an update with a join, that finds each row by its key
/// whatever the planner believes.
pub async fn replace(
    transaction: &mut PgConnection,
    (service, generation): (ServiceId, Generation),
    rows: &[Row],
) -> Result<()> {
    let (blocks, inbox): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|row| row.tier.is_some());
    if !blocks.is_empty() {
        // Citus does not pass on a parameter of the last line.
        let statement = format!(
            "INSERT INTO blocks (service_id, totals, tier, owner_id, bucket, run, generation, stacks, pages)
             SELECT $1, '', * FROM unnest($2::smallint[], $3::integer[], $4::bigint[], $5::bigint[], $6::integer[],
                                          $7::bytea[], $8::bytea[])
             ON CONFLICT (service_id, owner_id, bucket, tier, run, generation) DO UPDATE
             SET generation = {}, stacks = excluded.stacks, pages = excluded.pages",
            generation.0,
        );
        sqlx::query(AssertSqlSafe(statement))
            .bind(service.0)
            .bind(column(&blocks, |row| row.tier))
            .bind(column(&blocks, |row| row.owner_id))
            .bind(column(&blocks, |row| row.bucket))
            .bind(column(&blocks, |row| row.id))
            .bind(column(&blocks, |row| row.generation))
            .bind(column(&blocks, |row| row.stacks.as_deref()))
            .bind(column(&blocks, |row| row.pages.as_deref()))
            .execute(&mut *transaction)
            .await?;
    }
    if !inbox.is_empty() {
        sqlx::query!(
            "INSERT INTO inbox (service_id, generation, totals, cohort_id, bucket, inbox_id, stacks, pages)
             SELECT $1, $2, '', * FROM unnest($3::integer[], $4::bigint[], $5::bigint[], $6::bytea[], $7::bytea[])
             ON CONFLICT (service_id, bucket, inbox_id) DO UPDATE
             SET generation = excluded.generation, stacks = excluded.stacks, pages = excluded.pages",
            service.0,
            generation.0,
            &column(&inbox, |row| row.owner_id),
            &column(&inbox, |row| row.bucket),
            &column(&inbox, |row| row.id),
            &column(&inbox, |row| row.stacks.as_deref()) as &[Option<&[u8]>],
            &column(&inbox, |row| row.pages.as_deref()) as &[Option<&[u8]>],
        )
        .execute(&mut *transaction)
        .await?;
    }
    count_as_pending(transaction, service, rows).await
}

/// The migration has made the daily blocks of cohorts pending, with counts of zero.
async fn count_as_pending(transaction: &mut PgConnection, service: ServiceId, rows: &[Row]) -> Result<()> {
    let daily = Vec::from_iter(rows.iter().filter(|row| row.tier == Some(Tier::Cohort1d as i16)));
    if daily.is_empty() {
        return Ok(());
    }
    let bytes = |row: &Row| row.stacks.iter().chain(&row.pages).map(Vec::len).sum::<usize>() as i64;
    sqlx::query!(
        "INSERT INTO pending_rollups (service_id, tier, first_run, owner_id, starts_at, ends_at, due_at, ready_at,
                                      block_count, byte_count)
         SELECT $1, $2, 0, owner_id, starts_at, starts_at + $3, starts_at + $3, starts_at + $3, count(*), sum(bytes)
         FROM (
             SELECT owner_id, bucket - bucket % $3::bigint AS starts_at, bytes
             FROM unnest($4::integer[], $5::bigint[], $6::bigint[]) AS block (owner_id, bucket, bytes)
         ) AS days
         GROUP BY owner_id, starts_at
         ON CONFLICT (service_id, tier, owner_id, starts_at) DO UPDATE
         SET block_count = pending_rollups.block_count + excluded.block_count,
             byte_count = pending_rollups.byte_count + excluded.byte_count",
        service.0,
        Tier::Cohort1d as i16,
        Tier::Type2d.step(),
        &column(&daily, |row| row.owner_id),
        &column(&daily, |row| row.bucket),
        &column(&daily, |row| bytes(row)),
    )
    .execute(transaction)
    .await?;
    Ok(())
}
