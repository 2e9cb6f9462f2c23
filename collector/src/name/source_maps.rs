//! The binaries' lines and inlined calls, within budgets of memory and of work.
//!
//! What is dropped for memory is read again, so an address always gets the same frames. Only a binary that
//! keeps taking far more work than a compiler's output does loses them.

use std::sync::{Arc, Weak};

use foldhash::HashMap;

use crate::binary::{Binary, BinaryId, FileAddress, Flaw, Place, SourceMap};

const INDEX_BUDGET: usize = 24 << 20;
const DETAIL_BUDGET: usize = 3 << 20;
/// About a second.
const MOST_STEPS_AT_ONCE: u64 = 1 << 28;
/// Enough to index the largest DWARF that is read, and then a few percent of the time that is profiled at 99 Hz.
const OF_A_BINARY: Rate = Rate { at_first: 1 << 30, a_sample: 50_000 };
const OF_ALL: Rate = Rate { at_first: 1 << 31, a_sample: 200_000 };

#[derive(Default)]
pub struct SourceMaps {
    maps: HashMap<BinaryId, Loaded>,
    /// The clock by which work is allowed and maps grow stale.
    samples: u64,
    work: Work,
    index_bytes: usize,
    detail_bytes: usize,
}

struct Loaded {
    binary: Weak<Binary>,
    /// `None` once it has taken too much work.
    map: Option<SourceMap>,
    work: Work,
}

struct Rate {
    at_first: u64,
    a_sample: u64,
}

/// The steps that later samples have not made up for.
#[derive(Default)]
struct Work {
    steps: u64,
    at_sample: u64,
}

impl Work {
    fn steps_left(&mut self, rate: &Rate, samples: u64) -> u64 {
        self.steps = self.steps.saturating_sub((samples - self.at_sample).saturating_mul(rate.a_sample));
        self.at_sample = samples;
        rate.at_first.saturating_sub(self.steps)
    }
}

impl SourceMaps {
    pub fn count_samples(&mut self, samples: usize) {
        self.samples += samples as u64;
    }

    /// As [`SourceMap::places`]. After `Flaw::Busy` the same address may be asked for again.
    pub fn places(&mut self, binary: &Arc<Binary>, address: FileAddress) -> Result<Vec<Place>, Flaw> {
        if self.work.steps_left(&OF_ALL, self.samples) == 0 {
            return Err(Flaw::Busy);
        }
        let new = || Loaded {
            binary: Arc::downgrade(binary),
            map: Some(SourceMap::default()),
            work: Work::default(),
        };
        let loaded = self.maps.entry(binary.id).or_insert_with(new);
        let allowed = loaded.work.steps_left(&OF_A_BINARY, self.samples).min(MOST_STEPS_AT_ONCE);
        let map = loaded.map.as_mut().ok_or(Flaw::SlowDebugInfo)?;
        let before = (map.index_bytes(), map.detail_bytes());
        let (places, steps) = map.places(binary, address, allowed);
        self.index_bytes = self.index_bytes - before.0 + map.index_bytes();
        self.detail_bytes = self.detail_bytes - before.1 + map.detail_bytes();
        loaded.work.steps += steps;
        self.work.steps += steps;
        if steps == allowed {
            loaded.map = None;
            self.count_bytes();
            return Err(Flaw::SlowDebugInfo);
        }
        self.keep_to_budgets();
        places
    }

    pub fn forget_closed(&mut self) {
        self.maps.retain(|_, loaded| loaded.binary.strong_count() > 0);
        self.count_bytes();
    }

    fn keep_to_budgets(&mut self) {
        if self.detail_bytes > DETAIL_BUDGET {
            self.maps.values_mut().flat_map(|loaded| &mut loaded.map).for_each(SourceMap::forget_details);
            self.detail_bytes = 0;
        }
        while self.index_bytes > INDEX_BUDGET {
            let maps = self.maps.values_mut().filter_map(|it| Some((it.work.at_sample, it.map.as_mut()?)));
            let stalest = maps.filter(|(_, map)| map.index_bytes() > 0).min_by_key(|&(used, _)| used);
            stalest.into_iter().for_each(|(_, map)| *map = SourceMap::default());
            self.count_bytes();
        }
    }

    fn count_bytes(&mut self) {
        let maps = || self.maps.values().flat_map(|loaded| &loaded.map);
        self.index_bytes = maps().map(SourceMap::index_bytes).sum();
        self.detail_bytes = maps().map(SourceMap::detail_bytes).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::binary::testing;

    /// With an address at which calls are inlined.
    fn program() -> Option<(Arc<Binary>, FileAddress)> {
        let folder = testing::build("cc", r#"cc -O2 -g -o built "$PROGRAMS/inlined.c""#)?;
        let binary = Arc::new(Binary::of_bytes(std::fs::read(folder.path().join("built")).unwrap()));
        let mut maps = SourceMaps::default();
        let has_calls = |&address: &FileAddress| maps.places(&binary, address).unwrap().len() > 2;
        let address = binary.code_ranges().flatten().map(FileAddress).find(has_calls).unwrap();
        Some((binary, address))
    }

    #[test]
    fn what_is_dropped_for_memory_is_read_again() {
        let Some((binary, address)) = program() else { return };
        let mut maps = SourceMaps::default();
        let first = maps.places(&binary, address);
        (maps.index_bytes, maps.detail_bytes) = (INDEX_BUDGET + 1, DETAIL_BUDGET + 1);
        maps.keep_to_budgets();
        assert_eq!((maps.index_bytes, maps.detail_bytes), (0, 0));
        assert_eq!(maps.places(&binary, address), first);
        assert!(maps.index_bytes > 0 && maps.detail_bytes > 0);

        drop(binary);
        maps.forget_closed();
        assert_eq!((maps.maps.len(), maps.index_bytes), (0, 0));
    }

    #[test]
    fn a_binary_that_runs_out_of_work_stays_plain_and_the_others_only_wait() {
        let Some((binary, address)) = program() else { return };
        let other = Arc::new(Binary::of_bytes(binary.bytes().to_vec()));
        let mut maps = SourceMaps::default();
        let sound = maps.places(&binary, address);
        maps.maps.get_mut(&binary.id).unwrap().work.steps = OF_A_BINARY.at_first - 1;
        assert_eq!(maps.places(&binary, address), Err(Flaw::SlowDebugInfo));
        maps.work.steps = OF_ALL.at_first;
        assert_eq!(maps.places(&other, address), Err(Flaw::Busy));

        maps.count_samples(1000);
        assert_eq!([&binary, &other].map(|it| maps.places(it, address)), [Err(Flaw::SlowDebugInfo), sound]);
    }
}
