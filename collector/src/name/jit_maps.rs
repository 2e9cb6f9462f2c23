//! The perf maps of all processes, and which of them names a process's code.

use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::perf_map::{MOST_ENTRIES, PerfMap};
use crate::process::{JitProcess, MapFile};

const WHOLE: u64 = u64::MAX;

/// By the address of the `MapFile`, and how many of its bytes are read.
#[derive(Default)]
pub struct JitMaps(HashMap<(usize, u64), OpenMap>);

struct OpenMap {
    /// Keeps that address from being reused.
    file: Weak<MapFile>,
    map: PerfMap,
    read_in_batch: u64,
}

impl JitMaps {
    /// Says whether the process has any map.
    pub fn catch_up(&mut self, process: &JitProcess, batch: u64) -> bool {
        process.maps().filter(|(file, _)| self.current(file, WHOLE, batch).exists()).count() > 0
    }

    pub fn frame(
        &mut self,
        process: &JitProcess,
        address: u64,
        batch: u64,
        mut intern: impl FnMut(&str) -> u32,
    ) -> Option<u32> {
        process.maps().find_map(|(file, length)| {
            // Forks share their parent's index, unless it has used the address again since.
            let whole = self.current(file, WHOLE, batch);
            let (found, has_grown) =
                (whole.frame(address, length, &mut intern), whole.is_longer_than(length));
            found.or_else(|| {
                has_grown.then(|| self.current(file, length, batch).frame(address, length, &mut intern))?
            })
        })
    }

    fn current(&mut self, file: &Arc<MapFile>, length: u64, batch: u64) -> &mut PerfMap {
        let new = || OpenMap { file: Arc::downgrade(file), map: PerfMap::default(), read_in_batch: 0 };
        let open = self.0.entry((Arc::as_ptr(file).addr(), length)).or_insert_with(new);
        if std::mem::replace(&mut open.read_in_batch, batch) != batch {
            open.map.catch_up(file.open(), length);
        }
        &mut open.map
    }

    /// For when the frames' numbers have been given up.
    pub fn forget_frames(&mut self) {
        self.0.values_mut().for_each(|open| open.map.forget_frames());
    }

    pub fn keep_to_budget(&mut self) {
        self.0.retain(|&(_, length), open| length == WHOLE && open.file.strong_count() > 0);
        if self.0.values().map(|open| open.map.len()).sum::<usize>() > MOST_ENTRIES {
            self.0.values_mut().map(|open| &mut open.map).max_by_key(|map| map.len()).map(PerfMap::shrink);
        }
    }
}
