use std::sync::Arc;

use sqlx::postgres::{PgDatabaseError, PgSeverity};

use super::TooManyServices;
use crate::budget::OverBudget;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Shared, since one failed commit fails every upload of its batch.
    #[error("database: {0}")]
    Database(Arc<sqlx::Error>),
    #[error("stored data is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[error(transparent)]
    TooManyServices(#[from] TooManyServices),
    #[error("another session holds the lock of the service {0:?}")]
    Locked(String),
    #[error("the write was interrupted")]
    Interrupted,
    /// The pool retries in silence, and keeps no cause.
    #[error(
        "no connection to Postgres could be had: it is down, overloaded or at its max_connections, or its \
         pooler's pool is full"
    )]
    NoConnection,
    #[error("the database has stopped answering")]
    Silent,
    #[error("a newer release has migrated the database, and has stored what this one cannot read")]
    Outdated,
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        if matches!(error, sqlx::Error::PoolTimedOut) {
            return Self::NoConnection;
        }
        let message = error.as_database_error().map(|error| format!("Postgres says {:?}", error.message()));
        let error = Self::Database(Arc::new(error));
        // Postgres has found one of its own pages damaged, of a table or an index.
        message.filter(|_| error.has_code(&["XX001", "XX002"])).map_or(error, Self::Damaged)
    }
}

impl StoreError {
    /// Whether the same request may well succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Database(error) => {
                // On a full disk, Postgres refuses new sessions with the code of an internal error.
                let of_postgres =
                    error.as_database_error().and_then(|it| it.try_downcast_ref::<PgDatabaseError>());
                of_postgres.is_some_and(|it| matches!(it.severity(), PgSeverity::Fatal | PgSeverity::Panic))
                    || matches!(**error, sqlx::Error::Io(_) | sqlx::Error::PoolClosed)
                    // Connection, rollback, resources, lock timeout, shutdown or cancel, I/O, read-only.
                    || self.has_code(&["08", "40", "53", "55P03", "57", "58030", "25006"])
            }
            Self::Locked(_) | Self::Interrupted | Self::NoConnection | Self::Silent | Self::Outdated => true,
            Self::Damaged(_) | Self::OverBudget(_) | Self::TooManyServices(_) => false,
        }
    }

    /// Whether background work should try again soon: also where others hold the memory that it needs.
    pub fn may_pass(&self) -> bool {
        self.is_transient() || matches!(self, Self::OverBudget(OverBudget::ForNow))
    }

    /// Whether Postgres gave an SQLSTATE that begins with one of these.
    pub(super) fn has_code(&self, classes: &[&str]) -> bool {
        let Self::Database(error) = self else { return false };
        let code = error.as_database_error().and_then(|error| error.code());
        code.is_some_and(|code| classes.iter().any(|class| code.starts_with(class)))
    }

    /// What is damaged. Any other error is passed on.
    pub(super) fn into_damage(self) -> Result<String> {
        if let Self::Damaged(what) = self { Ok(what) } else { Err(self) }
    }

    pub(super) fn damaged(what: &str) -> Self {
        Self::Damaged(what.to_owned())
    }

    /// Says where damaged data lies.
    pub(super) fn at(self, place: impl FnOnce() -> String) -> Self {
        match self {
            Self::Damaged(what) => Self::Damaged(format!("{what}, in {}", place())),
            other => other,
        }
    }
}
