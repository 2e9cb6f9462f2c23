//! The functions of a process, by the ids that outlast the moves of their objects.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::heap::{Heap, Object};
use super::names::Declared;
use super::positions::{Position, position_at};
use super::record::{FunctionId, SeenFunction};
use super::scripts::{Found, Script, Scripts};
use crate::location::{Function, Location};
use crate::runtimes::fields::Fields;
use crate::runtimes::functions::Declaration;
use crate::runtimes::reader::Thread;

/// In a `SharedFunctionInfo`, and in an `InterpreterData`.
const DATA: u64 = 8;
const ENTRY_BYTES: usize = 128;

pub struct ScriptFunction {
    pub id: FunctionId,
    function: Arc<Function>,
    script: Rc<Script>,
    start: u32,
    end: u32,
    /// Of its bytecode. Empty where V8 has not kept them.
    pub positions: Box<[u8]>,
    bytecode_length: u32,
}

impl ScriptFunction {
    /// 0 for a position that is not its own.
    pub fn line_of(&self, position: Position) -> u32 {
        // Its entry may have the place of its keyword, before its parameters.
        let place = position.offset().filter(|&place| place <= self.end);
        place.map_or(0, |place| self.script.line_at(place.max(self.start)))
    }

    pub fn first_line(&self) -> u32 {
        self.script.line_at(self.start)
    }

    /// `offset` is as the interpreter has it, from the tagged pointer to the bytecode's array.
    pub fn line_in_bytecode(&self, heap: Heap<'_>, offset: u32) -> Option<u32> {
        let offset = (offset.checked_add(1)?).saturating_sub(heap.at.bytecodes as u32);
        (offset < self.bytecode_length).then_some(())?;
        heap.memory.charge(8 * self.positions.len())?;
        Some(self.line_of(position_at(heap.at.node, &self.positions, offset)?))
    }

    pub fn at(&self, line: u32, is_inlined: bool) -> Location {
        Location::Runtime { function: self.function.clone(), line, is_inlined }
    }
}

pub struct KnownFunctions {
    known: HashMap<FunctionId, Rc<ScriptFunction>>,
    scripts: Scripts,
    bytes: usize,
}

impl KnownFunctions {
    pub fn new(scripts: Scripts) -> Self {
        Self { known: HashMap::default(), scripts, bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.scripts.bytes
    }

    pub fn knows(&self, id: FunctionId) -> bool {
        self.known.contains_key(&id)
    }

    pub fn seen(
        &mut self,
        heap: Heap<'_>,
        thread: &mut Thread<'_>,
        seen: SeenFunction,
    ) -> Option<Rc<ScriptFunction>> {
        let fits = |it: &&Rc<ScriptFunction>| seen.name_hash == 0 || seen.name_hash == it.script.name_hash;
        if let Some(function) = self.known.get(&seen.id).filter(fits) {
            return Some(function.clone());
        }
        let identified = Identified::of(heap, seen.id.thread, seen.shared).filter(|it| it.id == seen.id)?;
        self.read(heap, thread, &identified, seen.name_hash)
    }

    pub fn identified(
        &mut self,
        heap: Heap<'_>,
        thread: &mut Thread<'_>,
        identified: &Identified,
    ) -> Option<Rc<ScriptFunction>> {
        self.known.get(&identified.id).cloned().or_else(|| self.read(heap, thread, identified, 0))
    }

    fn read(
        &mut self,
        heap: Heap<'_>,
        thread: &mut Thread<'_>,
        &Identified { id, ref shared, script: ref found }: &Identified,
        name_hash: u32,
    ) -> Option<Rc<ScriptFunction>> {
        let declared = Declared::of(heap, shared)?;
        let bytecode = shared.word(DATA).and_then(|data| bytecode_in(heap, data));
        let positions =
            bytecode.as_ref().and_then(|it| heap.byte_array(it.word(heap.at.bytecode_positions)?));
        let (script, source) = self.scripts.get((heap, thread.process), id.thread, found, name_hash)?;
        let name = &declared.qualified(heap, &script, source, id.literal)?;
        found.still_has(heap, source)?;
        let function = thread.functions.declared(Declaration {
            name,
            package: &script.origin.package,
            file: &script.origin.file,
            start_line: script.line_at(declared.start),
        });
        let function = Rc::new(ScriptFunction {
            id,
            function,
            script,
            start: declared.start,
            end: declared.end,
            positions: positions.unwrap_or_default().into(),
            bytecode_length: bytecode.and_then(|it| it.count(8)).unwrap_or(0),
        });
        self.bytes += ENTRY_BYTES + function.positions.len();
        self.known.insert(id, function.clone());
        Some(function)
    }
}

/// A `SharedFunctionInfo` as it is now.
pub struct Identified {
    pub id: FunctionId,
    shared: Object,
    script: Found,
}

impl Identified {
    pub fn of(heap: Heap<'_>, thread: u64, pointer: u64) -> Option<Self> {
        let shared = heap.typed(pointer, heap.at.types.shared)?;
        let script = Found::of(heap, &shared)?;
        let id = FunctionId { thread, script: script.id, literal: shared.start.u32_at(heap.at.literal)? };
        Some(Self { id, shared, script })
    }
}

/// A function's bytecode may be behind its baseline code, and behind its own copy of the interpreter.
pub fn bytecode_in(heap: Heap<'_>, data: u64) -> Option<Object> {
    let types = &heap.at.types;
    let mut object = heap.object(data)?;
    for (kind, offset) in [(types.code, heap.at.code_data), (types.interpreter_data, DATA)] {
        if object.kind == kind {
            object = heap.object(object.word(offset)?)?;
        }
    }
    (object.kind == types.bytecode).then_some(object)
}

/// Empty for one that only the runtime calls.
pub fn builtin_name(heap: Heap<'_>, seen: SeenFunction) -> Option<String> {
    let shared = heap.typed(seen.shared, heap.at.types.shared)?;
    let name = shared.word(heap.at.name).filter(|&name| name as u32 == seen.id.literal)?;
    if name & 1 == 0 { Some(String::new()) } else { heap.string(heap.object(name)?) }
}
