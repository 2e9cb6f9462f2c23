//! The one statement that reads the totals of many scans. A service's rows all come from one snapshot, as
//! they do for a scan by itself.

use futures_util::stream::BoxStream;
use sqlx::PgConnection;

use super::scans::Scan;
use crate::clock::TimeRange;
use crate::store::column;
use crate::store::read::rows::Row;

/// The tier of a span of the inbox. It has the rows of all cohorts.
const INBOX: i16 = -1;

#[derive(Default)]
pub(super) struct Spans {
    services: Vec<i32>,
    /// For each service, how many spans come before its own; and then the number of all.
    offsets: Vec<i32>,
    all: Vec<ScanSpan>,
}

struct ScanSpan {
    scan: i32,
    tier: i16,
    owner_id: i32,
    range: TimeRange,
    only_pending: bool,
}

pub(super) struct TotalsRow {
    /// The index of the scan that asked for it.
    pub scan: i32,
    tier: i16,
    owner_id: i32,
    bucket: i64,
    generation: i32,
    totals: Vec<u8>,
}

impl From<TotalsRow> for Row {
    fn from(TotalsRow { tier, owner_id, bucket, generation, totals, .. }: TotalsRow) -> Self {
        let tier = (tier != INBOX).then_some(tier);
        Self { tier, owner_id, bucket, generation, totals, ..Self::default() }
    }
}

impl Spans {
    /// `scans` are sorted by service.
    pub fn of(scans: &[Scan]) -> Self {
        let mut spans = Self::default();
        for (scan, Scan { service, reads, .. }) in (0..).zip(scans) {
            if spans.services.last() != Some(&service.0) {
                spans.services.push(service.0);
                spans.offsets.push(spans.all.len() as i32);
            }
            spans.all.extend(reads.spans.iter().map(|&(span, owner_id)| ScanSpan {
                scan,
                tier: span.tier as i16,
                owner_id,
                range: span.range,
                only_pending: span.only_pending,
            }));
            spans.all.push(ScanSpan {
                scan,
                tier: INBOX,
                owner_id: 0,
                range: reads.inbox_range,
                only_pending: false,
            });
        }
        spans.offsets.push(spans.all.len() as i32);
        spans
    }

    pub fn read<'c>(&self, connection: &'c mut PgConnection) -> BoxStream<'c, sqlx::Result<TotalsRow>> {
        // Citus runs a lateral lookup on each shard only if it hangs on a table with the same shards. So the
        // spans are made from the heads and not with unnest, and nothing is a UNION, whose sides it could run
        // one after the other. OFFSET 0 keeps each subquery a lookup by index.
        let rows = sqlx::query_as!(
            TotalsRow,
            r#"SELECT span.scan AS "scan!", span.tier AS "tier!",
                      coalesce(block.owner_id, upload.cohort_id) AS "owner_id!",
                      coalesce(block.bucket, upload.bucket) AS "bucket!",
                      coalesce(block.generation, upload.generation) AS "generation!",
                      coalesce(block.totals, upload.totals) AS "totals!"
               FROM (
                   SELECT service_id, first_bucket, last_bucket, ($3::integer[])[n] AS scan,
                          ($4::smallint[])[n] AS tier, ($5::integer[])[n] AS owner_id, ($6::bigint[])[n] AS starts_at,
                          ($7::bigint[])[n] AS ends_at, ($8::boolean[])[n] AS only_pending
                   FROM (
                       SELECT service_id, first_bucket, last_bucket,
                              generate_series(($2::integer[])[array_position($1::integer[], service_id)] + 1,
                                              ($2::integer[])[array_position($1::integer[], service_id) + 1]) AS n
                       FROM service_heads WHERE service_id = ANY($1::integer[])
                   ) AS head
               ) AS span
               LEFT JOIN LATERAL (
                   SELECT starts_at, ends_at, first_run FROM pending_rollups
                   WHERE span.only_pending AND service_id = span.service_id AND tier = span.tier
                     AND owner_id = span.owner_id AND starts_at >= span.starts_at AND starts_at < span.ends_at
                   OFFSET 0
               ) AS pending ON true
               LEFT JOIN LATERAL (
                   SELECT owner_id, bucket, generation, totals FROM blocks
                   WHERE span.tier >= 0 AND (NOT span.only_pending OR pending.first_run IS NOT NULL)
                     AND service_id = span.service_id AND tier = span.tier AND owner_id = span.owner_id
                     AND bucket >= coalesce(pending.starts_at, span.starts_at)
                     AND bucket < coalesce(pending.ends_at, span.ends_at) AND run >= coalesce(pending.first_run, 0)
                   OFFSET 0
               ) AS block ON true
               LEFT JOIN LATERAL (
                   SELECT cohort_id, bucket, generation, totals FROM inbox
                   WHERE span.tier < 0 AND service_id = span.service_id
                     AND bucket >= span.starts_at AND bucket < span.ends_at
                   OFFSET 0
               ) AS upload ON true
               WHERE span.starts_at <= span.last_bucket AND span.ends_at > span.first_bucket
                 AND coalesce(block.bucket, upload.bucket) IS NOT NULL"#,
            &self.services,
            &self.offsets,
            &column(&self.all, |span| span.scan),
            &column(&self.all, |span| span.tier),
            &column(&self.all, |span| span.owner_id),
            &column(&self.all, |span| span.range.from),
            &column(&self.all, |span| span.range.to),
            &column(&self.all, |span| span.only_pending),
        );
        rows.fetch(connection)
    }
}
