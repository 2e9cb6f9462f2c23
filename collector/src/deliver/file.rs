//! `--output`: all windows as one upload, which is complete after each of them.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flamekeep_profile::upload::{UploadHead, UploadWriter};

use super::compress;
use crate::fold::Folded;

/// A zstd frame for the first line, one for each window, and one for the last line, which the next
/// window overwrites.
pub struct OutputFile {
    file: File,
    path: PathBuf,
    first_line: Vec<u8>,
    last_line: Vec<u8>,
    last_line_at: u64,
}

impl OutputFile {
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
        let mut first_line = UploadWriter::new(Vec::new(), &UploadHead::default())?.finish()?;
        let last_line = first_line.split_off(memchr::memchr(b'\n', &first_line).map_or(0, |at| at + 1));
        let mut output =
            Self { file, path: path.to_owned(), first_line: first_line.clone(), last_line, last_line_at: 0 };
        output.insert(&first_line)?;
        Ok(output)
    }

    pub fn append(&mut self, folded: &Folded<'_>) -> Result<()> {
        let text = folded.write(Vec::new(), &UploadHead::default(), &Default::default())?;
        self.insert(&text[self.first_line.len()..text.len() - self.last_line.len()])
    }

    fn insert(&mut self, text: &[u8]) -> Result<()> {
        let (frame, end) =
            (compress(|out| out.write_all(text))?, compress(|out| out.write_all(&self.last_line))?);
        let written = self.file.write_all_at(&[&frame[..], &end].concat(), self.last_line_at);
        if written.is_err() {
            // On a full disk, the earlier windows stay readable.
            let _ = self.file.set_len(self.last_line_at + end.len() as u64);
            let _ = self.file.write_all_at(&end, self.last_line_at);
        }
        self.last_line_at += frame.len() as u64;
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}
