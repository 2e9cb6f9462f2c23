//! Where in the source an instruction is, and which calls were inlined there.

use std::rc::Rc;
use std::sync::Arc;

use flamekeep_profile::SourceLine;

use super::dwarf::Dwarf;
use super::go::GoLines;
use super::steps::Steps;
use super::{Binary, FileAddress, Flaw};

/// A function, and the line that it has reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub function: Arc<str>,
    pub source: SourceLine,
}

/// Reads a binary's tables as addresses ask for them. Its answers do not depend on what it has kept.
#[derive(Default)]
pub struct SourceMap {
    steps: Rc<Steps>,
    go: Option<Option<GoLines>>,
    dwarf: Option<Result<Option<Box<Dwarf>>, Flaw>>,
}

impl SourceMap {
    /// The function at an address and then each call that is inlined there, or nothing where the binary does
    /// not say. Also returns how many of `most_steps` it took: if all, the answer is incomplete.
    pub fn places(
        &mut self,
        binary: &Binary,
        address: FileAddress,
        most_steps: u64,
    ) -> (Result<Vec<Place>, Flaw>, u64) {
        let Self { steps, go, dwarf } = self;
        steps.allow(most_steps, || {
            if binary.go.as_ref().is_some_and(|table| table.function_start(binary.bytes(), address).is_some())
            {
                let lines = go.get_or_insert_with(|| GoLines::load(binary, steps)).as_ref();
                return Ok(lines.and_then(|it| it.places(binary, address, steps)).unwrap_or_default());
            }
            let dwarf = dwarf.get_or_insert_with(|| Ok(Dwarf::load(binary, steps)?.map(Box::new)));
            let dwarf = dwarf.as_mut().map_err(|flaw| *flaw)?.as_mut();
            Ok(dwarf.and_then(|it| it.places(address)).unwrap_or_default())
        })
    }

    /// What takes long to make again.
    pub fn index_bytes(&self) -> usize {
        let of_go = self.go.iter().flatten().map(GoLines::heap_bytes);
        of_go.chain(self.dwarf.iter().flatten().flatten().map(|it| it.index_bytes())).sum()
    }

    /// What `forget_details` frees.
    pub fn detail_bytes(&self) -> usize {
        self.dwarf.iter().flatten().flatten().map(|it| it.detail_bytes()).sum()
    }

    pub fn forget_details(&mut self) {
        self.dwarf.iter_mut().flatten().flatten().for_each(|it| it.forget_details());
    }
}

#[cfg(test)]
mod tests;
