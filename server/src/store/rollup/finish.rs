//! Makes blocks of a merger's sums: with function figures, and thinned where the service is very diverse.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::PgConnection;

use super::merger::{Merger, Target};
use crate::clock::{DAY, floor_to};
use crate::offload::offload;
use crate::store::codec::{EncodedBlock, Member};
use crate::store::stacks::Thinning;
use crate::store::{Dictionary, FINEST_STEP, Generation, Result, ServiceId, Store, StoreError};

/// A service that has no more distinct stacks than this in a day is never thinned.
const DIVERSE_STACKS: u64 = 100_000;
/// A rollup then moves a node by less than one part in this many, which is under half of 1% of 0.01%. The other
/// half is left for the rollups before it.
const SUM_SHARE: u128 = 1 << 21;
/// One instance's blocks are most of the rows, and are read by few queries.
const SERIES_SHARE: u128 = 1 << 12;

impl Store {
    pub(super) async fn finish_blocks(
        &self,
        transaction: &mut PgConnection,
        service: ServiceId,
        mut merger: Merger,
    ) -> Result<Vec<(Target, EncodedBlock)>> {
        let joined =
            move || merger.members.values_mut().try_for_each(|sum| sum.join_uncounted()).map(|()| merger);
        let merger = offload(joined).await?;
        let mut needed: BTreeMap<Generation, u32> = BTreeMap::new();
        for ((target, _), sum) in &merger.members {
            if let Some(links) = sum.needed_links() {
                needed.entry(target.generation).and_modify(|most| *most = links.max(*most)).or_insert(links);
            }
        }
        let mut dictionaries: BTreeMap<Generation, Dictionary> = BTreeMap::new();
        for (generation, links) in needed {
            match self.dictionary_with(transaction, service, generation, links).await {
                Ok(dictionary) => drop(dictionaries.insert(generation, dictionary)),
                // Its sums keep the damaged dictionary, and fail the queries that need their names.
                Err(error) => self.report_damage(transaction, service, &error.into_damage()?).await?,
            }
        }
        let mut known = BTreeSet::new();
        if merger.members.keys().any(|(target, _)| target.tier.step() > FINEST_STEP) {
            known = diverse_days(transaction, service).await?;
        }

        let (blocks, new_days) = offload(move || {
            let (mut days, mut blocks) =
                (&known | &merger.diverse_days, BTreeMap::<Target, Vec<Member>>::new());
            for ((target, _), sum) in merger.members {
                let is_coarse = target.is_coarse(&sum);
                let member = sum.finish(dictionaries.get(&target.generation), is_coarse, |stacks| {
                    thinning(target, is_coarse, stacks, &mut days)
                })?;
                blocks.entry(target).or_default().push(member);
            }
            let encode = |(target, members): (Target, Vec<Member>)| {
                (target, EncodedBlock::compressed(target.bucket, &members))
            };
            Ok::<_, StoreError>((blocks.into_iter().map(encode).collect(), Vec::from_iter(&days - &known)))
        })
        .await?;
        if !new_days.is_empty() {
            sqlx::query!(
                "INSERT INTO diverse_days (service_id, day) SELECT $1, unnest($2::bigint[]) ON CONFLICT DO NOTHING",
                service.0,
                &new_days,
            )
            .execute(transaction)
            .await?;
        }
        Ok(blocks)
    }
}

pub async fn diverse_days(transaction: &mut PgConnection, service: ServiceId) -> Result<BTreeSet<i64>> {
    let days = sqlx::query_scalar!("SELECT day FROM diverse_days WHERE service_id = $1", service.0);
    Ok(days.fetch_all(transaction).await?.into_iter().collect())
}

/// Notes the day if `stacks` show that it is diverse.
pub fn thinning(
    target: Target,
    is_coarse: bool,
    stacks: u64,
    diverse_days: &mut BTreeSet<i64>,
) -> Option<Thinning> {
    let (day, step) = (floor_to(target.bucket, DAY), target.tier.step());
    if step == FINEST_STEP {
        return None;
    }
    if stacks > DIVERSE_STACKS && step <= DAY {
        diverse_days.insert(day);
    }
    diverse_days.range(day..target.bucket + step).next()?;
    let share = if is_coarse { SERIES_SHARE } else { SUM_SHARE };
    Some(Thinning { share, seed: target.bucket as u64 ^ (target.owner_id as u64) << 32 })
}
