//! Finds a function in each build of its module that has hot addresses.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use flamekeep_profile::symbols::SymbolLevel;
use flamekeep_profile::{Amount, CodeAddress, Frame};

use super::Question;
use super::gather::Gathered;
use super::instructions::Hot;
use crate::budget::Reservation;
use crate::store::{Part, Purpose, Result, Run, ServedBuild, Store};

/// Of a long range, only the builds in which the module weighs most are looked into.
const MOST_BUILDS: usize = 20;

#[derive(Default)]
pub struct Candidate {
    pub id: Arc<str>,
    pub module: Arc<str>,
    pub stored: Option<ServedBuild>,
    /// At first the module's, then the function's.
    pub hot: Hot,
    /// Those of `hot` that may have skidded.
    inexact: Vec<u64>,
    /// Each function of this name that has samples: a compiler may make several. Of its inlined copies, each run
    /// of instructions that has samples.
    pub ranges: Vec<Range<u64>>,
    /// Whether it was inlined somewhere, where only a build's lines can find it.
    needs_lines: bool,
}

impl Candidate {
    pub fn amount(&self) -> Amount {
        self.hot.values().copied().sum()
    }

    /// Whether the store could say where the function is in it, or that it has no samples there.
    pub fn is_known(&self) -> bool {
        let needed = if self.needs_lines { SymbolLevel::Lines } else { SymbolLevel::Names };
        !self.hot.is_empty() || self.stored.as_ref().is_some_and(|build| build.symbols() >= needed)
    }

    pub fn may_skid(&self) -> bool {
        self.inexact.iter().any(|address| self.hot.contains_key(address))
    }

    /// As its frames have it.
    pub fn name_of(&self, function: &Run) -> Arc<str> {
        let name =
            function.places.first().map(|place| place.function.clone()).filter(|name| !name.is_empty());
        let start = CodeAddress { offset: function.addresses.start, ..Default::default() };
        name.unwrap_or_else(|| Frame::unnamed(&self.module, Some(start)).name)
    }

    /// The function that each address leads to: the one that it is in, or that of its stub or slot.
    pub async fn callees(
        &self,
        store: &Store,
        build: &ServedBuild,
        addresses: BTreeSet<u64>,
        memory: &mut Reservation,
    ) -> Result<BTreeMap<u64, String>> {
        let links = store.runs(build, Part::Links, points(addresses.iter().copied()), memory).await?;
        let (mut names, mut local) = (BTreeMap::new(), BTreeMap::new());
        for address in addresses {
            let link = links.at(address).and_then(|run| run.places.first()).map(|place| &*place.function);
            let target =
                link.map_or(Some(address), |link| u64::from_str_radix(link.strip_prefix("0x")?, 16).ok());
            local.extend(target.map(|target| (address, target)));
            names.extend(link.filter(|_| target.is_none()).map(|name| (address, name.to_owned())));
        }
        let functions = store.runs(build, Part::Functions, points(local.values().copied()), memory).await?;
        let name = |(address, target)| Some((address, self.name_of(functions.at(target)?).to_string()));
        names.extend(local.into_iter().filter_map(name));
        Ok(names)
    }
}

/// Heaviest first, without those in which the function is known to have no samples.
pub async fn candidates(
    store: &Store,
    service: &str,
    question: &Question,
    gathered: &mut Gathered,
) -> Result<Vec<Candidate>> {
    let mut by_build: BTreeMap<(Arc<str>, Arc<str>), Candidate> = BTreeMap::new();
    for (code, amounts) in std::mem::take(&mut gathered.addresses.0) {
        if gathered.modules.get(&code.module) == Some(&true) {
            let new =
                || Candidate { id: code.build_id.clone(), module: code.module.clone(), ..Default::default() };
            let candidate = by_build.entry((code.build_id.clone(), code.module.clone())).or_insert_with(new);
            candidate.inexact.extend(amounts.keys().filter(|_| !code.is_exact));
            amounts
                .into_iter()
                .for_each(|(address, amount)| *candidate.hot.entry(address).or_default() += amount);
        }
    }
    let mut candidates: Vec<Candidate> = by_build.into_values().collect();
    candidates
        .sort_by_cached_key(|it| (question.build_id.as_deref() != Some(&it.id), Reverse(it.amount().weight)));
    candidates.truncate(MOST_BUILDS);

    let ids: Vec<&str> = candidates.iter().map(|it| &*it.id).collect();
    let stored = store.builds_for(service, &ids, Purpose::Annotation).await?;
    for candidate in &mut candidates {
        candidate.stored = stored.iter().find(|build| *build.id() == *candidate.id).cloned();
        let hot = std::mem::take(&mut candidate.hot);
        let Some(build) = &candidate.stored else { continue };
        let (memory, name) = (&mut gathered.memory, question.function.name.as_str());
        let functions = store.runs(build, Part::Functions, points(hot.keys().copied()), memory).await?;
        let mut in_callers = Vec::new();
        for function in functions.0 {
            let found = candidate.name_of(&function);
            if *found == *name {
                candidate.ranges.push(function.addresses);
            } else if gathered.calls.inlined_into.contains(&found) {
                in_callers.extend(hot.range(function.addresses).map(|(&address, _)| address));
            }
        }
        if !in_callers.is_empty() {
            let lines = store.runs(build, Part::Lines, points(in_callers.into_iter()), memory).await?;
            let copies =
                lines.0.into_iter().filter(|run| run.places.iter().any(|place| *place.function == *name));
            candidate.ranges.extend(copies.map(|run| run.addresses));
        }
        candidate.hot.extend(candidate.ranges.iter().flat_map(|range| hot.range(range.clone())));
        candidate.needs_lines = !gathered.calls.inlined_into.is_empty();
    }
    candidates.retain(|candidate| !candidate.is_known() || !candidate.hot.is_empty());
    candidates.sort_by_cached_key(|candidate| Reverse(candidate.amount().weight));
    Ok(candidates)
}

/// The build whose sources are those of the function's frames: the only one that ran as its module.
pub fn only_build(gathered: &Gathered) -> Option<Arc<str>> {
    let codes = gathered.addresses.0.keys().filter(|code| gathered.modules.contains_key(&code.module));
    let mut ids = codes.map(|code| &code.build_id);
    ids.next().filter(|first| ids.all(|id| id == *first)).cloned()
}

fn points(addresses: impl Iterator<Item = u64>) -> Vec<Range<u64>> {
    addresses.map(|address| address..address.saturating_add(1)).collect()
}
