//! CPython. Its frames are on the heap, so a walker copies them at each sample.

mod code;
mod layout;
mod lines;
mod modules;
mod objects;

use std::rc::Rc;
use std::sync::Arc;

use super::fields::Fields;
use super::functions::Marker;
use super::interpreter::{Interpreted, Interpreter};
use super::reader::{Build, Process, Reader, Recognised, Refusal, Runtime, Thread};
use crate::binary::{Binary, FileAddress};
use crate::location::UserStack;
use crate::sources::bpf::Walker;
use code::{Codes, SeenCode};
use layout::{DEBUG_OFFSETS_BYTES, Layout, VERSIONS};

pub(super) const RUNTIME: Runtime =
    Runtime { name: "Python", file_names: &["python", "libpython"], recognise };

/// Functions under which source is compiled. A stripped binary names only some of them.
const COMPILERS: [&str; 5] = [
    "Py_CompileStringObject",
    "_PyAST_Compile",
    "PyAST_CompileObject",
    "_PyParser_ASTFromString",
    "PyPegen_ASTFromStringObject",
];

// As in `walk.bpf.c`.
const IS_WHOLE: u64 = 1;
const IS_COLLECTING: u64 = 2;
const ENDS_RUN: u64 = 1 << 63;

struct PythonBuild {
    interpreter: Interpreter,
    layout: Rc<Layout>,
    runtime: FileAddress,
}

struct PythonReader {
    build: Rc<PythonBuild>,
    runtime: u64,
    codes: Codes,
}

fn recognise(binary: &Arc<Binary>) -> Option<Recognised> {
    binary.exported(&["PyEval_EvalCode"])?;
    let (oldest, newest) = VERSIONS.into_inner();
    let unknown =
        || format!("only versions 3.{oldest} to 3.{newest} are read, and {} is another", binary.name);
    Some(PythonBuild::of(binary).map(|build| Rc::new(build) as Rc<dyn Build>).ok_or_else(unknown))
}

fn minor_version(binary: &Binary) -> Option<u8> {
    match binary.exported(&["Py_Version"]) {
        Some(address) => {
            let [level, _patch, minor, major] = binary.code(address, 4)?.u32_at(0)?.to_le_bytes();
            // Layouts settle with the first release candidate.
            (major == 3 && level >= 0xc0).then_some(minor)
        }
        // Older ones are known by what they have added.
        None if binary.exported(&["Py_NewRef"]).is_some() => Some(10),
        None => binary.exported(&["PyFrame_GetCode"]).map(|_| 9),
    }
}

impl PythonBuild {
    fn of(binary: &Arc<Binary>) -> Option<Self> {
        let minor = minor_version(binary).filter(|minor| VERSIONS.contains(minor))?;
        let runtime = binary.exported(&["_PyRuntime"])?;
        let layout = Layout::of(minor, binary.code(runtime, DEBUG_OFFSETS_BYTES))?.into();
        let mut interpreter = Interpreter::new(binary, RUNTIME.file_names);
        interpreter.loops.extend(binary.exported_range("_PyEval_EvalFrameDefault"));
        let compilers = COMPILERS.iter().flat_map(|name| binary.symbols_starting(name).take(4));
        interpreter.markers.extend(compilers.map(|(_, code)| (code, Marker::Compilation)));
        Some(Self { interpreter, layout, runtime })
    }
}

impl Build for PythonBuild {
    fn attach(self: Rc<Self>, process: &Process) -> Result<Box<dyn Reader>, Refusal> {
        let (runtime, codes) = (process.address_of(self.runtime), Codes::new(self.layout.clone()));
        Ok(Box::new(PythonReader { build: self, runtime, codes }))
    }
}

impl Reader for PythonReader {
    fn walker(&self) -> Option<Walker> {
        Some(Walker { name: "python", settings: self.build.layout.settings(self.runtime) })
    }

    fn finish(&mut self, thread: &mut Thread<'_>, stack: &mut UserStack) {
        let Some(&[flags, cframe, ref frames @ ..]) = thread.walked else { return };
        let (copy, previous_cframe) = (thread.stack, self.build.layout.previous_cframe);
        let next_cframe = |cframe: &u64| copy.read(cframe.checked_add(previous_cframe?)?);
        let mut cframes = std::iter::successors(previous_cframe.map(|_| cframe), next_cframe);
        let mut interpreted = Interpreted {
            is_whole: flags & IS_WHOLE != 0,
            marker: (flags & IS_COLLECTING != 0).then_some(Marker::Collection),
            ..Interpreted::default()
        };
        for &[address, name, file, hash_and_line, last] in frames.as_chunks().0 {
            let instruction = last & !ENDS_RUN;
            if address == 0 {
                interpreted.end_run(Some(instruction));
                continue;
            }
            let (hash, first_line) = ((hash_and_line >> 32) as u32, hash_and_line as u32);
            let seen = SeenCode { address, name, file, hash, first_line };
            interpreted.frames.extend(self.codes.locate(thread, seen, instruction));
            if last & ENDS_RUN != 0 {
                interpreted.end_run(cframes.next());
            }
        }
        self.build.interpreter.join(interpreted, stack, thread.functions);
    }

    fn cache_bytes(&self) -> usize {
        self.codes.bytes
    }

    fn clear_cache(&mut self) {
        self.codes = Codes::new(self.build.layout.clone());
    }
}

#[cfg(test)]
mod tests {
    use crate::runtimes::tests::read_with_damage;

    #[test]
    fn damaged_memory_causes_no_panic() {
        let program = "import ast, inspect\nwhile True: ast.unparse(ast.parse(inspect.getsource(ast)))";
        read_with_damage(&["/usr/bin/python3", "-c", program], "ast._Unparser.");
    }
}
