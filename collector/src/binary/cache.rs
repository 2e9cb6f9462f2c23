//! Finds the file behind a mapping, even in another mount namespace or after it was deleted.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::vdso::Vdsos;
use super::{Binary, Bytes, FileVersion, Flaw, Origin, Room};
use crate::host::procfs::MappedName;
use crate::host::{FoundFile, RootDir, procfs};

/// An open binary keeps a deleted file's space in use, so none is kept long after its last process.
const KEEP_UNUSED: Duration = Duration::from_secs(60);
const MOST_UNUSED: usize = 512;

type Opened = Result<Arc<Binary>, Flaw>;

pub struct BinaryCache {
    vdsos: Vdsos,
    /// With the time at which each was last seen in use.
    open: HashMap<FileVersion, (Arc<Binary>, Duration)>,
    /// Serves processes that are gone before we can look at them.
    by_name: HashMap<MappedName, FileVersion>,
    room: Arc<Room>,
}

impl BinaryCache {
    pub fn new() -> Self {
        Self {
            vdsos: Vdsos::new(),
            open: HashMap::default(),
            by_name: HashMap::default(),
            room: Room::of_process(),
        }
    }

    /// Whether to open a file in which no sample has fallen yet. Half of the room is kept for the others.
    pub fn wants_early(&self, name: &MappedName) -> bool {
        !self.by_name.contains_key(name) && !self.room.is_half_full()
    }

    pub fn is_full(&self) -> bool {
        self.room.is_full()
    }

    /// `owners` are the process that has the mapping, then its parent.
    pub fn open(&mut self, name: &MappedName, range: &Range<u64>, [pid, parent]: [u32; 2]) -> Opened {
        if name.inode == 0 {
            return self.vdsos.mapped_at(range, pid).ok_or(Flaw::Unreachable);
        }
        if self.is_full() {
            return self.known(name).ok_or(Flaw::NoRoom);
        }
        // Without a generation, two files in two containers can be described alike.
        if name.generation != 0
            && let Some(known) = self.known(name)
        {
            return Ok(known);
        }
        let mut through = |id: u32| self.open_through(format!("/proc/{id}").as_ref(), name, range);
        procfs::through_any_thread(pid, &mut through)
            .or_else(|| through(parent))
            .or_else(|| self.known(name).map(Ok))
            .or_else(|| self.open_found(FoundFile::at(&name.path)?, name, "/proc/self".as_ref()))
            .unwrap_or(Err(Flaw::Unreachable))
    }

    /// `process` is a folder of `/proc`.
    fn open_through(&mut self, process: &Path, name: &MappedName, range: &Range<u64>) -> Option<Opened> {
        let mut open = |found: Option<FoundFile>| self.open_found(found?, name, process);
        open(FoundFile::at(&process.join(format!("map_files/{:x}-{:x}", range.start, range.end))))
            .or_else(|| open(RootDir::at(&process.join("root"))?.find(&name.path)))
            .or_else(|| open(FoundFile::at(&process.join("exe"))))
    }

    fn known(&self, name: &MappedName) -> Option<Arc<Binary>> {
        let (binary, _) = self.open.get(self.by_name.get(name)?)?;
        binary.is_intact().then(|| binary.clone())
    }

    /// `None` where another way to the file may do better.
    fn open_found(&mut self, found: FoundFile, name: &MappedName, process: &Path) -> Option<Opened> {
        // Devices are not compared: overlayfs and btrfs give `stat` other ones than they give mappings.
        let version = (found.meta.ino() == name.inode).then(|| FileVersion::of(&found.meta))?;
        if let Entry::Vacant(slot) = self.open.entry(version) {
            let file = found.open()?;
            let binary = self.room.map(&file).and_then(|bytes| {
                let (root, room) = (RootDir::at(&process.join("root")), self.room.clone());
                let origin = Origin { file, version, path: name.path.clone(), root, room };
                Binary::parse(&name.file_name(), Bytes::Mapped(bytes), Some(origin))
            });
            match binary {
                Ok(binary) => slot.insert((Arc::new(binary), crate::host::clock::monotonic())),
                Err(flaw) => return Some(Err(flaw)),
            };
        }
        self.by_name.insert(name.clone(), version);
        self.open.get(&version).map(|(binary, _)| Ok(binary.clone()))
    }

    pub fn close_unused(&mut self, now: Duration) {
        let is_unused = |binary: &Arc<Binary>| Arc::strong_count(binary) == 1;
        let is_crowded = self.open.values().filter(|(binary, _)| is_unused(binary)).count() > MOST_UNUSED
            || self.room.is_half_full();
        self.open.retain(|_, (binary, last_used)| {
            if !is_unused(binary) {
                *last_used = now;
            }
            now.saturating_sub(*last_used) <= if is_crowded { Duration::ZERO } else { KEEP_UNUSED }
        });
        self.by_name.retain(|_, version| self.open.contains_key(version));
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::PathBuf;

    use super::*;
    use crate::host::procfs::MapsLine;
    use crate::process::AddressSpace;
    use crate::process::Code;

    fn library(path: PathBuf) -> MappedName {
        fs::write(&path, crate::binary::vdso::read_own().unwrap()).unwrap();
        MappedName { inode: fs::metadata(&path).unwrap().ino(), path, device: 0, generation: 0 }
    }

    #[test]
    fn a_link_in_a_process_s_root_does_not_lead_into_ours() {
        let process = tempfile::tempdir().unwrap();
        let root = process.path().join("root");
        fs::create_dir(&root).unwrap();
        let (inside, outside) = (library(root.join("inside")), library(process.path().join("outside")));
        std::os::unix::fs::symlink(&outside.path, root.join("link")).unwrap();
        let opens = |(path, name): (&str, MappedName)| {
            let name = MappedName { path: path.into(), ..name };
            BinaryCache::new().open_through(process.path(), &name, &(0..1)).is_some()
        };
        assert_eq!([("/inside", inside), ("/link", outside)].map(opens), [true, false]);
    }

    #[test]
    fn a_binary_past_the_cap_waits_for_room() {
        let folder = tempfile::tempdir().unwrap();
        let names = ["a", "b", "c"].map(|name| library(folder.path().join(name)));
        let [a, b, c] = names.clone().map(|name| {
            let mut space = AddressSpace::default();
            space.map(MapsLine { range: 0..4096, offset: 0, name }, Vec::new);
            space
        });
        let mut cache = BinaryCache { room: Room::new(2), ..BinaryCache::new() };
        let is_read = |space: &AddressSpace, cache: &mut BinaryCache| {
            matches!(space.code_at(0, cache, [std::process::id(); 2]), Some(Code::Binary(..)))
        };
        assert!(cache.wants_early(&names[1]) && is_read(&a, &mut cache) && !cache.wants_early(&names[1]));
        assert_eq!([&b, &c, &a].map(|space| is_read(space, &mut cache)), [true, false, true]);

        drop(a);
        cache.close_unused(crate::host::clock::monotonic());
        assert_eq!((cache.len(), is_read(&c, &mut cache)), (1, true));
    }
}
