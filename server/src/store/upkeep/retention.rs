//! How long each tier is kept, and how far that has got.

use sqlx::{Connection, PgConnection};

use crate::clock::{DAY, MINUTE, floor_to};
use crate::store::tiers::{Horizons, Tier};
use crate::store::{Lock, OpenError, Result, STEPS, Store, lock};

/// How many partitions a tier gets before its horizon, until the write horizon has followed. An old backup
/// would need thousands for those few minutes, so data that is later still waits them out in the inbox.
const MOST_PARTITIONS_BEHIND: i64 = 8;

/// By level of [`STEPS`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    pub keep_seconds: [i64; 4],
    pub horizons: Horizons,
    pub write_horizons: Horizons,
    moved_at: [i64; 4],
}

impl Retention {
    pub async fn read(connection: &mut PgConnection) -> Result<Self> {
        let rows = sqlx::query!(
            "SELECT keep_seconds, horizon, write_horizon, moved_at FROM retention ORDER BY step_seconds"
        );
        let mut retention = Self::default();
        for (level, row) in (0..STEPS.len()).zip(rows.fetch_all(connection).await?) {
            retention.keep_seconds[level] = row.keep_seconds;
            retention.horizons.0[level] = row.horizon;
            retention.write_horizons.0[level] = row.write_horizon;
            retention.moved_at[level] = row.moved_at;
        }
        Ok(retention)
    }

    /// From when on the tier has partitions.
    pub fn oldest_written(&self, tier: Tier) -> i64 {
        self.write_horizons
            .of(tier)
            .max(self.horizons.of(tier) - MOST_PARTITIONS_BEHIND * tier.partition_seconds())
    }

    pub fn longest(&self) -> i64 {
        self.keep_seconds[STEPS.len() - 1]
    }
}

impl Store {
    /// The start of the oldest profile that would be stored now.
    pub fn oldest_accepted(&self) -> i64 {
        let retention = self.cached_retention();
        retention.horizons.oldest().max(self.clock.now() - retention.longest())
    }

    /// The start of the bucket in which any query finds a profile that starts at `time`.
    pub fn bucket_of(&self, time: i64) -> i64 {
        let tier = self.cached_retention().horizons.finest_at(Tier::SERIES_CHAIN, time);
        floor_to(time, tier.map_or(DAY, Tier::step))
    }

    pub(in crate::store) fn cached_retention(&self) -> Retention {
        *lock(&self.retention)
    }

    pub(in crate::store) async fn refresh_retention(
        &self,
        connection: &mut PgConnection,
    ) -> Result<Retention> {
        let retention = Retention::read(connection).await?;
        *lock(&self.retention) = retention;
        Ok(retention)
    }

    /// Stores what this server's options say.
    pub(super) async fn save_retention(&self, connection: &mut PgConnection) -> Result<(), OpenError> {
        let stored = self.refresh_retention(connection).await?.keep_seconds;
        let wanted: [i64; 4] =
            std::array::from_fn(|level| self.options.retention[level].unwrap_or(stored[level]));
        if !wanted.is_sorted() {
            let [seconds, minutes, hours, days] = wanted.map(jiff::SignedDuration::from_secs);
            return Err(OpenError::Unsuitable(format!(
                "a coarser tier must be kept at least as long as a finer one, but retention would be {seconds:#} \
                 (--retention-10s), {minutes:#} (--retention-5m), {hours:#} (--retention-1h) and {days:#} (--retention-1d)"
            )));
        }
        if wanted != stored {
            sqlx::query!(
                "UPDATE retention SET keep_seconds = wanted.seconds
                 FROM unnest($1::bigint[], $2::bigint[]) AS wanted (step, seconds) WHERE step_seconds = wanted.step",
                &STEPS,
                &wanted,
            )
            .execute(connection)
            .await?;
        }
        Ok(())
    }

    /// First queries stop asking a tier for what has expired. Only when every query that began before
    /// that has ended do rollups stop writing it, and only then can its partitions go.
    pub(super) async fn advance_horizons(&self, connection: &mut PgConnection) -> Result<Retention> {
        let now = self.clock.now();
        let old = self.refresh_retention(connection).await?;
        let longest_query = self.options.query_timeout.as_secs() as i64 + 5 * MINUTE;
        if old.moved_at.iter().any(|&moved| moved + longest_query > now) {
            return Ok(old);
        }
        let horizons: [i64; 4] = std::array::from_fn(|level| {
            floor_to(now - old.keep_seconds[level], Horizons::alignment(STEPS[level]))
                .max(old.horizons.0[level])
        });
        let is_new = old.horizons.oldest() == 0;
        let write_horizons = if is_new { horizons } else { old.horizons.0 };
        if (horizons, write_horizons) == (old.horizons.0, old.write_horizons.0) {
            return Ok(old);
        }
        let mut transaction = connection.begin().await?;
        sqlx::query!("SELECT FROM pg_advisory_xact_lock($1, 0)", Lock::WriteHorizon as i32)
            .execute(&mut *transaction)
            .await?;
        sqlx::query!(
            "UPDATE retention SET horizon = new.horizon, write_horizon = new.write_horizon, moved_at = $4
             FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) AS new (step, horizon, write_horizon)
             WHERE step_seconds = new.step",
            &STEPS,
            &horizons,
            &write_horizons,
            now,
        )
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        self.refresh_retention(connection).await
    }
}
