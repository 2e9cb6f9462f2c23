//! Adds to a build. Each change locks its row first, and only a source file is ever replaced.

use flamekeep_profile::symbols::SymbolLevel;
use serde::{Deserialize, Serialize};
use sqlx::{Postgres, Transaction};
use utoipa::ToSchema;

use super::{Audience, path_hash};
use crate::clock::{HOUR, MINUTE};
use crate::offload::offload;
use crate::store::codec::{Page, Part, seal};
use crate::store::{Result, Store, column};

/// How long one collector has to send a build before another is asked.
const CLAIM: i64 = 10 * MINUTE;
const BETWEEN_FETCHES: i64 = HOUR;
/// What Postgres adds to a row, so that empty files count too.
const SOURCE_ROW_BYTES: i64 = 200;

pub struct SourceFile {
    pub text: Vec<u8>,
    /// Whether it was changed after the binary was built, so that its lines may have moved.
    pub is_newer: bool,
}

/// What a file says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildHead {
    pub build_id: String,
    pub architecture: String,
    pub has_code: bool,
    pub symbols: SymbolLevel,
    /// An instruction's address less its offset in the file.
    pub code_shift: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OfferAnswer {
    Send,
    /// The file would add nothing.
    Stored,
    /// Another has been told to send it. Offer it again in ten minutes, in case that fails.
    Later,
}

/// Nothing is stored unless it is committed.
pub struct BuildWriter {
    transaction: Transaction<'static, Postgres>,
    key: String,
    takes_code: bool,
    takes_symbols: bool,
}

impl Store {
    /// Of all who offer what a copy lacks, one at a time is told to send it.
    pub async fn offer_build(
        &self,
        id: &str,
        audience: &Audience,
        has_code: bool,
        symbols: SymbolLevel,
    ) -> Result<OfferAnswer> {
        let key = audience.key(&mut *self.background.acquire().await?, id).await?;
        let stored = self.stored_build(&key).await?;
        if stored.iter().any(|build| build.has_code >= has_code && build.symbols >= symbols) {
            return Ok(OfferAnswer::Stored);
        }
        let now = self.clock.now();
        let claim = sqlx::query!(
            "INSERT INTO builds (build_id, last_used, claimed_until) VALUES ($1, $2, $3)
             ON CONFLICT (build_id) DO UPDATE SET claimed_until = $3
             WHERE builds.claimed_until <= $2 AND (builds.has_code < $4 OR builds.symbols < $5)",
            key,
            now,
            now + CLAIM,
            has_code,
            symbols as i16,
        );
        let is_claimed = claim.execute(&self.background).await?.rows_affected() > 0;
        Ok(if is_claimed { OfferAnswer::Send } else { OfferAnswer::Later })
    }

    /// Whether it is this server's turn to ask debuginfod for a build.
    pub async fn claim_fetch(&self, id: &str) -> Result<bool> {
        let now = self.clock.now();
        let claim = sqlx::query!(
            "INSERT INTO builds (build_id, last_used, fetch_after) VALUES ($1, $2, $3)
             ON CONFLICT (build_id) DO UPDATE SET fetch_after = $3 WHERE builds.fetch_after <= $2",
            id,
            now,
            now + BETWEEN_FETCHES,
        );
        Ok(claim.execute(&self.background).await?.rows_affected() > 0)
    }

    /// A main copy that was empty is kept to the services of `audience`, if it names any.
    pub async fn begin_build(
        &self,
        name: &str,
        audience: &Audience,
        head: &BuildHead,
    ) -> Result<BuildWriter> {
        let mut transaction = self.background.begin().await?;
        let key = audience.key(&mut transaction, &head.build_id).await?;
        let old = sqlx::query!(
            "INSERT INTO builds (build_id, last_used, only_for, copy_of, limited_token, is_implied)
             VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (build_id) DO UPDATE SET last_used = $2, claimed_until = 0, copy_of = $4, is_implied = $6,
                 limited_token = coalesce($5, builds.limited_token),
                 only_for = ARRAY(SELECT DISTINCT unnest(builds.only_for || $3) ORDER BY 1),
                 revision = CASE WHEN builds.only_for @> $3 THEN builds.revision ELSE excluded.revision END
             RETURNING has_code, symbols",
            key,
            self.clock.now(),
            &audience.only_for,
            Some(&head.build_id).filter(|&id| *id != key),
            audience.limited_token,
            audience.is_implied,
        )
        .fetch_one(&mut *transaction)
        .await?;
        let (takes_code, takes_symbols) = (head.has_code && !old.has_code, head.symbols as i16 > old.symbols);
        if takes_code || takes_symbols {
            // The binary itself knows its name and layout better than a debug file does.
            sqlx::query!(
                "UPDATE builds SET revision = nextval('build_revisions'),
                     name = CASE WHEN name = '' OR ($3 AND $2 <> '') THEN $2 ELSE name END,
                     has_code = has_code OR $3, symbols = greatest(symbols, $4),
                     architecture = CASE WHEN has_code THEN architecture ELSE $5 END,
                     code_shift = CASE WHEN has_code THEN code_shift ELSE $6 END
                 WHERE build_id = $1",
                key,
                name,
                takes_code,
                head.symbols as i16,
                head.architecture,
                head.code_shift as i64,
            )
            .execute(&mut *transaction)
            .await?;
        }
        if takes_symbols {
            let replaced = [Part::Functions as i16, Part::Lines as i16];
            sqlx::query!("DELETE FROM build_pages WHERE build_id = $1 AND part = ANY($2)", key, &replaced)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(BuildWriter { transaction, key, takes_code, takes_symbols })
    }

    /// It replaces the text that the path had. `None` where the build is not stored; else whether
    /// its sources still fit in `max_bytes`, without which nothing is added.
    pub async fn add_source(
        &self,
        id: &str,
        audience: &Audience,
        path: &str,
        SourceFile { text, is_newer }: SourceFile,
        max_bytes: u64,
    ) -> Result<Option<bool>> {
        let data = offload(move || seal(&text)).await;
        let mut transaction = self.background.begin().await?;
        let key = audience.key(&mut transaction, id).await?;
        let taken = sqlx::query_scalar!(
            "SELECT source_bytes FROM builds WHERE build_id = $1 AND symbols > 0 FOR UPDATE",
            key
        );
        let Some(taken) = taken.fetch_optional(&mut *transaction).await? else { return Ok(None) };
        let old = sqlx::query!(
            "SELECT data, is_newer FROM build_sources WHERE build_id = $1 AND path_hash = $2",
            key,
            &path_hash(path),
        );
        let old = old.fetch_optional(&mut *transaction).await?;
        // The same text from a later checkout is as good as it was.
        if old.as_ref().is_some_and(|old| old.data == data && (is_newer || !old.is_newer)) {
            return Ok(Some(true));
        }
        let bytes = taken + data.len() as i64 + old.map_or(SOURCE_ROW_BYTES, |old| -(old.data.len() as i64));
        if bytes > taken && bytes as u64 > max_bytes {
            return Ok(Some(false));
        }
        sqlx::query!(
            "INSERT INTO build_sources (build_id, path_hash, data, is_newer) VALUES ($1, $2, $3, $4)
             ON CONFLICT (build_id, path_hash) DO UPDATE SET data = $3, is_newer = $4",
            key,
            &path_hash(path),
            data,
            is_newer,
        )
        .execute(&mut *transaction)
        .await?;
        sqlx::query!("UPDATE builds SET source_bytes = $2, limited_token = coalesce($3, limited_token) WHERE build_id = $1", key, bytes, audience.limited_token)
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(Some(true))
    }
}

impl BuildWriter {
    /// Of the copy that it adds to.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether the file has anything that the store lacks.
    pub fn is_wanted(&self) -> bool {
        self.takes_code || self.takes_symbols
    }

    pub async fn add(&mut self, mut pages: Vec<Page>) -> Result<()> {
        pages.retain(|page| match page.part {
            Part::Code | Part::Links => self.takes_code,
            Part::Functions | Part::Lines => self.takes_symbols,
        });
        sqlx::query!(
            "INSERT INTO build_pages (build_id, part, starts_at, ends_at, data)
             SELECT $1, * FROM unnest($2::smallint[], $3::bigint[], $4::bigint[], $5::bytea[])",
            self.key,
            &column(&pages, |page| page.part as i16),
            &column(&pages, |page| page.addresses.start as i64),
            &column(&pages, |page| page.addresses.end as i64),
            &column(&pages, |page| page.data.as_slice()) as &[&[u8]],
        )
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    pub async fn commit(mut self) -> Result<()> {
        let bytes = sqlx::query_scalar!(
            "SELECT sum(octet_length(data)) FROM build_pages WHERE build_id = $1",
            self.key
        );
        let bytes = bytes.fetch_one(&mut *self.transaction).await?.unwrap_or(0);
        sqlx::query!("UPDATE builds SET page_bytes = $2 WHERE build_id = $1", self.key, bytes)
            .execute(&mut *self.transaction)
            .await?;
        Ok(self.transaction.commit().await?)
    }
}
