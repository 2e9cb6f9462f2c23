//! The file system as a process sees it.
//!
//! Anyone can name any path as an argument, and we may be root. So only what the process itself could read
//! is found, and the work for one process has bounds, since no ring is read meanwhile.

use std::cell::{Cell, OnceCell};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::host::{Entry, FoundFile, RootDir, procfs};

/// In all the folders that are listed.
const MOST_LISTED: usize = 8192;
/// Of one name in one folder. Enough for the longest class path, deep in a Maven repository.
const MOST_LOOKUPS: usize = 16_384;
const READ: u32 = 0o4;
const SEARCH: u32 = 0o1;

pub(super) struct Files {
    pid: u32,
    root: Option<RootDir>,
    working_folder: PathBuf,
    credentials: OnceCell<Credentials>,
    names_left: Cell<usize>,
    lookups_left: Cell<usize>,
}

struct Credentials {
    users: Vec<u32>,
    groups: Vec<u32>,
}

impl Files {
    pub fn of(pid: u32) -> Self {
        Self {
            pid,
            root: RootDir::of(pid),
            working_folder: procfs::working_folder(pid).unwrap_or_default(),
            credentials: OnceCell::new(),
            names_left: MOST_LISTED.into(),
            lookups_left: MOST_LOOKUPS.into(),
        }
    }

    /// A JVM that is starting works for a moment in the folder of its counters, and then goes back.
    pub fn is_in_hsperfdata(&self) -> bool {
        self.working_folder
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"hsperfdata_"))
    }

    pub fn find(&self, path: impl AsRef<Path>) -> Option<FoundFile> {
        self.readable(path.as_ref())?.into_file()
    }

    /// In the order of their names.
    pub fn jars_in(&self, folder: &str) -> Vec<PathBuf> {
        let names = self.readable(folder.as_ref()).into_iter().flat_map(|folder| folder.names());
        let names = names.take(self.names_left.get()).inspect(|_| _ = spend(&self.names_left));
        let paths = names.map(|name| Path::new(folder).join(name));
        let mut jars: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "jar")).collect();
        jars.sort();
        jars
    }

    fn readable(&self, path: &Path) -> Option<Entry> {
        let may_search = |folder: &Metadata| spend(&self.lookups_left) && self.may(SEARCH, folder);
        self.root
            .as_ref()?
            .walk(&self.working_folder.join(path), may_search)
            .filter(|it| self.may(READ, &it.meta))
    }

    /// An owner can give itself any permission.
    fn may(&self, permission: u32, meta: &Metadata) -> bool {
        let [group_may, others_may] = [permission << 3, permission].map(|bit| meta.mode() & bit != 0);
        if group_may && others_may {
            return true;
        }
        let Credentials { users, groups } = self.credentials.get_or_init(|| Credentials::of(self.pid));
        users.iter().any(|&user| user == 0 || user == meta.uid())
            || if groups.contains(&meta.gid()) { group_may } else { others_may }
    }
}

impl Credentials {
    fn of(pid: u32) -> Self {
        let ids = |field| procfs::status(pid, field).into_iter().flatten().filter_map(|id| id.parse().ok());
        Self { users: ids("Uid").collect(), groups: ids("Gid").chain(ids("Groups")).collect() }
    }
}

/// Says whether there was one left.
fn spend(left: &Cell<usize>) -> bool {
    left.replace(left.get().saturating_sub(1)) > 0
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn only_what_the_process_could_read_is_found() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        let set_mode =
            |path: &str, mode| fs::set_permissions(at(path), Permissions::from_mode(mode)).unwrap();
        set_mode("", 0o755);
        for (folder, mode) in [
            ("open", 0o755),
            ("shut", 0o700),
            ("shut/open", 0o755),
            ("unlisted", 0o711),
            ("team", 0o750),
            ("rest", 0o705),
        ] {
            fs::create_dir(at(folder)).unwrap();
            fs::write(at(folder).join("a.jar"), "").unwrap();
            set_mode(&format!("{folder}/a.jar"), 0o644);
            set_mode(folder, mode);
        }
        fs::write(at("open/own.jar"), "").unwrap();
        set_mode("open/own.jar", 0o600);
        symlink("/shut/a.jar", at("open/in")).unwrap();
        symlink("/open/a.jar", at("shut/out")).unwrap();

        let meta = fs::metadata(root.path()).unwrap();
        let files = |user, group| Files {
            root: RootDir::at(root.path()),
            working_folder: "/open".into(),
            credentials: Credentials { users: vec![user], groups: vec![group] }.into(),
            ..Files::of(std::process::id())
        };
        let (owner, other) = (files(meta.uid(), meta.gid()), meta.uid() + 1);
        let (member, stranger) = (files(other, meta.gid()), files(other, meta.gid() + 1));
        for (path, by_member, by_stranger) in [
            ("a.jar", true, true),
            ("/unlisted/a.jar", true, true),
            ("/team/a.jar", true, false),
            ("/rest/a.jar", false, true),
            ("own.jar", false, false),
            ("/shut/a.jar", false, false),
            ("/shut/open/a.jar", false, false),
            ("in", false, false),
            ("/shut/out", false, false),
            ("/shut/open/../../open/a.jar", false, false),
        ] {
            let found = [&owner, &member, &stranger].map(|files| files.find(path).is_some());
            assert_eq!(found, [true, by_member, by_stranger], "{path}");
        }
        assert_eq!([&owner, &stranger].map(|files| files.jars_in("/unlisted").len()), [1, 0]);
    }
}
