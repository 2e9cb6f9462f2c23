//! Captures that were asked for, and what collectors have reported of them.

use flamekeep_profile::capture::{Order, Report, Stage, result_service};
use sqlx::PgConnection;

use super::tiers::Tier;
use super::{Result, Store, StoreError};
use crate::clock::{DAY, TimeRange, floor_to};

/// More than any host has, so that only a sender who makes up collectors meets it.
const MOST_RUNS_OF_A_HOST: i64 = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredCapture {
    pub order: Order,
    pub hosts: Vec<String>,
    pub created_at_ms: i64,
    pub expires_at: i64,
}

#[derive(Clone, Debug)]
pub struct CaptureRun {
    pub started_at: i64,
    pub report: Report,
}

/// Which captures to read.
#[derive(Debug, Default)]
pub struct CaptureFilter<'a> {
    pub id: Option<&'a str>,
    pub services: Option<Vec<String>>,
    pub since_ms: i64,
}

impl Store {
    pub async fn add_capture(&self, capture: &StoredCapture) -> Result<()> {
        let StoredCapture { order, hosts, created_at_ms, expires_at } = capture;
        sqlx::query!(
            "INSERT INTO captures (capture_id, service, hosts, event, frequency_hz, seconds, created_at_ms, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            order.id,
            order.service,
            hosts,
            order.event,
            order.frequency as i32,
            order.seconds as i32,
            created_at_ms,
            expires_at,
        )
        .execute(&self.lookups)
        .await?;
        Ok(())
    }

    /// Newest first.
    pub async fn captures(&self, filter: CaptureFilter<'_>, limit: usize) -> Result<Vec<StoredCapture>> {
        let CaptureFilter { id, mut services, since_ms } = filter;
        // Postgres has no such text, and would refuse the question.
        services.iter_mut().for_each(|names| names.retain(|name| !name.contains('\0')));
        let id = id.map(|id| id.replace('\0', " "));
        let rows = sqlx::query!(
            "SELECT capture_id, service, hosts, event, frequency_hz, seconds, created_at_ms, expires_at FROM captures
             WHERE ($1::text IS NULL OR capture_id = $1) AND ($2::text[] IS NULL OR service = ANY($2))
               AND created_at_ms >= $3 AND expires_at > $4
             ORDER BY created_at_ms DESC LIMIT $5",
            id,
            services.as_deref(),
            since_ms,
            self.clock.now(),
            limit as i64,
        );
        let captures = rows.fetch_all(&self.lookups).await?.into_iter().map(|row| StoredCapture {
            order: Order {
                id: row.capture_id,
                service: row.service,
                event: row.event,
                frequency: row.frequency_hz as u32,
                seconds: row.seconds as u32,
            },
            hosts: row.hosts,
            created_at_ms: row.created_at_ms,
            expires_at: row.expires_at,
        });
        Ok(captures.collect())
    }

    pub async fn capture_runs(&self, ids: &[String]) -> Result<Vec<CaptureRun>> {
        let rows = sqlx::query!(
            "SELECT started_at, report FROM capture_runs WHERE capture_id = ANY($1) ORDER BY capture_id, host, collector",
            ids
        );
        let run = |started_at, report: &str| {
            let report =
                serde_json::from_str(report).map_err(|_| StoreError::damaged("a capture's report"))?;
            Ok(CaptureRun { started_at, report })
        };
        rows.fetch_all(&self.lookups).await?.into_iter().map(|row| run(row.started_at, &row.report)).collect()
    }

    /// A final report stays, whatever arrives after it.
    pub async fn save_capture_report(&self, report: &Report) -> Result<()> {
        sqlx::query!(
            "INSERT INTO capture_runs (capture_id, host, collector, started_at, is_final, report)
             SELECT capture_id, $2, $3, $4, $5, $6 FROM captures
             WHERE capture_id = $1
               AND (SELECT count(*) FROM capture_runs WHERE capture_id = $1 AND host = $2 AND collector <> $3) < $7
             FOR KEY SHARE
             ON CONFLICT (capture_id, host, collector) DO UPDATE SET is_final = excluded.is_final, report = excluded.report
             WHERE NOT capture_runs.is_final",
            report.id,
            report.host,
            i64::from(report.collector),
            self.clock.now(),
            report.stage != Stage::Running,
            serde_json::to_string(report).unwrap_or_default(),
            MOST_RUNS_OF_A_HOST,
        )
        .execute(&self.lookups)
        .await?;
        Ok(())
    }

    /// Returns what widens a range to the start of its first bucket, at the resolution that is kept of it.
    pub async fn widening(&self) -> Result<impl Fn(TimeRange) -> TimeRange> {
        let horizons = self.refresh_retention(&mut *self.lookups.acquire().await?).await?.horizons;
        Ok(move |range: TimeRange| {
            let step = horizons.finest_at(Tier::SERIES_CHAIN, range.from).map_or(DAY, Tier::step);
            TimeRange { from: floor_to(range.from, step), ..range }
        })
    }

    /// It is gone from every list at once. Should the server stop before its profiles are, upkeep finishes the job.
    pub async fn delete_capture(&self, order: &Order) -> Result<()> {
        sqlx::query!(
            "UPDATE captures SET expires_at = least(expires_at, $2) WHERE capture_id = $1",
            order.id,
            self.clock.now()
        )
        .execute(&self.lookups)
        .await?;
        self.delete_service(&result_service(&order.service, &order.id)).await.map(drop)
    }

    pub async fn delete_captures_of(&self, service: &str) -> Result<()> {
        let filter = CaptureFilter { services: Some(vec![service.to_owned()]), ..CaptureFilter::default() };
        for capture in self.captures(filter, i32::MAX as usize).await? {
            self.delete_capture(&capture.order).await?;
        }
        Ok(())
    }

    /// A row outlives its capture by a minute, in which an upload that was under way may still arrive.
    pub(super) async fn expire_captures(&self, connection: &mut PgConnection) -> Result<()> {
        let expired = sqlx::query!(
            "SELECT capture_id, service FROM captures WHERE expires_at < $1",
            self.clock.now() - 60
        );
        for capture in expired.fetch_all(&mut *connection).await? {
            self.delete_service(&result_service(&capture.service, &capture.capture_id)).await?;
            sqlx::query!("DELETE FROM captures WHERE capture_id = $1", capture.capture_id)
                .execute(&mut *connection)
                .await?;
        }
        Ok(())
    }
}
