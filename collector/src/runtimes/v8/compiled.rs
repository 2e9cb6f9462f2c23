//! The code that V8's compilers have made: from an instruction to its line, and the functions inlined there.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::functions::{Identified, KnownFunctions, ScriptFunction, bytecode_in};
use super::heap::{Heap, Object, is_pointer, small_integer};
use super::positions::{Position, baseline_offsets, entries, position_at};
use super::record::{CODE_BYTES, SeenCode, hash};
use crate::location::Location;
use crate::runtimes::fields::Fields;
use crate::runtimes::reader::Thread;

const PAGE: u64 = 4096;
/// How far before an instruction the head of its code is looked for.
const MOST_PAGES: u64 = 256;
/// Memory with more that looks like the head of an object holds no code.
const MOST_OTHER_HEADS: u32 = 32;
// In a `Code`.
const INSTRUCTION_START: u64 = 40;
const KIND: u32 = 15;
const MOST_INLININGS: usize = 1024;
const ENTRY_BYTES: usize = 160;

/// The first words of an `InstructionStream`: its map, and its `Code`.
type Head = [u8; 16];

struct Compiled {
    head: Head,
    size: u32,
    /// Where its table of positions was. Code that is made again may get the same other addresses.
    table_address: u64,
    function: Rc<ScriptFunction>,
    body: Body,
}

enum Body {
    /// Each line, from an offset on.
    Baseline(Box<[(u32, u32)]>),
    Optimised {
        positions: Box<[u8]>,
        /// Where each inlined call is, and what it calls.
        inlinings: Box<[(Position, Option<Rc<ScriptFunction>>)]>,
        /// From here on are the exits for deoptimisation, which have no positions.
        exits: u32,
    },
}

pub struct Context<'a, 't> {
    pub heap: Heap<'a>,
    pub thread: &'a mut Thread<'t>,
    pub functions: &'a mut KnownFunctions,
    pub bytecode_sizes: &'a [u8],
}

#[derive(Default)]
pub struct CompiledCodes {
    /// By their first instruction.
    known: BTreeMap<u64, Compiled>,
    pub bytes: usize,
}

impl CompiledCodes {
    /// Innermost first. `None` unless the code is the function's, and is still what the walker saw.
    pub fn locate(
        &mut self,
        context: &mut Context<'_, '_>,
        function: &Rc<ScriptFunction>,
        code: SeenCode,
        is_return: bool,
    ) -> Option<Vec<Location>> {
        let (heap, address) = (context.heap, code.pc.checked_sub(is_return.into())?);
        let before: [u8; CODE_BYTES] = heap.memory.array(code.pc.checked_sub(CODE_BYTES as u64)?)?;
        (hash(&before) == code.hash).then_some(())?;
        let known = self.known.range(..=address).next_back().filter(|&(&start, known)| {
            address - start < known.size.into()
                && known.function.id == function.id
                && heap.memory.array(start - heap.at.instructions) == Some(known.head)
                && known.head.u64_at(8).and_then(|code| heap.typed(code, heap.at.types.code)).is_some_and(
                    |code| {
                        (code.start.u32_at(heap.at.code_size), code.word(heap.at.code_positions))
                            == (Some(known.size), Some(known.table_address))
                    },
                )
        });
        let start = match known {
            Some((&start, _)) => start,
            None => self.read(context, function, address)?,
        };
        let known = self.known.get(&start)?;
        heap.memory.charge(8 * known.bytes())?;
        Some(known.frames(context, (address - start) as u32))
    }

    fn read(
        &mut self,
        context: &mut Context<'_, '_>,
        function: &Rc<ScriptFunction>,
        address: u64,
    ) -> Option<u64> {
        let (heap, at) = (context.heap, context.heap.at);
        let (stream, head) = head_before(heap, address)?;
        let (start, code) = (stream + at.instructions, heap.typed(head.u64_at(8)?, at.types.code)?);
        let size = code.start.u32_at(at.code_size).filter(|_| code.word(INSTRUCTION_START) == Some(start))?;
        (address.checked_sub(start)? < size.into()).then_some(())?;
        let table_address = code.word(at.code_positions)?;
        let table = heap.byte_array(table_address)?;
        let body = match code.start.u32_at(at.code_flags)? & KIND {
            kind if kind == at.baseline_kind => baseline(context, function, &code, &table)?,
            kind if kind > at.baseline_kind => optimised(context, function, &code, table)?,
            _ => return None,
        };
        let compiled = Compiled { head, size, table_address, function: function.clone(), body };
        self.bytes += compiled.bytes();
        while let Some((&old, _)) = self.known.range(start..start + u64::from(size)).next() {
            self.bytes -= self.known.remove(&old)?.bytes();
        }
        self.known.insert(start, compiled);
        Some(start)
    }
}

impl Compiled {
    fn frames(&self, context: &mut Context<'_, '_>, offset: u32) -> Vec<Location> {
        let only = |line| vec![self.function.at(line, false)];
        let (positions, inlinings) = match &self.body {
            Body::Baseline(lines) => {
                let passed = &lines[..lines.partition_point(|&(start, _)| start <= offset)];
                return only(passed.last().map_or(0, |&(_, line)| line));
            }
            Body::Optimised { exits, .. } if offset > *exits => return only(0),
            Body::Optimised { positions, inlinings, .. } => (positions, inlinings),
        };
        let Some(mut position) = position_at(context.heap.at.node, positions, offset) else {
            return only(if positions.is_empty() { 0 } else { self.function.first_line() });
        };
        let mut frames = Vec::new();
        while let Some(inlining) = position.inlining() {
            let Some((call, function)) = inlinings.get(inlining).filter(|_| frames.len() < inlinings.len())
            else {
                return only(0);
            };
            frames.push(match function {
                Some(function) => function.at(function.line_of(position), true),
                None => context.thread.functions.unnamed(super::MODULE),
            });
            position = *call;
        }
        frames.push(self.function.at(self.function.line_of(position), false));
        frames
    }

    fn bytes(&self) -> usize {
        ENTRY_BYTES
            + match &self.body {
                Body::Baseline(lines) => size_of_val(&**lines),
                Body::Optimised { positions, inlinings, .. } => positions.len() + size_of_val(&**inlinings),
            }
    }
}

/// Code is an object like any other, so it starts with its map.
fn head_before(heap: Heap<'_>, address: u64) -> Option<(u64, Head)> {
    let (mut end, mut others) = (address & !15, 0);
    for _ in 0..MOST_PAGES {
        let start = end.checked_sub(1)? & !(PAGE - 1);
        let bytes = heap.memory.bytes(start, end - start, PAGE as usize)?;
        for (index, head) in bytes.as_chunks().0.iter().enumerate().rev() {
            let map = head.u64_at(0)?;
            if is_pointer(map) && is_pointer(head.u64_at(8)?) {
                if heap.type_of(map) == Some(heap.at.types.instruction_stream) {
                    return Some((start + 16 * index as u64, *head));
                }
                others += 1;
                (others <= MOST_OTHER_HEADS).then_some(())?;
            }
        }
        end = start;
    }
    None
}

fn baseline(
    context: &Context<'_, '_>,
    function: &ScriptFunction,
    code: &Object,
    table: &[u8],
) -> Option<Body> {
    let heap = context.heap;
    let bytecode = bytecode_in(heap, code.word(heap.at.code_data)?)?;
    // Only its bytecode tells whose code it is.
    let own_positions = heap.byte_array(bytecode.word(heap.at.bytecode_positions)?).unwrap_or_default();
    (*own_positions == *function.positions || function.positions.is_empty()).then_some(())?;
    let bytecodes = heap.content(&bytecode, heap.at.bytecodes)?;
    let mut positions = entries(heap.at.node, &function.positions).peekable();
    let mut lines = Vec::new();
    for (start, offset) in baseline_offsets(table, &bytecodes, context.bytecode_sizes) {
        let passed = std::iter::from_fn(|| positions.next_if(|&(from, _)| from <= offset.into())).last();
        lines.extend(passed.map(|(_, position)| (start, function.line_of(position))));
    }
    if !lines.is_empty() {
        lines.insert(0, (0, function.first_line()));
    }
    lines.dedup_by_key(|&mut (_, line)| line);
    Some(Body::Baseline(lines.into()))
}

fn optimised(
    context: &mut Context<'_, '_>,
    function: &Rc<ScriptFunction>,
    code: &Object,
    positions: Vec<u8>,
) -> Option<Body> {
    let (heap, at, thread) = (context.heap, context.heap.at, function.id.thread);
    let data = heap.object(code.word(at.code_data)?)?;
    // Code that can never be deoptimised has no such data.
    if data.count(8)? == 0 {
        return None;
    }
    let mut own = heap.element(&data, at.inlinings - 1)?;
    if at.node >= 24 {
        own = heap.object(own)?.word(8)?;
    }
    (Identified::of(heap, thread, own)?.id == function.id).then_some(())?;
    let exits = small_integer(heap.element(&data, at.inlinings + 1)?)? as u32;
    let literals = heap.object(heap.element(&data, at.literals)?)?;
    let calls = heap.byte_array(heap.element(&data, at.inlinings)?)?;
    let mut by_index = BTreeMap::from([(u32::MAX, Some(function.clone()))]);
    let inlinings = calls.as_chunks::<16>().0.iter().take(MOST_INLININGS).map(|call| {
        let index = call.u32_at(8)?;
        let called = by_index.entry(index).or_insert_with(|| {
            // The pointer may be weak, which its second bit says.
            let identified = Identified::of(heap, thread, heap.element(&literals, index.into())? & !2)?;
            context.functions.identified(heap, context.thread, &identified)
        });
        Some((Position(call.u64_at(0)?), called.clone()))
    });
    Some(Body::Optimised { positions: positions.into(), inlinings: inlinings.collect::<Option<_>>()?, exits })
}
