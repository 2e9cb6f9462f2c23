//! The statements that read blocks. The one that finds them sees one snapshot, in which each upload is in
//! exactly one of the places that it looks, whatever rollups run meanwhile.

use std::ops::Range;

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use sqlx::PgConnection;

use crate::clock::{TimeRange, rfc3339};
use crate::store::codec::Block;
use crate::store::damage::BlockPlace;
use crate::store::tiers::{Span, Tier};
use crate::store::{Result, ServiceId, StoreError, column};

/// Large enough that handing a page to another thread costs nothing in comparison.
const PAGE_BYTES: usize = 1 << 20;
/// Pages up to this size come with their row, which costs less than asking for a part of them.
const SMALL_PAGES_BYTES: i32 = 32 << 10;

#[derive(Debug, Default)]
pub struct Reads {
    /// Each with the id of the blocks' owner.
    pub spans: Vec<(Span, i32)>,
    /// Ascending.
    pub inbox_cohorts: Vec<i32>,
    pub inbox_range: TimeRange,
    pub with_stacks: bool,
    pub with_addresses: bool,
    /// Past this many bytes, rows come without their content, and no row comes with more than a little of
    /// its pages. `None` for no limit.
    pub most_bytes: Option<usize>,
}

impl Reads {
    pub fn locate(&self, error: StoreError) -> StoreError {
        let TimeRange { from, to } = self.inbox_range;
        error.at(|| format!("the blocks from {} to {}", rfc3339(from), rfc3339(to)))
    }
}

#[derive(Debug, Default)]
pub struct Row {
    /// `None` for the inbox, whose rows belong to a cohort.
    pub tier: Option<i16>,
    pub owner_id: i32,
    pub bucket: i64,
    pub generation: i32,
    /// Its run, or its id in the inbox.
    pub id: i64,
    /// Of the content that was asked for.
    pub size: i64,
    /// Empty until the row is loaded.
    pub totals: Vec<u8>,
    pub stacks: Option<Vec<u8>>,
    pub pages: Option<Vec<u8>>,
    pub addresses: Option<Vec<u8>>,
}

impl Row {
    pub fn open(&self) -> Result<Block> {
        Block::open(self.bucket, &self.totals, self.stacks.as_deref(), self.addresses.as_deref())
    }

    pub fn locate(&self, error: StoreError) -> StoreError {
        error.at(|| self.place().to_string())
    }

    pub fn place(&self) -> BlockPlace {
        BlockPlace {
            tier: self.tier.and_then(Tier::from_stored),
            owner_id: self.owner_id,
            bucket: self.bucket,
        }
    }
}

pub struct Pages<'c>(Option<BoxStream<'c, sqlx::Result<Row>>>);

impl Pages<'_> {
    /// Empty at the end.
    pub async fn next(&mut self) -> Result<Vec<Row>> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        while bytes < PAGE_BYTES
            && let Some(rows) = &mut self.0
        {
            match rows.try_next().await? {
                Some(row) => {
                    bytes += size_of::<Row>() + row.size as usize;
                    page.push(row);
                }
                None => self.0 = None,
            }
        }
        Ok(page)
    }
}

pub fn read_pages<'c>(connection: &'c mut PgConnection, service: ServiceId, reads: &Reads) -> Pages<'c> {
    // OFFSET 0 keeps each subquery a lookup by index, in the one partition that can hold it.
    let rows = sqlx::query_as!(
        Row,
        r#"WITH found AS (
               SELECT block.*
               FROM unnest($2::smallint[], $3::integer[], $4::bigint[], $5::bigint[], $6::boolean[])
                        AS span (tier, owner_id, starts_at, ends_at, only_pending),
                    LATERAL (
                        SELECT span.starts_at, span.ends_at, 0 AS first_run WHERE NOT span.only_pending
                        UNION ALL
                        SELECT starts_at, ends_at, first_run FROM pending_rollups
                        WHERE span.only_pending AND service_id = $1 AND tier = span.tier AND owner_id = span.owner_id
                          AND starts_at >= span.starts_at AND starts_at < span.ends_at
                        OFFSET 0
                    ) AS part,
                    LATERAL (
                        SELECT tier, owner_id, bucket, generation, run AS id, totals, stacks, pages, addresses FROM blocks
                        WHERE service_id = $1 AND tier = span.tier AND owner_id = span.owner_id
                          AND bucket >= part.starts_at AND bucket < part.ends_at AND run >= part.first_run
                        OFFSET 0
                    ) AS block
               UNION ALL
               SELECT NULL, cohort_id, bucket, generation, inbox_id, totals, stacks, pages, addresses
               FROM inbox WHERE service_id = $1 AND cohort_id = ANY($7) AND bucket >= $8 AND bucket < $9
           ), wanted AS (
               SELECT tier, owner_id, bucket, generation, id, totals, CASE WHEN $10 THEN stacks END AS stacks,
                      CASE WHEN $10 AND octet_length(pages) <= $13 THEN pages END AS pages,
                      CASE WHEN $11 THEN addresses END AS addresses
               FROM found
           ), sized AS (
               SELECT *, octet_length(totals)::bigint + coalesce(octet_length(stacks), 0) + coalesce(octet_length(pages), 0)
                         + coalesce(octet_length(addresses), 0) AS size
               FROM wanted
           )
           SELECT tier AS "tier?", owner_id AS "owner_id!", bucket AS "bucket!", generation AS "generation!", id AS "id!",
                  size AS "size!", CASE WHEN fits THEN totals ELSE '' END AS "totals!",
                  CASE WHEN fits THEN stacks END AS stacks, CASE WHEN fits THEN pages END AS pages,
                  CASE WHEN fits THEN addresses END AS addresses
           FROM (SELECT *, sum(size::integer) OVER (ROWS UNBOUNDED PRECEDING) <= $12::bigint AS fits FROM sized) AS counted"#,
        service.0,
        &column(&reads.spans, |(span, _)| span.tier as i16),
        &column(&reads.spans, |(_, owner)| *owner),
        &column(&reads.spans, |(span, _)| span.range.from),
        &column(&reads.spans, |(span, _)| span.range.to),
        &column(&reads.spans, |(span, _)| span.only_pending),
        &reads.inbox_cohorts,
        reads.inbox_range.from,
        reads.inbox_range.to,
        reads.with_stacks,
        reads.with_addresses,
        reads.most_bytes.map_or(i64::MAX, |bytes| bytes as i64),
        reads.most_bytes.map_or(i32::MAX, |_| SMALL_PAGES_BYTES),
    );
    Pages(Some(rows.fetch(connection)))
}

/// Gives each row all but its pages.
pub async fn load_rows(
    connection: &mut PgConnection,
    service: ServiceId,
    rows: &mut [&mut Row],
    with_addresses: bool,
) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let loaded = sqlx::query!(
        r#"SELECT wanted.number AS "number!", stored.totals AS "totals!", stored.stacks,
                  CASE WHEN $7 THEN stored.addresses END AS addresses
           FROM unnest($2::smallint[], $3::integer[], $4::bigint[], $5::integer[], $6::bigint[])
                    WITH ORDINALITY AS wanted (tier, owner_id, bucket, generation, id, number),
                LATERAL (
                    SELECT totals, stacks, addresses FROM blocks
                    WHERE service_id = $1 AND tier = wanted.tier AND owner_id = wanted.owner_id
                      AND bucket = wanted.bucket AND generation = wanted.generation AND run = wanted.id
                    UNION ALL
                    SELECT totals, stacks, addresses FROM inbox
                    WHERE wanted.tier IS NULL AND service_id = $1 AND bucket = wanted.bucket AND inbox_id = wanted.id
                    OFFSET 0
                ) AS stored"#,
        service.0,
        &column(rows, |row| row.tier) as &[Option<i16>],
        &column(rows, |row| row.owner_id),
        &column(rows, |row| row.bucket),
        &column(rows, |row| row.generation),
        &column(rows, |row| row.id),
        with_addresses,
    );
    let loaded = loaded.fetch_all(connection).await?;
    ensure_all_found(loaded.len(), rows.len())?;
    for stored in loaded {
        let row = &mut rows[stored.number as usize - 1];
        (row.totals, row.stacks, row.addresses) = (stored.totals, stored.stacks, stored.addresses);
    }
    Ok(())
}

/// Bytes of the rows' `pages`. Postgres reads no more of such a value than is asked for.
pub async fn read_parts(
    connection: &mut PgConnection,
    service: ServiceId,
    wanted: &[(&Row, Range<usize>)],
) -> Result<Vec<Vec<u8>>> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let found = sqlx::query!(
        r#"SELECT wanted.number AS "number!", substring(stored.pages FROM wanted.start + 1 FOR wanted.length) AS part
           FROM unnest($2::smallint[], $3::integer[], $4::bigint[], $5::integer[], $6::bigint[], $7::integer[], $8::integer[])
                    WITH ORDINALITY AS wanted (tier, owner_id, bucket, generation, id, start, length, number),
                LATERAL (
                    SELECT pages FROM blocks
                    WHERE service_id = $1 AND tier = wanted.tier AND owner_id = wanted.owner_id
                      AND bucket = wanted.bucket AND generation = wanted.generation AND run = wanted.id
                    UNION ALL
                    SELECT pages FROM inbox
                    WHERE wanted.tier IS NULL AND service_id = $1 AND bucket = wanted.bucket AND inbox_id = wanted.id
                    OFFSET 0
                ) AS stored"#,
        service.0,
        &column(wanted, |(row, _)| row.tier) as &[Option<i16>],
        &column(wanted, |(row, _)| row.owner_id),
        &column(wanted, |(row, _)| row.bucket),
        &column(wanted, |(row, _)| row.generation),
        &column(wanted, |(row, _)| row.id),
        &column(wanted, |(_, range)| range.start as i32),
        &column(wanted, |(_, range)| range.len() as i32),
    );
    let mut found = found.fetch_all(connection).await?;
    ensure_all_found(found.len(), wanted.len())?;
    found.sort_unstable_by_key(|part| part.number);
    Ok(found.into_iter().map(|found| found.part.unwrap_or_default()).collect())
}

/// A snapshot keeps its rows, but for those of a partition that is dropped.
fn ensure_all_found(found: usize, wanted: usize) -> Result<()> {
    if found == wanted { Ok(()) } else { Err(StoreError::Interrupted) }
}
