//! Reads all of a service's data to find what is damaged, and gives that up if it is told to.

use std::collections::{BTreeMap, HashSet};

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::salvage::{Salvage, replace_dictionary};
use super::spans::{DamagedSpans, discard_spans, find_damaged_spans};
use super::{BlockPlace, left_out};
use crate::clock::{TimeRange, floor_to};
use crate::store::catalog::verify_series;
use crate::store::codec::Block;
use crate::store::connect::connect_as_it_is;
use crate::store::dictionary::close_dictionary;
use crate::store::services::service_names;
use crate::store::tiers::Tier;
use crate::store::upgrade::old_dictionaries;
use crate::store::upkeep::Retention;
use crate::store::{Generation, Lock, OpenError, Result, ServiceId, StoreError};

#[derive(Debug)]
pub struct Finding {
    pub service: String,
    pub what: String,
    pub fate: Fate,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Discarded,
    Discardable,
    /// It is not one block's or one dictionary's.
    Stuck,
}

#[derive(Default)]
struct Damage {
    descriptions: Vec<String>,
    /// Each with its generation, and its run or its id in the inbox.
    rows: Vec<(BlockPlace, Generation, i64)>,
    /// Likewise, those of which only the hot addresses are damaged.
    addresses: Vec<(BlockPlace, Generation, i64)>,
    /// Each with the number of links that its blocks need.
    dictionaries: Vec<(Generation, u32)>,
    spans: Vec<DamagedSpans>,
}

/// Of one service, or of all. Servers may go on running. Each finding is reported at once, since an error
/// at a later service does not bring back what has been discarded.
pub async fn check(
    url: &str,
    only: Option<&str>,
    discards: bool,
    now: i64,
    mut report: impl FnMut(Finding),
) -> Result<(), OpenError> {
    let mut connection = connect_as_it_is(url).await?;
    let names = service_names(&mut connection).await?.into_iter().map(|(id, name)| (name, ServiceId(id)));
    let services: BTreeMap<_, _> = names.filter(|(name, _)| only.is_none_or(|only| only == name)).collect();
    if let Some(name) = only.filter(|_| services.is_empty()) {
        return Err(OpenError::Unsuitable(format!("there is no service {name:?}")));
    }
    // Their rows would pass for damaged.
    let old: HashSet<_> = old_dictionaries(&mut connection).await?.iter().map(|old| old.service).collect();
    if let Some((name, _)) = services.iter().find(|(_, service)| old.contains(*service)) {
        return Err(OpenError::Unsuitable(format!(
            "the service {name:?} has not been upgraded yet: start a server and let it finish. If its log names \
             a damaged page, see docs/recovery.md"
        )));
    }
    for (name, service) in services {
        if discards {
            // A rollup would move what has been found.
            sqlx::query!("SELECT FROM pg_advisory_lock($1, $2)", Lock::Rollup as i32, service.0)
                .execute(&mut connection)
                .await?;
        }
        let (descriptions, fate) = match find(&mut connection, service).await {
            Ok(damage) if discards => {
                discard(&mut connection, service, &damage, now).await?;
                (damage.descriptions, Fate::Discarded)
            }
            Ok(damage) => (damage.descriptions, Fate::Discardable),
            Err(error) => (vec![error.into_damage()?], Fate::Stuck),
        };
        descriptions.into_iter().for_each(|what| report(Finding { service: name.clone(), what, fate }));
        sqlx::raw_sql("SELECT pg_advisory_unlock_all()").execute(&mut connection).await?;
    }
    Ok(connection.close().await?)
}

/// Fails on damage that is not one block's or one dictionary's.
async fn find(connection: &mut PgConnection, service: ServiceId) -> Result<Damage> {
    let mut snapshot = connection.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ").await?;
    let horizons = Retention::read(&mut snapshot).await?.horizons;
    verify_series(&mut snapshot, service).await?;
    let mut places = left_out(&mut snapshot, service, TimeRange::EVER).await?;
    let mut damage = Damage::default();
    let mut link_counts: BTreeMap<Generation, u32> = BTreeMap::new();

    let mut rows = sqlx::query!(
        r#"SELECT tier AS "tier?", run AS "id!", owner_id AS "owner_id!", bucket AS "bucket!", generation AS "generation!",
                  totals AS "totals!", stacks AS "stacks!", pages AS "pages?", addresses AS "addresses?"
           FROM blocks WHERE service_id = $1
           UNION ALL
           SELECT NULL, inbox_id, cohort_id, bucket, generation, totals, stacks, pages, addresses FROM inbox WHERE service_id = $1"#,
        service.0,
    )
    .fetch(&mut *snapshot);
    while let Some(row) = rows.try_next().await? {
        let (tier, generation) = (row.tier.and_then(Tier::from_stored), Generation(row.generation));
        // It only waits for its partition to go, and its dictionary may have gone already.
        if tier.is_some_and(|tier| row.bucket < horizons.of(tier)) {
            continue;
        }
        let read = |addresses| {
            let block = Block::open(row.bucket, &row.totals, Some(&row.stacks), addresses)?;
            let members = block.whole_members(row.pages.as_deref())?;
            Ok::<_, StoreError>(
                members.iter().map(|member| member.stacks.index.link_count).max().unwrap_or(0),
            )
        };
        let place = BlockPlace { tier, owner_id: row.owner_id, bucket: row.bucket };
        let bound = match read(row.addresses.as_deref()) {
            Ok(bound) => bound,
            Err(error) => {
                let (cause, without_addresses) = (error.into_damage()?, read(None).ok());
                if without_addresses.is_some() {
                    damage.addresses.push((place, generation, row.id));
                    damage.descriptions.push(format!("{cause}, in the hot addresses of {place}"));
                } else {
                    damage.rows.push((place, generation, row.id));
                    places.push((place, cause));
                }
                let Some(bound) = without_addresses else { continue };
                bound
            }
        };
        let link_count = link_counts.entry(generation).or_default();
        *link_count = bound.max(*link_count);
    }
    drop(rows);
    places.sort_by_key(|(place, _)| (place.bucket, place.tier, place.owner_id));
    places.dedup();
    damage.descriptions.extend(places.iter().map(|(place, cause)| format!("{cause}, in {place}")));
    damage.spans = find_damaged_spans(&mut snapshot, service).await?;
    damage.descriptions.extend(damage.spans.iter().map(|row| row.description.clone()));

    let stored = sqlx::query_scalar!("SELECT generation FROM dictionaries WHERE service_id = $1", service.0);
    for generation in stored.fetch_all(&mut *snapshot).await? {
        link_counts.entry(Generation(generation)).or_default();
    }
    for (generation, link_count) in link_counts {
        if let Some(cause) = Salvage::read(&mut snapshot, (service, generation), link_count).await?.cause {
            damage.descriptions.push(format!("{cause}, in dictionary {}", generation.0));
            damage.dictionaries.push((generation, link_count));
        }
    }
    snapshot.commit().await?;
    Ok(damage)
}

async fn discard(connection: &mut PgConnection, service: ServiceId, damage: &Damage, now: i64) -> Result<()> {
    // This waits for a writer that is adding to one. In the transaction, it would hold up all later ones.
    for &(generation, _) in &damage.dictionaries {
        close_dictionary(connection, (service, generation)).await?;
    }
    let mut transaction = connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
    for (rows, of_blocks, of_inbox) in [
        (&damage.rows, "DELETE FROM blocks", "DELETE FROM inbox"),
        (&damage.addresses, "UPDATE blocks SET addresses = NULL", "UPDATE inbox SET addresses = NULL"),
    ] {
        for &(BlockPlace { tier, owner_id, bucket }, generation, id) in rows {
            let statement = match tier {
                Some(_) => format!("{of_blocks} WHERE run = $4 AND owner_id = $5 AND tier = $6"),
                None => format!("{of_inbox} WHERE inbox_id = $4 AND cohort_id = $5 AND $6 IS NULL"),
            };
            sqlx::query(AssertSqlSafe(
                statement + " AND service_id = $1 AND generation = $2 AND bucket = $3",
            ))
            .bind(service.0)
            .bind(generation.0)
            .bind(bucket)
            .bind(id)
            .bind(owner_id)
            .bind(tier.map(|tier| tier as i16))
            .execute(&mut *transaction)
            .await?;
        }
    }
    discard_spans(&mut transaction, service, &damage.spans).await?;
    let recorded = left_out(&mut transaction, service, TimeRange::EVER).await?;
    let places = recorded.iter().map(|(place, _)| place).chain(damage.rows.iter().map(|(place, ..)| place));
    for place in places.filter(|place| place.tier.is_some_and(Tier::is_per_type)) {
        sum_again(&mut transaction, service, floor_to(place.bucket, Tier::Type32d.step())).await?;
    }
    sqlx::query!("DELETE FROM damaged_blocks WHERE service_id = $1", service.0)
        .execute(&mut *transaction)
        .await?;
    for &(generation, link_count) in &damage.dictionaries {
        replace_dictionary(&mut transaction, (service, generation), link_count, now).await?;
    }
    Ok(transaction.commit().await?)
}

/// Has the sums over types of one 32-day bucket made anew. The cohorts' days are kept as long, so nothing is lost.
async fn sum_again(transaction: &mut PgConnection, service: ServiceId, from: i64) -> Result<()> {
    let (days, sums) =
        (Tier::Cohort1d as i16, [Tier::Type2d, Tier::Type8d, Tier::Type32d].map(|tier| tier as i16));
    let (to, step) = (from + Tier::Type32d.step(), Tier::Type2d.step());
    for statement in [
        sqlx::query!(
            "DELETE FROM blocks WHERE service_id = $1 AND tier = ANY($2) AND bucket >= $3 AND bucket < $4",
            service.0,
            &sums,
            from,
            to,
        ),
        sqlx::query!(
            "DELETE FROM pending_rollups WHERE service_id = $1 AND tier = ANY($2) AND starts_at >= $3 AND starts_at < $4",
            service.0,
            &[days, sums[0], sums[1]],
            from,
            to,
        ),
        sqlx::query!(
            "INSERT INTO pending_rollups
                 (service_id, tier, owner_id, starts_at, ends_at, first_run, block_count, byte_count, due_at, ready_at)
             SELECT service_id, tier, owner_id, starts_at, starts_at + $5, 0, count(*), sum(bytes), starts_at + $5, starts_at + $5
             FROM (
                 SELECT service_id, tier, owner_id, bucket - bucket % $5 AS starts_at,
                        octet_length(stacks) + coalesce(octet_length(pages), 0) AS bytes
                 FROM blocks WHERE service_id = $1 AND tier = $2 AND bucket >= $3 AND bucket < $4
             ) AS days
             GROUP BY service_id, tier, owner_id, starts_at",
            service.0,
            days,
            from,
            to,
            step,
        ),
    ] {
        statement.execute(&mut *transaction).await?;
    }
    Ok(())
}
