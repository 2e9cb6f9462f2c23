//! What makes a retry count once.

use flamekeep_profile::upload::StreamPosition;
use hashbrown::HashSet;
use sqlx::PgConnection;
use xxhash_rust::xxh3::xxh3_128;

use crate::clock::DAY;
use crate::store::{Result, ServiceId, Store, column};

const KEY_LIFETIME: i64 = 14 * DAY;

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

#[derive(Debug)]
pub enum KeyBinding {
    Bound {
        receipt: Receipt,
        first_arrival: i64,
    },
    /// The key belongs to another request.
    Conflict,
}

impl Store {
    /// Ties a client's idempotency key to a request, unless it is tied to one already.
    pub async fn bind_key(&self, key: &[u8], request_hash: u128) -> Result<KeyBinding> {
        let (key_hash, request_hash) = (xxh3_128(key).to_be_bytes(), request_hash.to_be_bytes());
        let bound = sqlx::query!(
            "INSERT INTO upload_keys (key_hash, request_hash, arrived_at) VALUES ($1, $2, $3)
             ON CONFLICT (key_hash) DO UPDATE SET request_hash = upload_keys.request_hash
             RETURNING request_hash, arrived_at",
            &key_hash,
            &request_hash,
            self.clock.now(),
        )
        .fetch_one(&self.writes)
        .await?;
        if bound.request_hash != request_hash {
            return Ok(KeyBinding::Conflict);
        }
        // The arrival is part of the stream, so a key that is used again after it expired is new.
        let stream = xxh3_128(&[&key_hash[..], &request_hash, &bound.arrived_at.to_be_bytes()].concat());
        let expires_at = Some(bound.arrived_at + KEY_LIFETIME + DAY);
        let receipt = Receipt { stream, sequence: 0, first: 0, expires_at };
        Ok(KeyBinding::Bound { receipt, first_arrival: bound.arrived_at })
    }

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
