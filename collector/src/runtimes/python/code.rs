//! From what the walker saw of a frame to its function and line.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::layout::Layout;
use super::lines::line_at;
use super::modules::Module;
use super::objects::Heap;
use crate::host::procfs;
use crate::location::{Function, Location};
use crate::runtimes::fields::Fields;
use crate::runtimes::functions::Declaration;
use crate::runtimes::reader::{Process, Thread};

// How much of each is hashed.
const NAME_BYTES: usize = 64;
const PATH_BYTES: usize = 192;
const ENTRY_BYTES: usize = 128;

/// A code object as it was at a sample. Its address alone would soon be that of another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SeenCode {
    pub address: u64,
    pub name: u64,
    pub file: u64,
    /// Of its name, and if it starts in the first line, of its path.
    pub hash: u32,
    pub first_line: u32,
}

struct KnownCode {
    /// `None` for one that stands for no source.
    function: Option<Arc<Function>>,
    line_table: Option<Box<[u8]>>,
    /// By instruction. Searching the table takes a time that grows with the function.
    lines: Vec<(u32, u32)>,
}

pub struct Codes {
    layout: Rc<Layout>,
    heap: Heap,
    known: HashMap<SeenCode, KnownCode>,
    modules: HashMap<String, Module>,
    pub bytes: usize,
}

impl Codes {
    pub fn new(layout: Rc<Layout>) -> Self {
        let heap = Heap::new(layout.objects.clone());
        Self { layout, heap, known: HashMap::default(), modules: HashMap::default(), bytes: 0 }
    }

    /// `None` for a frame that is no call of the program's.
    pub fn locate(&mut self, thread: &mut Thread<'_>, seen: SeenCode, instruction: u64) -> Option<Location> {
        if !self.known.contains_key(&seen) {
            let Some(code) = self.read(thread, seen) else {
                return Some(thread.functions.unnamed("[python]"));
            };
            self.bytes += ENTRY_BYTES + code.line_table.as_ref().map_or(0, |table| table.len());
            self.known.insert(seen, code);
        }
        let KnownCode { function, line_table, lines } = self.known.get_mut(&seen)?;
        // Before its first instruction, a frame is one short of it.
        let offset = match self.layout.minor {
            9 => i64::from(instruction as i32),
            10 => 2 * i64::from(instruction as i32),
            _ => instruction.wrapping_sub(seen.address).wrapping_sub(self.layout.instructions) as i64,
        };
        let line = match (u32::try_from(offset), line_table) {
            (Ok(offset), Some(table)) => match lines.binary_search_by_key(&offset, |&(offset, _)| offset) {
                Ok(found) => lines[found].1,
                Err(_) if thread.process.memory.charge(8 * table.len()).is_none() => 0,
                Err(place) => {
                    let line = line_at(self.layout.minor, table, seen.first_line, offset.into()).unwrap_or(0);
                    lines.insert(place, (offset, line));
                    self.bytes += 16;
                    line
                }
            },
            _ if (-2..0).contains(&offset) => seen.first_line,
            _ => 0,
        };
        Some(Location::at_line(function.clone()?, line))
    }

    /// The strings often outlive their code, such as that of a module once it is imported.
    fn read(&mut self, thread: &mut Thread<'_>, seen: SeenCode) -> Option<KnownCode> {
        let process = thread.process;
        let (name, hashed) = self.heap.string(&process.memory, seen.name)?;
        let (path, hashed_path) = self.heap.string(&process.memory, seen.file)?;
        let line_table = self.line_table(process, seen);
        let name_hash = text_hash::<NAME_BYTES>(&hashed);
        let has_path = seen.first_line <= 1;
        let is_proven = has_path && seen.hash == name_hash ^ text_hash::<PATH_BYTES>(&hashed_path);
        // Otherwise only the code object vouches for the path. The walker cannot hash what is swapped out.
        (is_proven || (line_table.is_some() && [name_hash, 0].contains(&seen.hash))).then_some(())?;
        // The interpreter returns from each `__init__` through a frame of this code.
        let is_shim = path == "__init__";
        let module = self.modules.entry(path).or_insert_with_key(|path| {
            self.bytes += ENTRY_BYTES + 3 * path.len();
            Module::of(path, |folder| is_package(process, folder))
        });
        let function = (!is_shim).then(|| {
            let name = &format!("{}.{name}", module.name);
            let start_line = seen.first_line;
            thread.functions.declared(Declaration {
                name,
                package: module.package(),
                file: &module.file,
                start_line,
            })
        });
        Some(KnownCode { function, line_table, lines: Vec::new() })
    }

    /// `None` once the code object is gone.
    fn line_table(&mut self, process: &Process, seen: SeenCode) -> Option<Box<[u8]>> {
        let at = &self.layout;
        let code = process.memory.bytes(seen.address, at.code_bytes(), 512)?;
        let now = (code.u64_at(at.name)?, code.u64_at(at.file)?, code.u32_at(at.first_line)?);
        (now == (seen.name, seen.file, seen.first_line)).then_some(())?;
        self.heap.bytes(&process.memory, code.u64_at(at.line_table)?).map(Box::from)
    }
}

fn is_package(process: &Process, folder: &Path) -> bool {
    let start = if folder.is_relative() { procfs::working_folder(process.pid) } else { None };
    let file = start.unwrap_or_default().join(folder).join("__init__.py");
    process.root.as_ref().is_some_and(|root| root.find(&file).is_some())
}

/// As `python_text_hash` in `walk.bpf.c`.
fn text_hash<const BYTES: usize>(text: &[u8]) -> u32 {
    let mut padded = [0; BYTES];
    let text = text.iter().take(BYTES - 1).take_while(|&&byte| byte != 0);
    padded.iter_mut().zip(text).for_each(|(to, from)| *to = *from);
    let mix = |hash: u64, word: &[u8; 8]| {
        let product = (hash ^ u64::from_ne_bytes(*word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ product >> 32
    };
    padded.as_chunks().0.iter().fold(0, mix) as u32
}
