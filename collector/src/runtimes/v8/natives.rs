//! What is known of the native code in V8's binary.

use std::ops::Range;
use std::sync::Arc;

use crate::binary::{Binary, FileAddress, is_c_library};
use crate::location::Location;
use crate::runtimes::functions::{Functions, Marker};
use crate::runtimes::interpreter::starts_with_any;

const NAMESPACE: &str = "_ZN2v88internal";
/// How the mangled names start, within that namespace.
const COLLECTING: &[&str] = &[
    "4Heap14CollectGarbage",
    "4Heap24PerformGarbageCollection",
    "18IncrementalMarking4Step",
    "18IncrementalMarking5Start",
    "17ConcurrentMarking",
    "18ScavengerCollector",
    "16ScavengerJobTask",
    "25YoungGenerationMarkingJob",
    "17PageEvacuationJob",
    "19PointersUpdatingJob",
    "12_GLOBAL__N_119ParallelClearingJob",
    "18ArrayBufferSweeper",
    "7Sweeper",
];
const COMPILING: &[&str] = &[
    "8Compiler",
    "23OptimizedCompilationJob",
    "21BackgroundCompileTask",
    "6maglev26MaglevConcurrentDispatcher",
    "8baseline21BaselineBatchCompiler",
    "8baseline26ConcurrentBaselineCompiler",
    "4wasm12_GLOBAL__N_120BackgroundCompileJob",
];
const DISPATCHING: &[&str] = &["9Execution", "12_GLOBAL__N_16Invoke", "12_GLOBAL__N_118InvokeWithTryCatch"];
const BYTECODE_SIZES: &str = "11interpreter9Bytecodes14kBytecodeSizesE";
/// Besides the C library, the files whose frames every call from the event loop has above it.
const STARTERS: &[&str] = &["node", "libnode", "libuv"];
/// The builtins take more than a megabyte.
const PROBE_STEP: u64 = 1 << 16;
const MOST_PROBES: usize = 1 << 13;

pub struct Natives {
    binary: Arc<Binary>,
    /// The interpreter and the other builtins, and up to a step of other code on each side.
    pub builtins: Range<u64>,
    /// By address. Those without a marker only call JavaScript.
    roles: Vec<(Range<u64>, Option<Marker>)>,
    /// Empty in a stripped build.
    pub bytecode_sizes: Box<[u8]>,
}

impl Natives {
    pub fn of(binary: &Arc<Binary>) -> Self {
        let (mut roles, mut bytecode_sizes) = (Vec::new(), Box::default());
        for (name, code) in binary.symbols_starting(NAMESPACE) {
            let is_among = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start.as_bytes()));
            if is_among(COLLECTING) {
                roles.push((code, Some(Marker::Collection)));
            } else if is_among(COMPILING) && !is_among(&["8Compiler17PostInstantiation"]) {
                roles.push((code, Some(Marker::Compilation)));
            } else if is_among(DISPATCHING) {
                roles.push((code, None));
            } else if is_among(&[BYTECODE_SIZES]) {
                let length = (code.end - code.start).min(3 * 256) as usize;
                bytecode_sizes = binary.code(FileAddress(code.start), length).unwrap_or_default().into();
            }
        }
        roles.sort_unstable_by_key(|(code, _)| code.start);
        Self { binary: binary.clone(), builtins: longest_without_rules(binary), roles, bytecode_sizes }
    }

    pub fn is_builtin(&self, binary: &Binary, address: FileAddress) -> bool {
        let Range { start, end } = self.builtins;
        let is_near_edge = || (address.0 - start).min(end - address.0) <= PROBE_STEP;
        binary.id == self.binary.id
            && self.builtins.contains(&address.0)
            && (!is_near_edge()
                || (binary.function_start(address).is_none() && !binary.is_linkage_stub(address)))
    }

    /// Leaves out the frames that only lead to JavaScript, and marks where V8 starts to work for itself.
    pub fn tidy(&self, frames: &mut Vec<Location>, functions: &mut Functions) {
        let is_named = |frame: &Location| matches!(frame, Location::Runtime { .. });
        let innermost = frames.iter().position(is_named).unwrap_or(frames.len());
        let marked = (0..innermost).rev().find_map(|at| Some((at, self.role_of(&frames[at])??)));
        frames.splice(
            marked.map_or(0..0, |(at, _)| at + 1..at + 1),
            marked.map(|(_, marker)| functions.marker(marker)),
        );
        frames.retain(|frame| !matches!(self.role_of(frame), Some(None)));
    }

    /// Whether it is Node's own, or the C library's.
    pub fn only_starts(&self, frame: &Location) -> bool {
        matches!(frame, Location::Binary(binary, _)
            if binary.id == self.binary.id || starts_with_any(&binary.name, STARTERS) || is_c_library(&binary.name))
    }

    fn role_of(&self, frame: &Location) -> Option<Option<Marker>> {
        let &Location::Binary(ref binary, FileAddress(address)) = frame else { return None };
        (binary.id == self.binary.id).then_some(())?;
        let (code, role) =
            self.roles[..self.roles.partition_point(|(code, _)| code.start <= address)].last()?;
        code.contains(&address).then_some(*role)
    }
}

/// Builtins have no unwind rules, and in a stripped build no symbols either.
fn longest_without_rules(binary: &Binary) -> Range<u64> {
    // Functions have padding between them.
    let has_rules = |probe: u64| {
        (0..4).any(|at| binary.function_start(FileAddress(probe.wrapping_add(33 * at))).is_some())
    };
    let probes = binary.code_ranges().flat_map(|code| code.step_by(PROBE_STEP as usize)).take(MOST_PROBES);
    let with_rules = Vec::from_iter(probes.filter(|&probe| has_rules(probe)));
    let gaps = with_rules.windows(2).map(|pair| pair[0]..pair[1]);
    gaps.max_by_key(|gap| gap.end.saturating_sub(gap.start)).unwrap_or_default()
}
