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

    /// One that may run for 10 ms of every 50.
    pub fn throttled() -> Option<Self> {
        let has_cpu =
            |kind: &str, options: &str| kind == "cgroup" && options.split(',').any(|it| it == "cpu");
        let cgroup = Self::below_mount(has_cpu).or_else(Self::v2)?;
        let set = |file, value| fs::write(cgroup.folder.join(file), value);
        let by_v1 = || set("cpu.cfs_period_us", "50000").and_then(|()| set("cpu.cfs_quota_us", "10000"));
        set("cpu.max", "10000 50000").or_else(|_| by_v1()).is_ok().then_some(cgroup)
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
