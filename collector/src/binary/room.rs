//! A cap on mapped files. Any user can map thousands, and we need descriptors and mappings ourselves.

use std::fs::{self, File};
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use nix::sys::resource::{Resource, getrlimit};

use super::Flaw;
use crate::sys::MappedFile;

/// Even all of the largest size fit in a 47-bit address space.
const MOST_FILES: usize = 12_000;
const LARGEST_FILE: usize = 8 << 30;
/// A few bytes of a file can unpack to megabytes.
const MOST_COPIED_BYTES: usize = 64 << 20;

pub(super) struct Room {
    most: usize,
    taken: AtomicUsize,
    copied_bytes: AtomicUsize,
}

/// Gives its place back when it is dropped.
pub(super) struct Mapped {
    bytes: MappedFile,
    room: Arc<Room>,
}

/// A table that is kept in our own memory. It too gives its place back.
pub(super) struct Copied {
    bytes: Vec<u8>,
    room: Arc<Room>,
}

impl Room {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, taken: 0.into(), copied_bytes: 0.into() })
    }

    /// Captures share it. A binary takes one mapping and two descriptors.
    pub fn of_process() -> Arc<Self> {
        static ROOM: LazyLock<Arc<Room>> = LazyLock::new(|| {
            let descriptors = getrlimit(Resource::RLIMIT_NOFILE).ok().map(|(soft, _)| soft as usize);
            let mappings = fs::read_to_string("/proc/sys/vm/max_map_count").ok();
            let mappings = mappings.and_then(|text| text.trim().parse().ok());
            let limits = descriptors.into_iter().chain(mappings);
            Room::new(limits.map(|limit| limit / 4).fold(MOST_FILES, usize::min))
        });
        ROOM.clone()
    }

    pub fn is_full(&self) -> bool {
        self.taken.load(Ordering::Relaxed) >= self.most
    }

    pub fn is_half_full(&self) -> bool {
        self.taken.load(Ordering::Relaxed) >= self.most / 2
    }

    pub fn map(self: &Arc<Self>, file: &File) -> Result<Mapped, Flaw> {
        if self.is_full() {
            return Err(Flaw::NoRoom);
        }
        let bytes = MappedFile::new(file).map_err(|_| Flaw::Unreachable)?;
        if bytes.len() > LARGEST_FILE {
            return Err(Flaw::TooLarge);
        }
        self.taken.fetch_add(1, Ordering::Relaxed);
        Ok(Mapped { bytes, room: self.clone() })
    }

    pub fn keep(self: &Arc<Self>, bytes: Vec<u8>) -> Option<Copied> {
        let total = self.copied_bytes.fetch_add(bytes.len(), Ordering::Relaxed) + bytes.len();
        Some(Copied { bytes, room: self.clone() }).filter(|_| total <= MOST_COPIED_BYTES)
    }
}

impl Deref for Copied {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Copied {
    fn drop(&mut self) {
        self.room.copied_bytes.fetch_sub(self.bytes.len(), Ordering::Relaxed);
    }
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        self.room.taken.fetch_sub(1, Ordering::Relaxed);
    }
}
