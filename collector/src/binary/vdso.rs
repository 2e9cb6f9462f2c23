//! The library that the kernel maps into every process. It has no file, so it is read from memory.

use std::io::IoSliceMut;
use std::ops::Range;
use std::sync::Arc;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::{Binary, Bytes};
use crate::host::procfs;

const LARGEST: u64 = 1 << 20;

pub(super) struct Vdsos {
    /// Every 64-bit process has the same one.
    own: Option<Arc<Binary>>,
    last_of_32_bits: Option<Arc<Binary>>,
}

impl Vdsos {
    pub fn new() -> Self {
        Self { own: read_own().and_then(parse), last_of_32_bits: None }
    }

    pub fn mapped_at(&mut self, range: &Range<u64>, pid: u32) -> Option<Arc<Binary>> {
        if range.end > 1 << 32 {
            return self.own.clone();
        }
        // A process can change its own, so another's serves only where this one cannot be read.
        let bytes = procfs::through_any_thread(pid, |id| read(id, range));
        if let Some(bytes) =
            bytes.filter(|it| self.last_of_32_bits.as_ref().is_none_or(|last| last.bytes() != it))
        {
            self.last_of_32_bits = parse(bytes);
        }
        self.last_of_32_bits.clone()
    }
}

fn parse(bytes: Vec<u8>) -> Option<Arc<Binary>> {
    Binary::parse("[vdso]", Bytes::Owned(bytes), None).ok().map(Arc::new)
}

pub(super) fn read_own() -> Option<Vec<u8>> {
    read(std::process::id(), &procfs::own_vdso()?)
}

fn read(id: u32, range: &Range<u64>) -> Option<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start).min(LARGEST) as usize];
    let source = RemoteIoVec { base: range.start as usize, len: bytes.len() };
    process_vm_readv(Pid::from_raw(id as i32), &mut [IoSliceMut::new(&mut bytes)], &[source]).ok()?;
    Some(bytes)
}
