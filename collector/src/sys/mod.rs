//! Raw system calls and shared memory: the only module with `unsafe` in it.

mod walker;

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use memmap2::{Mmap, MmapOptions, MmapRaw};
use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::unistd::{SysconfVar, sysconf};
use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, perf_event_attr, perf_event_mmap_page};

pub use walker::{MOST_SETTINGS, REGISTER_WORDS, WaitingThread, run_walker};

pub fn page_size() -> usize {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().expect("Linux has a page size") as usize
}

pub fn open_event(mut attr: perf_event_attr, pid: i32, cpu: u32, flags: u32) -> io::Result<OwnedFd> {
    attr.size = size_of::<perf_event_attr>() as u32;
    let flags = (flags | PERF_FLAG_FD_CLOEXEC).into();
    // SAFETY: `attr` is initialised, and its `size` is its real size.
    let fd = unsafe { perf_event_open_sys::perf_event_open(&mut attr, pid, cpu as c_int, -1, flags) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// What its samples carry, and those of the copies that children inherit.
pub fn event_id(event: &OwnedFd) -> io::Result<u64> {
    let mut id = 0;
    // SAFETY: the kernel writes one 64-bit integer, to `id`.
    match unsafe { perf_event_open_sys::ioctls::ID(event.as_raw_fd(), &mut id) } {
        0 => Ok(id),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Switches its inherited copies too. The kernel has no way to fail at it.
pub fn switch_event(event: &OwnedFd, on: bool) {
    use perf_event_open_sys::ioctls::{DISABLE, ENABLE};
    // SAFETY: these ioctls take a descriptor and flags, and no pointer.
    unsafe { (if on { ENABLE } else { DISABLE })(event.as_raw_fd(), 0) };
}

pub fn run_program_at(event: &OwnedFd, program: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: this ioctl takes two descriptors and no pointer.
    match unsafe { perf_event_open_sys::ioctls::SET_BPF(event.as_raw_fd(), program.as_raw_fd() as u32) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Gives the kernel back the pages that lie free in the middle of the heap.
pub fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and locks what it touches.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Such an event reads as the end of a file.
pub fn is_in_error_state(event: &OwnedFd) -> bool {
    nix::unistd::read(event, &mut [0; 8]) == Ok(0)
}

/// The buffer through which the kernel delivers the records of one CPU.
pub struct Ring {
    owner: OwnedFd,
    memory: MmapRaw,
    data_start: usize,
    capacity: usize,
    /// How far the kernel had written at the last `refresh`.
    head: u64,
    tail: u64,
    /// Holds a record that wraps around the end.
    joined: Vec<u8>,
}

impl Ring {
    /// `capacity` is a power of two, and at least a page.
    pub fn new(owner: OwnedFd, capacity: usize) -> io::Result<Self> {
        assert!(capacity.is_power_of_two());
        let data_start = page_size();
        let memory = MmapOptions::new().len(data_start + capacity).map_raw(&owner)?;
        Ok(Self { owner, memory, data_start, capacity, head: 0, tail: 0, joined: Vec::new() })
    }

    /// Makes another event of the same CPU write here.
    pub fn attach(&self, event: &OwnedFd) -> io::Result<()> {
        // SAFETY: this ioctl takes two descriptors and no pointer.
        match unsafe { perf_event_open_sys::ioctls::SET_OUTPUT(event.as_raw_fd(), self.owner.as_raw_fd()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Takes in what the kernel has written since the last call.
    pub fn refresh(&mut self) {
        self.head =
            self.control(std::mem::offset_of!(perf_event_mmap_page, data_head)).load(Ordering::Acquire);
    }

    /// The bytes that the kernel could still write at the last `refresh`.
    pub fn free_bytes(&self) -> usize {
        self.capacity.saturating_sub(self.head.wrapping_sub(self.tail) as usize)
    }

    /// The oldest unread record, with its header.
    pub fn peek(&mut self) -> Option<&[u8]> {
        let length = self.next_length()?;
        let start = self.tail as usize & (self.capacity - 1);
        let first = length.min(self.capacity - start);
        if first == length {
            return Some(self.unread(start, length));
        }
        if self.joined.is_empty() {
            let mut joined = std::mem::take(&mut self.joined);
            joined.extend_from_slice(self.unread(start, first));
            joined.extend_from_slice(self.unread(0, length - first));
            self.joined = joined;
        }
        Some(&self.joined)
    }

    /// Gives the oldest record's space back to the kernel.
    pub fn consume(&mut self) {
        self.tail = self.next_length().map_or(self.head, |length| self.tail + length as u64);
        self.joined.clear();
        self.control(std::mem::offset_of!(perf_event_mmap_page, data_tail))
            .store(self.tail, Ordering::Release);
    }

    fn next_length(&self) -> Option<usize> {
        let available = (self.head.wrapping_sub(self.tail) as usize).min(self.capacity);
        if available < 8 {
            return None;
        }
        // Records are multiples of eight bytes long, so a header never wraps.
        let header = self.unread(self.tail as usize & (self.capacity - 1), 8);
        Some(usize::from(u16::from_ne_bytes([header[6], header[7]])))
            .filter(|length| (8..=available).contains(length))
    }

    fn unread(&self, start: usize, length: usize) -> &[u8] {
        assert!(start + length <= self.capacity);
        // SAFETY: the range is inside the mapping. Callers ask only for bytes between tail and head,
        // which the kernel leaves alone until `consume`, and that cannot run while this is borrowed.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().add(self.data_start + start), length) }
    }

    fn control(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offset is that of an aligned 64-bit field of the mapping's first page, which the
        // kernel reads and writes atomically.
        unsafe { AtomicU64::from_ptr(self.memory.as_mut_ptr().add(offset).cast()) }
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.owner.as_fd()
    }
}

/// A file read through the page cache, so that a large binary costs no anonymous memory.
pub struct MappedFile(Mmap);

impl MappedFile {
    pub fn new(file: &File) -> io::Result<Self> {
        read_zeros_past_the_end_of_files();
        // SAFETY: only as far as another program's file allows. It can be rewritten while mapped; its
        // readers check every bound and take any bytes, and `Binary` stops using a file that changed.
        unsafe { Mmap::map(file) }.map(Self)
    }
}

impl Deref for MappedFile {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// `cp` over a mapped binary truncates it, and reading the lost pages would end us with SIGBUS.
fn read_zeros_past_the_end_of_files() {
    static PAGE: AtomicUsize = AtomicUsize::new(0);
    static INSTALL: Once = Once::new();

    extern "C" fn replace_page(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        let page = PAGE.load(Ordering::Relaxed);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the kernel passes a valid `info`. BUS_ADRERR means a file's page that no longer exists,
        // so nothing is overwritten. All three calls are plain system calls, safe in a handler.
        unsafe {
            let start = ((*info).si_addr() as usize & !(page - 1)) as *mut c_void;
            if (*info).si_code != libc::BUS_ADRERR
                || libc::mmap(start, page, libc::PROT_READ, flags, -1, 0) == libc::MAP_FAILED
            {
                libc::signal(libc::SIGBUS, libc::SIG_DFL);
                libc::raise(libc::SIGBUS);
            }
        }
    }

    INSTALL.call_once(|| {
        PAGE.store(page_size(), Ordering::Relaxed);
        let action =
            SigAction::new(SigHandler::SigAction(replace_page), SaFlags::SA_ONSTACK, SigSet::empty());
        // SAFETY: the handler takes no lock and allocates nothing.
        unsafe { sigaction(Signal::SIGBUS, &action) }.expect("SIGBUS can be handled");
    });
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_is_cut_while_mapped_reads_as_zeros() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![7; 4 * page_size()]).unwrap();
        let mapped = MappedFile::new(&file).unwrap();
        assert_eq!(mapped[0], 7);
        file.set_len(0).unwrap();
        assert_eq!(std::hint::black_box(&mapped)[2 * page_size()], 0);
    }
}
