//! Listing, making and deleting services.

use flamekeep_profile::capture::{ID_DIGITS, captured_service, result_service};
use flamekeep_profile::{HOST_SERVICE, Unit};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use utoipa::ToSchema;

use super::{FINEST_STEP, Lock, Result, ServiceId, Store};
use crate::clock::{DAY, TimeRange};
use crate::tokens::Services;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Service {
    pub name: String,
    pub types: Vec<ServiceType>,
    /// The start of its oldest 10-second bucket.
    pub first_seen: i64,
    /// The end of its newest.
    pub last_seen: i64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ServiceType {
    pub name: String,
    pub unit: Unit,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the new service {:?} was not stored, since the limit of {max_services} services is reached: raise the \
     server's --max-services, or remove one with `flamekeep delete-service`",
    &name[..name.floor_char_boundary(100)]
)]
pub struct TooManyServices {
    name: String,
    max_services: usize,
}

impl Store {
    /// By name: the services that had data around `range`, to the day. Whole hosts and captures are not among them.
    pub async fn services(&self, among: &Services, range: TimeRange) -> Result<Vec<Service>> {
        let mut connection = self.queries.acquire().await?;
        let oldest = self.refresh_retention(&mut connection).await?.horizons.oldest();
        let range = TimeRange { from: range.from.max(oldest), ..range };
        let mut types: HashMap<i32, Vec<ServiceType>> = HashMap::new();
        let rows = sqlx::query!(
            "SELECT DISTINCT service_id, type AS name, unit FROM series JOIN service_heads USING (service_id)
             WHERE last_day + longest_window_seconds > $1 AND first_day < $2
             ORDER BY service_id, type",
            range.from - DAY,
            range.to,
        );
        for row in rows.fetch_all(&mut *connection).await? {
            let known = Unit::from_name(&row.unit).map(|unit| ServiceType { name: row.name, unit });
            types.entry(row.service_id).or_default().extend(known);
        }
        let heads = sqlx::query!(
            r#"SELECT service_id, first_bucket AS "first!", last_bucket AS "last!" FROM service_heads
               WHERE last_bucket + longest_window_seconds >= $1 AND first_bucket < $2"#,
            range.from,
            range.to,
        )
        .fetch_all(&mut *connection)
        .await?;
        let mut names = service_names(&mut connection).await?;
        names.retain(|_, name| {
            among.include(name) && name != HOST_SERVICE && captured_service(name).is_none()
        });
        let services = heads.into_iter().filter_map(|head| {
            let (name, types) = (names.remove(&head.service_id)?, types.remove(&head.service_id)?);
            Some(Service {
                name,
                types,
                first_seen: head.first.max(oldest),
                last_seen: head.last + FINEST_STEP,
            })
        });
        let mut services: Vec<Service> = services.collect();
        services.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(services)
    }

    /// Says whether there was such a service. Its name is free at once; should the server stop before
    /// the data is gone, upkeep finishes the job.
    pub async fn delete_service(&self, name: &str) -> Result<bool> {
        let mut connection = self.background.acquire().await?;
        let Some(service) = find_service(&mut connection, name).await? else { return Ok(false) };
        let mut transaction = connection.begin().await?;
        retire_service(&mut transaction, service).await?;
        transaction.commit().await?;
        purge_service(&mut connection, service).await?;
        Ok(true)
    }
}

pub(super) async fn service_names(connection: &mut PgConnection) -> Result<HashMap<i32, String>> {
    let rows = sqlx::query!(r#"SELECT service_id, name AS "name!" FROM services WHERE name IS NOT NULL"#);
    Ok(rows.fetch_all(connection).await?.into_iter().map(|row| (row.service_id, row.name)).collect())
}

pub(super) async fn find_service(connection: &mut PgConnection, name: &str) -> Result<Option<ServiceId>> {
    if name.contains('\0') {
        return Ok(None);
    }
    let id = sqlx::query_scalar!("SELECT service_id FROM services WHERE name = $1", name);
    Ok(id.fetch_optional(connection).await?.map(ServiceId))
}

/// The names of those that exist, by id.
pub(super) async fn find_services(
    connection: &mut PgConnection,
    names: &[String],
) -> Result<HashMap<i32, String>> {
    let rows =
        sqlx::query!(r#"SELECT service_id, name AS "name!" FROM services WHERE name = ANY($1)"#, names);
    Ok(rows.fetch_all(connection).await?.into_iter().map(|row| (row.service_id, row.name)).collect())
}

/// Does nothing if it exists. Whole hosts and the results of captures are no part of `max_services`.
pub(super) async fn create_service(
    connection: &mut PgConnection,
    name: &str,
    max_services: usize,
) -> Result<()> {
    // The insert waits for a server that is making the same service, and that one may have stopped.
    let mut transaction = connection.begin_with("BEGIN; SET LOCAL lock_timeout = '100ms'").await?;
    if name != HOST_SERVICE && captured_service(name).is_none() {
        // LIKE spares most names the regular expression.
        let others = sqlx::query_scalar!(
            r#"SELECT count(*) AS "count!" FROM services
               WHERE name <> $1 AND name <> $2 AND (name NOT LIKE $3 OR name !~ $4)"#,
            name,
            HOST_SERVICE,
            result_service("%", "%"),
            result_service("", &format!("[0-9a-f]{{{ID_DIGITS}}}$")),
        );
        if others.fetch_one(&mut *transaction).await? as usize >= max_services {
            return Err(TooManyServices { name: name.to_owned(), max_services }.into());
        }
    }
    let created = sqlx::query_scalar!(
        "INSERT INTO services (name) VALUES ($1) ON CONFLICT DO NOTHING RETURNING service_id",
        name
    );
    if let Some(id) = created.fetch_optional(&mut *transaction).await? {
        sqlx::query!("INSERT INTO service_heads (service_id) VALUES ($1)", id)
            .execute(&mut *transaction)
            .await?;
    }
    Ok(transaction.commit().await?)
}

/// Without its head, no writer adds to a service.
pub(super) async fn retire_service(transaction: &mut PgConnection, service: ServiceId) -> Result<()> {
    sqlx::query!("DELETE FROM service_heads WHERE service_id = $1", service.0)
        .execute(&mut *transaction)
        .await?;
    sqlx::query!("UPDATE services SET name = NULL WHERE service_id = $1", service.0)
        .execute(transaction)
        .await?;
    Ok(())
}

pub(super) async fn purge_service(connection: &mut PgConnection, service: ServiceId) -> Result<()> {
    let mut transaction = connection.begin().await?;
    sqlx::query!("SELECT FROM pg_advisory_xact_lock($1, $2)", Lock::Rollup as i32, service.0)
        .execute(&mut *transaction)
        .await?;
    for table in [
        "inbox",
        "pending_rollups",
        "damaged_blocks",
        "blocks",
        "dictionary_chunks",
        "dictionaries",
        "series",
        "receipts",
        "span_blocks",
        "last_profiles",
        "diverse_days",
        "pending_verdicts",
        "verdicts",
        "notices",
        "findings",
        "watches",
        "late_ranges",
        "weekly_changes",
        "services",
    ] {
        let delete = format!("DELETE FROM {table} WHERE service_id = $1");
        sqlx::query(AssertSqlSafe(delete)).bind(service.0).execute(&mut *transaction).await?;
    }
    Ok(transaction.commit().await?)
}
