use std::ops::{Deref, DerefMut};

use sqlx::pool::PoolConnection;
use sqlx::{PgConnection, PgPool, Postgres};
use tokio::time::error::Elapsed;

use super::{Result, StoreError};

/// A pool's connection that is closed unless it is given back. Back in its pool, an abandoned one would
/// be read to the end of its statement, or wait for a database that has gone without a word.
pub struct Lease(Option<PoolConnection<Postgres>>);

impl Lease {
    pub async fn from(pool: &PgPool) -> Result<Self> {
        Ok(Self(Some(pool.acquire().await?)))
    }

    pub fn give_back(mut self) {
        self.0 = None;
    }

    /// Gives it back if the work on it has ended in time.
    pub fn settle<T>(self, outcome: Result<Result<T>, Elapsed>) -> Result<T> {
        outcome.inspect(|_| self.give_back()).unwrap_or(Err(StoreError::Silent))
    }
}

impl Deref for Lease {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        self.0.as_ref().expect("it is held until the lease ends")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut PgConnection {
        self.0.as_mut().expect("it is held until the lease ends")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        drop(self.0.take().map(PoolConnection::detach));
    }
}
