//! The names that a JIT runtime gives its code, in `/tmp/perf-PID.map`:
//!
//! ```text
//! 7f3b5c0c4f40 1a8 JS:*price /app/cart.js:3:15
//! ```
//!
//! The file grows, and a later line takes over the addresses of earlier ones. The JVM writes it anew.
//! Only the functions that have been sampled are kept; for the rest, an index says where to read.

mod index;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use index::Index;

/// About 10 MB, for one map and for all together.
pub const MOST_ENTRIES: usize = 200_000;
const LONGEST_LINE: u64 = 8192;
/// A huge map is caught up with over several batches. Looking up names may read as much again.
const MOST_BYTES_AT_ONCE: u64 = 32 << 20;

#[derive(Default)]
pub struct PerfMap {
    file: Option<File>,
    index: Index,
    /// By start address.
    sampled: BTreeMap<u64, Sampled>,
    read_up_to: u64,
    /// The bytes before `read_up_to`, which differ if the file has been written anew.
    last_line: Vec<u8>,
    /// What lookups may still read in this batch.
    bytes_left: u64,
}

#[derive(Clone, Copy)]
struct Sampled {
    end: u64,
    /// The function's frame, and where its line is. `None` for a gap between functions.
    function: Option<(u32, u64)>,
}

impl PerfMap {
    pub fn exists(&self) -> bool {
        self.file.is_some()
    }

    pub fn is_longer_than(&self, length: u64) -> bool {
        self.read_up_to > length
    }

    pub fn len(&self) -> usize {
        self.index.len() + self.sampled.len()
    }

    /// Takes in the new lines among the first `length` bytes. `None`, for a deleted map, keeps the old.
    pub fn catch_up(&mut self, file: Option<File>, length: u64) {
        let Some(file) = file.or(self.file.take()) else { return };
        let mut line = vec![0; self.last_line.len()];
        let last_line_at = self.read_up_to - line.len() as u64;
        if file.read_exact_at(&mut line, last_line_at).is_err() || line != self.last_line {
            *self = Self::default();
        }
        read_lines(
            &file,
            self.read_up_to..length.min(self.read_up_to + MOST_BYTES_AT_ONCE),
            |place, line| {
                self.read_up_to = place.end;
                line.clone_into(&mut self.last_line);
                if let Some((addresses, _)) = parse(line) {
                    self.forget(&addresses);
                    self.index.add(addresses, place);
                    self.keep_to_budget();
                }
            },
        );
        (self.file, self.bytes_left) = (Some(file), MOST_BYTES_AT_ONCE);
    }

    /// The frame of the function at an address, if its line is in the first `length` bytes. `intern` is
    /// called once for each function.
    pub fn frame(&mut self, address: u64, length: u64, intern: impl FnOnce(&str) -> u32) -> Option<u32> {
        let known = self.sampled.range(..=address).next_back().filter(|(_, known)| address < known.end);
        let sampled = known.map(|(_, &known)| known).or_else(|| self.look_up(address, intern))?;
        sampled.function.filter(|&(_, line_at)| line_at < length).map(|(frame, _)| frame)
    }

    fn look_up(&mut self, address: u64, intern: impl FnOnce(&str) -> u32) -> Option<Sampled> {
        let (indexed, lines) = self.index.find(address)?;
        self.bytes_left = self.bytes_left.checked_sub(lines.end - lines.start)?;
        let mut gap = indexed.clone();
        let mut found: Option<(Range<u64>, u64, String)> = None;
        read_lines(self.file.as_ref()?, lines, |place, line| match parse(line) {
            Some((code, name)) if code.contains(&address) => {
                found = Some((code, place.start, String::from_utf8_lossy(name).into_owned()));
            }
            Some((code, _)) => {
                found.take_if(|(old, ..)| old.start < code.end && code.start < old.end);
                if code.end <= address {
                    gap.start = gap.start.max(code.end);
                } else {
                    gap.end = gap.end.min(code.start);
                }
            }
            None => {}
        });
        // A function that reaches beyond has been overwritten there, and is gone.
        let (code, function) =
            match found.filter(|(it, ..)| indexed.start <= it.start && it.end <= indexed.end) {
                Some((code, line_at, name)) => (code, Some((intern(&name), line_at))),
                None => (gap, None),
            };
        self.keep_to_budget();
        self.forget(&code);
        Some(*self.sampled.entry(code.start).or_insert(Sampled { end: code.end, function }))
    }

    fn forget(&mut self, addresses: &Range<u64>) {
        while let Some((&start, _)) =
            self.sampled.range(..addresses.end).next_back().filter(|(_, old)| old.end > addresses.start)
        {
            self.sampled.remove(&start);
        }
    }

    /// For when the frames' numbers have been given up.
    pub fn forget_frames(&mut self) {
        self.sampled.clear();
    }

    fn keep_to_budget(&mut self) {
        if self.len() >= MOST_ENTRIES {
            self.shrink();
        }
    }

    /// Frees memory at the price of reading more of the file. No name is lost.
    pub fn shrink(&mut self) {
        if self.sampled.len() > self.index.len() { self.sampled.clear() } else { self.index.coarsen() }
    }
}

/// Hands over each line that starts in `range`, with its place in the file.
fn read_lines(mut file: &File, range: Range<u64>, mut take: impl FnMut(Range<u64>, &[u8])) {
    let Ok(mut at) = file.seek(SeekFrom::Start(range.start)) else { return };
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    while at < range.end {
        line.clear();
        let length = reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).unwrap_or(0) as u64;
        // The runtime may be halfway through a line.
        if !line.ends_with(b"\n") && length < LONGEST_LINE {
            break;
        }
        take(at..at + length, &line);
        at += length;
    }
}

fn parse(line: &[u8]) -> Option<(Range<u64>, &[u8])> {
    let mut fields = line.splitn(3, |&byte| byte == b' ');
    let mut hex =
        || u64::from_str_radix(str::from_utf8(fields.next()?).ok()?.trim_start_matches("0x"), 16).ok();
    let start = hex()?;
    let end = start.checked_add(hex()?).filter(|&end| end > start)?;
    Some((start..end, fields.next().map(<[u8]>::trim_ascii_end).filter(|name| !name.is_empty())?))
}
