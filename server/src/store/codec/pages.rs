//! What is kept of a binary, in pages that each cover a run of addresses and stand alone.
//!
//! A page of code is its bytes. The others are varints: a table of strings, then runs by ascending
//! address. A run is its distance from the end of the last, its length, how many places it shares with the
//! last, how many follow, and for each of those its function, file and line.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::bytes::{Cursor, open, put, put_slice, seal};
use crate::store::{Result, StoreError};

/// A page is closed once it has about this much, before compression.
const PAGE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Code = 1,
    Functions = 2,
    Lines = 3,
    /// Where the stubs and slots lead through which code calls. A run's function is the name of an
    /// imported one, or `0x` and an address of this binary.
    Links = 4,
}

#[derive(Debug)]
pub struct Page {
    pub part: Part,
    pub addresses: Range<u64>,
    pub data: Vec<u8>,
}

/// A line of source in a function. Text is empty, and the line 0, where unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub function: Arc<str>,
    pub file: Arc<str>,
    pub line: u32,
}

/// Instructions that have their places in common: a function's own first, then each inlined call's.
/// In a page of functions, it is a whole function, at the line on which that starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub addresses: Range<u64>,
    pub places: Vec<Place>,
}

impl Page {
    pub fn of_code(address: u64, bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.chunks(PAGE_BYTES).zip((address..).step_by(PAGE_BYTES)).map(|(bytes, start)| Self {
            part: Part::Code,
            addresses: start..start + bytes.len() as u64,
            data: seal(bytes),
        })
    }

    pub fn code(&self) -> Result<Vec<u8>> {
        open(&self.data)
    }

    pub fn runs(&self) -> Result<Vec<Run>> {
        let content = open(&self.data)?;
        let mut cursor = Cursor(&content);
        let strings: Vec<Arc<str>> = (0..cursor.number::<u32>()?)
            .map(|_| Ok(String::from_utf8_lossy(cursor.slice()?).into()))
            .collect::<Result<_>>()?;
        let string = |cursor: &mut Cursor<'_>| {
            strings.get(cursor.number::<usize>()?).cloned().ok_or(StoreError::damaged("a string is missing"))
        };
        let (mut runs, mut places, mut end) = (Vec::new(), Vec::new(), self.addresses.start);
        while !cursor.0.is_empty() {
            let start = end.saturating_add(cursor.number()?);
            end = start.saturating_add(cursor.number()?);
            places.truncate(cursor.number()?);
            for _ in 0..cursor.number::<u8>()? {
                let (function, file) = (string(&mut cursor)?, string(&mut cursor)?);
                places.push(Place { function, file, line: cursor.number()? });
            }
            runs.push(Run { addresses: start..end, places: places.clone() });
        }
        Ok(runs)
    }
}

/// Takes runs in ascending order that do not overlap, each of at most 255 places.
pub struct PageWriter {
    part: Part,
    pages: Vec<Page>,
    open: Option<OpenPage>,
}

#[derive(Default)]
struct OpenPage {
    addresses: Range<u64>,
    numbers: HashMap<Arc<str>, u32>,
    strings: Vec<u8>,
    entries: Vec<u8>,
    last_places: Vec<Place>,
}

impl PageWriter {
    pub fn new(part: Part) -> Self {
        Self { part, pages: Vec::new(), open: None }
    }

    pub fn push(&mut self, Run { addresses, places }: Run) {
        let page = (self.open).get_or_insert_with(|| OpenPage {
            addresses: addresses.start..addresses.start,
            ..Default::default()
        });
        put(&mut page.entries, addresses.start - page.addresses.end);
        put(&mut page.entries, addresses.end - addresses.start);
        page.addresses.end = addresses.end;
        let shared = places.iter().zip(&page.last_places).take_while(|(new, old)| new == old).count();
        put(&mut page.entries, shared as u64);
        put(&mut page.entries, (places.len() - shared) as u64);
        for place in &places[shared..] {
            for text in [&place.function, &place.file] {
                let next = page.numbers.len() as u32;
                let number = *page.numbers.entry(text.clone()).or_insert_with(|| {
                    put_slice(&mut page.strings, text.as_bytes());
                    next
                });
                put(&mut page.entries, number);
            }
            put(&mut page.entries, place.line);
        }
        page.last_places = places;
        if page.strings.len() + page.entries.len() >= PAGE_BYTES {
            self.close_page();
        }
    }

    pub fn finish(mut self) -> Vec<Page> {
        self.close_page();
        self.pages
    }

    fn close_page(&mut self) {
        if let Some(OpenPage { addresses, numbers, strings, entries, .. }) = self.open.take() {
            let mut content = Vec::new();
            put(&mut content, numbers.len() as u64);
            content.extend([strings, entries].concat());
            self.pages.push(Page { part: self.part, addresses, data: seal(&content) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_read_back_from_any_number_of_pages() {
        let place = |depth: u64, number: u64| Place {
            function: format!("function {}", number >> (8 - depth)).into(),
            file: ["", "a.c"][depth as usize % 2].into(),
            line: (number >> (4 - depth)) as u32,
        };
        let run = |number: u64| Run {
            addresses: 0x1000 + 9 * number..0x1001 + 9 * number + number % 9,
            places: (0..number % 5).map(|depth| place(depth, number)).collect(),
        };
        let runs: Vec<Run> = (0..30_000).map(run).collect();
        let mut writer = PageWriter::new(Part::Lines);
        runs.iter().for_each(|run| writer.push(run.clone()));
        let pages = writer.finish();
        assert!(pages.len() > 2);
        assert_eq!(pages.iter().flat_map(|page| page.runs().unwrap()).collect::<Vec<_>>(), runs);
    }
}
