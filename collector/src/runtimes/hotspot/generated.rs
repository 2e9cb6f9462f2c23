//! The parts of the interpreter, and the stubs that HotSpot generates as it starts.

use std::ops::Range;

use memchr::memmem;

use super::blob::LONGEST_NAME;
use super::layout::CodeletLayout;
use super::x86::INTERPRETER_ENTER;
use crate::process::Memory;
use crate::runtimes::fields::Fields;
use crate::runtimes::reader::Process;

/// The real one has 100 to 200 KiB.
const LONGEST_INTERPRETER: usize = 2 << 20;
/// There are about 300 of each.
const MOST_PARTS: usize = 2048;

/// Where the interpreter enters one kind of method.
pub(super) struct MethodEntry {
    pub code: Range<u64>,
    /// Its `push rbp`. Intrinsics, such as `Math.sqrt`, make no frame.
    pub enter: Option<u64>,
}

pub(super) fn method_entries(at: &CodeletLayout, process: &Process) -> Option<Vec<MethodEntry>> {
    let memory = &process.memory;
    let queue = memory.word(process.address_of(at.queue))?;
    let start = memory.word(queue.checked_add(at.buffer)?)?;
    let length = u32::from_ne_bytes(memory.array(queue.checked_add(at.queue_end)?)?);
    let codelets = memory.bytes(start, length.into(), LONGEST_INTERPRETER)?;
    let (mut entries, mut offset) = (Vec::new(), 0);
    for _ in 0..MOST_PARTS {
        let Some(size) = codelets.u32_at(offset as u64 + at.size) else { break };
        let codelet = codelets.get(offset..)?.get(..size as usize)?;
        let description = memory.array(codelet.u64_at(at.description)?);
        if description.as_ref() == Some(b"method entry") {
            let start = start.checked_add(offset as u64)?;
            let enter = memmem::find(codelet, INTERPRETER_ENTER).map(|at| start.wrapping_add(at as u64));
            entries.push(MethodEntry { code: start..start.checked_add(size.into())?, enter });
        }
        offset += codelet.len();
    }
    Some(entries)
}

/// The stubs that share a few large blobs, such as those that copy arrays.
#[derive(Default)]
pub(super) struct StubNames {
    /// The newest in HotSpot's list when it was read. More are added while the first methods run.
    newest: u64,
    /// Their code, and the addresses of their names.
    stubs: Vec<(Range<u64>, u64, Option<Box<str>>)>,
}

impl StubNames {
    /// `list` is the address of `StubCodeDesc::_list`.
    pub fn at(&mut self, memory: &Memory, list: u64, address: u64) -> Option<&str> {
        if !self.stubs.iter().any(|(code, ..)| code.contains(&address)) {
            self.catch_up(memory, list)?;
        }
        let (_, text, name) = self.stubs.iter_mut().find(|(code, ..)| code.contains(&address))?;
        if name.is_none() {
            *name = String::from_utf8(memory.text(*text, LONGEST_NAME)?).ok().map(Into::into);
        }
        name.as_deref()
    }

    fn catch_up(&mut self, memory: &Memory, list: u64) -> Option<()> {
        let newest = memory.word(list)?;
        let mut next = newest;
        while next != self.newest && next != 0 && self.stubs.len() < MOST_PARTS {
            // The next, its group, its name, and the start and end of its code.
            let stub: [u8; 40] = memory.array(next)?;
            self.stubs.push((stub.u64_at(24)?..stub.u64_at(32)?, stub.u64_at(16)?, None));
            next = stub.u64_at(0)?;
        }
        self.newest = newest;
        Some(())
    }
}
