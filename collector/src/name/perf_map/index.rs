//! For each range of addresses, the part of a perf map that holds its newest lines.
//!
//! Runtimes mostly place each function after the one before, so one entry serves dozens of lines.

use std::collections::BTreeMap;
use std::ops::Range;

/// What one lookup reads, until the index is coarsened.
const BYTES_OF_AN_ENTRY: u64 = 4096;

/// By start address. The ranges do not overlap, and no line covers an address outside them.
#[derive(Default)]
pub(super) struct Index(BTreeMap<u64, Entry>);

#[derive(Clone)]
struct Entry {
    end: u64,
    /// Offsets in the file. Lines about other addresses may be among them.
    lines: Range<u64>,
}

impl Index {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The entry's addresses, and its part of the file.
    pub fn find(&self, address: u64) -> Option<(Range<u64>, Range<u64>)> {
        let (&start, entry) =
            self.0.range(..=address).next_back().filter(|(_, entry)| address < entry.end)?;
        Some((start..entry.end, entry.lines.clone()))
    }

    /// `line` comes after all that were added before.
    pub fn add(&mut self, addresses: Range<u64>, line: Range<u64>) {
        while let Some((&start, old)) =
            self.0.range_mut(..addresses.end).next_back().filter(|(_, old)| old.end > addresses.start)
        {
            let above = Some(old.clone()).filter(|old| old.end > addresses.end);
            old.end = addresses.start;
            if start >= addresses.start {
                self.0.remove(&start);
            }
            self.0.extend(above.map(|above| (addresses.end, above)));
        }
        match self.0.range_mut(..addresses.start).next_back() {
            Some((_, below)) if line.end - below.lines.start <= BYTES_OF_AN_ENTRY => {
                (below.end, below.lines.end) = (addresses.end, line.end);
            }
            _ => {
                self.0.insert(addresses.start, Entry { end: addresses.end, lines: line });
            }
        }
    }

    /// Joins the neighbours whose lines are closest, which leaves at most three quarters of the entries.
    pub fn coarsen(&mut self) {
        let joined = |a: &Entry, b: &Entry| a.lines.start.min(b.lines.start)..a.lines.end.max(b.lines.end);
        let length = |lines: Range<u64>| lines.end - lines.start;
        let neighbours = self.0.values().zip(self.0.values().skip(1));
        let mut lengths: Vec<u64> = neighbours.map(|(a, b)| length(joined(a, b))).collect();
        if lengths.is_empty() {
            return;
        }
        let middle = lengths.len() / 2;
        let median = *lengths.select_nth_unstable(middle).1;
        let mut entries = std::mem::take(&mut self.0).into_iter().peekable();
        self.0 = std::iter::from_fn(|| {
            let (start, entry) = entries.next()?;
            Some(match entries.next_if(|(_, next)| length(joined(&entry, next)) <= median) {
                Some((_, next)) => (start, Entry { end: next.end, lines: joined(&entry, &next) }),
                None => (start, entry),
            })
        })
        .collect();
    }
}
