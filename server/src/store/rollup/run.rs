//! The statements of one rollup transaction.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use sqlx::PgConnection;

use super::finish::diverse_days;
use super::merger::{Merger, Target};
use crate::clock::{DAY, HOUR, TimeRange, floor_to};
use crate::offload::offload;
use crate::store::codec::EncodedBlock;
use crate::store::read::rows::{Reads, Row, read_pages};
use crate::store::tiers::{Chain, Horizons, Span, Tier};
use crate::store::{Result, STEPS, ServiceId, Store, StoreError, column};

/// What one transaction takes on. It always takes at least one row or group.
const MAX_BYTES: i64 = 8 << 20;
const MAX_INBOX_ROWS: i64 = 10_000;
const MAX_GROUPS: i64 = 64;

pub struct Run<'a> {
    store: &'a Store,
    transaction: &'a mut PgConnection,
    service: ServiceId,
    number: i64,
    horizons: Horizons,
}

/// When a bucket of `step` seconds is summed: this long after its end, by when the finer tiers have
/// done their part, and no sooner than this long after its first late block.
const fn grace_and_settle(step: i64) -> (i64, i64) {
    match step {
        _ if step > DAY => (180 + 90 * (step / DAY).ilog2() as i64, 5),
        DAY => (180, 30),
        HOUR => (90, 15),
        _ => (30, 5),
    }
}

impl<'a> Run<'a> {
    /// The transaction must hold the service's rollup lock.
    pub async fn start(
        store: &'a Store,
        transaction: &'a mut PgConnection,
        service: ServiceId,
    ) -> Result<Self> {
        let retention = store.refresh_retention(transaction).await?;
        let mut horizons = retention.write_horizons;
        // No coarser tier could take what is older, so it need not wait.
        horizons.0[STEPS.len() - 1] = retention.oldest_written(Tier::Cohort1d);
        let number = sqlx::query_scalar!(r#"SELECT nextval('rollup_runs') AS "run!""#)
            .fetch_one(&mut *transaction)
            .await?;
        Ok(Self { store, transaction, service, number, horizons })
    }

    /// Says whether it left rows that are due.
    pub async fn sum_inbox(&mut self, last_bucket: i64) -> Result<bool> {
        let end = sqlx::query!(
            r#"SELECT bucket, inbox_id, count(*) OVER () >= $3 OR bytes >= $4 AS "is_full!"
               FROM (
                   SELECT bucket, inbox_id, size, sum(size) OVER (ORDER BY bucket, inbox_id ROWS UNBOUNDED PRECEDING) AS bytes
                   FROM inbox, LATERAL (SELECT octet_length(stacks) + coalesce(octet_length(pages), 0) + coalesce(octet_length(addresses), 0) AS size) AS sized
                   WHERE service_id = $1 AND bucket <= $2 ORDER BY bucket, inbox_id LIMIT $3
               ) AS oldest
               WHERE bytes - size < $4 ORDER BY bucket DESC, inbox_id DESC LIMIT 1"#,
            self.service.0,
            last_bucket,
            MAX_INBOX_ROWS,
            MAX_BYTES,
        );
        let Some(end) = end.fetch_optional(&mut *self.transaction).await? else { return Ok(false) };
        let rows = sqlx::query_as!(
            Row,
            r#"DELETE FROM inbox WHERE service_id = $1 AND bucket <= $2 AND (bucket < $2 OR inbox_id <= $3)
               RETURNING NULL::smallint AS tier, cohort_id AS owner_id, bucket, generation, inbox_id AS id, 0::bigint AS "size!",
                         totals, stacks AS "stacks?", pages, addresses"#,
            self.service.0,
            end.bucket,
            end.inbox_id,
        )
        .fetch_all(&mut *self.transaction)
        .await?;
        let buckets = column(&rows, |row| row.bucket);
        self.store.note_late_buckets(self.transaction, (self.service, self.number), &buckets).await?;
        let merger =
            merge(Merger::default(), rows, vec![Tier::COHORT_CHAIN, Tier::SERIES_CHAIN], self.horizons)
                .await?;
        self.write_sums(merger).await?;
        Ok(end.is_full)
    }

    /// Sums some groups of one tier into the next. Says whether it found any.
    pub async fn sum_pending(&mut self) -> Result<bool> {
        let ready = sqlx::query!(
            "SELECT tier, owner_id, starts_at, ends_at, byte_count FROM pending_rollups
             WHERE service_id = $1 AND ready_at <= $2 ORDER BY tier, starts_at, owner_id LIMIT $3",
            self.service.0,
            self.store.clock.now(),
            MAX_GROUPS,
        )
        .fetch_all(&mut *self.transaction)
        .await?;
        let Some(first) = ready.first() else { return Ok(false) };
        let tier = Tier::from_stored(first.tier)
            .ok_or(StoreError::damaged("a pending rollup has an unknown tier"))?;
        let mut bytes = 0;
        let mut spans = Vec::new();
        for group in ready.iter().take_while(|group| group.tier == first.tier) {
            if bytes < MAX_BYTES {
                let range = TimeRange { from: group.starts_at, to: group.ends_at };
                spans.push((Span { tier, range, only_pending: true }, group.owner_id));
                bytes += group.byte_count;
            }
        }

        let reads = Reads { spans, with_stacks: true, with_addresses: true, ..Reads::default() };
        let mut merger = Merger::default();
        merger.diverse_days = diverse_days(self.transaction, self.service).await?;
        if tier == Tier::Cohort1d {
            merger.type_owners = self.type_owners(&column(&reads.spans, |(_, cohort)| *cohort)).await?;
        }
        let mut pages = read_pages(self.transaction, self.service, &reads);
        while let Some(page) = Some(pages.next().await?).filter(|page| !page.is_empty()) {
            merger = merge(merger, page, vec![tier.coarser()], self.horizons).await?;
        }
        drop(pages);
        sqlx::query!(
            "DELETE FROM pending_rollups WHERE service_id = $1 AND tier = $2 AND owner_id = ANY($3)
               AND (owner_id, starts_at) IN (SELECT * FROM unnest($3::integer[], $4::bigint[]))",
            self.service.0,
            tier as i16,
            &column(&reads.spans, |(_, owner)| *owner),
            &column(&reads.spans, |(span, _)| span.range.from),
        )
        .execute(&mut *self.transaction)
        .await?;
        self.write_sums(merger).await?;
        // A series group's fragments hold different series, so joining them would save no work.
        if tier != Tier::Series10s {
            self.join_fragments(tier, &column(&reads.spans, |(span, owner)| (*owner, span.range))).await?;
        }
        Ok(true)
    }

    /// By cohort.
    async fn type_owners(&mut self, cohorts: &[i32]) -> Result<HashMap<i32, i32>> {
        let types = sqlx::query!(
            "SELECT DISTINCT cohort_id, type AS name FROM series WHERE service_id = $1 AND cohort_id = ANY($2)",
            self.service.0,
            cohorts,
        );
        let types = types.fetch_all(&mut *self.transaction).await?;
        Ok(types.into_iter().map(|row| (row.cohort_id, Tier::owner_of_type(&row.name))).collect())
    }

    async fn insert_sums(&mut self, merger: Merger) -> Result<Vec<(Target, EncodedBlock)>> {
        for (place, cause) in &merger.without_addresses {
            let what = format!("{cause}, in the hot addresses of {place}");
            self.store.report_damage(self.transaction, self.service, &what).await?;
        }
        self.store.record_left_out(self.transaction, self.service, &merger.left_out).await?;
        let blocks = self.store.finish_blocks(self.transaction, self.service, merger).await?;
        self.insert_blocks(&blocks).await.map(|()| blocks)
    }

    async fn write_sums(&mut self, merger: Merger) -> Result<()> {
        let blocks = self.insert_sums(merger).await?;
        self.record_pending(&blocks).await?;
        for tier in [Tier::Type2d, Tier::Type8d, Tier::Type32d, Tier::Series1d] {
            let buckets: Vec<(i32, TimeRange)> = (blocks.iter().filter(|(target, _)| target.tier == tier))
                .map(|(target, _)| {
                    (target.owner_id, TimeRange { from: target.bucket, to: target.bucket + tier.step() })
                })
                .collect();
            for buckets in buckets.chunks(MAX_GROUPS as usize) {
                self.join_fragments(tier, buckets).await?;
            }
        }
        Ok(())
    }

    /// Late data leaves a bucket in several blocks. Where some of them are pending, only those are joined.
    async fn join_fragments(&mut self, tier: Tier, spans: &[(i32, TimeRange)]) -> Result<()> {
        let split = sqlx::query!(
            r#"SELECT span.owner_id AS "owner_id!", split.bucket, split.generation
               FROM unnest($3::integer[], $4::bigint[], $5::bigint[]) AS span (owner_id, starts_at, ends_at),
                    LATERAL (
                        SELECT bucket, generation FROM blocks
                        WHERE service_id = $1 AND tier = $2 AND owner_id = span.owner_id
                          AND bucket >= span.starts_at AND bucket < span.ends_at
                          AND run >= ALL (SELECT first_run FROM pending_rollups
                                          WHERE service_id = $1 AND tier = $2 AND owner_id = blocks.owner_id
                                            AND starts_at <= bucket AND ends_at > bucket)
                        GROUP BY bucket, generation HAVING count(*) > 1
                    ) AS split"#,
            self.service.0,
            tier as i16,
            &column(spans, |(owner, _)| *owner),
            &column(spans, |(_, range)| range.from),
            &column(spans, |(_, range)| range.to),
        )
        .fetch_all(&mut *self.transaction)
        .await?;
        for split in split.chunks(MAX_GROUPS as usize) {
            let rows = sqlx::query_as!(
                Row,
                r#"DELETE FROM blocks WHERE service_id = $1 AND tier = $2 AND owner_id = ANY($3) AND bucket = ANY($4)
                     AND (owner_id, bucket, generation) IN (SELECT * FROM unnest($3::integer[], $4::bigint[], $5::integer[]))
                     AND run >= ALL (SELECT first_run FROM pending_rollups
                                     WHERE service_id = $1 AND tier = $2 AND owner_id = blocks.owner_id
                                       AND starts_at <= bucket AND ends_at > bucket)
                   RETURNING tier AS "tier?", owner_id, bucket, generation, run AS id, 0::bigint AS "size!",
                             totals, stacks AS "stacks?", pages, addresses"#,
                self.service.0,
                tier as i16,
                &column(split, |it| it.owner_id),
                &column(split, |it| it.bucket),
                &column(split, |it| it.generation),
            )
            .fetch_all(&mut *self.transaction)
            .await?;
            let merger =
                merge(Merger::default(), rows, vec![tier.and_coarser()], Horizons::default()).await?;
            self.insert_sums(merger).await?;
        }
        Ok(())
    }

    async fn insert_blocks(&mut self, blocks: &[(Target, EncodedBlock)]) -> Result<()> {
        sqlx::query!(
            "INSERT INTO blocks (service_id, run, tier, owner_id, bucket, generation, totals, stacks, addresses, pages)
             SELECT $1, $2, * FROM unnest($3::smallint[], $4::integer[], $5::bigint[], $6::integer[], $7::bytea[], $8::bytea[],
                                          $9::bytea[], $10::bytea[])",
            self.service.0,
            self.number,
            &column(blocks, |(target, _)| target.tier as i16),
            &column(blocks, |(target, _)| target.owner_id),
            &column(blocks, |(target, _)| target.bucket),
            &column(blocks, |(target, _)| target.generation.0),
            &column(blocks, |(_, block)| block.totals.as_slice()) as &[&[u8]],
            &column(blocks, |(_, block)| block.stacks.as_slice()) as &[&[u8]],
            &column(blocks, |(_, block)| block.addresses.as_deref()) as &[Option<&[u8]>],
            &column(blocks, |(_, block)| block.pages.as_deref()) as &[Option<&[u8]>],
        )
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    async fn record_pending(&mut self, blocks: &[(Target, EncodedBlock)]) -> Result<()> {
        // By tier, owner, start and length: the number of blocks and their bytes.
        let mut groups: BTreeMap<(Tier, i32, i64, i64), (i32, i64)> = BTreeMap::new();
        for (target, block) in blocks {
            if let Some(step) = target.tier.coarser().first().map(|next| next.step()) {
                let size = groups
                    .entry((target.tier, target.owner_id, floor_to(target.bucket, step), step))
                    .or_default();
                *size = (size.0 + 1, size.1 + block.bytes() as i64);
            }
        }
        let groups: Vec<_> = groups.into_iter().collect();
        let now = self.store.clock.now();
        let due_at = |start: i64, step: i64| start + step + grace_and_settle(step).0;
        sqlx::query!(
            "INSERT INTO pending_rollups (service_id, first_run, tier, owner_id, starts_at, ends_at, due_at, ready_at,
                                          block_count, byte_count)
             SELECT $1, $2, * FROM unnest($3::smallint[], $4::integer[], $5::bigint[], $6::bigint[], $7::bigint[],
                                          $8::bigint[], $9::integer[], $10::bigint[])
             ON CONFLICT (service_id, tier, owner_id, starts_at) DO UPDATE
             SET block_count = pending_rollups.block_count + excluded.block_count,
                 byte_count = pending_rollups.byte_count + excluded.byte_count",
            self.service.0,
            self.number,
            &column(&groups, |&((tier, ..), _)| tier as i16),
            &column(&groups, |&((_, owner, ..), _)| owner),
            &column(&groups, |&((.., start, _), _)| start),
            &column(&groups, |&((.., start, step), _)| start + step),
            &column(&groups, |&((.., start, step), _)| due_at(start, step)),
            &column(&groups, |&((.., start, step), _)| due_at(start, step).max(now + grace_and_settle(step).1)),
            &column(&groups, |&(_, (count, _))| count),
            &column(&groups, |&(_, (_, bytes))| bytes),
        )
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }
}

async fn merge(mut merger: Merger, rows: Vec<Row>, chains: Vec<Chain>, horizons: Horizons) -> Result<Merger> {
    offload(move || merger.add_rows(rows, &chains, &horizons).map(|()| merger)).await
}
