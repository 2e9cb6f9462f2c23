//! Joins the walker's frames with the native ones, in call order.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use super::heap::is_pointer;
use super::record::{Kind, Record, SeenCode, SeenFrame, SeenFunction};
use super::sites::{Place, Sites, own_function};
use super::{MODULE, V8Build};
use crate::location::{Location, UserStack};
use crate::process::Code;
use crate::runtimes::reader::{Cursor, Process, Reader, Step, Thread};
use crate::sample::Stack;
use crate::sources::bpf::Walker;

/// While new functions keep turning up, they are read before the collector is likely to have moved them.
const BUSY_PATIENCE: Duration = Duration::from_millis(50);
const CALM_SAMPLES: u32 = 20;
const MOST_COPIES: usize = 256;

pub struct V8Reader {
    build: Rc<V8Build>,
    sites: Sites,
    /// How far from the file's addresses the builtins are. Each heap maps them again, near its own code.
    copies: RefCell<Vec<u64>>,
    /// Where in the record this sample's next frame is.
    passed: usize,
    is_leaf_native: bool,
    /// In a row, that have had no new function, and the count of misses before them.
    calm_samples: (u32, u64),
}

impl V8Reader {
    pub(super) fn new(build: Rc<V8Build>, process: &Process) -> Self {
        let (sites, copies) = (Sites::new(build.clone()), vec![process.bias].into());
        Self { build, sites, copies, passed: 0, is_leaf_native: false, calm_samples: (0, 0) }
    }

    fn is_in_copy(&self, address: u64, bias: u64) -> bool {
        self.build.natives.builtins.contains(&address.wrapping_sub(bias))
    }

    fn is_builtin(&self, code: SeenCode) -> bool {
        self.copies.borrow().iter().any(|&bias| self.is_in_copy(code.pc, bias))
    }

    /// Adds the record's frames up to one that native code has called, and returns its frame pointer.
    fn add_run(
        &mut self,
        thread: &mut Thread<'_>,
        record: Record<'_>,
        frames: &mut Vec<Location>,
    ) -> Option<u64> {
        loop {
            let SeenFrame { fp, code, kind, next } = record.frame(self.passed)?;
            let is_leaf = self.passed == 0 && code.pc == record.leaf_codes()[0].pc;
            self.passed = next;
            let types = &self.build.layout.frames;
            let is_among = |set: u64, kind| set.checked_shr(kind).is_some_and(|it| it & 1 != 0);
            match kind {
                Kind::Typed(kind) if is_among(types.wasm, kind) => frames.push(Location::Jit(code.pc)),
                Kind::Typed(kind) => {
                    frames.extend(is_among(types.regexp, kind).then(|| own_function(thread, "<regexp>")));
                    return Some(fp);
                }
                Kind::Script { function: None, .. } => frames.push(thread.functions.unnamed(MODULE)),
                Kind::Script { function: Some(function), bytecode_offset } => {
                    let is_compiled = match is_leaf {
                        true => self.add_leaf(thread, record, function, frames),
                        false => self.add_compiled(thread, function, (code, true), frames),
                    };
                    let place = if function.id.script == 0 {
                        Place::Builtin
                    } else {
                        Place::Bytecode(bytecode_offset)
                    };
                    if !is_compiled && !self.sites.add(thread, function, place, frames) {
                        frames.push(thread.functions.unnamed(MODULE));
                    }
                }
            }
        }
    }

    /// The thread may be in a function that has no frame: then the innermost frame is its caller's.
    fn add_leaf(
        &mut self,
        thread: &mut Thread<'_>,
        record: Record<'_>,
        function: SeenFunction,
        frames: &mut Vec<Location>,
    ) -> bool {
        let [running, returns @ ..] = record.leaf_codes();
        if !self.is_leaf_native {
            if self.add_compiled(thread, function, (running, false), frames) {
                return true;
            }
            self.add_frameless(thread, record, frames);
        }
        returns
            .into_iter()
            .any(|code| code.follows_call && self.add_compiled(thread, function, (code, true), frames))
    }

    fn add_frameless(&mut self, thread: &mut Thread<'_>, record: Record<'_>, frames: &mut Vec<Location>) {
        let running = (record.leaf_codes()[0], false);
        record.leaf_functions().any(|function| self.add_compiled(thread, function, running, frames));
    }

    fn add_compiled(
        &mut self,
        thread: &mut Thread<'_>,
        function: SeenFunction,
        (code, is_return): (SeenCode, bool),
        frames: &mut Vec<Location>,
    ) -> bool {
        function.id.script != 0
            && code.hash != 0
            && !self.is_builtin(code)
            && self.sites.add(thread, function, Place::Compiled { code, is_return }, frames)
    }

    /// For a stack that the unwinder could not follow as far as the walker did.
    fn add_rest(&mut self, thread: &mut Thread<'_>, record: Record<'_>, stack: &mut UserStack) {
        let frames = &mut stack.frames;
        let named =
            frames.iter().rposition(|it| matches!(it, Location::Runtime { .. })).map_or(0, |at| at + 1);
        let first_own = frames[named..].iter().position(|frame| match frame {
            Location::Binary(binary, address) => self.build.natives.is_builtin(binary, *address),
            other => matches!(other, Location::Jit(_)),
        });
        match first_own {
            Some(at) => frames.truncate(named + at),
            // The walker has come upon frames that earlier calls left behind.
            None if stack.is_whole => return,
            None if frames.last().is_none_or(|last| self.build.natives.only_starts(last)) => {}
            None => frames.push(thread.functions.unnamed("")),
        }
        while self.add_run(thread, record, frames).is_some() {}
        stack.is_whole = record.is_whole;
    }
}

impl Reader for V8Reader {
    fn walker(&self) -> Option<Walker> {
        Some(Walker { name: "v8", settings: self.build.layout.settings() })
    }

    fn owns(&self, address: u64, code: Code<'_>) -> bool {
        let mut copies = self.copies.borrow_mut();
        match code {
            Code::Jit => copies.retain(|&bias| !self.is_in_copy(address, bias)),
            Code::Binary(binary, in_file) if self.build.natives.is_builtin(binary, in_file) => {
                let bias = address.wrapping_sub(in_file.0);
                if !copies.contains(&bias) {
                    copies.insert(0, bias);
                    copies.truncate(MOST_COPIES);
                }
            }
            _ => return false,
        }
        true
    }

    fn step(&mut self, thread: &mut Thread<'_>, cursor: &mut Cursor, frames: &mut Vec<Location>) -> Step {
        let Some(record) = thread.walked.and_then(Record::of) else { return Step::Native };
        let (stack, abi) = (thread.stack, thread.stack.abi);
        // A signal's handler has interrupted other code than the leaf.
        let is_leaf = cursor.is_interrupted && cursor.registers[abi.sp] == stack.start;
        self.is_leaf_native = !is_leaf;
        // Native frames can look like V8's.
        let is_native = |frame: &SeenFrame| !is_leaf && frame.fp < cursor.registers[abi.sp];
        while let Some(frame) = record.frame(self.passed).filter(is_native) {
            self.passed = frame.next;
        }
        let Some(first) = record.frame(self.passed) else { return Step::Native };
        if !cursor.is_interrupted && has_script_frame(stack, cursor.registers[abi.fp], first.fp) {
            frames.push(thread.functions.unnamed(MODULE));
        }
        if is_leaf && first.code.pc != record.leaf_codes()[0].pc {
            self.add_frameless(thread, record, frames);
        }
        // Beyond the copy of the stack, the native frames between two runs are unknown.
        while let Some(fp) = self.add_run(thread, record, frames) {
            if let (Some(caller), Some(pc)) = (stack.read(fp), stack.return_address_in(fp)) {
                let registers = &mut cursor.registers;
                (registers[abi.fp], registers[abi.pc], registers[abi.sp]) = (caller, pc, fp.wrapping_add(16));
                cursor.is_interrupted = false;
                return Step::Caller;
            }
        }
        if record.is_whole { Step::Root } else { Step::Cut }
    }

    fn finish(&mut self, thread: &mut Thread<'_>, stack: &mut UserStack) {
        if let Some(record) = thread.walked.and_then(Record::of) {
            if record.frame(self.passed).is_some() {
                self.add_rest(thread, record, stack);
            }
            let outermost = stack.frames.iter().rposition(|it| matches!(it, Location::Runtime { .. }));
            if let Some(at) = outermost.filter(|_| record.is_whole)
                && stack.frames[at + 1..].iter().all(|frame| self.build.natives.only_starts(frame))
            {
                stack.frames.truncate(at + 1);
                stack.is_whole = true;
            }
        }
        self.build.natives.tidy(&mut stack.frames, thread.functions);
        (self.passed, self.is_leaf_native) = (0, false);
        let (calm, misses) = self.calm_samples;
        self.calm_samples =
            (if misses == self.sites.misses { calm.saturating_add(1) } else { 0 }, self.sites.misses);
    }

    fn patience(&self) -> Duration {
        if self.calm_samples.0 < CALM_SAMPLES { BUSY_PATIENCE } else { Duration::MAX }
    }

    fn cache_bytes(&self) -> usize {
        self.sites.bytes()
    }

    fn clear_cache(&mut self) {
        self.sites = Sites::new(self.build.clone());
    }
}

/// Whether the walker has missed a function between two frames, as it may when it has had to search.
fn has_script_frame(stack: Stack<'_>, from: u64, to: u64) -> bool {
    let chain = std::iter::successors(Some(from), |&fp| stack.read(fp).filter(|&caller| caller > fp));
    chain.take_while(|&fp| fp < to).any(|fp| stack.read(fp.wrapping_sub(8)).is_some_and(is_pointer))
}
