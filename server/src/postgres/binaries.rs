//! Finds the machine's Postgres.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use crate::store::OLDEST_POSTGRES;

/// Where packages put one folder for each major version, off the `PATH`.
const VERSIONED: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/usr/lib", "postgresql"),
    ("/usr/libexec", "postgresql"),
];

/// The folder of `initdb` and `postgres`: of the major version that made the data, or else the newest.
pub fn find(wanted: Option<u32>) -> Result<PathBuf> {
    let on_path = std::env::var_os("PATH").map(|path| std::env::split_paths(&path).collect::<Vec<_>>());
    let versioned = VERSIONED.iter().flat_map(|&(parent, prefix)| {
        let entries = std::fs::read_dir(parent).into_iter().flatten().flatten();
        let folders = entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix));
        folders.flat_map(|entry| [entry.path().join("bin"), entry.path()])
    });
    let found = versioned
        .chain(on_path.unwrap_or_default().into_iter().rev())
        .filter_map(|bin| Some((major_version(&bin)?, bin)));
    let suitable =
        found.filter(|&(major, _)| wanted.map_or(major >= OLDEST_POSTGRES, |wanted| major == wanted));
    match (suitable.max_by_key(|&(major, _)| major), wanted) {
        (Some((_, bin)), _) => Ok(bin),
        (None, Some(major)) => bail!(
            "the data directory was made by Postgres {major}, which is not installed: run `{}`",
            install_command(Some(major))
        ),
        (None, None) => bail!(
            "Postgres {OLDEST_POSTGRES} or later is not installed: run `{}`, or give --database-url",
            install_command(None)
        ),
    }
}

fn major_version(bin: &Path) -> Option<u32> {
    if !bin.join("initdb").is_file() {
        return None;
    }
    // postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)
    let output =
        String::from_utf8(Command::new(bin.join("postgres")).arg("--version").output().ok()?.stdout).ok()?;
    output.split_whitespace().nth(2)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn install_command(major: Option<u32>) -> String {
    let has = |program: &str| ["/usr/bin", "/sbin"].iter().any(|bin| Path::new(bin).join(program).exists());
    let version = |separator: &str| major.map(|major| format!("{separator}{major}")).unwrap_or_default();
    if has("dnf") {
        format!("sudo dnf install postgresql{}-server", version(""))
    } else if has("pacman") {
        "sudo pacman -S postgresql".to_owned()
    } else if has("apk") {
        format!("sudo apk add postgresql{}", version(""))
    } else {
        format!("sudo apt-get install postgresql{}", version("-"))
    }
}
