//! From what the walker saw of a frame to its function and line.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use super::RubyBuild;
use super::classes::Classes;
use super::gc::{Epoch, Since};
use super::names;
use super::objects::{CODE, Heap, METHOD_ENTRY};
use super::record::{C_METHOD, ControlFrame, Scope, Toplevel};
use super::sequence::{Lines, Sequence};
use super::sources::Sources;
use super::symbols::Symbols;
use crate::location::Function;
use crate::runtimes::fields::Fields;
use crate::runtimes::functions::Declaration;
use crate::runtimes::reader::Thread;

/// With the room that its table keeps free.
const ENTRY_BYTES: usize = 160;

#[derive(PartialEq, Eq, Hash)]
enum Key {
    /// Two classes can share a definition, and its blocks have its number.
    Method { serial: u64, owner: u64, code: u64, blocks: u8 },
    /// A hash of all that was seen of it.
    Other(u64),
}

pub struct Known {
    pub function: Arc<Function>,
    pub lines: Lines,
    /// The address of its C function, if that is in an extension.
    pub extension: Option<u64>,
}

pub struct Codes {
    build: Rc<RubyBuild>,
    symbols: Symbols,
    sources: Sources,
    known: HashMap<Key, Known>,
    hasher: RandomState,
    bytes: usize,
    /// Where the instructions of some code are.
    pub instructions: Option<u64>,
}

/// A method entry and its definition.
#[derive(PartialEq)]
struct Method {
    owner: u64,
    /// Its instruction sequence, or its C function.
    body: u64,
    name: u64,
}

impl Codes {
    pub fn new(build: Rc<RubyBuild>, symbols: Symbols) -> Self {
        let (sources, known, hasher) = Default::default();
        Self { build, symbols, sources, known, hasher, bytes: 0, instructions: None }
    }

    pub fn find(
        &mut self,
        thread: &mut Thread<'_>,
        frame: &ControlFrame<'_>,
        epoch: Epoch,
    ) -> Option<&Known> {
        let (code, blocks) = (if frame.kind == C_METHOD { 0 } else { frame.code }, frame.blocks);
        let key = match frame.scope {
            Scope::Method { serial, owner, .. } => Key::Method { serial, owner, code, blocks },
            Scope::Other(ref toplevel) => Key::Other(self.hasher.hash_one((toplevel, blocks))),
            Scope::Unknown => return None,
        };
        if self.known.contains_key(&key) {
            return self.known.get(&key);
        }
        let known = match frame.scope {
            Scope::Method { serial, entry, .. } => self.read_method(thread, frame, entry, serial, epoch)?,
            Scope::Other(ref toplevel) => self.read_toplevel(thread, frame, toplevel)?,
            Scope::Unknown => return None,
        };
        self.bytes += ENTRY_BYTES + known.lines.bytes();
        Some(self.known.entry(key).or_insert(known))
    }

    fn read_method(
        &mut self,
        thread: &mut Thread<'_>,
        frame: &ControlFrame<'_>,
        entry: u64,
        serial: u64,
        epoch: Epoch,
    ) -> Option<Known> {
        let (build, process) = (&*self.build, thread.process);
        let heap = &Heap::new(&process.memory, &build.layout);
        let method = Method::at(heap, entry, serial)?;
        let vm = build.vm.map(|vm| process.address_of(vm));
        let class = Classes { heap, symbols: &mut self.symbols, vm }.prefix(method.owner)?;
        let name = &names::of_method(&class, &self.symbols.name(heap, method.name)?, frame.blocks);
        let sequence = if frame.kind == C_METHOD { None } else { Some(Sequence::at(heap, frame.code)?) };
        let (path, lines) = match &sequence {
            Some(sequence) => {
                let found = (Some(sequence.path(heap)?), sequence.lines(heap).unwrap_or_default());
                heap.check_again(frame.code, CODE).map(|()| found)?
            }
            None => Default::default(),
        };

        // The entry has kept all of that alive, if it has not been garbage itself.
        let since = build.gc.since(heap.memory, epoch)?;
        (Method::at(heap, entry, serial)? == method).then_some(())?;
        (since != Since::Sweeping || !heap.saw_new.get()).then_some(())?;
        let has_not_moved = |it: &Sequence| {
            since == Since::NoCollection || it.holds(frame.pc) || it.outermost(heap) == Some(method.body)
        };
        sequence.as_ref().is_none_or(has_not_moved).then_some(())?;

        let is_outside = |&address: &u64| !build.is_code(process, address);
        let extension = Some(method.body).filter(|_| sequence.is_none()).filter(is_outside);
        let (package, file) = match (path, extension) {
            (Some(path), _) => self.sources.of_file(process, path),
            (None, Some(address)) => (self.sources.package_at(process, address)?, ""),
            (None, None) => (super::sources::STANDARD, ""),
        };
        let start_line = sequence.as_ref().map_or(0, |it| it.first_line);
        let function = thread.functions.declared(Declaration { name, package, file, start_line });
        self.instructions = sequence.map(|it| it.instructions).or(self.instructions);
        Some(Known { function, lines, extension })
    }

    /// Its name was copied at the sample. It has lines only if it is still there.
    fn read_toplevel(
        &mut self,
        thread: &mut Thread<'_>,
        frame: &ControlFrame<'_>,
        seen: &Toplevel<'_>,
    ) -> Option<Known> {
        let heap = &Heap::new(&thread.process.memory, &self.build.layout);
        let (label, path) = (seen.label.decode()?, seen.path.decode()?);
        let start_line = heap.layout.first_line(seen.first_line);
        let sequence = Sequence::at(heap, frame.code).filter(|it| {
            (it.instructions, it.size, it.first_line) == (seen.instructions, seen.size, start_line)
                && it.label(heap).is_some_and(|now| now == label)
                && it.path(heap).is_some_and(|now| now == path)
        });
        let lines = sequence.as_ref().and_then(|it| it.lines(heap)).unwrap_or_default();
        self.instructions = sequence.map(|it| it.instructions).or(self.instructions);
        let (package, file) = self.sources.of_file(thread.process, path);
        let name = &names::of_toplevel(seen.kind, &label, file, frame.blocks);
        let function = thread.functions.declared(Declaration { name, package, file, start_line });
        Some(Known { function, lines, extension: None })
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.symbols.bytes + self.sources.bytes
    }

    pub fn clear(&mut self) {
        (self.known, self.sources, self.bytes) = Default::default();
        self.symbols.clear();
    }
}

impl Method {
    fn at(heap: &Heap<'_>, entry: u64, serial: u64) -> Option<Self> {
        let entry = heap.of_kind(entry, METHOD_ENTRY)?.start;
        let definition = heap.memory.array::<48>(entry.u64_at(16)?)?;
        (definition.u64_at(40)? == serial).then_some(())?;
        Some(Self { owner: entry.u64_at(32)?, body: definition.u64_at(8)?, name: definition.u64_at(32)? })
    }
}
