//! Drops the builds that nobody has used for long, and the least recently used when space runs out.

use sqlx::{Connection, PgConnection};

use crate::store::{Result, Store, lock};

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

    /// Says whether there was such a build.
    pub async fn delete_build(&self, id: &str) -> Result<bool> {
        delete(&mut *self.background.acquire().await?, id, i64::MAX).await
    }

    pub(in crate::store) async fn expire_builds(&self, connection: &mut PgConnection) -> Result<()> {
        let now = self.clock.now();
        sqlx::query!("DELETE FROM builds WHERE symbols = 0 AND claimed_until < $1 AND fetch_after < $1", now)
            .execute(&mut *connection)
            .await?;
        let expired = sqlx::query!(
            r#"SELECT build_id, last_used FROM symbol_retention, (
                   SELECT build_id, last_used,
                          sum(page_bytes + source_bytes) OVER (ORDER BY last_used DESC, revision DESC) AS with_newer
                   FROM builds WHERE symbols > 0
               ) AS stored
               WHERE last_used < $1 - keep_seconds OR with_newer > max_bytes"#,
            now,
        );
        for build in expired.fetch_all(&mut *connection).await? {
            delete(connection, &build.build_id, build.last_used).await?;
        }
        Ok(())
    }
}

/// Unless it has been used after `last_used`.
async fn delete(connection: &mut PgConnection, id: &str, last_used: i64) -> Result<bool> {
    let mut transaction = connection.begin().await?;
    let row = sqlx::query!(
        "DELETE FROM builds WHERE build_id = $1 AND last_used <= $2 AND symbols > 0",
        id,
        last_used
    );
    if row.execute(&mut *transaction).await?.rows_affected() == 0 {
        return Ok(false);
    }
    sqlx::query!("DELETE FROM build_pages WHERE build_id = $1", id).execute(&mut *transaction).await?;
    sqlx::query!("DELETE FROM build_sources WHERE build_id = $1", id).execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(true)
}
