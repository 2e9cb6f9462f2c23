//! Another process's memory. It is untrusted, and changes while it is read.

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::host::procfs;

/// About a tenth of a second. A sample whose functions are all new takes a few thousand.
const MOST_PAGES: usize = 50_000;

/// Bound to one program of one process: after an exec or an exit, nothing can be read.
pub struct Memory {
    file: File,
    /// Bounds the time that crafted structures can take, in pages.
    allowance: Cell<usize>,
}

impl Memory {
    pub fn of(pid: u32) -> Option<Self> {
        let open = |id| File::open(format!("/proc/{id}/mem")).ok().filter(|_| procfs::has_memory(id));
        Some(Self { file: procfs::through_any_thread(pid, open)?, allowance: MOST_PAGES.into() })
    }

    /// Adds to the allowance, of which each read takes at least a page.
    pub fn allow(&self, pages: usize) {
        self.allowance.set(MOST_PAGES.min(self.allowance.get().saturating_add(pages)));
    }

    /// For a read, or for a search of what was read. `None` once the allowance is used up.
    pub fn charge(&self, bytes: usize) -> Option<()> {
        self.allowance.get().checked_sub(1 + bytes / 4096).map(|left| self.allowance.set(left))
    }

    /// Whether the process still runs the same program. Address 0 is then an error, and else the end of a file.
    pub fn is_alive(&self) -> bool {
        !matches!(self.file.read_at(&mut [0], 0), Ok(0))
    }

    /// As much as is mapped. Returns how much that is.
    pub fn read_some(&self, address: u64, bytes: &mut [u8]) -> Option<usize> {
        self.charge(bytes.len())?;
        let length = self.file.read_at(bytes, address).ok()?;
        #[cfg(test)]
        damage::apply(&mut bytes[..length]);
        Some(length)
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        (self.read_some(address, bytes)? == bytes.len()).then_some(())
    }

    pub fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_ne_bytes)
    }

    /// `None` if `length`, which may come from the process, is more than `most`.
    pub fn bytes(&self, address: u64, length: u64, most: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(length).ok().filter(|&length| length <= most)?];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    /// Up to its NUL, which must come within `most` bytes.
    pub fn text(&self, address: u64, most: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; most];
        let length = self.read_some(address, &mut bytes)?;
        bytes.truncate(memchr::memchr(0, &bytes[..length])?);
        Some(bytes)
    }
}

/// Lets a test spoil what its thread reads.
#[cfg(test)]
pub mod damage {
    use std::cell::RefCell;

    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    thread_local!(static DAMAGE: RefCell<Option<(SmallRng, f64)>> = const { RefCell::new(None) });

    /// `share` is that of the reads.
    pub fn start(seed: u64, share: f64) {
        DAMAGE.set(Some((SmallRng::seed_from_u64(seed), share)));
    }

    pub fn apply(bytes: &mut [u8]) {
        DAMAGE.with_borrow_mut(|damage| {
            let Some((random, share)) = damage else { return };
            while !bytes.is_empty() && random.random_bool(*share) {
                let start = random.random_range(0..bytes.len()) & !3;
                let end = bytes.len().min(start + random.random_range(1..=8));
                bytes[start..end].fill([0, 0xff, 0x7f, random.random()][random.random_range(0..4)]);
            }
        });
    }
}
