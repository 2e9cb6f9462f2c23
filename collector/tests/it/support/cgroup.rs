use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

/// A cgroup of the test's own, removed with all below it.
pub struct TestCgroup {
    pub folder: PathBuf,
    name: String,
}

impl TestCgroup {
    pub fn v2() -> Option<Self> {
        Self::below_mount(|kind, _| kind == "cgroup2")
    }

    /// In the hierarchy that systemd keeps under v1.
    pub fn v1() -> Option<Self> {
        Self::below_mount(|kind, options| kind == "cgroup" && options.contains("name=systemd"))
    }

    fn below_mount(is_wanted: impl Fn(&str, &str) -> bool) -> Option<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let mounts = fs::read_to_string("/proc/mounts").ok()?;
        let fields = mounts
            .lines()
            .map(|line| line.split(' ').collect::<Vec<_>>())
            .find(|fields| is_wanted(fields[2], fields[3]))?;
        let name = format!("flamekeep-test-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let folder = Path::new(fields[1]).join(&name);
        fs::create_dir(&folder).ok().map(|()| Self { folder, name })
    }

    /// A shell command that moves its shell into `child`, which is made here.
    pub fn enter(&self, child: &str) -> String {
        let folder = self.folder.join(child);
        fs::create_dir_all(&folder).unwrap();
        format!("echo 0 > '{}/cgroup.procs'", folder.display())
    }

    /// A pattern for this cgroup and those below it.
    pub fn pattern(&self) -> String {
        format!(".*/{}(/.*)?", self.name)
    }
}

impl Drop for TestCgroup {
    fn drop(&mut self) {
        fn remove(folder: &Path) {
            let children = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            children.filter(|path| path.is_dir()).for_each(|child| remove(&child));
            let _ = fs::remove_dir(folder);
        }
        remove(&self.folder);
    }
}
