//! Uploads that the server has not yet acknowledged, a file each.
//!
//! Files never change and the server stores each once, so collectors may share a folder without a lock.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flamekeep_profile::UnixMillis;
use flamekeep_profile::upload::StreamPosition;
use nix::sys::statvfs::statvfs;

use crate::host::clock;
use crate::metrics::{Dropped, METRICS};

const SUFFIX: &str = ".folded.zst";
const PARTIAL_SUFFIX: &str = ".folded.partial";
/// Even a tiny file takes a block.
const BLOCK: u64 = 4096;

pub struct Spool {
    folder: PathBuf,
    most_bytes: u64,
    boot: String,
    /// Oldest first.
    entries: BTreeMap<EntryName, Entry>,
    bytes: u64,
}

/// `WALL_SINCEBOOT_BOOT_STREAM_SEQUENCE.folded.zst`: the first three say when it was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryName(String);

struct Entry {
    bytes: u64,
    failures: u32,
}

impl Spool {
    pub fn open(folder: &Path, most_bytes: u64) -> io::Result<Self> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")
            .unwrap_or_default()
            .chars()
            .take(8)
            .collect();
        let mut spool =
            Self { folder: folder.to_owned(), most_bytes, boot, entries: BTreeMap::new(), bytes: 0 };
        match DirBuilder::new().recursive(true).mode(0o700).create(folder) {
            // Windows are sent from memory until `put` can make the folder.
            Err(error)
                if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) =>
            {
                return Ok(spool);
            }
            made => made?,
        }
        nix::unistd::eaccess(folder, nix::unistd::AccessFlags::W_OK)?;
        for file in fs::read_dir(folder)?.flatten() {
            let (Ok(name), Ok(meta)) = (file.file_name().into_string(), file.metadata()) else { continue };
            let age = meta.modified().ok().and_then(|written| written.elapsed().ok());
            match EntryName(name) {
                name if !meta.is_file() || name.written().is_none() => {}
                name if name.0.ends_with(SUFFIX) => spool.note(name, meta.len()),
                // A newer one may belong to a collector that is writing it now.
                name if name.0.ends_with(PARTIAL_SUFFIX) && age > Some(Duration::from_secs(60)) => {
                    drop(fs::remove_file(file.path()))
                }
                _ => {}
            }
        }
        Ok(spool)
    }

    /// Makes room by dropping the oldest entries.
    pub fn put(&mut self, position: StreamPosition, body: &[u8]) -> io::Result<()> {
        let free = statvfs(&self.folder)
            .map_or(u64::MAX / 2, |disk| disk.blocks_available().saturating_mul(disk.fragment_size()));
        let room = self.most_bytes.min(free.saturating_add(self.bytes) / 2);
        let needed = (body.len() as u64).next_multiple_of(BLOCK);
        if needed > room {
            return Err(io::ErrorKind::StorageFull.into());
        }
        while self.bytes + needed > room
            && let Some(oldest) = self.entries.keys().next().cloned()
        {
            self.remove(&oldest);
            METRICS.dropped(Dropped::SpoolFull).inc();
        }
        let (wall, since_boot) = (clock::wall().0, clock::since_boot().as_millis());
        let stem = format!(
            "{wall:015}_{since_boot}_{}_{:032x}_{:010}",
            self.boot, position.stream, position.sequence
        );
        let (partial, name) =
            (self.folder.join(format!("{stem}{PARTIAL_SUFFIX}")), format!("{stem}{SUFFIX}"));
        let written = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)
            .and_then(|()| fs::write(&partial, body))
            .and_then(|()| fs::rename(&partial, self.folder.join(&name)));
        written.inspect_err(|_| drop(fs::remove_file(&partial)))?;
        self.note(EntryName(name), body.len() as u64);
        Ok(())
    }

    /// The newest of those that have failed least, so that one which always fails holds up no other.
    pub fn next(&self) -> Option<EntryName> {
        let newest_first = || self.entries.iter().rev();
        let untried = newest_first().find(|(_, entry)| entry.failures == 0);
        untried
            .or_else(|| newest_first().min_by_key(|(_, entry)| entry.failures))
            .map(|(name, _)| name.clone())
    }

    /// Fails with `InvalidData` for an entry that its checksum shows to be damaged.
    pub fn read(&self, name: &EntryName) -> io::Result<Vec<u8>> {
        let body = fs::read(self.folder.join(&name.0))?;
        match zstd::stream::copy_decode(&body[..], io::sink()) {
            Ok(()) if !body.is_empty() => Ok(body),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// The present on the clock that timed an entry, even if the host's clock has since been set.
    pub fn present_for(&self, name: &EntryName) -> UnixMillis {
        match name.written() {
            Some((wall, since_boot, boot)) if boot == self.boot => UnixMillis(
                wall.saturating_add((clock::since_boot().as_millis() as i64).saturating_sub(since_boot)),
            ),
            _ => clock::wall(),
        }
    }

    /// The entry will be here for a while, so it is worth making it survive a power cut.
    pub fn note_failure(&mut self, name: &EntryName) {
        if let Some(entry) = self.entries.get_mut(name) {
            entry.failures += 1;
            let _ = File::open(self.folder.join(&name.0)).and_then(|file| file.sync_all());
        }
    }

    pub fn remove(&mut self, name: &EntryName) {
        let _ = fs::remove_file(self.folder.join(&name.0));
        self.bytes -= self.entries.remove(name).map_or(0, |entry| entry.bytes);
        self.publish();
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    fn note(&mut self, name: EntryName, length: u64) {
        let bytes = length.next_multiple_of(BLOCK);
        self.bytes += bytes;
        self.entries.insert(name, Entry { bytes, failures: 0 });
        self.publish();
    }

    fn publish(&self) {
        METRICS.spool_bytes.set(self.bytes as i64);
        METRICS.spool_windows.set(self.entries.len() as i64);
    }
}

impl EntryName {
    /// `None` for a file that is not ours.
    fn written(&self) -> Option<(i64, i64, &str)> {
        let [wall, since_boot, boot, _, _] = self.0.split('_').collect::<Vec<_>>()[..] else { return None };
        Some((wall.parse().ok()?, since_boot.parse().ok()?, boot))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(spool: &mut Spool, sequence: u32) {
        let body = zstd::encode_all(sequence.to_string().as_bytes(), 1).unwrap();
        spool.put(StreamPosition { stream: 1, sequence }, &body).unwrap();
    }

    fn next_text(spool: &Spool) -> String {
        String::from_utf8(zstd::decode_all(&spool.read(&spool.next().unwrap()).unwrap()[..]).unwrap())
            .unwrap()
    }

    #[test]
    fn the_oldest_make_room_and_a_failing_entry_steps_back() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.folded.zst"), "the operator's own").unwrap();
        let mut spool = Spool::open(folder.path(), 3 * BLOCK).unwrap();
        (0..5).for_each(|sequence| put(&mut spool, sequence));

        let mut reopened = Spool::open(folder.path(), 3 * BLOCK).unwrap();
        let mut order = Vec::new();
        for _ in 0..4 {
            order.push(next_text(&reopened));
            reopened.note_failure(&reopened.next().unwrap());
        }
        assert_eq!(order, ["4", "3", "2", "4"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4);
    }

    #[test]
    fn an_entry_keeps_the_clock_that_timed_it() {
        let folder = tempfile::tempdir().unwrap();
        let spool = Spool::open(folder.path(), BLOCK).unwrap();
        let a_second_ago = clock::since_boot().as_millis() - 1000;
        let written_in_1970 = |boot: &str| EntryName(format!("5000_{a_second_ago}_{boot}_0_0{SUFFIX}"));
        assert!((6000..600_000).contains(&spool.present_for(&written_in_1970(&spool.boot)).0));
        assert!(spool.present_for(&written_in_1970("earlier")).0 > 1_700_000_000_000);
    }
}
