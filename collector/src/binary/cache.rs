//! Finds the file behind a mapping, even in another mount namespace or after it was deleted.

use std::collections::hash_map::Entry;
use std::fs::{self, OpenOptions};
use std::io::IoSliceMut;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use nix::libc;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::{Binary, Bytes, FileVersion, Origin};
use crate::process::{RootDir, procfs};
use crate::sys::MappedFile;

/// An open binary keeps a deleted file's space in use, so none is kept long after its last process.
const KEEP_UNUSED: Duration = Duration::from_secs(60);
const MOST_UNUSED: usize = 512;

/// A file as the kernel describes it in a mapping.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MappedName {
    pub path: PathBuf,
    pub device: u64,
    pub inode: u64,
    /// Zero where unknown.
    pub generation: u64,
}

impl MappedName {
    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

pub struct BinaryCache {
    vdso: Option<Arc<Binary>>,
    /// With the time at which each was last seen in use.
    open: HashMap<FileVersion, (Arc<Binary>, Duration)>,
    /// Serves processes that are gone before we can look at them.
    by_name: HashMap<MappedName, FileVersion>,
}

impl BinaryCache {
    pub fn new() -> Self {
        // Every 64-bit process has the same one.
        let vdso = read_own_vdso().and_then(|bytes| Binary::parse("[vdso]", Bytes::Owned(bytes), None));
        Self { vdso: vdso.map(Arc::new), open: HashMap::default(), by_name: HashMap::default() }
    }

    pub fn vdso(&self) -> Option<Arc<Binary>> {
        self.vdso.clone()
    }

    pub fn knows(&self, name: &MappedName) -> bool {
        self.by_name.contains_key(name)
    }

    /// `owners` are the process that has the mapping, then its parent.
    pub fn open(&mut self, name: &MappedName, range: &Range<u64>, owners: [u32; 2]) -> Option<Arc<Binary>> {
        // Without a generation, two files in two containers can be described alike.
        if name.generation != 0
            && let Some(known) = self.known(name)
        {
            return Some(known);
        }
        let found = owners.into_iter().find_map(|pid| {
            let folder = PathBuf::from(format!("/proc/{pid}"));
            let mapping = folder.join(format!("map_files/{:x}-{:x}", range.start, range.end));
            let in_root = folder.join("root").join(name.path.strip_prefix("/").unwrap_or(&name.path));
            [mapping, in_root, folder.join("exe")].iter().find_map(|path| self.open_path(path, name, pid))
        });
        found.or_else(|| self.known(name)).or_else(|| self.open_path(&name.path, name, std::process::id()))
    }

    fn known(&self, name: &MappedName) -> Option<Arc<Binary>> {
        let (binary, _) = self.open.get(self.by_name.get(name)?)?;
        binary.is_intact().then(|| binary.clone())
    }

    fn open_path(&mut self, path: &Path, name: &MappedName, pid: u32) -> Option<Arc<Binary>> {
        // Devices are not compared: overlayfs and btrfs give `stat` other ones than they give mappings.
        let meta = fs::metadata(path).ok().filter(|meta| meta.is_file() && meta.ino() == name.inode)?;
        let version = FileVersion::of(&meta);
        if let Entry::Vacant(slot) = self.open.entry(version) {
            let file = OpenOptions::new()
                .read(true)
                .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
                .open(path)
                .ok()?;
            file.metadata().ok().filter(|opened| FileVersion::of(opened) == version)?;
            let bytes = Bytes::Mapped(MappedFile::new(&file).ok()?);
            let origin = Origin { file, version, path: name.path.clone(), root: RootDir::of(pid) };
            let binary = Binary::parse(&name.file_name(), bytes, Some(origin))?;
            slot.insert((Arc::new(binary), crate::clock::monotonic()));
        }
        self.by_name.insert(name.clone(), version);
        self.open.get(&version).map(|(binary, _)| binary.clone())
    }

    pub fn close_unused(&mut self, now: Duration) {
        let is_unused = |binary: &Arc<Binary>| Arc::strong_count(binary) == 1;
        let is_crowded = self.open.values().filter(|(binary, _)| is_unused(binary)).count() > MOST_UNUSED;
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

pub(super) fn read_own_vdso() -> Option<Vec<u8>> {
    let range = procfs::own_vdso()?;
    let mut bytes = vec![0; (range.end - range.start) as usize];
    let source = RemoteIoVec { base: range.start as usize, len: bytes.len() };
    process_vm_readv(Pid::this(), &mut [IoSliceMut::new(&mut bytes)], &[source]).ok()?;
    Some(bytes)
}
