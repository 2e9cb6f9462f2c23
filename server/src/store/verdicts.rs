//! Verdicts on deployments, and the queue of services that need them. What a verdict holds is its caller's affair.

use hashbrown::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::PgConnection;

use super::services::find_services;
use super::{Notice, Result, ServiceId, Store, Turn, column, hash_of_names};

/// Lets the rest of a burst of uploads arrive.
const SETTLE_SECONDS: i64 = 2;
const MOST_DUE: i64 = 32;

/// A type of a service, whose deployments are due to be looked at.
pub struct PendingVerdicts {
    /// `None` if it has been deleted.
    pub service: Option<String>,
    pub type_name: String,
    /// When it last got a new version, or data at an unexpected time.
    pub asked_at: i64,
    id: ServiceId,
    revision: i64,
}

/// What a look has found.
pub struct VerdictUpdate<Verdict> {
    /// By version.
    pub changed: Vec<(String, Verdict)>,
    /// All that still have data, if that is known. The verdicts on others are deleted.
    pub versions: Option<Vec<String>>,
    pub notices: Vec<Notice>,
    /// `None` to wait for a writer.
    pub next_look: Option<i64>,
    /// Not even a writer brings the next look before this.
    pub not_before: i64,
}

impl Store {
    /// In the transaction of the uploads.
    pub(super) async fn ask_for_verdicts(
        &self,
        transaction: &mut PgConnection,
        service: ServiceId,
        types: &[String],
    ) -> Result<()> {
        let now = self.clock.now();
        sqlx::query!(
            "INSERT INTO pending_verdicts (service_id, asked_at, due_at, type) SELECT $1, $2, $3, unnest($4::text[])
             ON CONFLICT (service_id, type) DO UPDATE
             SET asked_at = excluded.asked_at, revision = pending_verdicts.revision + 1,
                 due_at = least(pending_verdicts.due_at, greatest(pending_verdicts.not_before, excluded.due_at))",
            service.0,
            now,
            now + SETTLE_SECONDS,
            types,
        )
        .execute(transaction)
        .await?;
        Ok(())
    }

    /// Some of those that are most overdue.
    pub async fn due_verdicts(&self) -> Result<Vec<PendingVerdicts>> {
        let mut connection = self.background.acquire().await?;
        let due = sqlx::query!(
            "SELECT service_id, type AS type_name, asked_at, revision FROM pending_verdicts
             WHERE due_at <= $1 ORDER BY due_at LIMIT $2",
            self.clock.now(),
            MOST_DUE,
        );
        let due = due.fetch_all(&mut *connection).await?;
        if due.is_empty() {
            return Ok(Vec::new());
        }
        let ids = column(&due, |row| row.service_id);
        let names = sqlx::query!("SELECT service_id, name FROM services WHERE service_id = ANY($1)", &ids);
        let names = names.fetch_all(&mut *connection).await?;
        let due = due.into_iter().map(|row| PendingVerdicts {
            service: names.iter().find(|it| it.service_id == row.service_id).and_then(|it| it.name.clone()),
            type_name: row.type_name,
            asked_at: row.asked_at,
            id: ServiceId(row.service_id),
            revision: row.revision,
        });
        Ok(due.collect())
    }

    /// For each service and version, in their order. One that cannot be read counts as missing, and is drawn again.
    pub async fn verdicts<Verdict: DeserializeOwned>(
        &self,
        type_name: &str,
        wanted: &[(&str, &str)],
    ) -> Result<Vec<Option<Verdict>>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let mut connection = self.queries.acquire().await?;
        let names = find_services(&mut connection, &column(wanted, |(name, _)| (*name).to_owned())).await?;
        let ids: HashMap<&str, i32> = names.iter().map(|(&id, name)| (name.as_str(), id)).collect();
        let keys = column(wanted, |(name, version)| {
            ids.get(name).map(|&id| key(ServiceId(id), type_name, version)).unwrap_or_default()
        });
        let rows =
            sqlx::query!("SELECT verdict_key, verdict FROM verdicts WHERE verdict_key = ANY($1)", &keys);
        let found: HashMap<Vec<u8>, String> = rows
            .fetch_all(&mut *connection)
            .await?
            .into_iter()
            .map(|row| (row.verdict_key, row.verdict))
            .collect();
        Ok(column(&keys, |key| serde_json::from_str(found.get(key)?).ok()))
    }

    /// Stores the verdicts and their notices, or nothing.
    pub async fn save_verdicts<Verdict: Serialize>(
        &self,
        turn: &Turn,
        pending: &PendingVerdicts,
        update: &VerdictUpdate<Verdict>,
    ) -> Result<()> {
        let (service, type_name) = (pending.id, pending.type_name.as_str());
        let mut transaction = turn.begin().await?;
        if !put_off(&mut transaction, pending, update.next_look, update.not_before).await? {
            return Ok(());
        }
        if let Some(versions) = &update.versions {
            sqlx::query!(
                "DELETE FROM verdicts WHERE service_id = $1 AND type = $2 AND verdict_key <> ALL($3)",
                service.0,
                type_name,
                &column(versions, |version| key(service, type_name, version)),
            )
            .execute(&mut *transaction)
            .await?;
        }
        for (version, verdict) in &update.changed {
            sqlx::query!(
                "INSERT INTO verdicts (verdict_key, service_id, type, verdict) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (verdict_key) DO UPDATE SET verdict = $4",
                key(service, type_name, version),
                service.0,
                type_name,
                serde_json::to_string(verdict).expect("a verdict can be written as JSON"),
            )
            .execute(&mut *transaction)
            .await?;
        }
        for notice in &update.notices {
            self.add_notice(&mut transaction, service, notice).await?;
        }
        Ok(transaction.commit().await?)
    }
}

/// Says whether the service still exists. If a writer has asked meanwhile, the next look is soon.
async fn put_off(
    transaction: &mut PgConnection,
    pending: &PendingVerdicts,
    next_look: Option<i64>,
    not_before: i64,
) -> Result<bool> {
    let revision = sqlx::query_scalar!(
        "UPDATE pending_verdicts SET not_before = $3, due_at = CASE WHEN revision = $4 THEN $5::bigint ELSE $3 END
         WHERE service_id = $1 AND type = $2 RETURNING revision",
        pending.id.0,
        pending.type_name,
        not_before,
        pending.revision,
        next_look.unwrap_or(not_before),
    );
    let revision = revision.fetch_optional(&mut *transaction).await?;
    if next_look.is_none() && revision == Some(pending.revision) {
        sqlx::query!(
            "DELETE FROM pending_verdicts WHERE service_id = $1 AND type = $2",
            pending.id.0,
            pending.type_name,
        )
        .execute(transaction)
        .await?;
    }
    Ok(revision.is_some())
}

fn key(service: ServiceId, type_name: &str, version: &str) -> Vec<u8> {
    hash_of_names(&service.0.to_be_bytes(), [type_name, version].into_iter())
}
