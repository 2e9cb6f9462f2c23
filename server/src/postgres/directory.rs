//! The data directory: its lock, and the way into it for the user that Postgres runs as.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::unistd::{User, geteuid};
use tempfile::TempDir;

/// A Unix socket's path has at most 107 bytes, and Postgres adds `/.s.PGSQL.5432`.
const MAX_SOCKET_DIR: usize = 90;
const LOCK_FILE: &str = "lock";

#[derive(Clone, Copy, Debug)]
pub struct Owner {
    pub uid: u32,
    pub gid: u32,
}

pub struct DataDirectory {
    pub path: PathBuf,
    /// The same directory, by a path that `owner` can follow.
    pub path_for_owner: PathBuf,
    pub socket_dir: PathBuf,
    /// Who runs Postgres, which refuses to run as root; `None` for ourselves.
    pub owner: Option<Owner>,
    _lock: File,
    _inherited: Option<File>,
    _temporary_socket_dir: Option<TempDir>,
}

impl DataDirectory {
    pub fn open(path: &Path) -> Result<Self> {
        let shown = path.display();
        fs::create_dir_all(path).with_context(|| {
            format!("cannot create the data directory {shown}; choose another with --data-dir")
        })?;
        let path = path.canonicalize()?;
        let lock = File::create(path.join(LOCK_FILE))
            .with_context(|| format!("cannot write to the data directory {shown}"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!("another server is using {shown}: stop it, or give another --data-dir")
            }
            Err(TryLockError::Error(error)) => {
                return Err(error).with_context(|| format!("cannot lock {shown}"));
            }
        }

        let owner = geteuid().is_root().then(|| unprivileged_owner(&path)).transpose()?;
        let mut inherited = None;
        if owner.is_some() {
            fs::set_permissions(&path, Permissions::from_mode(fs::metadata(&path)?.mode() | 0o011))?;
            // Under a folder that only root may enter, Postgres gets in through an open descriptor.
            if !path.ancestors().all(|folder| fs::metadata(folder).is_ok_and(|it| it.mode() & 0o001 != 0)) {
                let directory = File::open(&path)?;
                fcntl(&directory, FcntlArg::F_SETFD(FdFlag::empty()))?;
                inherited = Some(directory);
            }
        }
        let path_for_owner =
            inherited.as_ref().map_or(path.clone(), |it| format!("/proc/self/fd/{}", it.as_raw_fd()).into());

        // A path with other characters would need escaping in both the URL and Postgres's settings.
        let is_plain =
            |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte));
        let own = path.join("socket");
        let fits = inherited.is_none()
            && own.to_str().is_some_and(|text| text.len() <= MAX_SOCKET_DIR && is_plain(text));
        let temporary = (!fits).then(|| TempDir::with_prefix_in("flamekeep-", "/tmp")).transpose()?;
        let socket_dir = temporary.as_ref().map_or(own, |it| it.path().to_owned());
        let directory = Self {
            path,
            path_for_owner,
            socket_dir,
            owner,
            _lock: lock,
            _inherited: inherited,
            _temporary_socket_dir: temporary,
        };
        directory.make_private(&directory.socket_dir)?;
        Ok(directory)
    }

    /// Makes a folder that only Postgres's user can enter.
    pub fn make_private(&self, folder: &Path) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
        if let Some(Owner { uid, gid }) = self.owner {
            chown(folder, Some(uid), Some(gid))?;
        }
        Ok(())
    }
}

pub fn is_in_use(data_dir: &Path) -> bool {
    File::open(data_dir.join(LOCK_FILE))
        .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn unprivileged_owner(path: &Path) -> Result<Owner> {
    if let Some(existing) = fs::metadata(path.join("postgres")).ok().filter(|existing| existing.uid() != 0) {
        return Ok(Owner { uid: existing.uid(), gid: existing.gid() });
    }
    let user =
        ["flamekeep", "postgres", "nobody"].iter().find_map(|name| User::from_name(name).ok().flatten());
    let user = user.context(
        "Postgres does not run as root, and there is no other user: run `useradd --system flamekeep`",
    )?;
    Ok(Owner { uid: user.uid.as_raw(), gid: user.gid.as_raw() })
}
