//! Sessions in Postgres: whether a connection has one to itself, and ending those of a server that has stopped.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection, Row};
use tokio::time::timeout;

use super::lease::Lease;
use super::{Result, Store};

/// How often a server calls [`Store::end_stopped_sessions`].
pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// A server that has sent no statement for this long, on any of its connections, has stopped.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// A busy pooler may give the same session to the same client a few times by chance.
const POOLING_ROUNDS: usize = 4;

/// The `application_name` by which servers tell each other's sessions apart.
pub(super) fn new_server_name() -> String {
    format!("flamekeep server {:016x}", RandomState::new().hash_one(()))
}

/// Such a pooler moves a connection between sessions, or lets two connections share one. This prepares and
/// sets nothing, since that would stay behind in a session that the pooler's other clients get.
pub(super) async fn is_pooled_by_transaction(
    target: &PgConnectOptions,
    connection: &mut PgConnection,
) -> sqlx::Result<bool> {
    let mut other = target.connect().await?;
    let own = session_of(connection).await?;
    let mut is_pooled = false;
    for _ in 0..POOLING_ROUNDS {
        // Twice in a row, or a pooler that alternates between two sessions would seem to keep them apart.
        let again = [session_of(connection).await?, session_of(connection).await?];
        is_pooled |= again.iter().any(|session| *session != own) || session_of(&mut other).await? == own;
    }
    other.close().await?;
    Ok(is_pooled)
}

async fn session_of(connection: &mut PgConnection) -> sqlx::Result<String> {
    let session = sqlx::raw_sql("SELECT pg_backend_pid() || ' ' || pg_postmaster_start_time()");
    session.fetch_one(connection).await?.try_get(0)
}

impl Store {
    /// Frees the locks of servers that are paused, frozen or cut off. Their open transactions roll back, and
    /// none of those has been acknowledged. The statement also shows the others that this server runs.
    ///
    /// Postgres's own timeouts cannot do this. They would take a server that is encoding a large upload for
    /// a stopped one, and they do not end a session that is blocked in sending a result.
    pub async fn end_stopped_sessions(&self) -> Result<()> {
        // Neither uploads nor queries can keep that pool busy.
        let mut connection = Lease::from(&self.tokens.pool).await?;
        // A pooler may add the client's address to the name.
        let ended = sqlx::query_scalar!(
            r#"WITH sessions AS MATERIALIZED (
                   SELECT pid, xact_start, wait_event_type, server, max(query_start) OVER (PARTITION BY server) AS last_heard
                   FROM pg_stat_activity, substring(application_name FROM '^flamekeep server [0-9a-f]{16}') AS server
                   WHERE datname = current_database() AND usename = current_user AND server IS NOT NULL
               )
               SELECT pg_terminate_backend(pid) AS "is_ended!" FROM sessions
               WHERE last_heard < now() - make_interval(secs => $1) AND wait_event_type = 'Client'
                 AND (xact_start IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory'))"#,
            LONGEST_SILENCE.as_secs_f64(),
        );
        let ended = async { Ok(ended.fetch_all(&mut *connection).await?) };
        let outcome = timeout(LONGEST_SILENCE, ended).await;
        let count = connection.settle(outcome)?.into_iter().filter(|&is_ended| is_ended).count();
        if count > 0 {
            let seconds = LONGEST_SILENCE.as_secs();
            tracing::warn!(
                "another server has been silent for {seconds} s: ended {count} of its sessions to free their locks"
            );
        }
        Ok(())
    }
}
