//! The memory of a waiting thread's process, a page at a time. Walkers make many small reads, and the thread
//! may wake at any moment.

use std::io::IoSliceMut;

use foldhash::HashMap;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

const PAGE: usize = 4096;
/// Bounds the time that crafted structures can take.
const MOST_PAGES: usize = 2048;
const KEPT_PAGES: usize = 64;

#[derive(Default)]
pub(super) struct Pages {
    tid: u32,
    /// By number, where in `bytes` each is, if it could be read.
    starts: HashMap<u64, Option<usize>>,
    bytes: Vec<u8>,
}

/// As much as may be read. Unlike `/proc/PID/mem`, this stops at the guard page of the next stack.
pub(super) fn read_some(tid: u32, address: u64, bytes: &mut [u8]) -> usize {
    let remote = RemoteIoVec { base: address as usize, len: bytes.len() };
    process_vm_readv(Pid::from_raw(tid as i32), &mut [IoSliceMut::new(bytes)], &[remote]).unwrap_or(0)
}

impl Pages {
    pub fn reset(&mut self, tid: u32) {
        self.tid = tid;
        self.starts.clear();
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_PAGES * PAGE);
    }

    pub fn read(&mut self, mut address: u64, mut to: &mut [u8]) -> Option<()> {
        while !to.is_empty() {
            let page = &self.page(address / PAGE as u64)?[address as usize % PAGE..];
            let length = page.len().min(to.len());
            to.split_off_mut(..length)?.copy_from_slice(&page[..length]);
            address = address.checked_add(length as u64)?;
        }
        Some(())
    }

    fn page(&mut self, number: u64) -> Option<&[u8]> {
        if !self.starts.contains_key(&number) && self.starts.len() < MOST_PAGES {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(&[0; PAGE]);
            let is_read = read_some(self.tid, number * PAGE as u64, &mut self.bytes[start..]) == PAGE;
            self.starts.insert(number, is_read.then_some(start));
        }
        Some(&self.bytes[(*self.starts.get(&number)?)?..][..PAGE])
    }
}
