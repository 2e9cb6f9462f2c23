//! Which CPUs are online.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};

/// Two values differ if any CPU has come, gone, or gone and come back between them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OnlineCpus {
    pub numbers: Vec<u32>,
    /// A CPU that goes offline, as in a suspend, loses its events for good. The kernel makes its
    /// `topology` folder anew when it returns, so the folder's inode tells.
    incarnations: Vec<u64>,
}

impl OnlineCpus {
    pub fn read() -> Result<Self> {
        Self::read_in(Path::new("/sys/devices/system/cpu"))
    }

    fn read_in(folder: &Path) -> Result<Self> {
        let path = folder.join("online");
        let list = fs::read_to_string(&path)
            .with_context(|| format!("cannot read {}; is /sys mounted?", path.display()))?;
        let numbers = parse_list(&list).with_context(|| format!("{} is no list of CPUs", path.display()))?;
        let inode =
            |cpu| fs::metadata(folder.join(format!("cpu{cpu}/topology"))).map_or(0, |meta| meta.ino());
        Ok(Self { incarnations: numbers.iter().map(inode).collect(), numbers })
    }
}

/// `0-3,8,10-11`
fn parse_list(list: &str) -> Option<Vec<u32>> {
    let mut numbers = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        numbers.extend(first.parse::<u32>().ok()?..=last.parse().ok()?);
    }
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_that_left_and_came_back_is_noticed() {
        let sys = tempfile::tempdir().unwrap();
        let topology = sys.path().join("cpu4/topology");
        fs::create_dir_all(&topology).unwrap();
        fs::write(sys.path().join("online"), "0-1,4\n").unwrap();
        let before = OnlineCpus::read_in(sys.path()).unwrap();
        assert_eq!(before.numbers, [0, 1, 4]);
        assert_eq!(OnlineCpus::read_in(sys.path()).unwrap(), before);

        fs::rename(&topology, sys.path().join("old")).unwrap();
        fs::create_dir(&topology).unwrap();
        assert_ne!(OnlineCpus::read_in(sys.path()).unwrap(), before);
    }
}
