//! Java methods, by the address of their `Method`.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::compressed::Stream;
use super::frees::{Frees, Seen};
use super::layout::{Layout, SourceFileIndex};
use super::names::{declare, decode};
use crate::location::Function;
use crate::process::Memory;
use crate::runtimes::fields::Fields;
use crate::runtimes::reader::Thread;

const HAS_LINE_TABLE: u16 = 1;
/// Enough for 64 KiB of bytecode.
const LONGEST_LINE_TABLE: u64 = 128 << 10;
/// Most symbols take one read of this size.
const USUAL_BYTES: usize = 192;

#[derive(PartialEq)]
pub(super) struct Method {
    /// The address of its first bytecode.
    pub bytecodes: u64,
    pub code_size: u16,
    /// Interpreted frames hold it too.
    pub pool_cache: u64,
    function_id: u64,
    /// Tells a class from an earlier load of the same one, with another at its address in between.
    class_hash: u32,
    lines: Box<[(u16, u16)]>,
}

#[derive(Clone)]
pub(super) struct Found {
    pub function: Arc<Function>,
    pub method: Rc<Method>,
}

pub(super) struct Methods {
    layout: Rc<Layout>,
    pub frees: Frees,
    by_address: HashMap<u64, (Found, Seen)>,
    pub bytes: usize,
    /// Whether one could not be named since its class may have taken the place of another.
    pub has_doubted: bool,
}

impl Method {
    pub fn line_at(&self, index: u16) -> u32 {
        let before = &self.lines[..self.lines.partition_point(|&(start, _)| start <= index)];
        before.last().map_or(0, |&(_, line)| line.into())
    }
}

impl Methods {
    pub fn new(layout: Rc<Layout>, frees: Frees) -> Self {
        Self { layout, frees, by_address: HashMap::default(), bytes: 0, has_doubted: false }
    }

    pub fn clear(&mut self) {
        (self.by_address, self.bytes) = Default::default();
    }

    /// The method that was at this address when the thread was sampled.
    pub fn get(&mut self, thread: &mut Thread<'_>, address: u64) -> Option<Found> {
        let (found, seen) = match self.by_address.get(&address) {
            Some(known) if self.frees.is_current(known.1, thread.time) => known.clone(),
            known => {
                let found = read(&self.layout, thread, address)?;
                let same = known.filter(|(old, _)| old.method == found.method).map(|&(_, seen)| seen);
                if same.is_none() {
                    self.bytes += 160 + size_of_val(&*found.method.lines);
                    self.frees.read(&thread.process.memory);
                }
                let new = (found, Seen::now(thread, same));
                self.by_address.insert(address, new.clone());
                new
            }
        };
        let is_certain = self.frees.is_certain(seen, thread.time);
        self.has_doubted |= !is_certain;
        is_certain.then_some(found)
    }
}

fn read(layout: &Layout, thread: &mut Thread<'_>, address: u64) -> Option<Found> {
    let (memory, at) = (&thread.process.memory, &layout.method);
    let structure = |address, size| memory.bytes(address, size, 4096);
    let const_method = memory.word(address.checked_add(at.const_method)?)?;
    let header = structure(const_method, at.const_method_size)?;
    let pool_address = header.u64_at(at.constants)?;
    let pool = structure(pool_address, at.pool_size)?;
    let class = structure(pool.u64_at(at.pool_holder)?, 512)?;
    // A method that was redefined while it ran has an older pool than its class.
    let class_pool = class.u64_at(at.class_constants)?;
    if class_pool != pool_address
        && memory.word(class_pool.checked_add(at.pool_holder)?) != pool.u64_at(at.pool_holder)
    {
        return None;
    }

    let in_pool = |index: u16| {
        (u32::from(index) < pool.u32_at(at.pool_length)?).then_some(())?;
        symbol(layout, memory, memory.word(pool_address.checked_add(at.pool_size + 8 * u64::from(index))?)?)
    };
    let name = in_pool(header.u16_at(at.name_index)?)?;
    let class_name = symbol(layout, memory, class.u64_at(at.class_name)?)?;
    let file = match at.source_file_index {
        SourceFileIndex::InClass(offset) => class.u16_at(offset)?,
        SourceFileIndex::InPool(offset) => pool.u16_at(offset)?,
    };
    let file = if file == 0 { String::new() } else { in_pool(file)? };

    let (bytecodes, code_size) =
        (const_method.checked_add(at.const_method_size)?, header.u16_at(at.code_size)?);
    let rest = (8 * u64::from(header.u32_at(at.size_in_words)?))
        .checked_sub(at.const_method_size + u64::from(code_size))?;
    let lines = if header.u16_at(at.flags)? & HAS_LINE_TABLE == 0 {
        Box::default()
    } else {
        let table = bytecodes.checked_add(code_size.into())?;
        Stream::new(&memory.bytes(table, rest.min(LONGEST_LINE_TABLE), usize::MAX)?, layout.excludes_zero)
            .line_table()?
    };
    let start_line = lines.iter().map(|&(_, line)| line.into()).min().unwrap_or(0);
    let function = declare(thread.functions, &class_name, &name, &file, start_line)?;
    let pool_cache = pool.u64_at(at.pool_cache)?;
    let class_hash = crc32fast::hash(class.get(at.class_identity.clone())?);
    let method =
        Rc::new(Method { bytecodes, code_size, pool_cache, class_hash, function_id: function.id, lines });
    Some(Found { function, method })
}

fn symbol(layout: &Layout, memory: &Memory, address: u64) -> Option<String> {
    let mut bytes = [0; USUAL_BYTES];
    let read = memory.read_some(address, &mut bytes)?;
    let (bytes, body) = (&bytes[..read], layout.method.symbol_body);
    let length = bytes.u16_at(layout.method.symbol_length)?;
    match bytes.get(body as usize..)?.get(..length.into()) {
        Some(text) => decode(text),
        None => decode(&memory.bytes(address.checked_add(body)?, length.into(), usize::MAX)?),
    }
}
