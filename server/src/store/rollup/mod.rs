//! Sums the inbox into the finest tiers, and each tier into the next.
//!
//! One transaction takes work away, writes its sums and records the work that those make, so a crash
//! at any point loses nothing and repeats nothing. A lock lets one server at a time work on a service.

mod finish;
mod merger;
mod run;
mod sum;

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use sqlx::{Connection, PgConnection};
use tokio::time::timeout;

use super::lease::Lease;
use super::{FINEST_STEP, Lock, Result, ServiceId, Store};
use run::Run;

/// Collectors upload a bucket during the ten seconds after it, and it is best summed once.
const INBOX_WAIT: i64 = 2 * FINEST_STEP + 2;
/// How long one service may keep the others waiting.
const TURN: Duration = Duration::from_millis(500);
/// A transaction takes seconds at most, unless the database has gone silent.
const LONGEST_RUN: Duration = Duration::from_secs(600);
const SERVICES_AT_ONCE: usize = 2;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Backlog {
    /// Blocks that are due to be rolled up.
    pub due_blocks: i64,
    /// Rows of acknowledged uploads that are in no rollup yet, due or not.
    pub inbox_rows: i64,
}

#[must_use]
pub struct Pass {
    /// Even after an error, which may be another service's.
    pub has_more: bool,
    pub outcome: Result<()>,
}

impl From<Result<()>> for Pass {
    fn from(outcome: Result<()>) -> Self {
        Self { has_more: false, outcome }
    }
}

#[derive(Clone, Copy)]
enum Work {
    Inbox,
    Pending,
}

impl Store {
    /// Gives each service that has work a turn. One service's error does not hold up the others.
    pub async fn roll_up(&self) -> Pass {
        let turns = self.take_turns().await.unwrap_or_else(|error| vec![Err(error)]);
        let has_more = turns.iter().any(|turn| matches!(turn, Ok(true)));
        Pass { has_more, outcome: turns.into_iter().try_for_each(|turn| turn.map(drop)) }
    }

    /// Says of each service whether it has more.
    async fn take_turns(&self) -> Result<Vec<Result<bool>>> {
        let now = self.clock.now();
        let mut connection = self.background.acquire().await?;
        let mut services =
            sqlx::query_scalar!("SELECT DISTINCT service_id FROM inbox WHERE bucket <= $1", now - INBOX_WAIT)
                .fetch_all(&mut *connection)
                .await?;
        let pending =
            sqlx::query_scalar!("SELECT DISTINCT service_id FROM pending_rollups WHERE ready_at <= $1", now)
                .fetch_all(&mut *connection)
                .await?;
        drop(connection);
        services.extend(&pending);
        services.sort_unstable();
        services.dedup();
        services.retain(|&service| !self.is_left_behind(ServiceId(service)));

        let turns = stream::iter(services)
            .map(|service| self.take_turn(ServiceId(service), pending.contains(&service)));
        Ok(turns.buffer_unordered(SERVICES_AT_ONCE).collect().await)
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        let now = self.clock.now();
        // One statement, or work that moves from one table to the other could be missed in both.
        let backlog = sqlx::query_as!(
            Backlog,
            r#"SELECT coalesce(sum(due), 0)::bigint AS "due_blocks!", coalesce(sum(rows), 0)::bigint AS "inbox_rows!"
               FROM (
                   SELECT (bucket <= $1)::integer AS due, 1 AS rows, service_id FROM inbox
                   UNION ALL
                   SELECT block_count, 0, service_id FROM pending_rollups WHERE due_at <= $2
               ) AS work"#,
            now - INBOX_WAIT,
            now,
        );
        Ok(backlog.fetch_one(&self.lookups).await?)
    }

    async fn take_turn(&self, service: ServiceId, has_pending: bool) -> Result<bool> {
        let mut has_more = false;
        for work in [Some(Work::Inbox), has_pending.then_some(Work::Pending)].into_iter().flatten() {
            let started = Instant::now();
            loop {
                let mut connection = Lease::from(&self.background).await?;
                let outcome = timeout(LONGEST_RUN, self.roll_up_once(&mut connection, service, work)).await;
                if !connection.settle(outcome).inspect_err(|error| self.count_damage(error))? {
                    break;
                }
                if started.elapsed() > TURN {
                    has_more = true;
                    break;
                }
            }
        }
        Ok(has_more)
    }

    /// One transaction. Says whether there may be more of that work.
    async fn roll_up_once(
        &self,
        connection: &mut PgConnection,
        service: ServiceId,
        work: Work,
    ) -> Result<bool> {
        let mut transaction = connection.begin().await?;
        let is_ours = sqlx::query_scalar!(
            r#"SELECT pg_try_advisory_xact_lock($1, $2) AS "is_ours!" FROM pg_advisory_xact_lock_shared($3, 0)"#,
            Lock::Rollup as i32,
            service.0,
            Lock::WriteHorizon as i32,
        );
        if !is_ours.fetch_one(&mut *transaction).await? {
            return Ok(false);
        }
        let mut run = Run::start(self, &mut transaction, service).await?;
        let has_more = match work {
            Work::Inbox => run.sum_inbox(self.clock.now() - INBOX_WAIT).await?,
            Work::Pending => run.sum_pending().await?,
        };
        transaction.commit().await?;
        Ok(has_more)
    }
}
