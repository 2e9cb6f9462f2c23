//! The metrics that one server has made of the rules, for all to export.

use sqlx::PgConnection;

use super::{Result, Store, Turn};

impl Store {
    pub async fn save_rule_results(
        &self,
        turn: &Turn,
        rules_hash: &str,
        metrics: &str,
        seconds: i64,
    ) -> Result<()> {
        let mut transaction = turn.begin().await?;
        sqlx::query!(
            "INSERT INTO rule_results (rules_hash, metrics, expires_at) VALUES ($1, $2, $3)
             ON CONFLICT (rules_hash) DO UPDATE SET metrics = $2, expires_at = $3",
            rules_hash,
            // Text in Postgres cannot hold it, and a label may.
            metrics.replace('\0', "\u{fffd}"),
            self.clock.now() + seconds,
        )
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }

    /// Without `rules_hash`, those of any rules.
    pub async fn rule_results(&self, rules_hash: Option<&str>) -> Result<Option<String>> {
        let metrics = sqlx::query_scalar!(
            "SELECT metrics FROM rule_results WHERE rules_hash = coalesce($1, rules_hash) AND expires_at > $2
             ORDER BY rules_hash LIMIT 1",
            rules_hash,
            self.clock.now(),
        );
        Ok(metrics.fetch_optional(&self.lookups).await?)
    }

    pub(super) async fn expire_rule_results(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query!("DELETE FROM rule_results WHERE expires_at <= $1", self.clock.now())
            .execute(connection)
            .await?;
        Ok(())
    }
}
