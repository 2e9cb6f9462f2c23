//! The names that a JIT runtime gives its code, in `/tmp/perf-PID.map`:
//!
//! ```text
//! 7f3b5c0c4f40 1a8 JS:*price /app/cart.js:3:15
//! ```
//!
//! The file grows, and a later line takes over the addresses of earlier ones. The JVM writes it anew.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

/// About 4 MB. Past it, the older half is forgotten.
const MOST_FUNCTIONS: usize = 100_000;
const LONGEST_LINE: u64 = 8192;
/// A huge map is caught up with over several batches.
const MOST_BYTES_AT_ONCE: u64 = 32 << 20;

/// An index of the file. Names are read from it when they are needed.
#[derive(Default)]
pub struct PerfMap {
    file: Option<File>,
    functions: BTreeMap<u64, Function>,
    read_up_to: u64,
    /// The bytes before `read_up_to`, which differ if the file has been written anew.
    last_line: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Function {
    end: u64,
    name_at: u64,
    name_length: u16,
    /// The frame made of the name, and the interner's generation at the time.
    frame: Option<(u32, u16)>,
}

impl PerfMap {
    pub fn exists(&self) -> bool {
        self.file.is_some()
    }

    pub fn len(&self) -> usize {
        self.functions.len()
    }

    /// Takes in the lines that have been added. `None`, for a map that has been deleted, keeps the old.
    pub fn catch_up(&mut self, file: Option<File>) {
        let Some(mut file) = file.or(self.file.take()) else { return };
        let mut line = vec![0; self.last_line.len()];
        let last_line_at = self.read_up_to - line.len() as u64;
        if file.read_exact_at(&mut line, last_line_at).is_err() || line != self.last_line {
            *self = Self::default();
        }
        let stop = self.read_up_to + MOST_BYTES_AT_ONCE;
        if file.seek(SeekFrom::Start(self.read_up_to)).is_ok() {
            let mut reader = BufReader::new(&file);
            while self.read_up_to < stop {
                line.clear();
                let length =
                    reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).unwrap_or(0) as u64;
                // The runtime may be halfway through a line.
                if !line.ends_with(b"\n") && length < LONGEST_LINE {
                    break;
                }
                self.add(&line);
                self.read_up_to += length;
                std::mem::swap(&mut self.last_line, &mut line);
            }
        }
        self.file = Some(file);
    }

    fn add(&mut self, line: &[u8]) -> Option<()> {
        let mut fields = line.splitn(3, |&byte| byte == b' ');
        let mut hex =
            || u64::from_str_radix(str::from_utf8(fields.next()?).ok()?.trim_start_matches("0x"), 16).ok();
        let start = hex()?;
        let end = start.checked_add(hex()?).filter(|&end| end > start)?;
        let name = fields.next().filter(|name| !name.trim_ascii().is_empty())?;
        while let Some((&old, _)) = self.functions.range(..end).next_back().filter(|(_, old)| old.end > start)
        {
            self.functions.remove(&old);
        }
        if self.functions.len() >= MOST_FUNCTIONS {
            self.forget_older_half();
        }
        let name_at = self.read_up_to + (line.len() - name.len()) as u64;
        self.functions.insert(
            start,
            Function { end, name_at, name_length: name.trim_ascii_end().len() as u16, frame: None },
        );
        Some(())
    }

    pub fn forget_older_half(&mut self) {
        let mut places: Vec<u64> = self.functions.values().map(|function| function.name_at).collect();
        if !places.is_empty() {
            let middle = places.len() / 2;
            let median = *places.select_nth_unstable(middle).1;
            self.functions.retain(|_, function| function.name_at >= median);
        }
    }

    /// `intern` is called once for each function and `generation`.
    pub fn frame(&mut self, address: u64, generation: u16, intern: impl FnOnce(&str) -> u32) -> Option<u32> {
        let (_, function) = self
            .functions
            .range_mut(..=address)
            .next_back()
            .filter(|(_, function)| address < function.end)?;
        if function.frame.is_none_or(|(_, made_in)| made_in != generation) {
            let mut name = vec![0; function.name_length.into()];
            self.file.as_ref()?.read_exact_at(&mut name, function.name_at).ok()?;
            function.frame = Some((intern(&String::from_utf8_lossy(&name)), generation));
        }
        function.frame.map(|(frame, _)| frame)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_map_may_grow_reuse_addresses_and_be_written_anew() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().to_owned();
        let (mut map, mut generation) = (PerfMap::default(), 0);
        let mut names_now = || {
            map.catch_up(File::open(&path).ok());
            [0x100, 0x130, 0x200].map(|address| {
                generation += 1;
                let mut found = String::new();
                map.frame(address, generation, |name| {
                    found = name.to_owned();
                    0
                });
                found
            })
        };
        file.write_all(b"100 40 first one\r\nnonsense\n0x200 0x10 sec").unwrap();
        assert_eq!(names_now(), ["first one", "first one", ""]);
        file.write_all(b"ond\n120 20 reuser\n").unwrap();
        assert_eq!(names_now(), ["", "reuser", "second"]);
        std::fs::write(&path, "100 10 a wholly new list, which is longer than the one before it\n200 1 z\n")
            .unwrap();
        assert_eq!(names_now()[1..], ["", "z"]);
    }
}
