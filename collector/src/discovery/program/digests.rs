//! A digest of a program's files, which stands in for a build id.

use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;
use ring::digest::{Context, Digest, SHA256, digest};

use crate::host::FoundFile;

/// For all the files of a program, since no ring is read meanwhile. Of a longer file, the end is taken:
/// that is where a jar lists its content, with checksums.
const MOST_READ: u64 = 8 << 20;
const MOST_REMEMBERED: usize = 4096;

/// By a file's device, inode, length and time of change, and how much of it was read.
#[derive(Default)]
pub struct Digests(HashMap<[u64; 6], Digest>);

impl Digests {
    /// In hex. For one file that is not too long, what `sha256sum` prints. `None` without files, and if
    /// one was written after `started`: it is then not the code that runs.
    pub(super) fn of(&mut self, files: &[FoundFile], started: Option<SystemTime>) -> Option<Arc<str>> {
        let is_newer = |file: &FoundFile| started.is_some_and(|it| file.meta.modified().ok() > Some(it));
        if files.iter().any(is_newer) {
            return None;
        }
        let share = MOST_READ.checked_div(files.len() as u64)?;
        let each: Vec<Digest> = files.iter().map(|file| self.of_file(file, share)).collect::<Option<_>>()?;
        let whole = match each[..] {
            [only] => only,
            _ => digest(&SHA256, &each.iter().map(Digest::as_ref).collect::<Vec<_>>().concat()),
        };
        Some(whole.as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
    }

    fn of_file(&mut self, file: &FoundFile, most_read: u64) -> Option<Digest> {
        let meta = &file.meta;
        let start = meta.len().saturating_sub(most_read);
        let key = [meta.dev(), meta.ino(), meta.len(), meta.ctime() as u64, meta.ctime_nsec() as u64, start];
        if let Some(&known) = self.0.get(&key) {
            return Some(known);
        }
        let (opened, mut context, mut buffer) = (file.open()?, Context::new(&SHA256), [0; 32 << 10]);
        if start > 0 {
            context.update(&start.to_le_bytes());
        }
        for offset in (start..meta.len()).step_by(buffer.len()) {
            let length = buffer.len().min((meta.len() - offset) as usize);
            opened.read_exact_at(&mut buffer[..length], offset).ok()?;
            context.update(&buffer[..length]);
        }
        if self.0.len() >= MOST_REMEMBERED {
            self.0.clear();
        }
        Some(*self.0.entry(key).or_insert(context.finish()))
    }
}
