//! The process's mappings, with which gperftools and jemalloc end a file.
//!
//! ```text
//! 55c3514c9000-55c3514ca000 r-xp 00001000 fe:00 10601217    /srv/shop
//!   7f47a5a89000-7f47a5aad000: /lib/ld-2.15.so
//! ```

use crate::formats::FormatError;
use crate::formats::names::module_name;
use crate::formats::pprof::binary_address;
use crate::{CodeAddress, Frame, Limits};

/// Those that hold code.
#[derive(Default)]
pub(super) struct Mappings(Vec<Mapping>);

struct Mapping {
    start: u64,
    end: u64,
    file_offset: u64,
    module: Box<str>,
}

impl Mappings {
    pub fn is_title(line: &str) -> bool {
        matches!(line, "MAPPED_LIBRARIES:" | "--- Memory map: ---")
    }

    /// Passes over a line that is no mapping of code.
    pub fn add(&mut self, line: &str, limits: &Limits) -> Result<(), FormatError> {
        self.0.extend(Mapping::parse(line));
        if self.0.len() > limits.nodes {
            return Err(FormatError::too_large(format!("a file holds at most {} mappings", limits.nodes)));
        }
        Ok(())
    }

    /// Comes between adding and looking up.
    pub fn sort(&mut self) {
        self.0.sort_by_key(|mapping| mapping.start);
    }

    /// Linux puts it at a random address in each process. 0 if it is not listed.
    pub fn vdso(&self) -> u64 {
        self.0.iter().find(|it| &*it.module == "[vdso]").map_or(0, |vdso| vdso.start)
    }

    pub fn frame_at(&self, address: u64) -> Frame {
        let before = &self.0[..self.0.partition_point(|it| it.start <= address)];
        let mapping = before.last().filter(|it| address < it.end);
        let (offset, is_file_offset) =
            mapping.map_or((address, false), |it| binary_address(address, it.start, it.file_offset));
        let address = (address != 0).then(|| CodeAddress { offset, is_file_offset, ..Default::default() });
        Frame::unnamed(mapping.map_or("", |it| &it.module), address)
    }
}

impl Mapping {
    fn parse(line: &str) -> Option<Self> {
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (range, rest) = split_word(line);
        let (start, end) = range.trim_end_matches(':').split_once('-')?;
        let (file_offset, path) = if range.ends_with(':') {
            (0, rest)
        } else {
            let (permissions, rest) = split_word(rest);
            let (offset, rest) = split_word(rest);
            let (_device, rest) = split_word(rest);
            let (_inode, path) = split_word(rest);
            (hex(offset).filter(|_| permissions.contains('x'))?, path)
        };
        let module = Some(module_name(path)).filter(|module| !module.is_empty())?;
        Some(Self { start: hex(start)?, end: hex(end)?, file_offset, module: module.into() })
    }
}

pub(super) fn split_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
