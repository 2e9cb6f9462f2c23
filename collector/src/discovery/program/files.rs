//! The files that an interpreter runs, and a digest of them that stands in for a build id.

use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;
use ring::digest::{Context, Digest, SHA256, digest};

use crate::host::{FoundFile, RootDir, procfs};

/// For all the files of a program, since no ring is read meanwhile. Of a longer file, the end is taken:
/// that is where a jar lists its content, with checksums.
const MOST_READ: u64 = 8 << 20;
const MOST_REMEMBERED: usize = 4096;

/// The file system as a process sees it.
pub(super) struct Files {
    pid: u32,
    root: Option<RootDir>,
    working_folder: PathBuf,
}

/// By a file's device, inode, length and time of change, and how much of it was read.
#[derive(Default)]
pub struct Digests(HashMap<[u64; 6], Digest>);

impl Files {
    pub fn of(pid: u32) -> Self {
        Self { pid, root: RootDir::of(pid), working_folder: procfs::working_folder(pid).unwrap_or_default() }
    }

    pub fn find(&self, path: impl AsRef<Path>) -> Option<FoundFile> {
        self.root.as_ref()?.find(&self.working_folder.join(path)).filter(|file| self.may_read(file))
    }

    /// In the order of their names.
    pub fn jars_in(&self, folder: &str) -> Vec<PathBuf> {
        let names = self.root.iter().flat_map(|root| root.list(&self.working_folder.join(folder)));
        let paths = names.map(|name| Path::new(folder).join(name));
        let mut jars: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "jar")).collect();
        jars.sort();
        jars
    }

    /// Anyone can name any file as an argument, and we may be root.
    fn may_read(&self, file: &FoundFile) -> bool {
        let ids = |field| {
            procfs::status(self.pid, field).into_iter().flatten().filter_map(|id| id.parse::<u32>().ok())
        };
        let meta = &file.meta;
        meta.mode() & 0o004 != 0
            || ids("Uid").any(|user| user == 0 || user == meta.uid())
            || (meta.mode() & 0o040 != 0 && ids("Gid").chain(ids("Groups")).any(|group| group == meta.gid()))
    }
}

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
