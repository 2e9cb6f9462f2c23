//! In a cgroup namespace the kernel prints paths from the namespace's root, as in
//! `/../../system.slice/cron.service`. Rules are written for the host's paths, so these are put back.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

/// The kernel gives the host's namespace a fixed inode.
const HOST_NAMESPACE: u64 = 0xefff_fffb;

/// The root of our namespace on the host, by the controllers of each hierarchy.
#[derive(Clone, Debug, Default)]
pub struct CgroupNamespace(HashMap<String, PathBuf>);

impl CgroupNamespace {
    /// Finds our own process in the host's cgroup folders.
    pub fn own(host_root: &Path) -> Self {
        if fs::metadata("/proc/self/ns/cgroup").map_or(true, |meta| meta.ino() == HOST_NAMESPACE) {
            return Self::default();
        }
        let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self::of(std::process::id(), &cgroups, &host_root.join("sys/fs/cgroup"))
    }

    fn of(pid: u32, cgroups: &str, mounts: &Path) -> Self {
        let roots = super::cgroup::lines(cgroups).filter_map(|(controllers, inside)| {
            // v2 is mounted as `unified` beside v1's hierarchies, or else alone.
            let mount = match controllers.trim_start_matches("name=") {
                "" if mounts.join("unified").is_dir() => mounts.join("unified"),
                name => mounts.join(name),
            };
            let root = folder_above(&mount, inside.trim_start_matches('/'), pid)?;
            Some((controllers.to_owned(), root.strip_prefix(&mount).ok()?.to_owned()))
        });
        Self(roots.collect())
    }

    /// Where the root is unknown, a path is still right if it leads through the host's root.
    pub(super) fn on_host(&self, controllers: &str, path: &str) -> String {
        let root = self.0.get(controllers).and_then(|root| root.to_str()).unwrap_or_default();
        let mut names = Vec::new();
        for name in root.split('/').chain(path.split('/')) {
            match name {
                "" => {}
                ".." => names.truncate(names.len().saturating_sub(1)),
                name => names.push(name),
            }
        }
        format!("/{}", names.join("/"))
    }
}

/// The folder in which the cgroup at `inside` holds the process.
fn folder_above(mount: &Path, inside: &str, pid: u32) -> Option<PathBuf> {
    let mut folders = VecDeque::from([mount.to_owned()]);
    while let Some(folder) = folders.pop_front() {
        let members = fs::read_to_string(folder.join(inside).join("cgroup.procs")).unwrap_or_default();
        if members.lines().any(|member| member.parse() == Ok(pid)) {
            return Some(folder);
        }
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        folders.extend(entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path()));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_the_hosts_for_near_and_far_cgroups() {
        let mounts = tempfile::tempdir().unwrap();
        for (cgroup, members) in [("kubepods/pod1/ours/inner", "6\n7\n"), ("kubepods/pod2/inner", "77\n")] {
            fs::create_dir_all(mounts.path().join(cgroup)).unwrap();
            fs::write(mounts.path().join(cgroup).join("cgroup.procs"), members).unwrap();
        }
        let namespace = CgroupNamespace::of(7, "0::/inner\n", mounts.path());
        assert_eq!(
            ["/", "/../../pod2", "/../../../system.slice", "/../../.."].map(|it| namespace.on_host("", it)),
            ["/kubepods/pod1/ours", "/kubepods/pod2", "/system.slice", "/"]
        );
        assert_eq!(CgroupNamespace::default().on_host("", "/../../system.slice"), "/system.slice");
    }
}
