//! opcache's shared memory. What it holds stays as it is until the cache restarts, which it counts, so
//! functions there are read when they are first seen, and once for all workers.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::layout::{CLASS, CLASS_NAME, INSTRUCTION_BYTES, LINE, Layout, NAME, TEXT, TEXT_LENGTH};
use super::record::SeenFunction;
use crate::host::procfs;
use crate::location::Function;
use crate::process::Memory;
use crate::runtimes::fields::Fields;
use crate::runtimes::reader::Process;

/// As the walker's limit.
const MOST_TEXT_BYTES: usize = 1022;
/// Bounds the reads of a process that has many shared mappings.
const MOST_CANDIDATES: usize = 64;
const USER_FUNCTION: u8 = 2;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Segment {
    /// With the range, these tell the workers of one server from those of another.
    device_and_inode: (u64, u64),
    pub range: Range<u64>,
    /// The address of three counts, one for each cause of a restart.
    pub restart_counts: u64,
}

impl Segment {
    pub fn find(process: &Process) -> Option<Self> {
        let maps = procfs::maps(process.pid)?.into_iter();
        let shared = maps.filter(|(line, it)| !it.is_private && line.name.is_memory());
        shared.take(MOST_CANDIDATES).find_map(|(line, _)| {
            // It starts with `zend_smm_shared_globals`, and then a description of itself.
            let (start, head) = (line.range.start, process.memory.array::<120>(line.range.start)?);
            let (segments, globals, own_start) = (head.u64_at(0)?, head.u64_at(56)?, head.u64_at(112)?);
            (segments == start + 80 && own_start == start && line.range.contains(&globals)).then(|| Self {
                device_and_inode: (line.name.device, line.name.inode),
                range: line.range,
                restart_counts: globals + 24,
            })
        })
    }

    fn restarts(&self, memory: &Memory) -> Option<u64> {
        let counts = memory.array::<24>(self.restart_counts)?;
        Some(counts.as_chunks().0.iter().fold(0, |sum, &count| u64::from_ne_bytes(count).wrapping_add(sum)))
    }
}

struct KnownFunction {
    function: Arc<Function>,
    code: Range<u64>,
}

/// What has been read of a segment, by address.
pub struct Opcache {
    segment: Segment,
    restarts: u64,
    functions: HashMap<u64, KnownFunction>,
    texts: HashMap<u64, Rc<[u8]>>,
    lines: HashMap<u64, u32>,
    pub bytes: usize,
}

impl Opcache {
    pub fn new(segment: Segment, restarts: u64) -> Self {
        let (functions, texts, lines) = Default::default();
        Self { segment, restarts, functions, texts, lines, bytes: 0 }
    }

    pub fn segment(&self) -> &Segment {
        &self.segment
    }

    /// `restarts` is the count at the sample.
    pub fn start_sample(&mut self, restarts: u64) {
        if restarts != self.restarts {
            *self = Self::new(self.segment.clone(), restarts);
        }
    }

    /// With the line of the first of `instructions` that is the function's own.
    pub fn locate(
        &mut self,
        (memory, layout): (&Memory, &Layout),
        address: u64,
        instructions: [u64; 2],
        declare: impl FnOnce(&mut Self, SeenFunction) -> Option<Arc<Function>>,
    ) -> Option<(Arc<Function>, u32)> {
        if !self.functions.contains_key(&address) {
            let (seen, code) = self.read(memory, address, || read_function(memory, layout, address))?;
            let function = declare(self, seen)?;
            self.functions.insert(address, KnownFunction { function, code });
            self.bytes += 64;
        }
        let KnownFunction { function, code } = self.functions.get(&address)?;
        let is_own = |it: &u64| code.contains(it) && (it - code.start).is_multiple_of(INSTRUCTION_BYTES);
        let (function, instruction) = (function.clone(), instructions.into_iter().find(is_own));
        Some((function, instruction.and_then(|it| self.line(memory, it)).unwrap_or(0)))
    }

    pub fn text(&mut self, memory: &Memory, address: u64) -> Option<Rc<[u8]>> {
        if !self.texts.contains_key(&address) {
            let read = || memory.bytes(address + TEXT, memory.word(address + TEXT_LENGTH)?, MOST_TEXT_BYTES);
            let text = self.read(memory, address, read)?;
            self.bytes += 64 + text.len();
            // An anonymous class has its path after a NUL.
            self.texts.insert(address, text.split(|&byte| byte == 0).next()?.into());
        }
        self.texts.get(&address).cloned()
    }

    fn line(&mut self, memory: &Memory, instruction: u64) -> Option<u32> {
        if !self.lines.contains_key(&instruction) {
            let line = self.read(memory, instruction, || memory.array(instruction + LINE))?;
            self.lines.insert(instruction, u32::from_ne_bytes(line));
            self.bytes += 32;
        }
        self.lines.get(&instruction).copied()
    }

    /// A restart is counted before it changes anything, so a count that is read afterwards vouches for a read.
    fn read<T>(&self, memory: &Memory, address: u64, read: impl FnOnce() -> Option<T>) -> Option<T> {
        let value = self.segment.range.contains(&address).then(read)??;
        (self.segment.restarts(memory)? == self.restarts).then_some(value)
    }
}

fn read_function(memory: &Memory, at: &Layout, address: u64) -> Option<(SeenFunction, Range<u64>)> {
    let fields = memory.bytes(address, at.file + 16, 512).filter(|fields| fields[0] == USER_FUNCTION)?;
    let class = match fields.u64_at(CLASS)? {
        0 => 0,
        class => memory.word(class.checked_add(CLASS_NAME)?).filter(|&name| name != 0)?,
    };
    let (name, file) = (fields.u64_at(NAME)?, fields.u64_at(at.file).filter(|&file| file != 0)?);
    let start = fields.u64_at(at.instructions)?;
    let end = start.checked_add(u64::from(fields.u32_at(at.instruction_count)?) * INSTRUCTION_BYTES)?;
    Some((SeenFunction { name, class, file, start_line: fields.u32_at(at.file + 8)? }, start..end))
}
