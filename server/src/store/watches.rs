//! What the watcher of findings has yet to look at, and the storing of what it saw.

use flamekeep_profile::HOST_SERVICE;
use flamekeep_profile::capture::captured_service;
use hashbrown::HashMap;
use sqlx::PgConnection;

use super::findings::{save_finding, save_weekly};
use super::{FINEST_STEP, FindingRow, Notice, Result, ServiceId, Store, Turn, WeeklyRow};
use crate::clock::{MINUTE, TimeRange};

/// Regular looks see the profiles that are rolled up within this time.
const LATE_SECONDS: i64 = 15 * MINUTE;

pub struct Watch {
    pub service: ServiceId,
    pub name: String,
    /// From its oldest bucket to the end of its newest.
    pub buckets: TimeRange,
    /// When its hours and days were last looked at.
    pub looked_at: Option<i64>,
    pub late: Option<LateRange>,
}

#[derive(Clone, Copy, Debug)]
pub struct LateRange {
    pub buckets: TimeRange,
    /// From the first rollup that added to it to the last.
    pub noted: TimeRange,
    last_run: i64,
}

/// What some looks at one service have come to.
#[derive(Default)]
pub struct Seen {
    pub looked_at: Option<i64>,
    pub late: Option<LateRange>,
    pub findings: Vec<FindingRow>,
    pub withdrawn: Vec<String>,
    pub notices: Vec<Notice>,
    pub weekly: Vec<WeeklyRow>,
}

impl Store {
    /// Whole hosts and captures are not among them.
    pub async fn watches(&self) -> Result<Vec<Watch>> {
        let mut connection = self.background.acquire().await?;
        let services = sqlx::query!(
            r#"SELECT service_id, name AS "name!", looked_at AS "looked_at?",
                      CASE WHEN last_run IS NOT NULL
                           THEN ARRAY[first_bucket, last_bucket, first_noted_at, last_noted_at, last_run] END AS late
               FROM services LEFT JOIN watches USING (service_id) LEFT JOIN late_ranges USING (service_id)
               WHERE name IS NOT NULL ORDER BY service_id"#,
        );
        let services = services.fetch_all(&mut *connection).await?;
        let heads = sqlx::query!(
            r#"SELECT service_id, first_bucket AS "first!", last_bucket AS "last!" FROM service_heads
               WHERE last_bucket IS NOT NULL"#,
        );
        let buckets = |from: i64, last: i64| TimeRange { from, to: last + FINEST_STEP };
        let heads = heads.fetch_all(&mut *connection).await?.into_iter();
        let heads: HashMap<i32, TimeRange> =
            heads.map(|it| (it.service_id, buckets(it.first, it.last))).collect();
        let services =
            services.into_iter().filter(|it| it.name != HOST_SERVICE && captured_service(&it.name).is_none());
        let watches = services.filter_map(|row| {
            let late = row.late.and_then(|late| <[i64; 5]>::try_from(late).ok());
            let late = late.map(|[first, last, from, to, last_run]| LateRange {
                buckets: buckets(first, last),
                noted: TimeRange { from, to },
                last_run,
            });
            let (service, buckets) = (ServiceId(row.service_id), *heads.get(&row.service_id)?);
            Some(Watch { service, name: row.name, buckets, looked_at: row.looked_at, late })
        });
        Ok(watches.collect())
    }

    /// Stores all of it or nothing, and nothing of a service that has been deleted.
    pub async fn save_seen(&self, turn: &Turn, service: ServiceId, seen: &Seen) -> Result<()> {
        let mut transaction = turn.begin().await?;
        let exists = sqlx::query_scalar!(
            "SELECT service_id FROM services WHERE service_id = $1 AND name IS NOT NULL FOR SHARE",
            service.0,
        );
        if exists.fetch_optional(&mut *transaction).await?.is_none() {
            return Ok(());
        }
        for row in &seen.findings {
            save_finding(&mut transaction, service, row).await?;
        }
        if !seen.withdrawn.is_empty() {
            sqlx::query!("DELETE FROM findings WHERE finding_id = ANY($1)", &seen.withdrawn)
                .execute(&mut *transaction)
                .await?;
        }
        for notice in &seen.notices {
            self.add_notice(&mut transaction, service, notice).await?;
        }
        for row in &seen.weekly {
            save_weekly(&mut transaction, service, row).await?;
        }
        if let Some(looked_at) = seen.looked_at {
            sqlx::query!(
                "INSERT INTO watches (service_id, looked_at) VALUES ($1, $2)
                 ON CONFLICT (service_id) DO UPDATE SET looked_at = $2",
                service.0,
                looked_at,
            )
            .execute(&mut *transaction)
            .await?;
        }
        if let Some(late) = seen.late {
            sqlx::query!(
                "DELETE FROM late_ranges WHERE service_id = $1 AND last_run = $2",
                service.0,
                late.last_run
            )
            .execute(&mut *transaction)
            .await?;
            // One that has grown meanwhile waits its time again.
            sqlx::query!(
                "UPDATE late_ranges SET first_noted_at = $2 WHERE service_id = $1",
                service.0,
                self.clock.now()
            )
            .execute(&mut *transaction)
            .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Called by rollup number `run` with the buckets that it takes from the inbox.
    pub(super) async fn note_late_buckets(
        &self,
        transaction: &mut PgConnection,
        (service, run): (ServiceId, i64),
        buckets: &[i64],
    ) -> Result<()> {
        let now = self.clock.now();
        let (Some(&first), Some(&last)) = (buckets.iter().min(), buckets.iter().max()) else { return Ok(()) };
        if first < now - LATE_SECONDS {
            sqlx::query!(
                "INSERT INTO late_ranges (service_id, first_bucket, last_bucket, first_noted_at, last_noted_at, last_run)
                 VALUES ($1, $2, $3, $4, $4, $5)
                 ON CONFLICT (service_id) DO UPDATE
                 SET first_bucket = least(late_ranges.first_bucket, $2), last_bucket = greatest(late_ranges.last_bucket, $3),
                     last_noted_at = $4, last_run = $5",
                service.0,
                first,
                last,
                now,
                run,
            )
            .execute(transaction)
            .await?;
        }
        Ok(())
    }
}
