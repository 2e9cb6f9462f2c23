//! Background work that one server does for all.
//!
//! A turn is a row and no lock, so it takes no connection. Its server keeps it until it stops or falls
//! silent, so what that server has cached stays of use.

use sqlx::{Postgres, Transaction};

use super::sessions::LONGEST_SILENCE;
use super::{Result, Store, StoreError};

/// The right to write a task's results.
pub struct Turn {
    store: Store,
    task: String,
}

impl Store {
    /// `None` while another server has it. Ask before each pass.
    pub async fn turn_at(&self, task: &str) -> Result<Option<Turn>> {
        let mut connection = self.background.acquire().await?;
        // The sessions of another role show their names, but not their times.
        let holder = sqlx::query!(
            r#"SELECT server, server = $2 OR EXISTS (
                   SELECT FROM pg_stat_activity
                   WHERE starts_with(application_name, server)
                     AND coalesce(query_start > now() - make_interval(secs => $3), true)
               ) AS "is_alive!"
               FROM turns WHERE task = $1"#,
            task,
            self.name,
            LONGEST_SILENCE.as_secs_f64(),
        );
        let is_ours = match holder.fetch_optional(&mut *connection).await? {
            Some(holder) if holder.is_alive => holder.server == self.name,
            stopped => {
                let taken = sqlx::query!(
                    "INSERT INTO turns (task, server) VALUES ($1, $2)
                     ON CONFLICT (task) DO UPDATE SET server = $2 WHERE turns.server = $3",
                    task,
                    self.name,
                    stopped.map(|holder| holder.server),
                );
                taken.execute(&mut *connection).await?.rows_affected() == 1
            }
        };
        Ok(is_ours.then(|| Turn { store: self.clone(), task: task.to_owned() }))
    }
}

impl Turn {
    /// A transaction during which no other server can take the turn. It fails if one has, so a server
    /// that was paused cannot overwrite newer results.
    pub async fn begin(&self) -> Result<Transaction<'static, Postgres>> {
        let mut transaction = self.store.background.begin().await?;
        let held = sqlx::query_scalar!(
            "SELECT task FROM turns WHERE task = $1 AND server = $2 FOR SHARE",
            self.task,
            self.store.name,
        );
        held.fetch_optional(&mut *transaction).await?.ok_or(StoreError::Interrupted)?;
        Ok(transaction)
    }
}
