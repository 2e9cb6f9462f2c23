//! The one statement that reads blocks. Being one, it sees one snapshot, in which each upload is in
//! exactly one of the places that it looks, whatever rollups run meanwhile.

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use sqlx::PgConnection;

use crate::clock::TimeRange;
use crate::store::codec::Block;
use crate::store::damage::BlockPlace;
use crate::store::tiers::{Span, Tier};
use crate::store::{Result, ServiceId, column};

/// Large enough that handing a page to another thread costs nothing in comparison.
const PAGE_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Reads {
    /// Each with the id of the blocks' owner.
    pub spans: Vec<(Span, i32)>,
    /// Ascending.
    pub inbox_cohorts: Vec<i32>,
    pub inbox_range: TimeRange,
    pub with_stacks: bool,
    pub with_addresses: bool,
}

#[derive(Debug)]
pub struct Row {
    /// `None` for the inbox, whose rows belong to a cohort.
    pub tier: Option<i16>,
    pub owner_id: i32,
    pub bucket: i64,
    pub generation: i32,
    pub totals: Vec<u8>,
    pub stacks: Option<Vec<u8>>,
    pub addresses: Option<Vec<u8>>,
}

impl Row {
    pub fn open(&self) -> Result<Block> {
        Block::open(self.bucket, &self.totals, self.stacks.as_deref(), self.addresses.as_deref())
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
                    bytes += size_of::<Row>() + row.totals.len() + row.stacks.as_ref().map_or(0, Vec::len);
                    bytes += row.addresses.as_ref().map_or(0, Vec::len);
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
        r#"SELECT block.tier, block.owner_id AS "owner_id!", block.bucket AS "bucket!",
                  block.generation AS "generation!", block.totals AS "totals!", block.stacks, block.addresses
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
                    SELECT tier, owner_id, bucket, generation, totals, CASE WHEN $10 THEN stacks END AS stacks,
                           CASE WHEN $11 THEN addresses END AS addresses
                    FROM blocks
                    WHERE service_id = $1 AND tier = span.tier AND owner_id = span.owner_id
                      AND bucket >= part.starts_at AND bucket < part.ends_at AND run >= part.first_run
                    OFFSET 0
                ) AS block
           UNION ALL
           SELECT NULL, cohort_id, bucket, generation, totals, CASE WHEN $10 THEN stacks END,
                  CASE WHEN $11 THEN addresses END
           FROM inbox WHERE service_id = $1 AND cohort_id = ANY($7) AND bucket >= $8 AND bucket < $9"#,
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
    );
    Pages(Some(rows.fetch(connection)))
}
