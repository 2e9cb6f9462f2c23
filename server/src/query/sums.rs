//! Adds up a scan's stacks, by group and by dictionary.

use std::collections::BTreeMap;

use flamekeep_profile::{Amount, NodeId};

use crate::budget::Reservation;
use crate::clock::TimeRange;
use crate::offload::offload;
use crate::store::{
    Coverage, Dictionary, Generation, Grain, PackedStacks, Piece, Result, Selected, StackSums, Totals,
};

pub type Stacks = Vec<(NodeId, Amount)>;

pub struct Sums<Key> {
    pub totals: BTreeMap<Key, Totals>,
    pub parts: Vec<Part>,
    pub coverage: Coverage,
    pub memory: Reservation,
}

/// What one dictionary names.
pub struct Part {
    pub generation: Generation,
    pub dictionary: Dictionary,
    /// In the order of the groups' keys.
    pub stacks: Vec<Stacks>,
}

/// A piece that `key` gives no key is left out.
pub async fn sum_stacks<Key: Ord + Send + 'static>(
    selected: &Selected,
    range: TimeRange,
    grain: Grain,
    memory: Reservation,
    mut key: impl FnMut(&Piece<'_>) -> Option<Key> + Send + 'static,
) -> Result<Sums<Key>> {
    let piles = Piles { groups: BTreeMap::new(), dictionaries: BTreeMap::new(), memory };
    let fold = move |piles: &mut Piles<Key>, piece: Piece<'_>| {
        key(&piece).map_or(Ok(()), |key| piles.add(key, &piece))
    };
    let (piles, coverage) = selected.scan(range, Grain { with_stacks: true, ..grain }, piles, fold).await?;
    offload(move || piles.into_sums(coverage)).await
}

struct Piles<Key> {
    groups: BTreeMap<Key, (Totals, BTreeMap<Generation, Pile>)>,
    dictionaries: BTreeMap<Generation, Dictionary>,
    memory: Reservation,
}

impl<Key: Ord> Piles<Key> {
    fn add(&mut self, key: Key, piece: &Piece<'_>) -> Result<()> {
        let known = self.dictionaries.entry(piece.generation).or_default();
        if known.node_count() < piece.dictionary.node_count() {
            // The cache may drop a dictionary that a query still holds.
            self.memory.grow(piece.dictionary.bytes() - known.bytes())?;
            *known = piece.dictionary.clone();
        }
        let (totals, piles) = self.groups.entry(key).or_default();
        totals.add(piece.totals);
        let pile = piles.entry(piece.generation).or_default();
        let before = pile.bytes();
        pile.add(piece.stacks, known.node_count() as usize)?;
        Ok(self.memory.grow(pile.bytes() - before)?)
    }

    fn into_sums(mut self, coverage: Coverage) -> Result<Sums<Key>> {
        let mut parts = Vec::new();
        let mut spare = StackSums::default();
        for (generation, dictionary) in self.dictionaries {
            let mut stacks = Vec::with_capacity(self.groups.len());
            for (totals, piles) in self.groups.values_mut() {
                let pile = piles.remove(&generation).unwrap_or_default();
                self.memory.shrink(pile.bytes());
                let of_group = pile.into_stacks(&mut spare)?;
                self.memory.grow(size_of_val(of_group.as_slice()))?;
                let unnamed = &mut totals.quality.unnamed_weight;
                *unnamed = unnamed.saturating_sub(dictionary.weight_named_late(of_group.iter().copied()));
                stacks.push(of_group);
            }
            parts.push(Part { generation, dictionary, stacks });
        }
        let totals = self.groups.into_iter().map(|(key, (totals, _))| (key, totals)).collect();
        Ok(Sums { totals, parts, coverage, memory: self.memory })
    }
}

/// One group's stacks in one dictionary. Sums take memory by the size of the dictionary, so parts
/// are left packed until they would take as much.
#[derive(Default)]
struct Pile {
    parts: Vec<Vec<u8>>,
    part_bytes: usize,
    sums: Option<StackSums>,
}

impl Pile {
    fn add(&mut self, stacks: PackedStacks<'_>, node_count: usize) -> Result<()> {
        if self.sums.is_none() && self.part_bytes + stacks.0.len() < node_count {
            self.part_bytes += stacks.0.len() + size_of::<Vec<u8>>();
            self.parts.push(stacks.0.to_vec());
            return Ok(());
        }
        self.sums.get_or_insert_default().add_packed(stacks)
    }

    fn bytes(&self) -> usize {
        self.part_bytes + self.sums.as_ref().map_or(0, StackSums::bytes)
    }

    fn into_stacks(mut self, spare: &mut StackSums) -> Result<Stacks> {
        let sums = self.sums.as_mut().unwrap_or(spare);
        self.parts.iter().try_for_each(|part| sums.add_packed(PackedStacks(part)))?;
        let stacks = sums.iter().collect();
        spare.clear();
        Ok(stacks)
    }
}
