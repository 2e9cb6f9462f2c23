//! One scan for a function's own weight, and for the hot addresses that may be its.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flamekeep_profile::view::{Stack, StackSink};
use flamekeep_profile::{
    Amount, Code, Frame, FrameId, HotAddresses, SOURCE_LABEL, VERSION_LABEL, is_build_id,
};
use hashbrown::HashMap;

use super::Question;
use crate::budget::Reservation;
use crate::query::costs::CostReader;
use crate::store::{Depth, Piece, Result, Totals};

const ADDRESS_BYTES: usize = 2 * size_of::<(u64, Amount)>();
const VERSIONS_LISTED: usize = 10;

pub struct Gathered {
    question: Question,
    pub totals: Totals,
    pub own: Amount,
    /// Those that have a function of this name at the end of a stack.
    pub modules: BTreeSet<Arc<str>>,
    /// As far as the profiles' own frames have lines.
    pub lines: BTreeMap<(Arc<str>, u32), Amount>,
    pub addresses: HotAddresses,
    /// By build id.
    pub versions: BTreeMap<Arc<str>, BTreeSet<String>>,
    costs: CostReader,
    pub memory: Reservation,
}

impl Gathered {
    pub fn new(question: Question, memory: Reservation) -> Self {
        let (totals, own, modules, lines, addresses, versions, costs) = Default::default();
        Self { question, totals, own, modules, lines, addresses, versions, costs, memory }
    }

    pub fn add(&mut self, piece: &Piece<'_>) -> Result<()> {
        let Question { function, process, .. } = &self.question;
        self.totals.add(piece.totals);
        let own = self.costs.matching(piece, |frame| function.matches(frame))?.own;
        let mut leaves = Leaves { question: &self.question, amounts: HashMap::new(), length: 0 };
        if !own.is_zero() {
            piece.stacks.walk(Depth::Lines, &mut leaves)?;
        }
        // The figure is exact where the stacks are thinned, but it knows no process.
        self.own += if process.is_some() { leaves.amounts.values().copied().sum() } else { own };

        let mut note_version = |build_id: &Arc<str>| {
            let versions = self.versions.entry(build_id.clone()).or_default();
            if let Some(version) = piece.label(VERSION_LABEL).filter(|_| versions.len() < VERSIONS_LISTED) {
                versions.insert(version.to_owned());
            }
        };
        // Other profilers send a leaf's own address, where a collector sends its function's.
        let has_leaf_addresses =
            piece.addresses.0.is_empty() && piece.label(SOURCE_LABEL) != Some("collector");
        for (frame, amount) in leaves.amounts {
            let Frame { module, source, address, .. } = piece.stacks.dictionary.frame(frame);
            self.modules.insert(module.clone());
            if let Some(source) = source.as_ref().filter(|source| source.line > 0) {
                *self.lines.entry((source.file.clone(), source.line)).or_default() += amount;
            }
            if let Some(address) =
                address.as_ref().filter(|it| has_leaf_addresses && is_build_id(&it.build_id))
            {
                note_version(&address.build_id);
                let code =
                    Code { build_id: address.build_id.clone(), module: module.clone(), ..Code::default() };
                *self.addresses.of(code).entry(address.offset).or_default() += amount;
            }
        }

        piece.addresses.add_to(&mut self.addresses, |code| {
            let is_wanted = function.module.as_ref().is_none_or(|module| *code.module == **module)
                && process.as_ref().is_none_or(|process| *code.process == **process);
            is_wanted.then(|| note_version(&code.build_id)).is_some()
        })?;
        Ok(self.memory.grow_to((self.addresses.count() + self.lines.len()) * ADDRESS_BYTES)?)
    }
}

/// The stacks that end in the function, by their last frame.
struct Leaves<'a> {
    question: &'a Question,
    amounts: HashMap<FrameId, Amount>,
    /// Of the last stack.
    length: usize,
}

impl StackSink for Leaves<'_> {
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        self.length = self.length.min(stack.shared());
        while stack.get(self.length).is_some() {
            self.length += 1;
        }
        let Question { function, process, .. } = self.question;
        if let Some((root, leaf)) = stack.get(0).zip(stack.get(self.length.saturating_sub(1)))
            && function.matches(stack.frame(leaf))
            && process.as_ref().is_none_or(|name| *stack.frame(root).name == **name)
        {
            *self.amounts.entry(leaf).or_default() += amount;
        }
        true
    }
}
