//! A process's view of the file system.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, OpenOptions};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, open, openat, openat2};
use nix::libc;
use nix::sys::stat::Mode;

const MOST_LISTED: usize = 4096;

/// Stays usable after the process has ended.
#[derive(Debug)]
pub struct RootDir(OwnedFd);

/// A regular file that has not been opened yet. Whatever happens to its path, it stays this file.
pub struct FoundFile {
    handle: File,
    pub meta: Metadata,
}

impl FoundFile {
    /// Follows links, so it is for those of `/proc` and for paths in our own root.
    pub fn at(path: &Path) -> Option<Self> {
        Self::of(open(path, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()).ok()?)
    }

    fn of(handle: OwnedFd) -> Option<Self> {
        let handle = File::from(handle);
        let meta = handle.metadata().ok().filter(Metadata::is_file)?;
        Some(Self { handle, meta })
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

    /// The names in a folder, up to a bound.
    pub fn list(&self, folder: &Path) -> Vec<OsString> {
        let entries = self.handle(folder).map(|it| fs::read_dir(format!("/proc/self/fd/{}", it.as_raw_fd())));
        entries.into_iter().flatten().flatten().take(MOST_LISTED).flatten().map(|it| it.file_name()).collect()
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
}
