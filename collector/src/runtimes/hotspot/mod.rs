//! HotSpot. Its frames are on the native stack, which the sample has copied, so it needs no walker.

mod blob;
mod callers;
mod code_cache;
mod compressed;
mod frames;
mod frees;
mod generated;
mod heaps;
mod layout;
mod methods;
mod names;
mod nmethod;
mod structs;
mod symbols;
mod x86;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::reader::{Build, Cursor, Process, Reader, Recognised, Refusal, Runtime, Step, Thread};
use crate::arch::X86_64;
use crate::binary::{Binary, is_c_library};
use crate::location::{Location, UserStack};
use crate::process::Code;
use code_cache::CodeCache;
use frees::Frees;
use generated::{MethodEntry, StubNames};
use heaps::Heaps;
use layout::{Layout, VERSIONS};
use methods::Methods;
use structs::Structs;
use symbols::Symbols;

pub(super) const RUNTIME: Runtime = Runtime { name: "Java", file_names: &["libjvm.so"], recognise };

/// Besides `libjvm.so` and the C library, what the `java` command starts a thread with.
const LAUNCHER: &str = "libjli.so";
/// After a frame went unnamed because something was freed before we read it.
const AFTER_DOUBT: Hurry = Hurry { patience: Duration::from_millis(25), lasts: Duration::from_secs(5) };
/// While new methods keep being compiled, whose names are lost if the process ends before we read them.
const WHILE_WARMING: Hurry = Hurry { patience: Duration::from_millis(100), lasts: Duration::from_secs(1) };

/// A time during which samples are read sooner.
struct Hurry {
    patience: Duration,
    lasts: Duration,
}

struct HotSpotBuild {
    binary: Arc<Binary>,
    name: Arc<str>,
    symbols: Symbols,
}

struct HotSpotReader {
    build: Rc<HotSpotBuild>,
    layout: Rc<Layout>,
    /// Where Java returns to when native code has called it.
    call_stub_return: u64,
    code: CodeCache,
    methods: Methods,
    method_entries: Option<Vec<MethodEntry>>,
    stub_names: StubNames,
    last_sample: Duration,
    doubted_at: Option<Duration>,
    /// The newest compiled method, and when it was first sampled.
    newest: (u32, Option<Duration>),
}

fn recognise(binary: &Arc<Binary>) -> Option<Recognised> {
    binary.exported(&["gHotSpotVMStructs"])?;
    if binary.abi != &X86_64 {
        return Some(Err("HotSpot is read only on x86-64".into()));
    }
    let (name, symbols) = (binary.name.clone(), Symbols::of(binary));
    Some(Ok(Rc::new(HotSpotBuild { binary: binary.clone(), name, symbols })))
}

impl HotSpotBuild {
    fn read_layout(&self, process: &Process) -> Result<Layout, Refusal> {
        let read = || Structs::read(&self.binary, process).ok_or(Refusal::NotYet);
        let value = |structs: &Structs, name| process.memory.word(process.address_of(structs.address(name)?));
        // The tables are known to be complete only if they are read after the virtual machine has started.
        value(&read()?, "AbstractInterpreter::_code").filter(|&code| code != 0).ok_or(Refusal::NotYet)?;
        let structs = read()?;
        let version =
            value(&structs, "Abstract_VM_Version::_vm_major_version").ok_or(Refusal::NotYet)? as u32;
        // Up to Java 8, which has one code heap, HotSpot had version numbers of its own.
        let version = if structs.address("CodeCache::_heap").is_some() { 8 } else { version };
        if !VERSIONS.contains(&version) {
            let known = VERSIONS.map(|version| version.to_string()).join(", ");
            return Err(Refusal::Never(format!("only versions {known} are read, and this is {version}")));
        }
        Layout::of(&structs, version).ok_or_else(|| {
            Refusal::Never(format!("this build of {version} has other structures than OpenJDK's"))
        })
    }

    fn holds(&self, frame: &Location) -> bool {
        matches!(frame, Location::Binary(binary, _) if binary.id == self.binary.id)
    }
}

impl Build for HotSpotBuild {
    fn attach(self: Rc<Self>, process: &Process) -> Result<Box<dyn Reader>, Refusal> {
        // The tables are writable, so one process must not speak for another.
        let layout = Rc::new(self.read_layout(process)?);
        let memory = &process.memory;
        let call_stub_return = memory.word(process.address_of(layout.call_stub_return));
        let call_stub_return = call_stub_return.filter(|&address| address != 0).ok_or(Refusal::NotYet)?;
        let heaps = Heaps::read(&layout.heap, process).ok_or(Refusal::NotYet)?;

        let unloaded = frees::unloaded_classes(&layout, process);
        let counters = &self.symbols.code_counters;
        let code_frees = match counters.is_empty() {
            true => Frees::new(unloaded.into_iter(), false, memory),
            false => Frees::new(counters.iter().map(|&counter| process.address_of(counter)), true, memory),
        };
        Ok(Box::new(HotSpotReader {
            call_stub_return,
            code: CodeCache::new(layout.clone(), heaps, code_frees),
            methods: Methods::new(
                layout.clone(),
                Frees::new(unloaded.into_iter(), unloaded.is_some(), memory),
            ),
            method_entries: None,
            stub_names: StubNames::default(),
            last_sample: Duration::ZERO,
            doubted_at: None,
            newest: (0, None),
            build: self,
            layout,
        }))
    }
}

impl Reader for HotSpotReader {
    fn owns(&self, address: u64, _code: Code<'_>) -> bool {
        self.code.heaps.contain(address)
    }

    fn step(&mut self, thread: &mut Thread<'_>, cursor: &mut Cursor, frames: &mut Vec<Location>) -> Step {
        self.code.catch_up(thread);
        self.methods.frees.catch_up(thread);
        let Some((caller, is_interrupted)) = self.caller(thread, cursor, frames) else { return Step::Cut };
        let registers = &mut cursor.registers;
        (registers[X86_64.pc], registers[X86_64.sp], registers[X86_64.fp]) =
            (caller.pc, caller.sp, caller.fp);
        cursor.is_interrupted = is_interrupted;
        Step::Caller
    }

    fn finish(&mut self, thread: &mut Thread<'_>, stack: &mut UserStack) {
        self.last_sample = thread.time;
        if std::mem::take(&mut self.code.has_doubted) | std::mem::take(&mut self.methods.has_doubted) {
            self.doubted_at = Some(thread.time);
        }
        if self.code.newest > self.newest.0 {
            self.newest = (self.code.newest, Some(thread.time));
        }
        let (build, frames) = (&self.build, &mut stack.frames);
        let Some(outermost) = frames.iter().rposition(|frame| matches!(frame, Location::Runtime { .. }))
        else {
            let marker = frames.iter().rev().find_map(|frame| match frame {
                &Location::Binary(_, address) if build.holds(frame) => build.symbols.marker_at(address),
                _ => None,
            });
            return frames.extend(marker.map(|marker| thread.functions.marker(marker)));
        };
        let only_starts = |frame: &Location| {
            build.holds(frame)
                || matches!(frame, Location::Binary(binary, _)
                    if binary.name.starts_with(LAUNCHER) || is_c_library(&binary.name))
        };
        if frames[outermost + 1..].iter().all(only_starts) {
            frames.truncate(outermost + 1);
        }
        // The frames through which the virtual machine calls a method.
        let mut calls_java = false;
        frames.retain(|frame| {
            let is_left_out = calls_java && build.holds(frame);
            calls_java = is_left_out || matches!(frame, Location::Runtime { .. });
            !is_left_out
        });
    }

    fn patience(&self) -> Duration {
        [(AFTER_DOUBT, self.doubted_at), (WHILE_WARMING, self.newest.1)]
            .into_iter()
            .find(|(hurry, since)| since.is_some_and(|since| self.last_sample < since + hurry.lasts))
            .map_or(Duration::MAX, |(hurry, _)| hurry.patience)
    }

    fn cache_bytes(&self) -> usize {
        self.code.bytes + self.methods.bytes
    }

    fn clear_cache(&mut self) {
        self.code.clear();
        self.methods.clear();
        (self.method_entries, self.stub_names) = Default::default();
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use crate::binary::testing::skip;
    use crate::runtimes::tests::read_with_damage;

    #[test]
    fn damaged_memory_causes_no_panic() {
        let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/hotspot/Shapes.java");
        let folder = tempfile::tempdir().unwrap();
        let classes = folder.path().to_str().unwrap();
        if std::process::Command::new("javac").args(["-d", classes, program]).status().is_err() {
            return skip::skip("a JDK");
        }
        let command = ["java", "-cp", classes, "shop.Shapes", "compiler", "600"];
        read_with_damage(&command, "com.sun.tools.javac.");
    }
}
