//! Findings, and each service's change since last week. Their content is JSON that the caller owns.

use sqlx::PgConnection;

use super::{Result, ServiceId, Store};
use crate::clock::{DAY, TimeRange};
use crate::tokens::Services;

#[derive(Clone, Debug)]
pub struct FindingRow {
    pub id: String,
    pub service: String,
    pub type_name: String,
    pub began: i64,
    pub last_seen: i64,
    pub resolved: Option<i64>,
    pub is_dismissed: bool,
    pub report: String,
    /// Empty unless it was asked for.
    pub tracking: String,
}

pub struct FindingFilter<'a> {
    pub services: &'a Services,
    pub type_name: Option<&'a str>,
    /// `open`, `resolved` or `dismissed`.
    pub state: Option<&'a str>,
    /// One that is not resolved lasts from its beginning on.
    pub range: TimeRange,
    pub with_tracking: bool,
    pub limit: i64,
}

pub struct WeeklyRow {
    pub service: String,
    pub type_name: String,
    pub day: i64,
    pub change: String,
}

pub struct OpenFindings {
    pub service: String,
    pub type_name: String,
    pub count: i64,
}

impl Store {
    /// Those that are not resolved come first, and then the newest.
    pub async fn findings(&self, filter: FindingFilter<'_>) -> Result<Vec<FindingRow>> {
        let services = filter.services.to_list();
        let rows = sqlx::query_as!(
            FindingRow,
            r#"SELECT finding_id AS id, name AS "service!", type AS type_name, began, last_seen, resolved, is_dismissed,
                      report, CASE WHEN $6 THEN tracking ELSE '' END AS "tracking!"
               FROM findings JOIN services USING (service_id)
               WHERE name IS NOT NULL AND ($1::text[] IS NULL OR name = ANY($1)) AND ($2::text IS NULL OR type = $2)
                 AND ($3::text IS NULL
                      OR $3 = CASE WHEN is_dismissed THEN 'dismissed' WHEN resolved IS NULL THEN 'open' ELSE 'resolved' END)
                 AND (resolved IS NULL OR resolved > $4) AND began < $5
               ORDER BY resolved IS NULL DESC, began DESC, finding_id LIMIT $7"#,
            services.as_deref(),
            filter.type_name,
            filter.state,
            filter.range.from,
            filter.range.to,
            filter.with_tracking,
            filter.limit,
        );
        Ok(rows.fetch_all(&self.queries).await?)
    }

    /// Changes all of them, or none if some are not among the services' findings. Returns those.
    pub async fn dismiss_findings(
        &self,
        among: &Services,
        ids: &[String],
        is_dismissed: bool,
    ) -> Result<Vec<String>> {
        let (services, mut transaction) = (among.to_list(), self.queries.begin().await?);
        let changed = sqlx::query_scalar!(
            "UPDATE findings SET is_dismissed = $3 FROM services
             WHERE finding_id = ANY($2) AND services.service_id = findings.service_id
               AND ($1::text[] IS NULL OR name = ANY($1))
             RETURNING finding_id",
            services.as_deref(),
            ids,
            is_dismissed,
        );
        let changed = changed.fetch_all(&mut *transaction).await?;
        let unknown = Vec::from_iter(ids.iter().filter(|id| !changed.contains(id)).cloned());
        if unknown.is_empty() {
            transaction.commit().await?;
        }
        Ok(unknown)
    }

    pub async fn count_open_findings(&self) -> Result<Vec<OpenFindings>> {
        let counts = sqlx::query_as!(
            OpenFindings,
            r#"SELECT name AS "service!", type AS type_name, count(*) AS "count!" FROM findings JOIN services USING (service_id)
               WHERE name IS NOT NULL AND resolved IS NULL AND NOT is_dismissed GROUP BY name, type"#,
        );
        Ok(counts.fetch_all(&self.lookups).await?)
    }

    pub async fn weekly_changes(&self, among: &Services, type_name: &str) -> Result<Vec<WeeklyRow>> {
        let services = among.to_list();
        let rows = sqlx::query_as!(
            WeeklyRow,
            r#"SELECT name AS "service!", type AS type_name, day, change FROM weekly_changes JOIN services USING (service_id)
               WHERE name IS NOT NULL AND ($1::text[] IS NULL OR name = ANY($1)) AND type = $2 AND day >= $3 ORDER BY name"#,
            services.as_deref(),
            type_name,
            // Each service's is renewed at an hour of its own.
            self.clock.now() - 3 * DAY,
        );
        Ok(rows.fetch_all(&self.queries).await?)
    }
}

/// Leaves it dismissed or not, as it is.
pub(super) async fn save_finding(
    transaction: &mut PgConnection,
    service: ServiceId,
    row: &FindingRow,
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO findings (finding_id, service_id, type, began, last_seen, resolved, report, tracking)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
         ON CONFLICT (finding_id) DO UPDATE SET began = $4, last_seen = $5, resolved = $6, report = $7, tracking = $8",
        row.id,
        service.0,
        row.type_name,
        row.began,
        row.last_seen,
        row.resolved,
        row.report,
        row.tracking,
    )
    .execute(transaction)
    .await?;
    Ok(())
}

pub(super) async fn save_weekly(
    transaction: &mut PgConnection,
    service: ServiceId,
    row: &WeeklyRow,
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO weekly_changes (service_id, type, day, change) VALUES ($1, $2, $3, $4)
         ON CONFLICT (service_id, type) DO UPDATE SET day = $3, change = $4",
        service.0,
        row.type_name,
        row.day,
        row.change,
    )
    .execute(transaction)
    .await?;
    Ok(())
}

/// A finding goes with the last profiles that showed it.
pub(super) async fn expire_findings(connection: &mut PgConnection, oldest: i64) -> Result<()> {
    sqlx::query!("DELETE FROM findings WHERE last_seen < $1", oldest).execute(connection).await?;
    Ok(())
}
