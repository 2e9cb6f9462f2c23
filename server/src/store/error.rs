use std::sync::Arc;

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
    #[error("the write was interrupted")]
    Interrupted,
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(Arc::new(error))
    }
}

impl StoreError {
    /// Whether the same request may well succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Database(error) => match &**error {
                // Connection, rollback, resources, lock timeout, shutdown or cancel, read-only.
                sqlx::Error::Database(error) => error.code().is_some_and(|code| {
                    ["08", "40", "53", "55P03", "57", "25006"].iter().any(|class| code.starts_with(class))
                }),
                error => {
                    matches!(error, sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed)
                }
            },
            Self::Interrupted => true,
            Self::Damaged(_) | Self::OverBudget(_) => false,
        }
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
