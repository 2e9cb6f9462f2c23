//! Whether an upload would be stored now. Only a write can tell.

use std::time::Duration;

use sqlx::PgPool;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use super::lease::Lease;
use super::{Result, Store};

/// Probes give up after a few seconds, and should hear the bad news before that.
const PATIENCE: Duration = Duration::from_secs(3);
/// Anybody may ask, and this bounds what that costs the database.
const MAX_AGE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    ReadOnly,
    DiskFull,
    NoConnection,
    Away,
}

/// It has a connection of its own, so that a busy server does not pass for a broken one.
pub(super) struct Probe {
    pub pool: PgPool,
    last: Mutex<Option<(Instant, Readiness)>>,
}

impl Probe {
    pub fn new(pool: PgPool) -> Self {
        Self { pool, last: Mutex::default() }
    }

    async fn write(&self, now: i64) -> Result<()> {
        let mut connection = Lease::from(&self.pool).await?;
        // The row is rewritten within its page, which works on a full disk too. The series does not fit
        // in that memory, so it needs a temporary file of about 280 kB.
        let probe = format!(
            "SET LOCAL work_mem = '64kB';
             UPDATE write_probe SET probed_at = {now};
             SELECT count(*) FROM generate_series(1, 20000)"
        );
        let outcome = sqlx::raw_sql(sqlx::AssertSqlSafe(probe)).execute(&mut *connection).await;
        connection.give_back();
        Ok(outcome.map(drop)?)
    }
}

impl Store {
    pub async fn readiness(&self) -> Readiness {
        let asked = Instant::now();
        let mut last = self.probe.last.lock().await;
        if let Some((_, readiness)) = last.filter(|&(found, _)| found + MAX_AGE > asked) {
            return readiness;
        }
        let deadline = Instant::now() + PATIENCE;
        let readiness = match timeout_at(deadline, self.probe.write(self.clock.now())).await {
            Ok(Ok(())) if self.has_write_connection(deadline).await => Readiness::Ready,
            Ok(Ok(())) => Readiness::NoConnection,
            Ok(Err(error)) if error.has_code(&["25006"]) => Readiness::ReadOnly,
            Ok(Err(error)) if error.has_code(&["53100"]) => Readiness::DiskFull,
            // What a new session is told then, with no code of its own.
            Ok(Err(error)) if error.to_string().contains("could not write init file") => Readiness::DiskFull,
            _ => Readiness::Away,
        };
        *last = Some((Instant::now(), readiness));
        readiness
    }

    /// The probe's connection outlives a changed password, and a Postgres that has room for no other.
    async fn has_write_connection(&self, deadline: Instant) -> bool {
        self.writer.is_committing()
            || matches!(timeout_at(deadline, self.writes.acquire()).await, Ok(Ok(_)))
            || self.writer.is_committing()
    }
}
