//! Retention and tidying, by whichever server gets the lock. Each step can be cut short and repeated.

mod expiry;
mod partitions;
mod retention;

use sqlx::Postgres;
use sqlx::pool::PoolConnection;

use super::{Lock, OpenError, Result, Store};
pub(super) use retention::Retention;

impl Store {
    /// Does nothing while another server is at it.
    pub async fn keep_up(&self) -> Result<()> {
        let mut connection = self.upkeep_connection().await?;
        let elected =
            sqlx::query_scalar!(r#"SELECT pg_try_advisory_lock($1, 0) AS "elected!""#, Lock::Upkeep as i32);
        if !elected.fetch_one(&mut *connection).await? {
            return release(connection).await;
        }
        let retention = self.advance_horizons(&mut connection).await?;
        // No step waits for another to succeed: on a full disk, the later ones make the room for the first.
        let outcomes = [
            partitions::create(&mut connection, &retention, self.clock.now()).await,
            self.join_small_chunks(&mut connection).await,
            partitions::drop_expired(&mut connection, &retention).await,
            self.expire(&mut connection, &retention).await,
            self.expire_builds(&mut connection).await,
            release(connection).await,
        ];
        outcomes.into_iter().collect()
    }

    pub(super) async fn start_retention(&self) -> Result<(), OpenError> {
        let mut connection = self.upkeep_connection().await?;
        self.save_retention(&mut connection).await?;
        // A server that starts beside others finds the partitions made, and need not wait for their upkeep.
        let retention = self.refresh_retention(&mut connection).await?;
        let is_new = retention.horizons.oldest() == 0;
        if is_new || !partitions::missing(&mut connection, &retention, self.clock.now()).await?.is_empty() {
            sqlx::raw_sql("SET lock_timeout = 0").execute(&mut *connection).await?;
            sqlx::query!("SELECT FROM pg_advisory_lock($1, 0)", Lock::Upkeep as i32)
                .execute(&mut *connection)
                .await?;
            let retention = self.advance_horizons(&mut connection).await?;
            partitions::create(&mut connection, &retention, self.clock.now()).await?;
        }
        Ok(release(connection).await?)
    }

    /// A session of its own, so that its lock and settings end with it however it ends. It gives up
    /// on a lock rather than have others queue behind it.
    async fn upkeep_connection(&self) -> Result<PoolConnection<Postgres>> {
        let mut connection = self.background.acquire().await?;
        connection.close_on_drop();
        sqlx::raw_sql("SET lock_timeout = '5s'; RESET enable_seqscan").execute(&mut *connection).await?;
        Ok(connection)
    }
}

/// Closing would release the lock too, but only some time after this returns.
async fn release(mut connection: PoolConnection<Postgres>) -> Result<()> {
    sqlx::raw_sql("SELECT pg_advisory_unlock_all()").execute(&mut *connection).await?;
    Ok(connection.close().await?)
}
