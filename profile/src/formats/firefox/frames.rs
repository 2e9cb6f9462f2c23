//! From an entry of a thread's stack table to its frame.

use std::sync::LazyLock;

use hashbrown::HashMap;
use regex::Regex;

use super::file::{File, Library, Table, Thread};
use super::invalid;
use crate::formats::json::Str;
use crate::formats::linked_stacks::Link;
use crate::formats::names::{address_in, is_jit_file, module_name, native_name};
use crate::formats::{FormatError, ProfileSet, javascript};
use crate::{CodeAddress, Frame, FrameId, FrameKind, SourceLine};

/// For each byte that the expression below is given.
const WORK_OF_A_MATCH: usize = 4;

/// `price (https://shop.example/cart.js:8:12)`, or for code outside any function only the place.
static SCRIPT_LOCATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(.*?) \()?(.+?):([0-9]+)(?::([0-9]+))?\)?(?:\[[0-9]+\])?$").expect("it is valid")
});

/// The frames of one process's threads.
pub(super) struct Frames<'f> {
    file: &'f File,
    libraries_by_start: Vec<&'f Library>,
    /// By the row of the frame table, which may be one for all threads.
    known: HashMap<u32, Option<FrameId>>,
}

/// What a file says of one frame.
#[derive(Default)]
struct Described<'f> {
    name: &'f str,
    library: &'f str,
    code_id: &'f str,
    /// From the library's first byte in memory.
    address: Option<u64>,
    file: &'f str,
    start_line: u32,
    start_column: u32,
}

impl<'f> Frames<'f> {
    pub fn new(file: &'f File) -> Self {
        let mut libraries_by_start = Vec::from_iter(file.libs.iter());
        libraries_by_start.sort_by(|one, other| one.start.total_cmp(&other.start));
        Self { file, libraries_by_start, known: HashMap::new() }
    }

    pub fn start_thread(&mut self, thread: &Thread) {
        if !thread.frame_table.is_absent() {
            self.known = HashMap::new();
        }
    }

    pub fn link(
        &mut self,
        thread: &'f Thread,
        entry: u32,
        set: &mut ProfileSet<'_>,
    ) -> Result<Link, FormatError> {
        let stacks = self.table(thread, |it| &it.stack_table);
        let row = stacks.index("frame", entry).ok_or_else(|| missing("stack", entry))?;
        let caller = match stacks.index("prefixOffset", entry) {
            None => stacks.index("prefix", entry),
            Some(0) => None,
            Some(offset) => {
                Some(entry.checked_sub(offset).ok_or_else(|| missing("the caller of stack", entry))?)
            }
        };
        if !self.known.contains_key(&row) {
            let frame = self.frame(thread, row, set)?.map(|frame| set.frame_id(frame)).transpose()?;
            self.known.insert(row, frame);
        }
        Ok(Link { caller, frame: self.known[&row] })
    }

    fn frame(
        &self,
        thread: &'f Thread,
        row: u32,
        set: &mut ProfileSet<'_>,
    ) -> Result<Option<Frame>, FormatError> {
        let frames = self.table(thread, |it| &it.frame_table);
        let described = match frames.index("location", row) {
            Some(location) => {
                let location = self.string(thread, location)?;
                set.spend(WORK_OF_A_MATCH * location.len())?;
                self.located(location)
            }
            None => self.tabled(thread, row)?,
        };
        let Described { name, library, code_id, address, file, start_line, start_column } = described;
        set.spend(name.len() + library.len() + code_id.len() + file.len())?;
        let module = module_name(library);
        let (kind, module) = match &*module {
            Frame::KERNEL_MODULE | "vmlinux" => (FrameKind::Kernel, Frame::KERNEL_MODULE),
            module if is_jit_file(module) => (FrameKind::Jit, Frame::JIT_MODULE),
            module => (FrameKind::Function, module),
        };
        let mut frame = match address_in(name) {
            _ if name == "(root)" => return Ok(None),
            Some(in_name) => {
                // An executable's symbols may count from a base that the file does not give, and would
                // then name the wrong function. A shared library's count from 0.
                let build_id =
                    if module.contains(".so") { code_id.to_ascii_lowercase() } else { String::new() };
                let offset = address.unwrap_or(in_name);
                let address = CodeAddress { build_id: build_id.into(), offset, is_file_offset: false };
                return Ok(Some(Frame::unnamed(module, Some(address))));
            }
            None if module.is_empty() && javascript::is_script(file) => {
                // The profiler's page makes up this name for a function that has none.
                let name = if name.starts_with("(root scope) ") { "" } else { name };
                javascript::function(name, file, start_line, start_column)
            }
            None if name.is_empty() => Frame::unnamed(module, None),
            None if module.is_empty() => Frame::named(name),
            None => Frame::new(kind, native_name(name, set.work)?, module),
        };
        let line = frames.index("line", row).unwrap_or(0);
        let is_inlined = frames.index("inlineDepth", row).is_some_and(|depth| depth > 0);
        if !file.is_empty() || is_inlined {
            let file = frame.source.map_or_else(|| file.into(), |source| source.file);
            frame.source = Some(SourceLine { file, line, start_line, is_inlined });
        }
        Ok(Some(frame))
    }

    /// In a file that has been processed, a frame refers to its function.
    fn tabled(&self, thread: &'f Thread, row: u32) -> Result<Described<'f>, FormatError> {
        let (frames, functions) =
            (self.table(thread, |it| &it.frame_table), self.table(thread, |it| &it.func_table));
        let function = frames.index("func", row).ok_or_else(|| missing("frame", row))?;
        let field = |column| functions.index(column, function);
        let name = self.string(thread, field("name").ok_or_else(|| missing("function", function))?)?;
        let library = (frames.index("lib", row))
            .or_else(|| self.table(thread, |it| &it.resource_table).index("lib", field("resource")?));
        let libraries = if thread.libs.is_empty() { &self.file.libs } else { &thread.libs };
        let library = library.and_then(|library| libraries.get(library as usize));
        let file = field("fileName").or_else(|| self.file.shared.sources.index("filename", field("source")?));
        Ok(Described {
            name,
            library: library.map_or("", |library| &library.name),
            code_id: library.map_or("", |library| &library.code_id),
            address: library.and(frames.index("address", row)).map(u64::from),
            file: file.map_or(Ok(""), |file| self.string(thread, file))?,
            start_line: field("lineNumber").unwrap_or(0),
            start_column: field("columnNumber").unwrap_or(0),
        })
    }

    /// In one that has not, it is a text: an address, `main (in shop) + 42`, a place in a script, or a label.
    fn located(&self, location: &'f str) -> Described<'f> {
        let label = Described { name: location, ..Described::default() };
        if let Some(address) = address_in(location) {
            let after = self.libraries_by_start.partition_point(|it| it.start as u64 <= address);
            let library = self.libraries_by_start[..after].last().filter(|it| address < it.end as u64);
            let Some(&library) = library else { return label };
            let address = Some((address - library.start as u64).saturating_add(library.offset as u64));
            return Described { library: &library.name, code_id: &library.code_id, address, ..label };
        }
        if let Some((name, rest)) = location.rsplit_once(" (in ") {
            return Described { name, library: rest.split(')').next().unwrap_or(rest), ..label };
        }
        let Some(parts) = SCRIPT_LOCATION.captures(location) else { return label };
        let [name, file, line, column] =
            [1, 2, 3, 4].map(|part| parts.get(part).map_or("", |it| it.as_str()));
        // A script that another loaded is `loader.js -> script.js`.
        let file = file.rsplit(" -> ").next().unwrap_or(file);
        let [start_line, start_column] = [line, column].map(|number| number.parse().unwrap_or(0));
        if name.is_empty() && !javascript::is_script(file) {
            return label;
        }
        Described { name, file, start_line, start_column, ..label }
    }

    fn table(&self, thread: &'f Thread, of: fn(&Thread) -> &Table) -> &'f Table {
        if of(thread).is_absent() { of(&self.file.shared) } else { of(thread) }
    }

    fn string(&self, thread: &'f Thread, index: u32) -> Result<&'f str, FormatError> {
        let strings: &[Str] = if thread.string_array.is_empty() {
            &self.file.shared.string_array
        } else {
            &thread.string_array
        };
        strings.get(index as usize).map(|text| &**text).ok_or_else(|| missing("string", index))
    }
}

fn missing(what: &str, index: u32) -> FormatError {
    invalid(&format!("it refers to {what} {index}, which it does not hold"))
}
