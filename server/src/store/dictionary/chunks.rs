//! Dictionaries in the database and in the cache.

use std::ops::Range;

use sqlx::{Connection, PgConnection};

use super::{Dictionary, Interner};
use crate::offload::offload;
use crate::store::cache::Key;
use crate::store::codec::{Chunk, EncodedChunk};
use crate::store::connect::has_newer_schema;
use crate::store::{Generation, Result, ServiceId, Store, StoreError};

/// Each commit adds a chunk of a few links. They are joined up to this size, where a row's overhead
/// no longer counts and compression has enough to work on.
const JOINED_LINKS: i32 = 5_000;
const WORTH_JOINING: i64 = 32;

impl Store {
    /// The cached dictionary, or an empty one. It holds nothing that has not been committed.
    pub(in crate::store) fn cached_dictionary(
        &self,
        service: ServiceId,
        generation: Generation,
    ) -> Dictionary {
        self.cache.get(Key::Dictionary(service, generation)).unwrap_or_default()
    }

    /// A dictionary that has at least `link_count` links.
    pub(in crate::store) async fn dictionary_with(
        &self,
        connection: &mut PgConnection,
        service: ServiceId,
        generation: Generation,
        link_count: u32,
    ) -> Result<Dictionary> {
        let mut dictionary = self.cached_dictionary(service, generation);
        let known = dictionary.link_count();
        if known < link_count {
            let id = (service, generation);
            let read = read_chunks(connection, id, known..link_count, dictionary, Dictionary::extend).await;
            if let Err(StoreError::Damaged(_)) = read {
                if has_newer_schema(connection).await? {
                    return Err(StoreError::Outdated);
                }
                // The damage is the error to report, whether or not this works.
                let _ = close_dictionary(connection, id).await;
            }
            dictionary = read?;
            self.cache.put(Key::Dictionary(service, generation), dictionary.bytes(), dictionary.clone());
        }
        Ok(dictionary)
    }

    /// Takes the interner out of the cache, so that a transaction which fails takes it along.
    pub(in crate::store) fn take_interner(&self, service: ServiceId, generation: Generation) -> Interner {
        self.cache.take(Key::Interner(service, generation)).unwrap_or_default()
    }

    /// Call this once its additions are committed.
    pub(in crate::store) fn return_interner(
        &self,
        service: ServiceId,
        generation: Generation,
        interner: Interner,
    ) {
        self.cache.put(Key::Interner(service, generation), interner.bytes(), interner);
    }

    pub(in crate::store) async fn join_small_chunks(&self, connection: &mut PgConnection) -> Result<()> {
        let dictionaries = sqlx::query!(
            "SELECT service_id, generation FROM dictionary_chunks WHERE end_link - first_link < $1
             GROUP BY service_id, generation HAVING count(*) >= $2",
            JOINED_LINKS,
            WORTH_JOINING,
        )
        .fetch_all(&mut *connection)
        .await?;
        for dictionary in dictionaries {
            let (service, generation) = (ServiceId(dictionary.service_id), Generation(dictionary.generation));
            if self.is_left_behind(service) {
                continue;
            }
            let mut transaction = connection.begin().await?;
            let rows = sqlx::query!(
                "DELETE FROM dictionary_chunks
                 WHERE service_id = $1 AND generation = $2 AND end_link - first_link < $3
                 RETURNING first_link, data",
                service.0,
                generation.0,
                JOINED_LINKS,
            )
            .fetch_all(&mut *transaction)
            .await;
            let joining = offload(|| {
                let mut rows = rows?;
                rows.sort_unstable_by_key(|row| row.first_link);
                join(rows.into_iter().map(|row| row.data))
            });
            match joining.await {
                Ok(chunks) => {
                    for chunk in chunks {
                        insert_chunk(&mut transaction, service, generation, chunk).await?;
                    }
                    transaction.commit().await?;
                }
                Err(error) => {
                    transaction.rollback().await?;
                    let what = error.at(|| format!("dictionary {}", generation.0)).into_damage()?;
                    self.report_damage(connection, service, &what).await?;
                    close_dictionary(connection, (service, generation)).await?;
                }
            }
        }
        Ok(())
    }
}

/// Gives `state` every chunk from the link `wanted.start` on. There must be all of `wanted`.
pub async fn read_chunks<State: Send + 'static>(
    connection: &mut PgConnection,
    (service, generation): (ServiceId, Generation),
    wanted: Range<u32>,
    mut state: State,
    take: fn(&mut State, &[Chunk]) -> Result<()>,
) -> Result<State> {
    // A damaged page would abort the caller's transaction, which is to go on without this dictionary.
    let mut savepoint = connection.begin().await?;
    let chunks = sqlx::query_scalar!(
        "SELECT data FROM dictionary_chunks
             WHERE service_id = $1 AND generation = $2 AND end_link > $3 ORDER BY end_link",
        service.0,
        generation.0,
        wanted.start as i32,
    )
    .fetch_all(&mut *savepoint)
    .await;
    savepoint.rollback().await?;
    let read = move || {
        let chunks: Vec<Chunk> = chunks?.iter().map(|data| Chunk::decode(data)).collect::<Result<_>>()?;
        take(&mut state, &chunks)?;
        let end = chunks.last().map_or(wanted.start, Chunk::end_link);
        if end < wanted.end {
            return Err(StoreError::Damaged(format!("it has {end} of its {} links", wanted.end)));
        }
        Ok(state)
    };
    offload(read).await.map_err(|error| error.at(|| format!("dictionary {}", generation.0)))
}

fn join(sealed: impl Iterator<Item = Vec<u8>>) -> Result<Vec<EncodedChunk>> {
    let mut joined: Vec<Chunk> = Vec::new();
    for data in sealed {
        let chunk = Chunk::decode(&data)?;
        match joined.last_mut() {
            Some(last) if last.end_link() == chunk.first_link && last.links.len() < JOINED_LINKS as usize => {
                last.append(chunk);
            }
            _ => joined.push(chunk),
        }
    }
    Ok(joined.iter().map(Chunk::encode).collect())
}

pub async fn insert_chunk(
    connection: &mut PgConnection,
    service: ServiceId,
    generation: Generation,
    chunk: EncodedChunk,
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO dictionary_chunks (service_id, generation, first_link, end_link, data)
         VALUES ($1, $2, $3, $4, $5)",
        service.0,
        generation.0,
        chunk.first_link as i32,
        chunk.end_link as i32,
        chunk.data,
    )
    .execute(connection)
    .await?;
    Ok(())
}

/// Has writers start another. One that has this one in its cache would not notice that it is damaged.
pub async fn close_dictionary(
    connection: &mut PgConnection,
    (service, generation): (ServiceId, Generation),
) -> Result<()> {
    let close = sqlx::query!(
        "UPDATE service_heads SET generation_closes_at = 0 WHERE service_id = $1 AND generation = $2",
        service.0,
        generation.0,
    );
    Ok(close.execute(connection).await.map(drop)?)
}

pub async fn open_dictionary(
    connection: &mut PgConnection,
    service: ServiceId,
    closes_at: i64,
) -> Result<Generation> {
    let number = sqlx::query_scalar!(r#"SELECT nextval('generations')::integer AS "number!""#);
    let generation = Generation(number.fetch_one(&mut *connection).await?);
    sqlx::query!(
        "INSERT INTO dictionaries (service_id, generation, closes_at) VALUES ($1, $2, $3)",
        service.0,
        generation.0,
        closes_at,
    )
    .execute(connection)
    .await?;
    Ok(generation)
}
