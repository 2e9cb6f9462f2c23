//! Rewrites the stacks that release 0.1.0 stored, before a server takes any request.
//!
//! One transaction moves a batch of rows from an old dictionary to a new one, so the work can be killed at any
//! point, and goes on where it was. Only this module reads the old format.

mod old_format;
mod rows;

use std::time::{Duration, Instant};

use sqlx::{Connection, PgConnection};
use tokio::time::sleep;

use super::codec::{Chunk, EncodedChunk};
use super::dictionary::{Interner, insert_chunk, open_dictionary};
use super::read::rows::{Row, load_rows};
use super::{Dictionary, Generation, HEARTBEAT, Lock, Result, ServiceId, Store, lock};
use crate::offload::offload;
use old_format::{OldDictionary, encode};

/// Of old stacks, in one transaction. A byte of those can be forty of the new before compression.
const BATCH_BYTES: i64 = 256 << 10;
const BATCH_ROWS: usize = 2000;
const REPORT_EVERY: Duration = Duration::from_secs(5);

/// A row of `dictionaries` that has `is_old`.
#[derive(Clone, Copy)]
pub(super) struct Old {
    pub service: ServiceId,
    generation: Generation,
    closes_at: i64,
}

struct Progress {
    done: usize,
    /// `None` if a damaged page keeps them from being counted.
    all: Option<i64>,
    reported: Instant,
}

struct Converter {
    old: OldDictionary,
    interner: Interner,
    dictionary: Dictionary,
}

impl Store {
    pub(super) async fn upgrade(&self) -> Result<()> {
        let mut connection = self.background.acquire().await?;
        if old_dictionaries(&mut connection).await?.is_empty() {
            return Ok(());
        }
        // Its locks and settings end with it.
        connection.close_on_drop();
        // So that a server which waits for this one takes over if this one freezes, and only then.
        let heartbeat = async {
            loop {
                if let Err(error) = self.end_stopped_sessions().await {
                    tracing::warn!("heartbeat: {error}");
                }
                sleep(HEARTBEAT).await;
            }
        };
        tokio::select! {
            outcome = self.rewrite_all(&mut connection) => outcome,
            never = heartbeat => never,
        }
    }

    /// Whether a damaged page has left it with old rows. A rollup would take those for damaged, and give them up.
    pub(super) fn is_left_behind(&self, service: ServiceId) -> bool {
        lock(&self.left_behind).contains(&service)
    }

    async fn rewrite_all(&self, connection: &mut PgConnection) -> Result<()> {
        tracing::info!(
            "upgrading the stored profiles, or waiting for the server that does; this can be stopped, and goes on \
             at the next start"
        );
        sqlx::raw_sql("SET lock_timeout = 0; SET idle_session_timeout = 0").execute(&mut *connection).await?;
        sqlx::query!("SELECT FROM pg_advisory_lock($1, 0)", Lock::Upkeep as i32)
            .execute(&mut *connection)
            .await?;
        let mut progress =
            Progress { done: 0, all: rows::count(connection).await?, reported: Instant::now() };
        for old in old_dictionaries(connection).await? {
            // Deleting a service takes this lock too.
            sqlx::query!("SELECT FROM pg_advisory_lock($1, $2)", Lock::Rollup as i32, old.service.0)
                .execute(&mut *connection)
                .await?;
            if let Err(error) = self.rewrite_rows_of(connection, old, &mut progress).await {
                let what = format!(
                    "{}, so the rows of dictionary {} and all rollups wait until the page is given up and a server \
                     is restarted",
                    error.into_damage()?,
                    old.generation.0
                );
                self.report_damage(connection, old.service, &what).await?;
                lock(&self.left_behind).push(old.service);
            }
            sqlx::query!("SELECT FROM pg_advisory_unlock($1, $2)", Lock::Rollup as i32, old.service.0)
                .execute(&mut *connection)
                .await?;
        }
        sqlx::raw_sql("SELECT pg_advisory_unlock_all()").execute(connection).await?;
        tracing::info!("the upgrade has ended, after {} rows", progress.done);
        Ok(())
    }

    /// The only damage that makes this fail is a page that Postgres cannot read.
    async fn rewrite_rows_of(
        &self,
        connection: &mut PgConnection,
        old: Old,
        progress: &mut Progress,
    ) -> Result<()> {
        let mut converter = Converter::read(connection, old).await?;
        let (mut new, mut listed) = (None, rows::list(connection, old).await?);
        while !listed.is_empty() {
            let mut batch = take_batch(&mut listed);
            load_rows(connection, old.service, &mut Vec::from_iter(&mut batch), false).await?;
            let chunk;
            (converter, batch, chunk) = offload(move || {
                let chunk = converter.convert(&mut batch);
                (converter, batch, chunk)
            })
            .await;
            let mut transaction = connection.begin().await?;
            let generation = match new {
                Some(generation) => generation,
                None => *new.insert(open_dictionary(&mut transaction, old.service, old.closes_at).await?),
            };
            if let Some(chunk) = chunk? {
                insert_chunk(&mut transaction, old.service, generation, chunk).await?;
            }
            rows::replace(&mut transaction, (old.service, generation), &batch).await?;
            transaction.commit().await?;
            progress.add(batch.len());
            if listed.is_empty() {
                listed = rows::list(connection, old).await?;
            }
        }
        if converter.old.has_lost_names {
            let number = old.generation.0;
            let what =
                format!("a chunk cannot be read, in dictionary {number}, and its frames are now [damaged]");
            self.report_damage(connection, old.service, &what).await?;
        }
        delete_dictionary(connection, old).await
    }
}

impl Converter {
    async fn read(connection: &mut PgConnection, old: Old) -> Result<Self> {
        let chunks = sqlx::query_scalar!(
            "SELECT data FROM dictionary_chunks WHERE service_id = $1 AND generation = $2 ORDER BY end_link",
            old.service.0,
            old.generation.0,
        );
        let chunks = chunks.fetch_all(connection).await?;
        let old = offload(move || OldDictionary::new(&chunks)).await;
        Ok(Self { old, interner: Interner::default(), dictionary: Dictionary::default() })
    }

    /// Returns what the new dictionary has gained. A damaged row keeps its bytes, and so stays damaged.
    fn convert(&mut self, rows: &mut [Row]) -> Result<Option<EncodedChunk>> {
        let stacks = |row: &Row| self.old.convert(row.stacks.as_deref()?, &mut self.interner).ok();
        let members: Vec<_> = rows.iter().map(stacks).collect();
        let chunk = self.interner.take_additions();
        if let Some(chunk) = &chunk {
            self.dictionary.extend(&[Chunk::decode(&chunk.data)?])?;
        }
        for (row, members) in rows.iter_mut().zip(members) {
            if let Some(Ok(block)) = members.map(|members| encode(&row.totals, members, &self.dictionary)) {
                (row.stacks, row.pages) = (Some(block.stacks), block.pages);
            }
        }
        Ok(chunk)
    }
}

impl Progress {
    fn add(&mut self, rows: usize) {
        self.done += rows;
        if self.reported.elapsed() >= REPORT_EVERY || self.done == rows {
            let of_all = self.all.map(|all| format!(" of {all}")).unwrap_or_default();
            tracing::info!("upgraded {}{of_all} rows", self.done);
            self.reported = Instant::now();
        }
    }
}

fn take_batch(listed: &mut Vec<Row>) -> Vec<Row> {
    let mut bytes = 0;
    let fits = |row: &&Row| {
        bytes += row.size;
        bytes - row.size < BATCH_BYTES
    };
    let count = listed.iter().rev().take(BATCH_ROWS).take_while(fits).count();
    listed.split_off(listed.len() - count)
}

pub(super) async fn old_dictionaries(connection: &mut PgConnection) -> Result<Vec<Old>> {
    let rows =
        sqlx::query!("SELECT service_id, generation, closes_at FROM dictionaries WHERE is_old ORDER BY 1, 2");
    let old = rows.fetch_all(connection).await?.into_iter().map(|row| Old {
        service: ServiceId(row.service_id),
        generation: Generation(row.generation),
        closes_at: row.closes_at,
    });
    Ok(old.collect())
}

async fn delete_dictionary(connection: &mut PgConnection, old: Old) -> Result<()> {
    let (service, generation) = (old.service.0, old.generation.0);
    let mut transaction = connection.begin().await?;
    for statement in [
        sqlx::query!(
            "DELETE FROM dictionary_chunks WHERE service_id = $1 AND generation = $2",
            service,
            generation
        ),
        sqlx::query!(
            "DELETE FROM dictionaries WHERE service_id = $1 AND generation = $2",
            service,
            generation
        ),
    ] {
        statement.execute(&mut *transaction).await?;
    }
    Ok(transaction.commit().await?)
}
