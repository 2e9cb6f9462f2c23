//! One scan for a function's own weight, and for the hot addresses that may be its.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flamekeep_profile::{
    Amount, Code, Frame, FrameId, HotAddresses, NodeId, SOURCE_LABEL, VERSION_LABEL, is_build_id,
};
use hashbrown::HashMap;

use super::Question;
use crate::budget::Reservation;
use crate::store::{Dictionary, Generation, Piece, Result, Totals};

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
    /// For each dictionary, whether each of its frames is the function.
    matches: HashMap<Generation, Vec<bool>>,
    pub memory: Reservation,
}

impl Gathered {
    pub fn new(question: Question, memory: Reservation) -> Self {
        let (totals, own, modules, lines, addresses, versions, matches) = Default::default();
        Self { question, totals, own, modules, lines, addresses, versions, matches, memory }
    }

    pub fn add(&mut self, piece: &Piece<'_>) -> Result<()> {
        let Question { function, process, .. } = &self.question;
        let dictionary = piece.dictionary;
        let matches = self.matches.entry(piece.generation).or_default();
        let unseen = (matches.len() as u32..dictionary.frame_count()).map(FrameId);
        matches.extend(unseen.map(|frame| function.matches(dictionary.frame(frame))));

        let mut note_version = |build_id: &Arc<str>| {
            let versions = self.versions.entry(build_id.clone()).or_default();
            if let Some(version) = piece.label(VERSION_LABEL).filter(|_| versions.len() < VERSIONS_LISTED) {
                versions.insert(version.to_owned());
            }
        };
        // Other profilers send a leaf's own address, where a collector sends its function's.
        let has_leaf_addresses =
            piece.addresses.0.is_empty() && piece.label(SOURCE_LABEL) != Some("collector");
        let mut totals = piece.totals.clone();
        piece.stacks.for_each(|leaf, amount| {
            let named_late = dictionary.weight_named_late([(leaf, amount)]);
            totals.quality.unnamed_weight = totals.quality.unnamed_weight.saturating_sub(named_late);
            let frame = dictionary.node(leaf).1;
            let is_of_process = || process.as_ref().is_none_or(|name| *root(dictionary, leaf).name == **name);
            if leaf == NodeId::ROOT || !matches[frame.index()] || !is_of_process() {
                return;
            }
            let Frame { module, source, address, .. } = dictionary.frame(frame);
            self.own += amount;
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
        })?;
        self.totals.add(&totals);

        piece.addresses.add_to(&mut self.addresses, |code| {
            let is_wanted = function.module.as_ref().is_none_or(|module| *code.module == **module)
                && process.as_ref().is_none_or(|process| *code.process == **process);
            is_wanted.then(|| note_version(&code.build_id)).is_some()
        })?;
        Ok(self.memory.grow_to((self.addresses.count() + self.lines.len()) * ADDRESS_BYTES)?)
    }
}

fn root(dictionary: &Dictionary, mut node: NodeId) -> &Frame {
    loop {
        match dictionary.node(node) {
            (NodeId::ROOT, frame) => return dictionary.frame(frame),
            (parent, _) => node = parent,
        }
    }
}
