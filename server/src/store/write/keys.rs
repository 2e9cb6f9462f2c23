//! Clients' idempotency keys. A key belongs to the services of its upload, and to no token: so it outlasts
//! the token, and only who may write those services can take it.

use xxhash_rust::xxh3::xxh3_128;

use super::Receipt;
use crate::clock::DAY;
use crate::store::{Result, Store, column, hash_of_names};

pub(super) const KEY_LIFETIME: i64 = 14 * DAY;

#[derive(Debug)]
pub enum KeyBinding {
    Bound {
        receipt: Receipt,
        first_arrival: i64,
    },
    /// The key belongs to another request.
    Conflict,
}

struct KeyRow {
    key_hash: Vec<u8>,
    request_hash: Vec<u8>,
    arrived_at: i64,
}

impl KeyRow {
    /// The arrival is part of it, so a key that is used again after it expired is new.
    fn stream(&self) -> u128 {
        xxh3_128(&[&self.key_hash[..], &self.request_hash, &self.arrived_at.to_be_bytes()].concat())
    }

    fn binding(&self, request_hash: &[u8]) -> KeyBinding {
        if self.request_hash != request_hash {
            return KeyBinding::Conflict;
        }
        let receipt = Receipt::of_content(self.stream(), self.arrived_at + KEY_LIFETIME + DAY);
        KeyBinding::Bound { receipt, first_arrival: self.arrived_at }
    }
}

impl Store {
    /// Ties a key to a request for `services`, which are in ascending order, unless it is tied to one already.
    pub async fn bind_key(&self, key: &[u8], services: &[&str], request_hash: u128) -> Result<KeyBinding> {
        let request_hash = request_hash.to_be_bytes();
        if let Some(binding) = self.binding_by_token(key, services, &request_hash).await? {
            return Ok(binding);
        }
        let bound = sqlx::query_as!(
            KeyRow,
            "INSERT INTO upload_keys (key_hash, request_hash, arrived_at) VALUES ($1, $2, $3)
             ON CONFLICT (key_hash) DO UPDATE SET request_hash = upload_keys.request_hash
             RETURNING key_hash, request_hash, arrived_at",
            &hash_of_names(key, services.iter().copied()),
            &request_hash,
            self.clock.now(),
        );
        Ok(bound.fetch_one(&self.writes).await?.binding(&request_hash))
    }

    /// 0.1.0 stored a key as it came, or with the first service of a limited token. Revoked tokens are kept, so
    /// each form that the key can have had is known.
    async fn binding_by_token(
        &self,
        key: &[u8],
        services: &[&str],
        request_hash: &[u8],
    ) -> Result<Option<KeyBinding>> {
        let firsts = sqlx::query_scalar!(
            r#"SELECT DISTINCT (SELECT min(service COLLATE "C") FROM unnest(services) AS service) AS "first!"
               FROM tokens WHERE services @> $1"#,
            services as &[&str],
        );
        let firsts = firsts.fetch_all(&self.writes).await?;
        let forms = firsts.iter().map(|first| [key, b"\0", first.as_bytes()].concat()).chain([key.to_vec()]);
        let rows = sqlx::query_as!(
            KeyRow,
            "SELECT key_hash, request_hash, arrived_at FROM upload_keys WHERE key_hash = ANY($1)
             ORDER BY arrived_at, key_hash",
            &Vec::from_iter(forms.map(|form| xxh3_128(&form).to_be_bytes().to_vec())),
        );
        let rows = rows.fetch_all(&self.writes).await?;
        if rows.is_empty() {
            return Ok(None);
        }
        // Only its receipts tell which services a key was used for, and whether its upload was stored.
        let mut connection = self.writes.acquire().await?;
        let ids =
            sqlx::query_scalar!("SELECT service_id FROM services WHERE name = ANY($1)", services as &[&str]);
        let ids = ids.fetch_all(&mut *connection).await?;
        let stored = sqlx::query_scalar!(
            "SELECT stream_id FROM receipts WHERE service_id = ANY($1) AND stream_id = ANY($2)",
            &ids,
            &column(&rows, |row| row.stream().to_be_bytes().to_vec()),
        );
        let stored = stored.fetch_all(&mut *connection).await?;
        let is_stored = |row: &KeyRow| stored.iter().any(|stream| *stream == row.stream().to_be_bytes());
        let relevant = rows.iter().filter(|row| row.request_hash == request_hash || is_stored(row));
        let best = relevant.min_by_key(|row| (row.request_hash != request_hash, !is_stored(row)));
        Ok(best.map(|row| row.binding(request_hash)))
    }
}
