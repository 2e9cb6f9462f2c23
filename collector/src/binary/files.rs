//! The files of a binary that the server's symbol store can use.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use flamekeep_profile::symbols::SymbolLevel;

use super::{Binary, Elf, debug_file};

pub struct BuildFile<'a> {
    pub has_code: bool,
    pub symbols: SymbolLevel,
    pub bytes: u64,
    content: Content<'a>,
}

enum Content<'a> {
    /// It is read, not mapped, so that its pages do not count as our memory.
    File(File),
    Memory(&'a [u8]),
}

impl Binary {
    /// The binary itself, then its separate debug file if the host has one.
    pub fn files(&self) -> Vec<BuildFile<'_>> {
        let Some(elf) = Elf::parse(self.bytes()).ok().filter(|_| self.is_intact()) else { return Vec::new() };
        let content = match &self.origin {
            Some(origin) => origin.file.try_clone().ok().map(Content::File),
            None => Some(Content::Memory(self.bytes())),
        };
        let mut files: Vec<_> = content.map(|content| BuildFile::new(&elf, content)).into_iter().collect();
        if files.iter().all(|file| file.symbols < SymbolLevel::Lines)
            && let Some((file, bytes)) = debug_file::open_separate(self, &elf)
            && let Ok(debug) = Elf::parse(&bytes)
        {
            files.push(BuildFile::new(&debug, Content::File(file)));
        }
        files
    }
}

impl<'a> BuildFile<'a> {
    fn new(elf: &Elf<'_>, content: Content<'a>) -> Self {
        let has = |name: &str| elf.section(name).is_some();
        Self {
            has_code: has(".text"),
            symbols: SymbolLevel::of_file(has),
            bytes: elf.bytes.len() as u64,
            content,
        }
    }

    pub fn reader(&self) -> impl Read {
        FromStart { content: &self.content, at: 0 }.take(self.bytes)
    }
}

struct FromStart<'a> {
    content: &'a Content<'a>,
    at: usize,
}

impl Read for FromStart<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = match self.content {
            Content::File(file) => file.read_at(buffer, self.at as u64)?,
            Content::Memory(bytes) => (&bytes[self.at..]).read(buffer)?,
        };
        self.at += length;
        // The request has stated its length, and would wait for the rest for ever.
        if length == 0 && !buffer.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(length) }
    }
}
