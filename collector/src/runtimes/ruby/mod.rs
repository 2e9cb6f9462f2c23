//! CRuby. Each fiber has its frames on a stack of the VM's, so a walker copies them at each sample.
//!
//! Distributions strip the binary, and it exports few of the VM's variables. Those that are needed are found by
//! what they hold.

mod classes;
mod code;
mod gc;
mod layout;
mod names;
mod native;
mod objects;
mod record;
mod sequence;
mod sources;
mod symbols;

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::fields::Fields;
use super::functions::Marker;
use super::interpreter::{Interpreted, Interpreter};
use super::reader::{Build, Cursor, Process, Reader, Recognised, Refusal, Runtime, Step, Thread};
use crate::binary::{Binary, FileAddress};
use crate::location::{Location, UserStack};
use crate::process::Code;
use crate::sources::bpf::Walker;
use code::Codes;
use gc::Gc;
use layout::{Layout, VERSIONS};
use native::Call;
use objects::Heap;
use record::{C_BLOCK, C_METHOD, DUMMY, RESCUE, Record, TOP};
use symbols::Symbols;

pub(super) const RUNTIME: Runtime = Runtime { name: "Ruby", file_names: &["ruby", "libruby"], recognise };

/// How the names start of the exported functions under which source or bytecode is compiled.
const COMPILERS: [&str; 5] = [
    "rb_parser_compile_",
    "rb_iseq_new",
    "rb_iseq_compile_",
    "rb_yjit_iseq_gen_entry_point",
    "rb_zjit_iseq_gen_entry_point",
];

struct RubyBuild {
    binary: Arc<Binary>,
    interpreter: Interpreter,
    layout: Layout,
    gc: Gc,
    symbol_tables: Vec<FileAddress>,
    /// A class that is made after the table of symbols.
    later_class: FileAddress,
    /// Exported up to 3.2.
    vm: Option<FileAddress>,
}

struct RubyReader {
    build: Rc<RubyBuild>,
    codes: Codes,
    vm_exec: Option<Range<u64>>,
}

fn recognise(binary: &Arc<Binary>) -> Option<Recognised> {
    binary.exported(&["ruby_init"])?;
    Some(RubyBuild::of(binary).map(|build| Rc::new(build) as Rc<dyn Build>))
}

fn layout_of(binary: &Binary) -> Option<Layout> {
    let constant = |name, length| binary.code(binary.exported(&[name])?, length);
    let version = constant("ruby_api_version", 8)?;
    // A preview has a patch level of -1, and its layout is not settled.
    let is_release = constant("ruby_patchlevel", 4)?.u32_at(0)? != u32::MAX;
    Layout::of(version.u32_at(0)?, version.u32_at(4)?).filter(|_| is_release)
}

impl RubyBuild {
    fn of(binary: &Arc<Binary>) -> Result<Self, String> {
        let name = &binary.name;
        let unknown = || format!("only versions {VERSIONS} are read, and {name} is another");
        let layout = layout_of(binary).ok_or_else(unknown)?;
        let later_class = binary.exported(&["rb_cArray"]).ok_or_else(unknown)?;
        let gc = Gc::of(binary).ok_or_else(|| format!("{name} has an unknown garbage collector"))?;
        let mut interpreter = Interpreter::new(binary, RUNTIME.file_names);
        interpreter.owns_jit_code = true;
        let compilers = COMPILERS.iter().flat_map(|start| binary.exports_starting(start).take(16));
        interpreter.markers.extend(compilers.map(|(_, code)| (code, Marker::Compilation)));
        let (symbol_tables, vm) = (symbols::candidates(binary), binary.exported(&["ruby_current_vm_ptr"]));
        Ok(Self { binary: binary.clone(), interpreter, layout, gc, symbol_tables, later_class, vm })
    }

    fn is_code(&self, process: &Process, address: u64) -> bool {
        self.binary.is_code(FileAddress(address.wrapping_sub(process.bias)))
    }
}

impl Build for RubyBuild {
    fn attach(self: Rc<Self>, process: &Process) -> Result<Box<dyn Reader>, Refusal> {
        let has_started =
            || process.memory.word(process.address_of(self.later_class)).is_some_and(|it| it != 0);
        let (had_started, heap) = (has_started(), Heap::new(&process.memory, &self.layout));
        let find = || self.symbol_tables.iter().find_map(|&it| Symbols::at(process.address_of(it), &heap));
        // A table that grows while it is read fails the check.
        match (0..4).find_map(|_| find()) {
            Some(symbols) => Ok(Box::new(RubyReader {
                codes: Codes::new(self.clone(), symbols),
                build: self,
                vm_exec: None,
            })),
            // It may also have ended meanwhile.
            None if had_started && has_started() => {
                Err(Refusal::Never("its table of symbols was not found".into()))
            }
            None => Err(Refusal::NotYet),
        }
    }
}

impl Reader for RubyReader {
    fn walker(&self) -> Option<Walker> {
        Some(Walker { name: "ruby", settings: self.build.layout.settings(&self.build.gc) })
    }

    fn owns(&self, _address: u64, code: Code<'_>) -> bool {
        matches!(code, Code::Jit) && self.build.binary.abi.call_pushes
    }

    fn step(&mut self, thread: &mut Thread<'_>, cursor: &mut Cursor, _frames: &mut Vec<Location>) -> Step {
        native::leave_compiled_code(&self.build, thread, cursor)
    }

    fn finish(&mut self, thread: &mut Thread<'_>, stack: &mut UserStack) {
        let Some(record) = thread.walked.and_then(Record::of) else { return };
        let (is_whole, epoch) = (record.is_whole, record.epoch);
        let mut marker = record.is_collecting.then_some(Marker::Collection);
        let (mut frames, mut calls, mut rescue_line) = (Vec::new(), Vec::new(), None);
        for frame in record {
            // Such a frame starts each fiber and the loading of an extension. From 3.2 on, one is also on top
            // while a file is compiled.
            if frame.kind == DUMMY || (frame.kind == TOP && frame.pc == 0) {
                let is_compiling = frame.kind == DUMMY && calls.is_empty();
                marker = marker.or(is_compiling.then_some(Marker::Compilation));
                continue;
            }
            let known = self.codes.find(thread, &frame, epoch);
            if calls.is_empty() && known.is_some_and(|it| names::compiles(&it.function.frame.name)) {
                marker = marker.or(Some(Marker::Compilation));
            }
            let line = known.map_or(0, |it| it.lines.at(frame.pc));
            match frame.kind {
                C_BLOCK => {}
                // A `rescue` or `ensure` is a part of the next frame's function.
                RESCUE => rescue_line = rescue_line.or(Some(line)),
                _ => {
                    let line = rescue_line.take().unwrap_or(line);
                    let named = known.map(|it| Location::at_line(it.function.clone(), line));
                    frames.push(named.unwrap_or_else(|| thread.functions.unnamed("[ruby]")));
                }
            }
            let (is_in_c, extension) =
                (matches!(frame.kind, C_METHOD | C_BLOCK), known.and_then(|it| it.extension));
            calls.push(Call { end: frames.len(), is_in_c, extension, ends_run: frame.ends_run });
        }
        if let (None, Some(instructions)) = (&self.vm_exec, self.codes.instructions) {
            self.vm_exec = native::find_loop(&self.build, thread.process, instructions, stack);
        }
        let (runs, places) = native::place(&self.build, self.vm_exec.as_ref(), &calls, is_whole, stack);
        let interpreted = Interpreted { frames, runs, is_whole, marker };
        self.build.interpreter.join_at(places, interpreted, stack, thread.functions);
    }

    fn cache_bytes(&self) -> usize {
        self.codes.bytes()
    }

    fn clear_cache(&mut self) {
        self.codes.clear();
    }
}

#[cfg(test)]
mod tests {
    use crate::runtimes::tests::read_with_damage;

    #[test]
    fn damaged_memory_causes_no_panic() {
        let program = "loop { YAML.load(YAML.dump(RbConfig::CONFIG)) }";
        let folder = std::env::var("RUNTIME_BIN").unwrap_or("/usr/bin".into());
        read_with_damage(&[&format!("{folder}/ruby"), "-ryaml", "-e", program], "Psych::Visitors::");
    }
}
