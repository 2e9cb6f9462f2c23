//! Stored data that cannot be read. It fails the queries that need it, and holds up nothing else.
//!
//! A rollup sums what is sound and records what it had to leave out. Queries that would read the
//! short sum fail by that record, until an operator discards it ([`check`]).

mod check;
mod salvage;
mod spans;

use std::fmt;
use std::sync::atomic::Ordering;

use sqlx::PgConnection;

use super::connect::has_newer_schema;
use super::read::rows::Reads;
use super::tiers::Tier;
use super::{Result, SeriesId, ServiceId, Store, StoreError};
use crate::clock::{TimeRange, rfc3339};
pub use check::{Fate, Finding, check};

/// What `damaged_blocks.tier` has for the inbox.
const INBOX: i16 = -1;

/// Where a row of `inbox` or `blocks` lies within its service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BlockPlace {
    /// `None` for the inbox.
    pub tier: Option<Tier>,
    pub owner_id: i32,
    pub bucket: i64,
}

impl fmt::Display for BlockPlace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tier = self.tier.map_or("inbox", Tier::name);
        write!(formatter, "the {tier} block at {} (owner {})", rfc3339(self.bucket), self.owner_id)
    }
}

impl BlockPlace {
    /// Whether `reads` takes in this block, or a sum that should hold it.
    fn is_needed_by(&self, reads: &Reads) -> bool {
        let holds = |range: TimeRange| (range.from..range.to).contains(&self.bucket);
        let Some(tier) = self.tier else {
            return holds(reads.inbox_range) && reads.inbox_cohorts.contains(&self.owner_id);
        };
        reads.spans.iter().any(|&(span, owner)| {
            let is_of_series = span.tier != tier && tier.is_per_series();
            let owner = if is_of_series { tier.owner_of(SeriesId(owner)) } else { owner };
            let is_in_sum = span.tier.is_per_type() && !tier.is_per_type();
            let has_owner =
                if is_in_sum { reads.inbox_cohorts.contains(&self.owner_id) } else { owner == self.owner_id };
            has_owner && holds(span.range) && tier.and_coarser().contains(&span.tier)
        })
    }
}

impl Store {
    /// How often damage has been met since the last call.
    pub fn take_damage_count(&self) -> u64 {
        self.damage_count.swap(0, Ordering::Relaxed)
    }

    pub(super) fn count_damage(&self, error: &StoreError) {
        self.damage_count.fetch_add(matches!(error, StoreError::Damaged(_)).into(), Ordering::Relaxed);
    }

    /// Counts damage, and says whose it is.
    pub(super) fn query_error(&self, error: StoreError, service: &str) -> StoreError {
        self.count_damage(&error);
        let StoreError::Damaged(what) = error else { return error };
        StoreError::Damaged(format!("{what}, of the service {service:?}; see `flamekeep check --help`"))
    }

    /// For work that is about to go on without the data. It must not if a newer release has joined,
    /// whose formats look like damage here.
    pub(super) async fn report_damage(
        &self,
        connection: &mut PgConnection,
        service: ServiceId,
        what: &str,
    ) -> Result<()> {
        if has_newer_schema(connection).await? {
            return Err(StoreError::Outdated);
        }
        let name = sqlx::query_scalar!("SELECT name FROM services WHERE service_id = $1", service.0);
        let name = name.fetch_optional(connection).await?.flatten().unwrap_or_default();
        let error = self.query_error(StoreError::damaged(what), &name);
        tracing::error!("{error}");
        Ok(())
    }

    /// Call this in the transaction that writes the sums which lack the blocks.
    pub(super) async fn record_left_out(
        &self,
        transaction: &mut PgConnection,
        service: ServiceId,
        blocks: &[(BlockPlace, String)],
    ) -> Result<()> {
        for (place, cause) in blocks {
            let recorded = sqlx::query!(
                "INSERT INTO damaged_blocks (service_id, bucket, tier, owner_id, cause) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT DO NOTHING",
                service.0,
                place.bucket,
                place.tier.map_or(INBOX, |tier| tier as i16),
                place.owner_id,
                cause,
            );
            if recorded.execute(&mut *transaction).await?.rows_affected() > 0 {
                self.report_damage(transaction, service, &format!("{cause}, in {place}")).await?;
            }
        }
        Ok(())
    }
}

/// Call this after the blocks have been read: by then, any short sum among them has its record.
pub(super) async fn ensure_none_left_out(
    connection: &mut PgConnection,
    service: ServiceId,
    reads: &Reads,
) -> Result<()> {
    let mut blocks = left_out(connection, service, reads.inbox_range).await?.into_iter();
    match blocks.find(|(place, _)| place.is_needed_by(reads)) {
        Some((place, cause)) => Err(StoreError::Damaged(cause).at(|| place.to_string())),
        None => Ok(()),
    }
}

/// Each with its cause.
async fn left_out(
    connection: &mut PgConnection,
    service: ServiceId,
    range: TimeRange,
) -> Result<Vec<(BlockPlace, String)>> {
    let rows = sqlx::query!(
        "SELECT tier, owner_id, bucket, cause FROM damaged_blocks
         WHERE service_id = $1 AND bucket >= $2 AND bucket < $3 ORDER BY bucket, tier, owner_id",
        service.0,
        range.from,
        range.to,
    );
    let blocks = rows.fetch_all(connection).await?.into_iter().map(|row| {
        (
            BlockPlace { tier: Tier::from_stored(row.tier), owner_id: row.owner_id, bucket: row.bucket },
            row.cause,
        )
    });
    Ok(blocks.collect())
}
