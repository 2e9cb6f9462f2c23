use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool};

use super::cache::Cache;
use super::readiness::Probe;
use super::sessions::{is_pooled_by_transaction, new_server_name};
use super::write::Writer;
use super::{Result, Shared, Store, StoreError, StoreOptions, TokenStore, lock};
use crate::clock::Clock;

static MIGRATOR: Migrator = sqlx::migrate!("../migrations");

/// Multiranges and `DETACH CONCURRENTLY` came with this version.
pub const OLDEST_POSTGRES: u32 = 14;

pub(super) const WRITE_STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);
/// What the sessions of a command are called in `pg_stat_activity`.
const COMMAND_NAME: &str = "flamekeep";
/// Behind a pooler, an idle connection takes a place that another server may be waiting for.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

/// Hot statements are planned once, perhaps while a table is empty, and must use their index ever
/// after; Citus alone needs a statement's values to plan it. A session whose client is gone must
/// not keep a lock or a processor. An acknowledgement needs a commit that has reached the disk.
const SESSION_SETTINGS: &str = "
    SELECT set_config('plan_cache_mode', 'force_generic_plan', false)
    WHERE NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus');
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET enable_seqscan = off;
    SET jit = off;
    SET max_parallel_workers_per_gather = 0;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '2min';
    SET client_connection_check_interval = '500ms';
    SET tcp_keepalives_idle = 60;
    SET tcp_keepalives_interval = 10;
    SET client_min_messages = warning";

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the database URL is not valid: {0}")]
    Url(sqlx::Error),
    #[error("cannot connect to Postgres: {0}")]
    Connect(sqlx::Error),
    #[error(
        "Postgres has an X.509 version 1 certificate, such as Citus makes for itself, which cannot be used: \
         give it a version 3 one, or add sslmode=disable to the URL"
    )]
    OldCertificate,
    #[error(
        "the database URL leads to a pooler in transaction mode (or statement mode), and Flamekeep needs whole \
         sessions: in PgBouncer, set pool_mode = session for this database, or connect to Postgres directly"
    )]
    TransactionPooling,
    #[error("this is Postgres {0}, and Flamekeep needs {OLDEST_POSTGRES} or later")]
    OldPostgres(u32),
    #[error("the database has migration {0}, which this release does not know: run a newer Flamekeep")]
    NewerSchema(i64),
    #[error("cannot migrate the database: {0}")]
    Migrate(MigrateError),
    #[error("{0}")]
    Unsuitable(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<sqlx::Error> for OpenError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

impl Store {
    /// Connects, migrates, and makes sure that there are partitions to write to.
    pub async fn open(url: &str, options: StoreOptions, clock: Clock) -> Result<Self, OpenError> {
        let name = new_server_name();
        let (target, mut connection) = connect(url, &name).await?;
        migrate(&mut connection).await?;
        connection.close().await?;
        // With the default options these come to 18 connections. PgBouncer's default pool has 20, and
        // `flamekeep check` or `pg_dump` must find room too.
        let shared = Arc::new_cyclic(|store| Shared {
            writes: pool(&target, options.write_connections, WRITE_STATEMENT_TIMEOUT, store),
            queries: pool(&target, options.query_connections, options.query_timeout, store),
            background: pool(&target, 4, Duration::ZERO, store),
            lookups: pool(&target, 2, options.query_timeout, store),
            probe: Probe::new(pool(&target, 1, options.query_timeout, store)),
            incarnation: Mutex::default(),
            damage_count: Default::default(),
            tokens: TokenStore::new(&target, clock.clone()),
            cache: Cache::new(options.cache_bytes),
            writer: Writer::new(options.write_connections),
            retention: Mutex::default(),
            build_notes: Mutex::default(),
            earlier_builds_turn: Default::default(),
            roster: Mutex::default(),
            status_turn: Default::default(),
            left_behind: Mutex::default(),
            name,
            options,
            clock,
        });
        let store = Self(shared, Some(Vec::new()).into());
        store.upgrade().await?;
        store.start_retention().await?;
        store.save_collectors().await?;
        Ok(store)
    }

    pub async fn close(&self) {
        tokio::join!(
            self.writes.close(),
            self.queries.close(),
            self.background.close(),
            self.lookups.close(),
            self.probe.pool.close(),
            self.tokens.close()
        );
    }
}

impl Shared {
    /// After a failover or a restore, the database may lack what the caches hold, and give its ids out
    /// again. Either one ends every connection, so each new one is asked before it is used.
    async fn notice_incarnation(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let current = sqlx::query_scalar!(
            r#"SELECT concat_ws(' ', pg_postmaster_start_time(), oid, 'services'::regclass::oid) AS "incarnation!"
               FROM pg_database WHERE datname = current_database()"#
        );
        let current = current.fetch_one(connection).await?;
        let mut known = lock(&self.incarnation);
        if *known != current {
            self.cache.clear();
            self.writer.forget_services();
            *known = current;
        }
        Ok(())
    }
}

/// Whether a later release has migrated the database since this server started.
pub(super) async fn has_newer_schema(connection: &mut PgConnection) -> Result<bool> {
    Ok(!MIGRATOR.version_exists(newest_migration(connection).await?))
}

async fn newest_migration(connection: &mut PgConnection) -> Result<i64> {
    // It is checked when it runs, since the table is sqlx's own and in no migration.
    Ok(sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(connection).await?)
}

/// For a command that must not upgrade the database under the servers.
pub(super) async fn connect_as_it_is(url: &str) -> Result<PgConnection, OpenError> {
    let (_, mut connection) = connect(url, COMMAND_NAME).await?;
    ensure_current(known_schema(&mut connection).await?)?;
    Ok(connection)
}

/// Makes the tables of a new database, but does not upgrade one: that would stop its servers.
pub(super) async fn connect_or_create(url: &str) -> Result<(PgConnectOptions, PgConnection), OpenError> {
    let (target, mut connection) = connect(url, COMMAND_NAME).await?;
    // A first server that is still making the tables has stored nothing.
    match sqlx::query_scalar!("SELECT service_id FROM services LIMIT 1").fetch_optional(&mut connection).await
    {
        Ok(Some(_)) => ensure_current(known_schema(&mut connection).await?)?,
        _ => migrate(&mut connection).await?,
    }
    Ok((target, connection))
}

fn ensure_current(version: i64) -> Result<(), OpenError> {
    if MIGRATOR.iter().any(|migration| migration.version > version) {
        return Err(OpenError::Unsuitable("no server of this release has run on this database".to_owned()));
    }
    Ok(())
}

/// Fails unless this release or an earlier one has made the database.
pub async fn recognize(url: &str) -> Result<(), OpenError> {
    let (_, mut connection) = connect(url, COMMAND_NAME).await?;
    known_schema(&mut connection).await?;
    Ok(connection.close().await?)
}

async fn known_schema(connection: &mut PgConnection) -> Result<i64, OpenError> {
    match newest_migration(connection).await {
        Ok(version) if MIGRATOR.version_exists(version) => Ok(version),
        Ok(version) => Err(OpenError::NewerSchema(version)),
        // The table is missing.
        Err(error) if error.has_code(&["42P01"]) => {
            Err(OpenError::Unsuitable("no server of Flamekeep has run on this database".to_owned()))
        }
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn connect_and_migrate(url: &str) -> Result<(PgConnectOptions, PgConnection), OpenError> {
    let (target, mut connection) = connect(url, COMMAND_NAME).await?;
    migrate(&mut connection).await?;
    Ok((target, connection))
}

async fn migrate(connection: &mut PgConnection) -> Result<(), OpenError> {
    MIGRATOR.run_direct(None, connection, false).await.map_err(|error| match error {
        MigrateError::VersionMissing(version) => OpenError::NewerSchema(version),
        error => OpenError::Migrate(error),
    })
}

async fn connect(url: &str, name: &str) -> Result<(PgConnectOptions, PgConnection), OpenError> {
    let target = url.parse::<PgConnectOptions>().map_err(OpenError::Url)?;
    // PgBouncer refuses a client that sets `extra_float_digits`. No float is read as text here.
    let target = target.application_name(name).extra_float_digits(None).disable_statement_logging();
    let mut connection = target.connect().await.map_err(|error| match error {
        _ if error.to_string().contains("UnsupportedCertVersion") => OpenError::OldCertificate,
        error => OpenError::Connect(error),
    })?;
    if let Some(major) = connection.server_version_num().map(|number| number / 10_000)
        && major < OLDEST_POSTGRES
    {
        return Err(OpenError::OldPostgres(major));
    }
    if is_pooled_by_transaction(&target, &mut connection).await.map_err(OpenError::Connect)? {
        return Err(OpenError::TransactionPooling);
    }
    sqlx::raw_sql("SET client_min_messages = warning").execute(&mut connection).await?;
    Ok((target, connection))
}

pub(super) fn pool(
    target: &PgConnectOptions,
    connections: u32,
    statement_timeout: Duration,
    store: &Weak<Shared>,
) -> PgPool {
    let store = store.clone();
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(Duration::from_secs(20))
        .idle_timeout(LONGEST_IDLE)
        .test_before_acquire(false)
        // A connection that has just been used needs no round trip to show that it is alive.
        .before_acquire(|connection, seen| {
            Box::pin(async move {
                if seen.idle_for > Duration::from_millis(200) {
                    connection.ping().await?;
                }
                Ok(true)
            })
        })
        .after_connect(move |connection, _| {
            let settings =
                format!("{SESSION_SETTINGS}; SET statement_timeout = {}", statement_timeout.as_millis());
            let store = store.upgrade();
            Box::pin(async move {
                sqlx::Executor::execute(&mut *connection, AssertSqlSafe(settings)).await?;
                match store {
                    Some(store) => store.notice_incarnation(connection).await,
                    None => Ok(()),
                }
            })
        })
        .connect_lazy_with(target.clone())
}
