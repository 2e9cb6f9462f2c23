//! Deletes what described data that is gone: dictionaries, series, and in the end the service.

use sqlx::{Connection, PgConnection};

use super::Retention;
use crate::clock::{DAY, HOUR, MINUTE};
use crate::store::findings::expire_findings;
use crate::store::services::{purge_service, retire_service};
use crate::store::tiers::Tier;
use crate::store::{Result, ServiceId, Store};

/// A profile may start ten minutes ahead of the server that takes it, whose clock may be off too.
const LATEST_BUCKET_MARGIN: i64 = HOUR;

impl Store {
    pub(super) async fn expire(&self, connection: &mut PgConnection, retention: &Retention) -> Result<()> {
        self.expire_captures(connection).await?;
        expire_dictionaries(connection, retention).await?;
        let last_day = retention.write_horizons.oldest() - DAY;
        let services =
            sqlx::query_scalar!("SELECT DISTINCT service_id FROM series WHERE last_day <= $1", last_day);
        for service in services.fetch_all(&mut *connection).await? {
            expire_series(connection, ServiceId(service), last_day).await?;
        }
        let deleted = sqlx::query_scalar!("SELECT service_id FROM services WHERE name IS NULL");
        for service in deleted.fetch_all(&mut *connection).await? {
            purge_service(connection, ServiceId(service)).await?;
        }
        self.expire_collectors(connection).await?;
        self.expire_notices(connection).await?;
        self.expire_rule_results(connection).await?;
        sqlx::query!("DELETE FROM damaged_blocks WHERE bucket < $1", retention.write_horizons.oldest())
            .execute(&mut *connection)
            .await?;
        sqlx::query!("DELETE FROM diverse_days WHERE day < $1", retention.write_horizons.oldest())
            .execute(&mut *connection)
            .await?;
        expire_spans(connection, retention.write_horizons.of(Tier::Cohort10s)).await?;
        expire_findings(connection, retention.write_horizons.oldest()).await?;
        self.expire_last_profiles(connection).await?;
        self.expire_receipts(connection).await
    }
}

/// A few minutes to a statement, since one that is interrupted loses its work.
async fn expire_spans(connection: &mut PgConnection, horizon: i64) -> Result<()> {
    loop {
        let oldest =
            sqlx::query_scalar!("SELECT min(bucket) FROM span_blocks").fetch_one(&mut *connection).await?;
        let Some(oldest) = oldest.filter(|&oldest| oldest < horizon) else { return Ok(()) };
        sqlx::query!("DELETE FROM span_blocks WHERE bucket < $1", horizon.min(oldest + 5 * MINUTE))
            .execute(&mut *connection)
            .await?;
    }
}

async fn expire_dictionaries(connection: &mut PgConnection, retention: &Retention) -> Result<()> {
    let expired = sqlx::query!(
        "SELECT service_id, generation, closes_at FROM dictionaries WHERE closes_at < $1",
        retention.write_horizons.oldest() - LATEST_BUCKET_MARGIN,
    );
    for dictionary in expired.fetch_all(&mut *connection).await? {
        let is_needed = sqlx::query_scalar!(
            r#"SELECT EXISTS (SELECT FROM inbox WHERE service_id = $1 AND generation = $2)
                   OR EXISTS (SELECT FROM pending_rollups WHERE service_id = $1 AND starts_at < $3) AS "is_needed!""#,
            dictionary.service_id,
            dictionary.generation,
            dictionary.closes_at + LATEST_BUCKET_MARGIN,
        );
        if !is_needed.fetch_one(&mut *connection).await? {
            let (service, generation) = (dictionary.service_id, dictionary.generation);
            sqlx::query!(
                "DELETE FROM dictionary_chunks WHERE service_id = $1 AND generation = $2",
                service,
                generation
            )
            .execute(&mut *connection)
            .await?;
            sqlx::query!(
                "DELETE FROM dictionaries WHERE service_id = $1 AND generation = $2",
                service,
                generation
            )
            .execute(&mut *connection)
            .await?;
        }
    }
    Ok(())
}

async fn expire_series(connection: &mut PgConnection, service: ServiceId, last_day: i64) -> Result<()> {
    let mut transaction = connection.begin().await?;
    // This locks writers out, and tells every server to read the series again.
    sqlx::query!("UPDATE service_heads SET series_epoch = series_epoch + 1 WHERE service_id = $1", service.0)
        .execute(&mut *transaction)
        .await?;
    sqlx::query!("DELETE FROM series WHERE service_id = $1 AND last_day <= $2", service.0, last_day)
        .execute(&mut *transaction)
        .await?;
    let left = sqlx::query_scalar!("SELECT series_id FROM series WHERE service_id = $1 LIMIT 1", service.0);
    if left.fetch_optional(&mut *transaction).await?.is_none() {
        retire_service(&mut transaction, service).await?;
    }
    Ok(transaction.commit().await?)
}
