//! One scan for a function's own weight, and for the hot addresses that may be its.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flamekeep_profile::{Amount, Code, Frame, HotAddresses, SOURCE_LABEL, VERSION_LABEL, is_build_id};

use super::Question;
use super::calls::{CallSums, Calls, LineCost};
use crate::budget::Reservation;
use crate::query::costs::CostReader;
use crate::store::{Depth, Piece, Result, Totals};

const ADDRESS_BYTES: usize = 2 * size_of::<(u64, Amount)>();
const LINE_BYTES: usize = 2 * size_of::<((Arc<str>, u32), LineCost)>();
const VERSIONS_LISTED: usize = 10;

pub struct Gathered {
    question: Question,
    pub totals: Totals,
    pub calls: CallSums,
    /// Those that have a function of this name, each with whether that function's own code was sampled.
    pub modules: BTreeMap<Arc<str>, bool>,
    /// What ran in the function's code, by module. Packages are among these.
    module_weights: BTreeMap<Arc<str>, Amount>,
    /// The values of the `version` label under which its frames have lines.
    pub line_versions: BTreeSet<String>,
    pub addresses: HotAddresses,
    /// By build id.
    pub versions: BTreeMap<Arc<str>, BTreeSet<String>>,
    costs: CostReader,
    pub memory: Reservation,
}

impl Gathered {
    pub fn new(question: Question, memory: Reservation) -> Self {
        let (totals, calls, modules, module_weights, line_versions, addresses, versions, costs) =
            Default::default();
        Self {
            question,
            totals,
            calls,
            modules,
            module_weights,
            line_versions,
            addresses,
            versions,
            costs,
            memory,
        }
    }

    pub fn has_lines(&self) -> bool {
        self.calls.lines.keys().any(|&(_, line)| line > 0)
    }

    /// Those that have a function of this name: first that of the build which was asked for, then the heaviest.
    pub fn modules_in_order(&self) -> Vec<Arc<str>> {
        let build_id = self.question.build_id.as_deref();
        let asked = self.addresses.0.keys().find(|code| Some(&*code.build_id) == build_id);
        let mut modules = Vec::from_iter(self.module_weights.iter().filter(|(module, _)| !module.is_empty()));
        modules.sort_by_key(|&(module, own)| {
            (asked.is_none_or(|code| code.module != *module), Reverse(own.weight))
        });
        modules.into_iter().map(|(module, _)| module.clone()).collect()
    }

    pub fn add(&mut self, piece: &Piece<'_>) -> Result<()> {
        let Question { function, process, .. } = &self.question;
        self.totals.add(piece.totals);
        let cost = self.costs.matching(piece, |frame| function.matches(frame))?;
        let exact = (self.calls.own + cost.own, self.calls.total + cost.total);
        let mut calls = Calls::new(&self.question, &mut self.calls);
        if !cost.total.is_zero() {
            piece.stacks.walk(Depth::Lines, &mut calls)?;
        }
        let frames = calls.frames;
        // The figures are exact where the stacks are thinned, but they know no process.
        if process.is_none() {
            (self.calls.own, self.calls.total) = exact;
        }

        let mut note_version = |build_id: &Arc<str>| {
            let versions = self.versions.entry(build_id.clone()).or_default();
            if let Some(version) = piece.label(VERSION_LABEL).filter(|_| versions.len() < VERSIONS_LISTED) {
                versions.insert(version.to_owned());
            }
        };
        // Other profilers send a leaf's own address, where a collector sends its function's.
        let has_leaf_addresses =
            piece.addresses.0.is_empty() && piece.label(SOURCE_LABEL) != Some("collector");
        for (frame, amount) in frames {
            let frame @ Frame { module, source, address, .. } = piece.stacks.dictionary.frame(frame);
            *self.module_weights.entry(module.clone()).or_default() += amount;
            if !is_of_runtime(frame) {
                *self.modules.entry(module.clone()).or_default() |= !amount.is_zero();
            }
            if source.as_ref().is_some_and(|source| source.line > 0)
                && self.line_versions.len() < VERSIONS_LISTED
            {
                self.line_versions.extend(piece.label(VERSION_LABEL).map(str::to_owned));
            }
            if let Some(address) = address
                .as_ref()
                .filter(|it| has_leaf_addresses && !amount.is_zero() && is_build_id(&it.build_id))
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
        Ok(self.memory.grow_to(
            self.addresses.count() * ADDRESS_BYTES
                + (self.calls.lines.len() + self.calls.inlined_into.len()) * LINE_BYTES,
        )?)
    }
}

/// Its module is a package, even where a binary has the same name, as `node` does.
fn is_of_runtime(frame: &Frame) -> bool {
    const ENDINGS: [&str; 10] =
        [".py", ".java", ".kt", ".scala", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php"];
    let file = frame.source.as_ref().map_or("", |source| &source.file);
    file.starts_with("node:") || ENDINGS.iter().any(|ending| file.ends_with(ending))
}
