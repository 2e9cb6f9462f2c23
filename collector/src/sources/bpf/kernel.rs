//! Whether this kernel lets us run the walkers, and is safe with them.

use std::fs;

use anyhow::{Result, ensure};
use nix::sys::utsname::uname;

use crate::host::procfs::has_capability;

const CAP_SYS_ADMIN: u32 = 21;
const CAP_PERFMON: u32 = 38;
const CAP_BPF: u32 = 39;

/// For any program.
pub fn check_loadable() -> Result<()> {
    let may_load = has_capability(CAP_SYS_ADMIN) || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
    ensure!(may_load, "it takes CAP_BPF and CAP_PERFMON");
    ensure!(fs::exists("/sys/kernel/btf/vmlinux")?, "the kernel lacks CONFIG_DEBUG_INFO_BTF");
    Ok(())
}

pub(super) fn check() -> Result<()> {
    check_loadable()?;
    let system = uname()?;
    let version = upstream_version(&system.release().to_string_lossy(), &system.version().to_string_lossy());
    ensure!(!can_freeze(version), "it can freeze this kernel: upgrade to Linux 6.1.36, 6.3.10 or later");
    Ok(())
}

/// In these, reading a process's memory takes a lock that the interrupted code may hold (fixed by d319f344561d).
fn can_freeze(version: [u32; 3]) -> bool {
    ([5, 19, 0]..[6, 1, 36]).contains(&version) || ([6, 2, 0]..[6, 3, 10]).contains(&version)
}

/// Debian's releases end in `.0`, and it states the real one elsewhere.
fn upstream_version(release: &str, build: &str) -> [u32; 3] {
    let text = build.split_once("Debian ").map_or(release, |(_, version)| version);
    let mut numbers = text.split(|it: char| !it.is_ascii_digit()).map(|it| it.parse().unwrap_or(0));
    std::array::from_fn(|_| numbers.next().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_kernels_that_can_freeze_are_refused() {
        for (release, build, is_refused) in [
            ("5.15.0-91-generic", "#101-Ubuntu SMP", false),
            ("5.19.0-50-generic", "#50-Ubuntu SMP", true),
            ("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", true),
            ("6.1.0-22-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.94-1 (2024-06-21)", false),
            ("6.1.36", "#1 SMP", false),
            ("6.2.0-39-generic", "#40-Ubuntu SMP", true),
            ("6.3.10-arch1-1", "#1 SMP", false),
        ] {
            assert_eq!(can_freeze(upstream_version(release, build)), is_refused, "{release}");
        }
    }
}
