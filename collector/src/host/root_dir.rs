//! A process's view of the file system.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, OpenOptions};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, open, openat, openat2, readlinkat};
use nix::libc;
use nix::sys::stat::Mode;
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};

/// As the kernel has it.
const MOST_LINKS: usize = 40;
/// Each folder on the way takes a descriptor.
const MOST_DEPTH: usize = 128;

/// Stays usable after the process has ended.
#[derive(Debug)]
pub struct RootDir(OwnedFd);

/// A regular file that has not been opened yet. Whatever happens to its path, it stays this file.
pub struct FoundFile {
    handle: File,
    pub meta: Metadata,
}

/// Whatever was at a path, not yet opened.
pub struct Entry {
    handle: File,
    pub meta: Metadata,
}

impl Entry {
    fn of(handle: OwnedFd) -> Option<Self> {
        let handle = File::from(handle);
        Some(Self { meta: handle.metadata().ok()?, handle })
    }

    pub fn into_file(self) -> Option<FoundFile> {
        let Self { handle, meta } = self;
        meta.is_file().then_some(FoundFile { handle, meta })
    }

    /// Those in a folder, read as they are asked for.
    pub fn names(&self) -> impl Iterator<Item = OsString> + use<> {
        let entries = fs::read_dir(format!("/proc/self/fd/{}", self.handle.as_raw_fd()));
        entries.into_iter().flatten().map_while(Result::ok).map(|entry| entry.file_name())
    }
}

impl FoundFile {
    /// Follows links, so it is for those of `/proc` and for paths in our own root.
    pub fn at(path: &Path) -> Option<Self> {
        Self::of(open(path, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()).ok()?)
    }

    fn of(handle: OwnedFd) -> Option<Self> {
        Entry::of(handle)?.into_file()
    }

    /// Does not wait for an owner who holds a lease on it.
    pub fn open(&self) -> Option<File> {
        let path = format!("/proc/self/fd/{}", self.handle.as_raw_fd());
        OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()
    }
}

impl RootDir {
    pub fn of(pid: u32) -> Option<Self> {
        super::procfs::through_any_thread(pid, |id| Self::at(Path::new(&format!("/proc/{id}/root"))))
    }

    pub fn at(folder: &Path) -> Option<Self> {
        open(folder, OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty()).ok().map(Self)
    }

    /// Opens a regular file. The process chooses what is at the path, so links cannot lead out of its
    /// root, and a pipe or a device is never opened.
    pub fn open(&self, path: &Path) -> Option<File> {
        self.find(path)?.open()
    }

    pub fn find(&self, path: &Path) -> Option<FoundFile> {
        FoundFile::of(self.handle(path)?)
    }

    /// Follows a path one name at a time, and asks `may_search` before each look into a folder, also on the
    /// way that a link takes. The kernel would check our permissions, and not those of the process.
    pub fn walk(&self, path: &Path, mut may_search: impl FnMut(&Metadata) -> bool) -> Option<Entry> {
        let flags = OFlag::O_PATH | OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW;
        let mut way = vec![Entry::of(self.0.try_clone().ok()?)?];
        let mut ahead: Vec<OsString> = path.iter().rev().map(OsStr::to_owned).collect();
        let mut links = 0;
        while let Some(name) = ahead.pop() {
            if name == "/" {
                way.truncate(1);
                continue;
            }
            let folder = way.last().filter(|it| it.meta.is_dir() && may_search(&it.meta))?;
            if name == ".." {
                way.truncate(1.max(way.len() - 1));
            } else if name != "." {
                let entry = Entry::of(openat(&folder.handle, &*name, flags, Mode::empty()).ok()?)?;
                if entry.meta.is_symlink() {
                    links += 1;
                    // Those of `/proc` would tell of us, or of other processes.
                    if links > MOST_LINKS
                        || fstatfs(&entry.handle).ok()?.filesystem_type() == PROC_SUPER_MAGIC
                    {
                        return None;
                    }
                    let target = readlinkat(&entry.handle, "").ok()?;
                    ahead.extend(Path::new(&target).iter().rev().map(OsStr::to_owned));
                } else if way.len() < MOST_DEPTH {
                    way.push(entry);
                } else {
                    return None;
                }
            }
        }
        way.pop()
    }

    fn handle(&self, path: &Path) -> Option<OwnedFd> {
        let path = path.strip_prefix("/").unwrap_or(path);
        let flags = OFlag::O_PATH | OFlag::O_CLOEXEC;
        let how = OpenHow::new()
            .flags(flags)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS);
        match openat2(&self.0, path, how) {
            // Before Linux 5.6, or under an old seccomp profile.
            Err(Errno::ENOSYS | Errno::EPERM) => self.open_without_links(path),
            outcome => outcome.ok(),
        }
    }

    fn open_without_links(&self, path: &Path) -> Option<OwnedFd> {
        path.iter().try_fold(self.0.try_clone().ok()?, |folder, name| {
            let flags = OFlag::O_PATH | OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW;
            openat(&folder, name, flags, Mode::empty()).ok().filter(|_| name != "..")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_do_not_lead_out_and_pipes_are_not_opened() {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
        fs::write(root.path().join("plain"), "").unwrap();
        std::os::unix::fs::symlink(outside.path(), root.path().join("link")).unwrap();
        nix::unistd::mkfifo(&root.path().join("pipe"), Mode::S_IRWXU).unwrap();
        let root = RootDir::at(root.path()).unwrap();
        assert_eq!(
            ["/plain", "/link", "/pipe"].map(|path| root.open(Path::new(path)).is_some()),
            [true, false, false]
        );
    }

    #[test]
    fn a_walk_follows_links_within_the_root() {
        let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
        fs::create_dir_all(folder.path().join("a/b")).unwrap();
        fs::write(folder.path().join("a/file"), "").unwrap();
        let outside = outside.path().to_str().unwrap();
        for (link, target) in [("near", "./a/b"), ("a/b/far", "/a/file"), ("loop", "loop"), ("out", outside)]
        {
            std::os::unix::fs::symlink(target, folder.path().join(link)).unwrap();
        }
        let root = RootDir::at(folder.path()).unwrap();
        let is_found = |path: &str| root.walk(Path::new(path), |_| true).and_then(Entry::into_file).is_some();
        assert_eq!(["/a/file", "near/../file", "/near/far", "/../../a/file"].map(is_found), [true; 4]);
        assert_eq!(["/a", "/a/file/../file", "/loop", "/out"].map(is_found), [false; 4]);
        let own_root = RootDir::of(std::process::id()).unwrap();
        assert!(own_root.walk(Path::new("/proc/self/exe"), |_| true).is_none());
    }
}
