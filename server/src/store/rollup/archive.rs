//! Re-encodes daily rollups with a long-lived dictionary of their own, which lets the weekly ones go
//! with the hourly tier.

use flamekeep_profile::{Amount, FrameId, NodeId};
use hashbrown::HashMap;
use sqlx::PgConnection;

use super::merger::{Merger, Target};
use crate::clock::DAY;
use crate::offload::offload;
use crate::store::codec::pack;
use crate::store::dictionary::{Interner, Placed, Room, insert_chunk, open_dictionary, read_chunks};
use crate::store::{Dictionary, Generation, PackedStacks, Result, ServiceId, Store, StoreError};

const ARCHIVE_LIFETIME: i64 = 90 * DAY;

fn needs_archiving(target: &Target) -> bool {
    target.tier.step() == DAY && !target.generation.is_archive()
}

impl Store {
    /// Returns the interner that it used, if any, to be cached once the transaction has committed.
    pub(super) async fn archive(
        &self,
        transaction: &mut PgConnection,
        service: ServiceId,
        mut merger: Merger,
    ) -> Result<(Merger, Option<(Generation, Interner)>)> {
        let mut bounds: HashMap<Generation, u32> = HashMap::new();
        for ((target, _), parts) in merger.members.iter().filter(|((target, _), _)| needs_archiving(target)) {
            let bound = bounds.entry(target.generation).or_default();
            for stacks in &parts.stacks {
                *bound = PackedStacks(stacks).node_bound()?.max(*bound);
            }
        }
        let mut translators = HashMap::new();
        for (generation, bound) in bounds {
            match self.dictionary_with(transaction, service, generation, bound).await {
                Ok(source) => drop(translators.insert(generation, Translator::new(source))),
                // Its sums keep the damaged dictionary, and fail the queries that need their names.
                Err(error) => self.report_damage(transaction, service, &error.into_damage()?).await?,
            }
        }
        if translators.is_empty() {
            return Ok((merger, None));
        }
        let (archive, mut interner) = self.current_archive(transaction, service).await?;

        let (merger, interner, chunk) = offload(move || {
            interner.allow(Room::UNLIMITED);
            merger.sum()?;
            let moves =
                |target: &Target| needs_archiving(target) && translators.contains_key(&target.generation);
            let members: Vec<_> = merger.members.extract_if(.., |(target, _), _| moves(target)).collect();
            for ((target, key), mut parts) in members {
                let Some(translator) = translators.get_mut(&target.generation) else { continue };
                let stacks = translator.translate(&parts.stacks, &mut interner)?;
                let addresses = parts.addresses.pop().unwrap_or_default();
                merger.add(
                    Target { generation: archive, ..target },
                    key.series,
                    &parts.totals,
                    stacks,
                    addresses,
                );
            }
            let chunk = interner.take_additions();
            Ok::<_, StoreError>((merger, interner, chunk))
        })
        .await?;
        if let Some(chunk) = chunk {
            insert_chunk(transaction, service, archive, chunk).await?;
        }
        Ok((merger, Some((archive, interner))))
    }

    async fn current_archive(
        &self,
        transaction: &mut PgConnection,
        service: ServiceId,
    ) -> Result<(Generation, Interner)> {
        let now = self.clock.now();
        let newest = sqlx::query_scalar!(
            "SELECT min(generation) FROM dictionaries WHERE service_id = $1 AND generation < 0 AND closes_at > $2",
            service.0,
            now,
        );
        if let Some(generation) = newest.fetch_one(&mut *transaction).await?.map(Generation) {
            let interner = self.take_interner(service, generation);
            let known = interner.node_count();
            let catch_up = |interner: &mut Interner, chunk: &_| interner.catch_up(chunk, usize::MAX);
            match read_chunks(transaction, (service, generation), known..known, interner, catch_up).await {
                Ok(it) if it.dictionary_bytes() < self.options.dictionary_bytes => {
                    return Ok((generation, it));
                }
                Ok(_) => {}
                Err(error) => self.report_damage(transaction, service, &error.into_damage()?).await?,
            }
        }
        Ok((open_dictionary(transaction, service, true, now + ARCHIVE_LIFETIME).await?, Interner::default()))
    }
}

/// Remembers where the nodes and frames of one dictionary are in another.
struct Translator {
    source: Dictionary,
    nodes: Vec<Option<Placed>>,
    frames: Vec<Option<FrameId>>,
}

impl Translator {
    fn new(source: Dictionary) -> Self {
        let mut nodes = vec![None; source.node_count() as usize];
        nodes[0] = Some(Placed::Whole(NodeId::ROOT));
        Self { nodes, frames: vec![None; source.frame_count() as usize], source }
    }

    fn translate(&mut self, parts: &[Vec<u8>], interner: &mut Interner) -> Result<Vec<u8>> {
        let mut placed: Vec<(Placed, Amount)> = Vec::new();
        let mut unknown = Vec::new();
        for stacks in parts {
            PackedStacks(stacks).for_each(|mut node, amount| {
                let mut place = loop {
                    match self.nodes[node.index()] {
                        Some(place) => break place,
                        None => unknown.push(node),
                    }
                    node = self.source.node(node).0;
                };
                for node in unknown.drain(..).rev() {
                    let frame = self.source.node(node).1;
                    place = interner.place_under(
                        place,
                        self.source.frame(frame),
                        &mut self.frames[frame.index()],
                        true,
                    );
                    self.nodes[node.index()] = Some(place);
                }
                placed.push((place, amount));
            })?;
        }
        Ok(pack(&interner.leaves(&placed)))
    }
}
