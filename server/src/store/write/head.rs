use sqlx::{AssertSqlSafe, PgConnection};

use crate::store::catalog::CatalogVersion;
use crate::store::connect::WRITE_STATEMENT_TIMEOUT;
use crate::store::{Result, ServiceId};

/// A row of `service_heads`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub series_revision: i64,
    pub series_epoch: i32,
    pub next_series_group: i32,
    pub generation: i32,
    pub generation_closes_at: i64,
    pub link_count: i32,
    pub first_bucket: Option<i64>,
    pub last_bucket: Option<i64>,
    pub longest_window_seconds: i64,
}

impl Head {
    /// `None` if the service has been deleted. Where another session has the lock, this waits about as long
    /// as a commit takes and then fails, since other services need the connection.
    pub async fn lock(transaction: &mut PgConnection, service: ServiceId) -> Result<Option<Self>> {
        if let Some(head) = Self::lock_if_free(transaction, service).await? {
            return Ok(Some(head));
        }
        // Not `lock_timeout`, which Citus does not pass on to the worker that waits.
        sqlx::raw_sql("SET LOCAL statement_timeout = '100ms'").execute(&mut *transaction).await?;
        let head = Self::wait_for_lock(transaction, service).await?;
        let restore = format!("SET LOCAL statement_timeout = {}", WRITE_STATEMENT_TIMEOUT.as_millis());
        sqlx::raw_sql(AssertSqlSafe(restore)).execute(transaction).await?;
        Ok(head)
    }

    async fn lock_if_free(transaction: &mut PgConnection, service: ServiceId) -> Result<Option<Self>> {
        let head = sqlx::query_as!(
            Head,
            "SELECT series_revision, series_epoch, next_series_group, generation, generation_closes_at, link_count,
                    first_bucket, last_bucket, longest_window_seconds
             FROM service_heads WHERE service_id = $1 FOR UPDATE SKIP LOCKED",
            service.0,
        );
        Ok(head.fetch_optional(transaction).await?)
    }

    async fn wait_for_lock(transaction: &mut PgConnection, service: ServiceId) -> Result<Option<Self>> {
        let head = sqlx::query_as!(
            Head,
            "SELECT series_revision, series_epoch, next_series_group, generation, generation_closes_at, link_count,
                    first_bucket, last_bucket, longest_window_seconds
             FROM service_heads WHERE service_id = $1 FOR UPDATE",
            service.0,
        );
        Ok(head.fetch_optional(transaction).await?)
    }

    pub async fn save(&self, transaction: &mut PgConnection, service: ServiceId) -> Result<()> {
        sqlx::query!(
            "UPDATE service_heads
             SET series_revision = $2, next_series_group = $3, generation = $4, generation_closes_at = $5, link_count = $6,
                 first_bucket = $7, last_bucket = $8, longest_window_seconds = $9
             WHERE service_id = $1",
            service.0,
            self.series_revision,
            self.next_series_group,
            self.generation,
            self.generation_closes_at,
            self.link_count,
            self.first_bucket,
            self.last_bucket,
            self.longest_window_seconds,
        )
        .execute(transaction)
        .await?;
        Ok(())
    }

    pub fn catalog_version(&self) -> CatalogVersion {
        CatalogVersion { epoch: self.series_epoch, revision: self.series_revision }
    }
}
