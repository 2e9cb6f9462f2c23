//! What makes a retry count once.

use flamekeep_profile::upload::StreamPosition;
use hashbrown::HashSet;
use sqlx::PgConnection;

use super::keys::KEY_LIFETIME;
use crate::clock::DAY;
use crate::store::{Result, ServiceId, Store, column};

/// Names an upload. It is recorded with the data, for each service that the upload holds.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    pub(super) stream: u128,
    sequence: u32,
    /// From here up to `sequence`, the stream held nothing else for the service.
    first: u32,
    /// `None` for as long as the upload would be accepted.
    expires_at: Option<i64>,
}

impl Receipt {
    /// For a request that is known by a hash of all that it holds.
    pub fn of_content(hash: u128, expires_at: i64) -> Self {
        Self { stream: hash, sequence: 0, first: 0, expires_at: Some(expires_at) }
    }

    pub fn of_stream(position: StreamPosition, follows: Option<u32>) -> Self {
        let StreamPosition { stream, sequence } = position;
        let first = follows.filter(|&previous| previous < sequence).map_or(sequence, |previous| previous + 1);
        Self { stream, sequence, first, expires_at: None }
    }
}

impl Store {
    /// Records receipts of distinct streams, and returns the streams whose receipt is new.
    pub(super) async fn record_receipts(
        &self,
        transaction: &mut PgConnection,
        service: ServiceId,
        receipts: Vec<Receipt>,
    ) -> Result<HashSet<u128>> {
        if receipts.is_empty() {
            return Ok(HashSet::new());
        }
        let last_accepted = self.clock.now() + self.cached_retention().longest() + 2 * DAY;
        let recorded = sqlx::query_scalar!(
            "INSERT INTO receipts (service_id, stream_id, sequences, expires_at)
             SELECT $1, stream_id, int8multirange(int8range(first, sequence, '[]')), expires_at
             FROM unnest($2::bytea[], $3::bigint[], $4::bigint[], $5::bigint[]) AS new (stream_id, first, sequence, expires_at)
             ON CONFLICT (service_id, stream_id) DO UPDATE
             SET sequences = receipts.sequences + excluded.sequences, expires_at = excluded.expires_at
             WHERE NOT receipts.sequences @> upper(excluded.sequences) - 1
             RETURNING stream_id",
            service.0,
            &column(&receipts, |receipt| receipt.stream.to_be_bytes().to_vec()),
            &column(&receipts, |receipt| i64::from(receipt.first)),
            &column(&receipts, |receipt| i64::from(receipt.sequence)),
            &column(&receipts, |receipt| receipt.expires_at.unwrap_or(last_accepted)),
        )
        .fetch_all(transaction)
        .await?;
        Ok(recorded
            .into_iter()
            .filter_map(|stream| stream.try_into().ok())
            .map(u128::from_be_bytes)
            .collect())
    }

    pub(in crate::store) async fn expire_receipts(&self, connection: &mut PgConnection) -> Result<()> {
        let now = self.clock.now();
        sqlx::query!("DELETE FROM upload_keys WHERE arrived_at < $1", now - KEY_LIFETIME)
            .execute(&mut *connection)
            .await?;
        sqlx::query!("DELETE FROM receipts WHERE expires_at < $1", now).execute(connection).await?;
        Ok(())
    }
}
