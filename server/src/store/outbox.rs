//! Notices that wait for their receivers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::{Result, ServiceId, Store, StoreError, hash_of_names};
use crate::clock::DAY;

/// How long a notice is retried, and how long notices are queued for a receiver that no server names.
const LONGEST_WAIT: i64 = 7 * DAY;

/// Something that people should hear of. Its texts are plain: each format escapes them in its own way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub kind: NoticeKind,
    pub service: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// When its cause began.
    pub began: i64,
    /// One short line.
    pub title: String,
    /// A few sentences.
    pub text: String,
    /// What else to route it by, such as `version` or `function`. The names are valid in Prometheus.
    pub labels: BTreeMap<String, String>,
    /// The parameters of the page that shows it, besides `service` and `type`.
    pub page: BTreeMap<String, String>,
    /// Its cause, as the API gives that.
    pub details: serde_json::Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    Deployment,
    Finding,
}

/// Stands for a receiver, and tells nothing of its address.
pub struct ReceiverKey(Vec<u8>);

impl ReceiverKey {
    pub fn of(url: &str) -> Self {
        Self(hash_of_names(b"receiver", [url].into_iter()))
    }
}

/// A notice that this server is to post.
pub struct Delivery {
    pub notice: Notice,
    /// The same for every attempt.
    pub id: String,
    /// With this one.
    pub attempts: i32,
    row: i64,
}

impl Store {
    /// Queues it for every receiver, if `transaction` commits. That is the one which stores its cause.
    pub async fn add_notice(
        &self,
        transaction: &mut PgConnection,
        service: ServiceId,
        notice: &Notice,
    ) -> Result<()> {
        sqlx::query!(
            "INSERT INTO notices (receiver, service_id, notice, created_at, due_at)
             SELECT receiver, $1, $2, $3, $3 FROM notice_receivers",
            service.0,
            serde_json::to_string(notice).expect("a notice can be written as JSON"),
            self.clock.now(),
        )
        .execute(transaction)
        .await?;
        Ok(())
    }

    /// Has all servers queue their notices for it, from now on.
    pub async fn register_receiver(&self, receiver: &ReceiverKey) -> Result<()> {
        sqlx::query!(
            "INSERT INTO notice_receivers (receiver, last_seen) VALUES ($1, $2)
             ON CONFLICT (receiver) DO UPDATE SET last_seen = $2",
            receiver.0,
            self.clock.now(),
        )
        .execute(&self.background)
        .await?;
        Ok(())
    }

    /// The notice that is most overdue. No other server gets it for the next `seconds`.
    pub async fn claim_notice(&self, receiver: &ReceiverKey, seconds: i64) -> Result<Option<Delivery>> {
        let now = self.clock.now();
        let claimed = sqlx::query!(
            "UPDATE notices SET due_at = $3, attempts = attempts + 1
             WHERE notice_id = (SELECT notice_id FROM notices WHERE receiver = $1 AND due_at <= $2
                                ORDER BY due_at, notice_id LIMIT 1 FOR UPDATE SKIP LOCKED)
             RETURNING notice_id, notice, created_at, attempts",
            receiver.0,
            now,
            now + seconds,
        );
        let Some(row) = claimed.fetch_optional(&self.background).await? else { return Ok(None) };
        let notice =
            serde_json::from_str(&row.notice).map_err(|_| StoreError::damaged("a notice is not valid"))?;
        // A restored database gives its numbers out again.
        let id = format!("{}-{}", row.created_at, row.notice_id);
        Ok(Some(Delivery { notice, id, attempts: row.attempts, row: row.notice_id }))
    }

    pub async fn finish_notice(&self, delivery: &Delivery) -> Result<()> {
        sqlx::query!("DELETE FROM notices WHERE notice_id = $1", delivery.row)
            .execute(&self.background)
            .await?;
        Ok(())
    }

    pub async fn postpone_notice(&self, delivery: &Delivery, seconds: i64) -> Result<()> {
        let due_at = self.clock.now() + seconds;
        sqlx::query!("UPDATE notices SET due_at = $2 WHERE notice_id = $1", delivery.row, due_at)
            .execute(&self.background)
            .await?;
        Ok(())
    }

    pub(super) async fn expire_notices(&self, connection: &mut PgConnection) -> Result<()> {
        let oldest = self.clock.now() - LONGEST_WAIT;
        sqlx::query!("DELETE FROM notice_receivers WHERE last_seen < $1", oldest)
            .execute(&mut *connection)
            .await?;
        let dropped = sqlx::query!("DELETE FROM notices WHERE created_at < $1", oldest);
        let count = dropped.execute(connection).await?.rows_affected();
        if count > 0 {
            tracing::warn!("gave up on {count} notices that no receiver has taken in a week");
        }
        Ok(())
    }
}
