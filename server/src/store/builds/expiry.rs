//! Drops the builds that nobody has used for long, and the least recently used when space runs out.

use sqlx::{Connection, PgConnection};

use crate::clock::DAY;
use crate::store::{Result, Store, lock};
use crate::tokens::Services;

impl Store {
    /// `None` leaves what the database has.
    pub async fn set_symbol_retention(
        &self,
        keep_seconds: Option<i64>,
        max_bytes: Option<i64>,
    ) -> Result<()> {
        sqlx::query!(
            "UPDATE symbol_retention SET keep_seconds = coalesce($1, keep_seconds), max_bytes = coalesce($2, max_bytes)",
            keep_seconds,
            max_bytes,
        )
        .execute(&self.background)
        .await?;
        Ok(())
    }

    /// Tells the database which builds this server's queries have used.
    pub async fn save_build_use(&self) -> Result<()> {
        let used: Vec<String> = lock(&self.build_notes).used.drain().collect();
        if !used.is_empty() {
            sqlx::query!(
                "UPDATE builds SET last_used = $2
                 WHERE build_id IN (SELECT build_id FROM builds WHERE build_id = ANY($1) FOR UPDATE SKIP LOCKED)",
                &used,
                self.clock.now(),
            )
            .execute(&self.background)
            .await?;
        }
        Ok(())
    }

    /// Deletes every copy, or for a limited token those that were uploaded apart and serve no other services.
    /// Says whether there was any.
    pub async fn delete_build(&self, id: &str, reach: &Services) -> Result<bool> {
        let names = reach.to_list();
        let mut connection = self.background.acquire().await?;
        let keys = sqlx::query_scalar!(
            "SELECT build_id FROM builds
             WHERE build_id = $1 AND $2::text[] IS NULL OR copy_of = $1 AND ($2 IS NULL OR only_for <@ $2)",
            id,
            names.as_deref(),
        );
        let mut has_deleted = false;
        for key in keys.fetch_all(&mut *connection).await? {
            has_deleted |= delete(&mut connection, &key, i64::MAX).await?;
        }
        Ok(has_deleted)
    }

    pub(in crate::store) async fn expire_builds(&self, connection: &mut PgConnection) -> Result<()> {
        let now = self.clock.now();
        sqlx::query!("DELETE FROM builds WHERE symbols = 0 AND claimed_until < $1 AND fetch_after < $1", now)
            .execute(&mut *connection)
            .await?;
        // A day is recorded by its start, and a profile may start a little ahead of the clock.
        let before_all_profiles = self.cached_retention().horizons.oldest() - 2 * DAY;
        sqlx::query!("DELETE FROM service_builds WHERE last_seen < $1", before_all_profiles)
            .execute(&mut *connection)
            .await?;
        // Room is made at the cost of whoever takes the most, so a team that uploads a lot pushes out its own.
        let expired = sqlx::query!(
            r#"WITH stored AS (
                   SELECT build_id, last_used, revision, page_bytes + source_bytes AS bytes,
                          sum(page_bytes + source_bytes) OVER (
                              PARTITION BY limited_token ORDER BY last_used DESC, revision DESC) AS with_own_newer
                   FROM builds WHERE symbols > 0
               ), ranked AS (
                   SELECT build_id, last_used, sum(bytes) OVER (ORDER BY with_own_newer, revision) AS with_better
                   FROM stored
               )
               SELECT build_id, last_used FROM symbol_retention, ranked
               WHERE last_used < $1 - keep_seconds OR with_better > max_bytes"#,
            now,
        );
        for build in expired.fetch_all(&mut *connection).await? {
            delete(connection, &build.build_id, build.last_used).await?;
        }
        Ok(())
    }
}

/// Unless it has been used after `last_used`.
async fn delete(connection: &mut PgConnection, key: &str, last_used: i64) -> Result<bool> {
    let mut transaction = connection.begin().await?;
    let row = sqlx::query!(
        "DELETE FROM builds WHERE build_id = $1 AND last_used <= $2 AND symbols > 0",
        key,
        last_used
    );
    if row.execute(&mut *transaction).await?.rows_affected() == 0 {
        return Ok(false);
    }
    sqlx::query!("DELETE FROM build_pages WHERE build_id = $1", key).execute(&mut *transaction).await?;
    sqlx::query!("DELETE FROM build_sources WHERE build_id = $1", key).execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(true)
}
